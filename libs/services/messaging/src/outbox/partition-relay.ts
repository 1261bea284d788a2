import { LIMITS } from '@arda/domain';
import { Mutex } from 'async-mutex';
import type { MessagingStore } from '../store/messaging-store';
import {
  decodeOutboxMember,
  getDeliveryBytes,
  type OutboxEntry,
  type OutboxItem,
} from '../store/outbox-entry';
import { MAX_FAN_OUT_DELIVERIES, type FanOutLimiter } from './fan-out-limiter';
import { readOutboxMembers } from './read-entries';
import { RelayQueue } from './relay-queue';

export interface QueuedItem {
  readonly item: OutboxItem;
  readonly entry: OutboxEntry;
}

interface RelayItem extends QueuedItem {
  readonly progress: { remainingCount: number };
  /** For the fan-out queue: the end of the direct queue when it was added. It follows what comes before that. */
  readonly directPosition: number;
}

export interface PartitionRelayListener {
  /** Has the partition store `items`. `isRetry` says that it may have some already. */
  enqueue(items: readonly QueuedItem[], isRetry: boolean): Promise<void>;
  onError(error: unknown): void;
}

/** A post with more receivers than this goes through the fan-out queue. */
const MAX_DIRECT_POST_RECEIVERS = 32;
// Beyond these, records and then entries stay in Redis only, and are read when the queues have shrunk.
const MAX_CACHED_BODY_LENGTH = 2 * 1024 * 1024;
const MAX_QUEUED_ITEMS = 20_000;

const getFanOutCount = ({ post }: OutboxItem): number =>
  post && post[1] > MAX_DIRECT_POST_RECEIVERS ? post[2] : 0;
const listOrderKeys = ({ senderId, post }: OutboxItem): string[] =>
  post ? [senderId, `#${post[0]}`] : [senderId];

function getSliceLength(items: readonly RelayItem[]): number {
  let [length, bodyLength, fanOutCount] = [0, 0, 0];
  for (const { item } of items) {
    fanOutCount += getFanOutCount(item);
    if (length > 0 && fanOutCount > MAX_FAN_OUT_DELIVERIES) break;
    // A UTF-16 code unit takes up to three bytes, and a request must fit in one gRPC message.
    if (
      length > 0 &&
      (bodyLength + item.bodyLength > LIMITS.batchBytes || length === LIMITS.batchMessages / 2)
    )
      break;
    length++;
    bodyLength += item.bodyLength;
  }
  return length;
}

/**
 * Relays the outbox entries for one delivery partition, so that a partition that is unavailable delays no other.
 *
 * Entries that this replica commits are relayed from memory. They need no lease, because Enqueue is idempotent and
 * every replica relays in order. If entries that it does not know may have to go first, it loads those from Redis.
 *
 * Large posts wait in a queue of their own. So does every later message of their senders and rooms, to keep its order.
 */
export class PartitionRelay {
  private readonly directQueue: RelayQueue<RelayItem>;
  private readonly fanOutQueue: RelayQueue<RelayItem>;
  /** By sender id or room, the number of its items in `fanOutQueue`. */
  private readonly fanOutCounts = new Map<string, number>();
  /** The entries that are queued, or are relayed and not yet deleted. */
  private readonly knownMembers = new Set<string>();
  /** This replica's new entries that wait for a load, in the order of their commits. */
  private readonly deferredEntries = new Map<string, OutboxEntry>();
  private cachedBodyLength = 0;
  /** A load is needed while the last complete one started before the last request for one. */
  private loadRequestCount = 0;
  private satisfiedLoadRequestCount = 0;
  private readonly loadMutex = new Mutex();

  constructor(
    private readonly store: MessagingStore,
    private readonly partitionIndex: number,
    private readonly listener: PartitionRelayListener,
    limiter: FanOutLimiter,
    signal: AbortSignal,
  ) {
    const onError = (error: unknown): void => listener.onError(error);
    const relayDirect = (slice: readonly RelayItem[], isRetry: boolean): Promise<void> => {
      limiter.recordOtherTraffic();
      return this.relay(slice, isRetry);
    };
    const relayFanOut = async (slice: readonly RelayItem[], isRetry: boolean): Promise<void> => {
      await this.directQueue.waitFor(slice.at(-1)?.directPosition);
      const deliveryCount = slice.reduce((sum, { item }) => sum + getFanOutCount(item), 0);
      const bodyLength = slice.reduce((sum, { item }) => sum + item.bodyLength, 0);
      await (deliveryCount > 0
        ? limiter.run(deliveryCount, bodyLength, () => this.relay(slice, isRetry))
        : this.relay(slice, isRetry));
      for (const { item } of slice) this.countFanOutItem(item, -1);
    };
    this.directQueue = new RelayQueue({ getSliceLength, relay: relayDirect, onError }, signal);
    this.fanOutQueue = new RelayQueue({ getSliceLength, relay: relayFanOut, onError }, signal);
  }

