import { DELIVERY_PARTITION_COUNT, SECOND, getPartitionIndex, groupBy } from '@arda/domain';
import type { Party, delivery } from '@arda/proto';
import { readRanges } from '@arda/redis';
import type { BackgroundJobs } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import type { MailboxCapacities } from '../intake/mailbox-capacities';
import { getHostShardIndex } from '../store/keys';
import { getTaskId, type MessageRecord } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import { ORDERS_PER_MILLISECOND } from '../store/order-clock';
import { getDeliveryBytes, parseOutboxOrder } from '../store/outbox-entry';
import type { ThreadIndexer } from '../threads/thread-indexer';
import { FanOutLimiter } from './fan-out-limiter';
import { PartitionRelay, type QueuedItem } from './partition-relay';

/** An entry that stays first in its outbox for this long is taken over, as its replica may have crashed. */
const TAKEOVER_DELAY_MS = SECOND;

type HasHost = Pick<Party, 'hostId'>;

/** Hands accepted messages to delivery, at least once, and in order for each sender and each room. */
export class Outbox {
  private readonly relays: readonly PartitionRelay[];
  /** The ids of the latest messages of task threads that this replica has relayed. */
  private readonly relayedThreadMessageIds = new LRUCache<string, true>({ max: 20_000 });
  /** The first entry of each outbox at the last sweep, with the time since which it has been first. */
  private firstEntryTimes = new Map<string, number>();

  constructor(
    private readonly store: MessagingStore,
    private readonly delivery: delivery.DeliveryServiceClient,
    private readonly threads: ThreadIndexer,
    private readonly capacities: MailboxCapacities,
    background: BackgroundJobs,
  ) {
    const limiter = new FanOutLimiter();
    this.relays = Array.from({ length: DELIVERY_PARTITION_COUNT }, (_, partitionIndex) => {
      const listener = {
        enqueue: (items: readonly QueuedItem[], isRetry: boolean) =>
          this.enqueue(partitionIndex, items, isRetry),
        onError: (error: unknown) => background.warn('relaying the outbox', error),
      };
      return new PartitionRelay(store, partitionIndex, listener, limiter, background.signal);
    });
    store.on('foreignEntries', () => this.relays.forEach((relay) => relay.requireLoad()));
    store.on('commit', ({ addedEntries, deletedEntries }) => {
      for (const entry of deletedEntries) this.getRelay(entry.partitionIndex).onEntryDeleted(entry);
      for (const entry of addedEntries) this.getRelay(entry.partitionIndex).addEntry(entry);
    });
  }

  /** Resolves once delivery has stored every message for the hosts of `receivers` that was accepted before the call. */
  async flush(receivers: Iterable<HasHost>): Promise<void> {
    await Promise.all(this.listRelays(receivers).map((relay) => relay.flush()));
  }

  /** Resolves once delivery has stored the task messages `records`. It reads nothing if this replica relayed them. */
  async flushThreadMessages(records: readonly MessageRecord[]): Promise<void> {
    const listUnconfirmed = (): Party[] =>
      records
        .filter(({ message }) => !this.relayedThreadMessageIds.has(message.id))
        .map(({ message }) => message.to);
    await Promise.all(this.listRelays(listUnconfirmed()).map((relay) => relay.waitForQueues()));
    await this.flush(listUnconfirmed());
  }

  /** Returns the time at which the oldest entry that delivery has yet to store was committed, if there is one. */
  async readOldestEntryTime(): Promise<number | undefined> {
    const orders = (await this.readFirstEntries()).map(({ member }) => parseOutboxOrder(member));
    return orders.length > 0 ? Math.min(...orders) / ORDERS_PER_MILLISECOND : undefined;
  }

  /** Deletes the relayed entries of shards that have had no commit since. */
  async deleteRelayedEntries(): Promise<void> {
    const shards = this.store.shards.filter(({ relayedEntries }) => relayedEntries.size > 0);
    await Promise.all(shards.map((shard) => shard.transact(() => undefined)));
  }

