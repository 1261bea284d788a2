import { randomUUID } from 'node:crypto';
import { DELIVERY_PARTITION_COUNT, getPartitionIndex, groupBy } from '@arda/domain';
import type { PolicyCache } from '@arda/policy';
import { GroupCommitter, type Store } from '@arda/redis';
import { LRUCache } from 'lru-cache';
import type { DeliveryConfig } from '../config';
import type { HostCache } from './host-cache';
import type { HostQueues } from './host-queues';
import { PartitionReader } from './partition-reader';
import { PartitionUnit, type LocalPartition, type LocalStream } from './partition-unit';
import { isLeaseCurrent } from './stream-leases';

const MAX_CACHE_BYTES = 48 * 2 ** 20;
/** A host's cache above this size keeps its records and not their bodies. */
const MAX_HOST_CACHE_BYTES = 8 * 2 ** 20;

export interface HostOperationOptions {
  /** Loads what the operation will need into `queues`, concurrently with the other operations of its group. */
  readonly prefetch?: (queues: HostQueues) => Promise<unknown>;
  readonly bytes?: number;
}

/** The deliveries of a sixteenth of the hosts. */
export class Partition extends PartitionReader implements LocalPartition {
  /** By host id. */
  readonly streams = new Map<string, LocalStream>();
  private readonly committer: GroupCommitter<PartitionUnit>;

  constructor(
    store: Store,
    readonly config: DeliveryConfig,
    readonly policy: PolicyCache,
    readonly replicaId: string,
    private readonly caches: LRUCache<string, HostCache>,
    index: number,
  ) {
    super(store, index);
    this.committer = new GroupCommitter(store, (tx) => new PartitionUnit(this, tx));
  }

  /**
   * Changes the queues of `hostId` atomically, in a commit that it shares with other waiting operations.
   * `apply` may run several times, so an effect outside `queues` belongs in `queues.unit.onFinish`.
   */
  updateHost<Result>(
    hostId: string,
    apply: (queues: HostQueues) => Result | Promise<Result>,
    { prefetch, bytes }: HostOperationOptions = {},
  ): Promise<Result> {
    return this.committer.run(async (unit) => apply(await unit.getQueues(hostId)), {
      prefetch: async (unit) => {
        const queues = await unit.getQueues(hostId);
        await prefetch?.(queues);
      },
      bytes,
    });
  }

  /** Resolves once every operation that this replica started before the call has ended. */
  waitForCommits(): Promise<void> {
    return this.committer.run(() => undefined);
  }

  /** Returns the id of the other replica that holds the stream of `hostId`, if one does. */
  async findRemoteStream(hostId: string): Promise<string | undefined> {
    const cache = this.caches.peek(hostId);
    if (this.streams.has(hostId) || (cache?.wasCurrent && !cache.streamLease)) return undefined;
    const lease = await this.store.get(this.keys.streamLeases, hostId);
    return isLeaseCurrent(lease, this.store.now()) && lease.replicaId !== this.replicaId
      ? lease.replicaId
      : undefined;
  }

  /** A transaction changes a cache in place, so it takes the cache out and stores it again only after its commit. */
  takeCache(hostId: string): HostCache | undefined {
    const cache = this.caches.get(hostId);
    this.caches.delete(hostId);
    return cache;
  }

  storeCache(hostId: string, cache: HostCache): void {
    if (cache.sizeBytes > MAX_HOST_CACHE_BYTES) cache.deleteAllMessages();
    this.caches.set(hostId, cache, { size: cache.sizeBytes });
  }
}

export class Partitions {
  readonly replicaId: string = randomUUID();
  readonly all: readonly Partition[];

  constructor(
    store: Store,
    config: DeliveryConfig,
    readonly policy: PolicyCache,
  ) {
    const caches = new LRUCache<string, HostCache>({ maxSize: MAX_CACHE_BYTES });
    this.all = Array.from(
      { length: DELIVERY_PARTITION_COUNT },
      (_, index) => new Partition(store, config, policy, this.replicaId, caches, index),
    );
  }

  getPartition(hostId: string): Partition {
    return this.all[getPartitionIndex(hostId)] as Partition;
  }

  /** Calls `apply` with the queues and the items of each host, and returns each host's result. */
  updateHosts<Item extends { readonly hostId: string }, Result>(
    items: readonly Item[],
    apply: (queues: HostQueues, hostItems: Item[]) => Promise<Result>,
    prefetch?: (queues: HostQueues, hostItems: Item[]) => Promise<unknown>,
  ): Promise<Result[]> {
    return Promise.all(
      [...groupBy(items, ({ hostId }) => hostId)].map(([hostId, hostItems]) =>
        this.getPartition(hostId).updateHost(hostId, (queues) => apply(queues, hostItems), {
          prefetch: prefetch && ((queues) => prefetch(queues, hostItems)),
        }),
      ),
    );
  }
}
