import { API_HOST, splitIntoBatches, getOrCreate } from '@arda/domain';
import type { DeliveryStatus, Hold } from '@arda/proto';
import type { Transaction, UnitOfWork } from '@arda/redis';
import {
  applyDeliveryEvent,
  isInFlight,
  type DeliveryEvent,
  type DeliveryProgress,
} from '../delivery-state-machine';
import { BatchWriter } from './batch-writer';
import { HostCache } from './host-cache';
import { HostQueues } from './host-queues';
import { RECEIPTS_CHANNEL } from './keys';
import type { StoredFailure } from './partition-reader';
import type { PartitionView, QueueTransaction } from './queue-transaction';
import { isLeaseCurrent } from './stream-leases';
import { isRoomPost, type DeliveryRecord } from './records';
import { TrafficCounts } from './traffic';

/** One state, and the messages from one host that reached it. */
export type PublishedReceipt = [
  senderHostId: string,
  status: DeliveryStatus,
  hold: Hold,
  reason: string,
  sinceMs: number,
  messageIds: string[],
  isErased: boolean,
];

/** An Attach stream that is open on this replica. */
export interface LocalStream {
  /** Called at the end of each transaction on the host's `queues`, to push what has become ready in it. */
  serve(queues: HostQueues): Promise<void>;
}

/** A partition with this replica's streams and caches. */
export interface LocalPartition extends PartitionView {
  readonly streams: ReadonlyMap<string, LocalStream>;
  takeCache(hostId: string): HostCache | undefined;
  storeCache(hostId: string, cache: HostCache): void;
}

const FAILURES_PER_LOG_ENTRY = 100;

/** One transaction in a partition: the queues of its hosts, and what they share. */
export class PartitionUnit implements UnitOfWork, QueueTransaction<HostQueues> {
  readonly traffic = new TrafficCounts();
  readonly failures: StoredFailure[] = [];
  readonly batchWriter: BatchWriter;
  private readonly queuesByHostId = new Map<string, Promise<HostQueues>>();
  private flushedQueues: HostQueues[] = [];
  /** The records whose senders get a receipt, with the state that each has at the end of the transaction. */
  private readonly receiptRecords = new Map<DeliveryRecord, HostQueues>();
  private readonly transitions = new Map<
    DeliveryEvent,
    Map<DeliveryProgress, DeliveryProgress | undefined>
  >();
  private readonly finishListeners: ((committed: boolean) => void)[] = [];

  constructor(
    readonly partition: LocalPartition,
    readonly tx: Transaction,
  ) {
    this.batchWriter = new BatchWriter(tx, partition.keys);
  }

  getQueues(hostId: string): Promise<HostQueues> {
    return getOrCreate(
      this.queuesByHostId,
      hostId,
      async () => new HostQueues(this, hostId, await this.loadCache(hostId)),
    );
  }

  /** Memoizes `applyDeliveryEvent`, so that records with the same history keep sharing one progress object. */
  getNextProgress(progress: DeliveryProgress, event: DeliveryEvent): DeliveryProgress | undefined {
    const results = getOrCreate(this.transitions, event, () => new Map());
    return getOrCreate(results, progress, () => applyDeliveryEvent(progress, event, this.tx.now));
  }

  addReceipt(record: DeliveryRecord, queues: HostQueues): void {
    if (record.from.hostId !== '' && !isRoomPost(record)) this.receiptRecords.set(record, queues);
  }

  /** Tells the receiving host of the erasure of `record`, so that it deletes its files without waiting for its sweep. */
  addErasureReceipt(record: DeliveryRecord, queues: HostQueues): void {
    if (record.to.address.endsWith(`@${API_HOST}`)) return;
    const { status, hold, reason } = queues.getState(record);
    const receipt: PublishedReceipt = [
      queues.hostId,
      status,
      hold,
      reason,
      this.tx.now,
      [record.messageId],
      true,
    ];
    this.tx.publish(RECEIPTS_CHANNEL, JSON.stringify([receipt]));
  }

  /** Calls `listener` when the transaction has ended, before the partition's next one starts. */
  onFinish(listener: (committed: boolean) => void): void {
    this.finishListeners.push(listener);
  }

  async flush(): Promise<void> {
    const { tx, partition } = this;
    this.flushedQueues = await Promise.all(this.queuesByHostId.values());
    await Promise.all(
      this.flushedQueues.map(async (queues) => {
        await partition.streams.get(queues.hostId)?.serve(queues);
        await queues.flush();
      }),
    );
    await this.batchWriter.flush();
    for (const failures of splitIntoBatches(this.failures, { count: FAILURES_PER_LOG_ENTRY }))
      partition.failures.append(tx, failures);
    if (this.receiptRecords.size > 0) tx.publish(RECEIPTS_CHANNEL, JSON.stringify(this.listReceipts()));
    this.traffic.write(tx, partition.keys);
  }

  finish(committed: boolean): void {
    if (committed) {
      this.traffic.updateMetrics();
      for (const { hostId, cache } of this.flushedQueues) this.partition.storeCache(hostId, cache);
    }
    for (const listener of this.finishListeners) listener(committed);
  }

  /** Uses the cache without a read if no other replica is likely to have changed the host. The commit checks that. */
  private async loadCache(hostId: string): Promise<HostCache> {
    const { tx, partition } = this;
    const { keys, store, streams, policy } = partition;
    if (policy.isStale) await policy.refresh();
    const cached = partition.takeCache(hostId);
    if (cached?.wasCurrent && (streams.has(hostId) || !cached.streamLease)) {
      tx.expectRow(keys.hosts, hostId, cached.host);
      return cached;
    }
    const [host, streamLease] = await Promise.all([
      tx.get(keys.hosts, hostId),
      store.get(keys.streamLeases, hostId),
    ]);
    const cache =
      cached && cached.host?.version === host?.version ? cached : new HostCache(partition, hostId, host);
    cache.wasCurrent = cache === cached;
    cache.streamLease = streams.has(hostId) || isLeaseCurrent(streamLease, tx.now) ? streamLease : undefined;
    return cache;
  }

  private listReceipts(): PublishedReceipt[] {
    const receipts: PublishedReceipt[] = [];
    let previous: DeliveryRecord | undefined;
    for (const [record, queues] of this.receiptRecords) {
      const { messageId, from, batch, progress } = record;
      if (
        progress === previous?.progress &&
        batch === previous.batch &&
        from.hostId === previous.from.hostId
      ) {
        receipts.at(-1)?.[5].push(messageId);
        continue;
      }
      const { status, hold, reason, since } = queues.getState(record);
      const isErased = isInFlight(progress.stage) && progress.attributes.bodyDeleted === true;
      receipts.push([
        from.hostId,
        status,
        hold,
        reason,
        since?.getTime() ?? this.tx.now,
        [messageId],
        isErased,
      ]);
      previous = record;
    }
    return receipts;
  }
}