  /** Takes over the outboxes that make no progress, and repeats loads that have failed. */
  async sweep(): Promise<void> {
    const now = performance.now();
    const times = new Map<string, number>();
    for (const { partitionIndex, member } of await this.readFirstEntries()) {
      const relay = this.getRelay(partitionIndex);
      const firstSeenAt = this.firstEntryTimes.get(member) ?? now;
      times.set(member, firstSeenAt);
      if (now - firstSeenAt >= TAKEOVER_DELAY_MS && !relay.isKnown(member)) relay.requireLoad();
      relay.startLoad();
    }
    this.firstEntryTimes = times;
  }

  private getRelay(partitionIndex: number): PartitionRelay {
    return this.relays[partitionIndex] as PartitionRelay;
  }

  private listRelays(receivers: Iterable<HasHost>): PartitionRelay[] {
    const indexes = new Set([...receivers].map(({ hostId }) => getPartitionIndex(hostId)));
    return [...indexes].map((index) => this.getRelay(index));
  }

  /** A shard that is unavailable is left out. */
  private async readFirstEntries(): Promise<{ partitionIndex: number; member: string }[]> {
    const { redis, shards } = this.store;
    const results = await Promise.allSettled(
      shards.map(({ keys }) =>
        readRanges(
          redis,
          this.relays.map((_, index) => ({ key: keys.getOutboxKey(index), after: '' })),
          1,
        ),
      ),
    );
    const readShards = results.filter((result) => result.status === 'fulfilled');
    if (readShards.length === 0) throw (results[0] as PromiseRejectedResult).reason;
    return readShards.flatMap(({ value: ranges }) =>
      ranges.flatMap(({ members }, partitionIndex) => members.map((member) => ({ partitionIndex, member }))),
    );
  }

  private async enqueue(
    partitionIndex: number,
    items: readonly QueuedItem[],
    isRetry: boolean,
  ): Promise<void> {
    const records = (await this.loadRecords(items)).filter(({ message }) => !message.bodyErased);
    if (records.length === 0) return;
    // A task must exist before its assignee can get the request.
    await this.threads.index(records, isRetry);
    const requestItems = records.map((record) => ({
      message: record.message,
      roomReceivers:
        record.room?.receivers.filter(({ hostId }) => getPartitionIndex(hostId) === partitionIndex) ?? [],
      admissions: record.admissions ?? [],
      fullHandles: record.fullHandles ?? [],
      taskId: getTaskId(record) ?? '',
    }));
    const { capacities } = await this.delivery.enqueue({ parcels: requestItems, isRetry });
    this.capacities.recordEnqueued(records, capacities);
    for (const { message, thread } of records)
      if (thread?.isTask) this.relayedThreadMessageIds.set(message.id, true);
    const relayedBytes = items.reduce((sum, { item }) => sum + getDeliveryBytes(item), 0);
    await this.store.memory.recordRelayed(this.delivery, relayedBytes);
  }

  /** Returns the records of `items` in order, without those that have been deleted. */
  private async loadRecords(items: readonly QueuedItem[]): Promise<MessageRecord[]> {
    const missingByShard = groupBy(
      items.filter(({ item }) => !item.record),
      ({ item, entry }) => (item.post ? getHostShardIndex(item.senderId) : entry.shardIndex),
    );
    const loaded = new Map<string, MessageRecord>();
    await Promise.all(
      [...missingByShard].map(async ([shardIndex, missing]) => {
        const ids = missing.map(({ item }) => item.messageId);
        for await (const records of this.store.readPages(ids, [this.store.getShard(shardIndex)]))
          for (const record of records) loaded.set(record.message.id, record);
      }),
    );
    return items
      .map(({ item }) => item.record ?? loaded.get(item.messageId))
      .filter((record) => record !== undefined);
  }
}