  private get needsLoad(): boolean {
    return this.satisfiedLoadRequestCount < this.loadRequestCount;
  }

  private get queuedCount(): number {
    return this.directQueue.length + this.fanOutQueue.length;
  }

  /** Makes this replica's later entries wait until the stored ones are loaded. */
  requireLoad(): void {
    this.loadRequestCount++;
  }

  isKnown(member: string): boolean {
    return this.knownMembers.has(member);
  }

  /** Relays `entry`, which this replica has just committed. */
  addEntry(entry: OutboxEntry): void {
    if (this.queuedCount + this.deferredEntries.size >= MAX_QUEUED_ITEMS) return this.requireLoad();
    if (!this.needsLoad) return this.queueEntry(entry);
    for (const item of entry.items) if (this.deferredEntries.size > 100) item.record = undefined;
    this.deferredEntries.set(entry.member, entry);
    this.startLoad();
  }

  onEntryDeleted({ member }: OutboxEntry): void {
    this.knownMembers.delete(member);
  }

  /** Loads the stored entries in the background, if that is needed and the queues have space. */
  startLoad(): void {
    if (!this.needsLoad || this.loadMutex.isLocked() || this.queuedCount >= MAX_QUEUED_ITEMS / 2) return;
    this.load().then(
      () => this.startLoad(),
      (error: unknown) => this.listener.onError(error),
    );
  }

  /** Resolves once the items that are in this replica's queues now have been relayed. */
  async waitForQueues(): Promise<void> {
    await Promise.all([this.directQueue.waitFor(), this.fanOutQueue.waitFor()]);
  }

  /** Resolves once the partition has stored every entry that any replica committed before the call. */
  async flush(): Promise<void> {
    const requestCount = ++this.loadRequestCount;
    do {
      await this.load(requestCount);
      await this.waitForQueues();
    } while (this.satisfiedLoadRequestCount < requestCount);
  }

  /** Queues one page of stored entries, unless a complete load has started since request number `requestCount`. */
  private load(requestCount = this.loadRequestCount): Promise<void> {
    const { store, partitionIndex, knownMembers, deferredEntries } = this;
    return this.loadMutex.runExclusive(async () => {
      if (this.satisfiedLoadRequestCount >= requestCount) return;
      const startedAtRequestCount = this.loadRequestCount;
      const { members, isComplete } = await readOutboxMembers(
        store,
        partitionIndex,
        knownMembers.size,
        (member) => knownMembers.has(member) || deferredEntries.has(member),
      );
      for (const { member, shardIndex } of members) {
        if (!knownMembers.has(member))
          this.queueEntry(
            deferredEntries.get(member) ?? decodeOutboxMember(member, shardIndex, partitionIndex),
          );
        deferredEntries.delete(member);
      }
      if (!isComplete) return;
      this.satisfiedLoadRequestCount = startedAtRequestCount;
      if (this.needsLoad) return;
      for (const entry of deferredEntries.values()) this.queueEntry(entry);
      deferredEntries.clear();
    });
  }

  private queueEntry(entry: OutboxEntry): void {
    if (this.knownMembers.has(entry.member)) return;
    this.knownMembers.add(entry.member);
    const progress = { remainingCount: entry.items.length };
    for (const item of entry.items) {
      this.cachedBodyLength += item.bodyLength;
      this.store.memory.unrelayedBytes += getDeliveryBytes(item);
      if (this.cachedBodyLength > MAX_CACHED_BODY_LENGTH) item.record = undefined;
      const relayItem = { item, entry, progress, directPosition: this.directQueue.endPosition };
      const followsFanOut =
        this.fanOutCounts.size > 0 && listOrderKeys(item).some((key) => this.fanOutCounts.has(key));
      if (followsFanOut || getFanOutCount(item) > 0) {
        this.countFanOutItem(item, 1);
        this.fanOutQueue.add(relayItem);
      } else this.directQueue.add(relayItem);
    }
  }

  private countFanOutItem(item: OutboxItem, delta: number): void {
    for (const key of listOrderKeys(item)) {
      const count = (this.fanOutCounts.get(key) ?? 0) + delta;
      if (count > 0) this.fanOutCounts.set(key, count);
      else this.fanOutCounts.delete(key);
    }
  }

  private async relay(slice: readonly RelayItem[], isRetry: boolean): Promise<void> {
    await this.listener.enqueue(slice, isRetry || slice.some(({ entry }) => entry.isRetry));
    for (const { item, entry, progress } of slice) {
      this.cachedBodyLength -= item.bodyLength;
      this.store.memory.unrelayedBytes -= getDeliveryBytes(item);
      item.record = undefined;
      if (--progress.remainingCount === 0) this.store.getShard(entry.shardIndex).relayedEntries.add(entry);
    }
    this.startLoad();
  }
}
