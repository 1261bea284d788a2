import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND, getPartitionIndex, groupBy } from '@arda/domain';
import { isAnswer, type delivery, type Party } from '@arda/proto';
import { LRUCache } from 'lru-cache';
import { toLocator } from '../locator';
import { type MessageRecord } from '../store/message-record';

/** How long a send waits for a partition's capacities. The message is then accepted without them. */
const INSPECT_TIMEOUT_MS = SECOND;
const PAUSE_AFTER_FAILURE_MS = 5 * SECOND;

interface Capacity {
  /** What delivery last reported. Infinity while it cannot be asked. */
  free: number;
  /** The messages that this replica has accepted and not yet relayed. */
  pendingCount: number;
  /** The value of `reportCount` at which `free` was set. */
  reportNumber: number;
}

/** Caches how many more messages each mailbox takes, so that a send needs no call to delivery. */
export class MailboxCapacities {
  isDeliveryFull = false;
  private reportCount = 0;
  private readonly capacities = new LRUCache<string, Capacity>({ max: 50_000 });
  private readonly failedPartitions = new LRUCache<number, true>({ max: 16, ttl: PAUSE_AFTER_FAILURE_MS });

  constructor(private readonly delivery: delivery.DeliveryServiceClient) {}

  getFreeCount(handle: string): number {
    const capacity = this.capacities.peek(handle);
    return capacity ? capacity.free - capacity.pendingCount : Infinity;
  }

  /** Counts `count` more messages for `handle` as accepted and not yet relayed. */
  addPending(handle: string, count: number): void {
    const capacity = this.capacities.peek(handle);
    if (capacity) capacity.pendingCount = Math.max(0, capacity.pendingCount + count);
  }

  recordEnqueued(records: readonly MessageRecord[], reported: readonly delivery.Capacity[]): void {
    for (const { message, room } of records)
      if (!room && !isAnswer(message.type)) this.addPending(message.to.handle, -1);
    this.update(reported);
  }

  /** Asks delivery about each receiver whose cached capacity is unknown, or is less than its `count`. */
  async refresh(demands: Iterable<{ readonly receiver: Party; readonly count: number }>): Promise<void> {
    const receivers = [...demands]
      .filter(
        ({ receiver: { handle }, count }) =>
          this.isDeliveryFull || !this.capacities.get(handle) || this.getFreeCount(handle) < count,
      )
      .map(({ receiver }) => receiver);
    const byPartition = groupBy(receivers, ({ hostId }) => getPartitionIndex(hostId));
    await Promise.all([...byPartition].map((group) => this.refreshPartition(...group)));
  }

  private async refreshPartition(partitionIndex: number, receivers: readonly Party[]): Promise<void> {
    if (!this.failedPartitions.has(partitionIndex)) {
      const { reportCount } = this;
      const timeout = new AbortController();
      const response = await Promise.race([
        this.delivery.inspect({ mailboxes: receivers.map((receiver) => toLocator('', receiver)) }),
        sleep(INSPECT_TIMEOUT_MS, undefined, { signal: timeout.signal }),
      ]).catch(() => undefined);
      timeout.abort();
      if (response) return this.update(response.capacities, reportCount);
      this.failedPartitions.set(partitionIndex, true);
    }
    for (const { handle } of receivers) this.capacities.delete(handle);
  }

  /**
   * @param reportCountAtRequest - `reportCount` when `reported` was requested. A capacity that was set since may
   *   include messages that `reported` does not, so it is not raised.
   */
  private update(reported: readonly delivery.Capacity[], reportCountAtRequest = this.reportCount): void {
    const reportNumber = ++this.reportCount;
    for (const { handle, free, storeFull } of reported) {
      const capacity = this.capacities.get(handle);
      if (!capacity) this.capacities.set(handle, { free, pendingCount: 0, reportNumber });
      else if (capacity.reportNumber <= reportCountAtRequest || free < capacity.free)
        Object.assign(capacity, { free, reportNumber });
      this.isDeliveryFull = storeFull;
    }
  }
}
