import { getOrCreate, getPartitionIndex, groupBy } from '@arda/domain';
import { getPayloadLength } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import { listReceivers, type MessageRecord } from './message-record';
import { encodeOutboxMember, type OutboxEntry, type OutboxItem } from './outbox-entry';
import type { ShardView } from './shard-set';

/** The outbox entries that one transaction adds, and those that it deletes because delivery has stored them. */
export class OutboxWriter {
  readonly addedEntries: OutboxEntry[] = [];
  deletedEntries: readonly OutboxEntry[] = [];
  private readonly itemsByPartition = new Map<number, OutboxItem[]>();
  private hasResubmission = false;

  constructor(
    private readonly shard: ShardView,
    private readonly tx: Transaction,
  ) {}

  /** Adds the direct message `record`, which shares an entry with the others for its receiver's partition. */
  addMessage(record: MessageRecord, senderId: string, isResubmission = false): void {
    const { id: messageId, to } = record.message;
    this.hasResubmission ||= isResubmission;
    const items = getOrCreate(this.itemsByPartition, getPartitionIndex(to.hostId), () => []);
    items.push({
      messageId,
      senderId,
      bodyLength: getPayloadLength(record.message),
      post: undefined,
      record,
    });
  }

  /** Adds the numbered post `record` with `order`. It has entries of its own, so that they end as it is fanned out. */
  addPost(record: MessageRecord, order: number, isResubmission = false): void {
    const { id: messageId, from } = record.message;
    const receivers = listReceivers(record);
    for (const [partitionIndex, { length }] of groupBy(receivers, ({ hostId }) =>
      getPartitionIndex(hostId),
    )) {
      const post = [record.room?.id ?? '', receivers.length, length] as const;
      const item = {
        messageId,
        senderId: from.hostId,
        bodyLength: getPayloadLength(record.message),
        post,
        record,
      };
      this.addEntry(partitionIndex, order, [item], isResubmission);
    }
  }

  /** @param order - The outbox order of the direct messages. */
  flush(order: number): void {
    const { shard, tx } = this;
    for (const [partitionIndex, items] of this.itemsByPartition)
      this.addEntry(partitionIndex, order, items, this.hasResubmission);
    this.deletedEntries = [...shard.relayedEntries];
    for (const { partitionIndex, member } of this.deletedEntries)
      tx.write('ZREM', shard.keys.getOutboxKey(partitionIndex), member);
  }

  private addEntry(partitionIndex: number, order: number, items: OutboxItem[], isRetry: boolean): void {
    const member = encodeOutboxMember(order, items);
    this.tx.write('ZADD', this.shard.keys.getOutboxKey(partitionIndex), order, member);
    this.addedEntries.push({ shardIndex: this.shard.index, partitionIndex, order, items, member, isRetry });
  }
}
