import type { DeliveryStatus, Party } from '@arda/proto';
import { DueQueue, Log, type Store } from '@arda/redis';
import type { RecipientState } from '../delivery-view';
import { FAILURES_CHANNEL, PartitionKeys, getMailboxId } from './keys';
import type { DeliveryBatch, DeliveryRecord } from './records';
import { isLeaseCurrent } from './stream-leases';

export interface StoredFailure {
  readonly messageId: string;
  readonly sender: Party;
  readonly receiverAddress: string;
  readonly status: DeliveryStatus;
  readonly reason: string;
}

/** One partition's keys, and the reads that need no transaction. */
export class PartitionReader {
  readonly keys: PartitionKeys;
  readonly expiries: DueQueue;
  readonly failures: Log<StoredFailure[]>;

  constructor(
    readonly store: Store,
    index: number,
  ) {
    this.keys = new PartitionKeys(index);
    this.expiries = new DueQueue(store, this.keys.expiries);
    this.failures = new Log(store, this.keys.failures, { maxLength: 100_000, channel: FAILURES_CHANNEL });
  }

  /** Returns the batches that hold any of `recordKeys`, each once. */
  async readBatches(recordKeys: readonly string[], table = this.keys.batches): Promise<DeliveryBatch[]> {
    const { store } = this;
    const uniqueKeys = new Set(recordKeys);
    const rows = await store.getMany(table, [...uniqueKeys]);
    const otherKeys = new Set(
      rows.filter((row): row is string => typeof row === 'string' && !uniqueKeys.has(row)),
    );
    return rows.concat(await store.getMany(table, [...otherKeys])).filter((row) => typeof row === 'object');
  }

  /** Returns, by key, the records of `recordKeys` and the other records of their batches. */
  async readRecords(
    recordKeys: readonly string[],
    table = this.keys.batches,
  ): Promise<Map<string, DeliveryRecord>> {
    const batches = await this.readBatches(recordKeys, table);
    return new Map(batches.flatMap(({ records }) => records.map((record) => [record.key, record])));
  }

  /** Returns the records of `messageId` in this partition: one, or those of a room post's receivers. */
  async readMessageRecords(messageId: string): Promise<DeliveryRecord[]> {
    const post = await this.store.get(this.keys.roomPosts, messageId);
    const recordKeys = post?.handles.map((handle) => messageId + handle) ?? [messageId];
    const records = await this.readRecords(recordKeys);
    return recordKeys.flatMap((key) => records.get(key) ?? []);
  }

  /** Returns the members of `keys.openBatches` that start with `prefix`, which is a host id or a mailbox id. */
  listOpenBatchMembers(prefix: string): Promise<string[]> {
    return this.store.read((redis) => redis.zrangebylex(this.keys.openBatches, `[${prefix} `, `(${prefix}!`));
  }

  async readRecipientState({ hostId, handle }: Pick<Party, 'hostId' | 'handle'>): Promise<RecipientState> {
    const [streamLease, mailbox] = await Promise.all([
      this.store.get(this.keys.streamLeases, hostId),
      this.store.get(this.keys.mailboxes, getMailboxId(hostId, handle)),
    ]);
    return { isAttached: isLeaseCurrent(streamLease, this.store.now()), mailbox };
  }
}
