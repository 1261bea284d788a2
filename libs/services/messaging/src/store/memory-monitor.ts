import type { delivery } from '@arda/proto';
import type { Store } from '@arda/redis';

/** Redis's usage is read again once this replica has written this share of `maxmemory` since the last reading. */
const MAX_UNMEASURED_SHARE = 0.02;

export interface MemoryUsage {
  readonly usedBytes: number;
  /** Infinity without `maxmemory`. */
  readonly maxBytes: number;
}

/** Tracks the memory of messaging's Redis, and of delivery's if that is another one. */
export class MemoryMonitor {
  /** What delivery will take to store the messages that this replica has yet to relay. */
  unrelayedBytes = 0;
  private deliveryUsage: MemoryUsage | undefined;
  /** The same for those that it has relayed since it last read the usage. */
  private relayedBytes = 0;

  constructor(private readonly redis: Store) {}

  /** The smaller `maxmemory` of the two. */
  get maxBytes(): number {
    return Math.min(this.redis.serverStatus.maxBytes, this.deliveryUsage?.maxBytes ?? Infinity);
  }

  /** The share of `maxmemory` that the fuller of the two will use once the outbox has been relayed. */
  get usageRatio(): number {
    const { redis, deliveryUsage, unrelayedBytes } = this;
    if (!deliveryUsage) return redis.memoryUsageRatio + unrelayedBytes / redis.serverStatus.maxBytes;
    const deliveryRatio = (deliveryUsage.usedBytes + unrelayedBytes) / deliveryUsage.maxBytes;
    return Math.max(redis.memoryUsageRatio, deliveryRatio);
  }

  async readMessagingUsage(): Promise<MemoryUsage> {
    await this.redis.refreshServerStatus();
    return this.redis.serverStatus;
  }

  /** Returns the usage of delivery's Redis, or undefined if that is messaging's too. */
  async readDeliveryUsage(client: delivery.DeliveryServiceClient): Promise<MemoryUsage | undefined> {
    const { memory } = await client.inspect({ withMemory: true });
    await this.redis.refreshServerStatus();
    const ownServerIds = this.redis.serverStatus.epoch.split(',');
    this.deliveryUsage =
      !memory || memory.serverIds.some((id) => ownServerIds.includes(id))
        ? undefined
        : { usedBytes: memory.usedBytes, maxBytes: memory.maxBytes || Infinity };
    return this.deliveryUsage;
  }

  /**
   * Records that delivery has stored `storedBytes`. A periodic reading is too late for a burst of messages,
   * so this reads the usage if they are a large part of it.
   */
  async recordRelayed(client: delivery.DeliveryServiceClient, storedBytes: number): Promise<void> {
    if ((this.relayedBytes += storedBytes) < this.maxBytes * MAX_UNMEASURED_SHARE) return;
    this.relayedBytes = 0;
    // The periodic reading reports a failure.
    await this.readDeliveryUsage(client).catch(() => undefined);
  }
}
