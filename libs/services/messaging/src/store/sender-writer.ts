import { getOrCreate } from '@arda/domain';
import type { Transaction } from '@arda/redis';
import type { SenderRecord } from './keys';
import type { ShardView } from './shard-set';

interface SenderChange {
  usageDelta: number;
  bodylessDelta: number;
  readonly messageIds: string[];
  bodyBytes: number;
}

/** The sender rows of one transaction. */
export class SenderWriter {
  /** Another replica, or a commit with an unknown outcome, was the last to write one of the rows. */
  hasForeignWrite = false;
  private readonly senders = new Map<string, Promise<SenderRecord>>();
  private readonly changes = new Map<string, SenderChange>();
  private readonly currentIds = new Set<string>();
  private readonly writtenRows = new Map<string, SenderRecord | undefined>();

  constructor(
    private readonly shard: ShardView,
    private readonly tx: Transaction,
  ) {}

  /** Returns the mutable row of `senderId`. The commit checks that it has not changed since it was read. */
  load(senderId: string): Promise<SenderRecord> {
    return getOrCreate(this.senders, senderId, () => this.readRow(senderId));
  }

  /** Makes the commit write the row of `senderId`, with `usageDelta` added to its used bytes. */
  markChanged(senderId: string, usageDelta = 0): SenderChange {
    const change = getOrCreate(this.changes, senderId, () => ({
      usageDelta: 0,
      bodylessDelta: 0,
      messageIds: [],
      bodyBytes: 0,
    }));
    change.usageDelta += usageDelta;
    return change;
  }

  /** Appends `messageId` to the log of `senderId`, and adds `quotaBytes` to its used bytes. */
  addMessage(senderId: string, messageId: string, bodyBytes: number, quotaBytes: number): void {
    const change = this.markChanged(senderId, quotaBytes);
    change.messageIds.push(messageId);
    change.bodyBytes += bodyBytes;
  }

  /** Writes the changed rows, and returns their new outbox order, which is higher than all their earlier ones. */
  async flush(): Promise<number> {
    const { shard, tx } = this;
    const senders = await Promise.all([...this.changes.keys()].map((senderId) => this.load(senderId)));
    const order = shard.store.clock.issue(tx.now);
    [...this.changes].forEach(([senderId, { usageDelta, bodylessDelta, messageIds, bodyBytes }], index) => {
      const sender = senders[index] as SenderRecord;
      sender.order = order;
      sender.usedBytes += usageDelta;
      if (bodylessDelta !== 0)
        sender.bodylessBytes = Math.max(0, (sender.bodylessBytes ?? 0) + bodylessDelta);
      if (messageIds.length > 0) {
        shard.getSenderLog(senderId).append(tx, [messageIds.join(' '), bodyBytes]);
        if (!sender.hasLog) tx.write('ZADD', shard.keys.senderLogTimes, tx.now, senderId);
        sender.hasLog = true;
      }
      const row =
        sender.hasLog || sender.usedBytes > 0 || Object.keys(sender.arrivalTimes).length > 0
          ? sender
          : undefined;
      tx.put(shard.keys.senders, senderId, row);
      this.writtenRows.set(senderId, row);
    });
    return order;
  }

  finish(committed: boolean): void {
    const { senderCache } = this.shard;
    for (const [senderId, row] of this.writtenRows) {
      if (committed && row) senderCache.set(senderId, { row, wasCurrent: this.currentIds.has(senderId) });
      else senderCache.delete(senderId);
    }
  }

  /** Uses the cached row without a read if the last read found it current. The commit checks that. */
  private async readRow(senderId: string): Promise<SenderRecord> {
    const { shard, tx } = this;
    const { keys, store } = shard;
    const cached = shard.senderCache.get(senderId);
    const isAssumed = tx.firstAttempt && cached?.wasCurrent;
    if (isAssumed) tx.expectRow(keys.senders, senderId, cached.row);
    const row = isAssumed ? { ...cached.row } : await tx.get(keys.senders, senderId);
    if (row?.order === cached?.row.order) this.currentIds.add(senderId);
    else if (row) {
      this.hasForeignWrite = true;
      store.clock.observe(row.order);
      if (row.lastRoom !== undefined) store.clock.observe((await store.readRoom(row.lastRoom))?.order);
    }
    return row ?? { order: 0, usedBytes: 0, arrivalTimes: {} };
  }
}
