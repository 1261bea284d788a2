import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '@arda/domain';
import { Semaphore } from 'async-mutex';

/** The most deliveries of large posts that one replica has in flight, unless one partition alone has more. */
export const MAX_FAN_OUT_DELIVERIES = 128;
/** A slice for a partition that does not answer stops counting after this time. */
const MAX_SLICE_MS = 100;
/**
 * A slice's bodies count as one delivery, and extend its time by `MS_PER_BODY_UNIT`, for each this many characters.
 * Relayed to all partitions at once, large bodies would share the CPU until every call timed out.
 */
const BODY_UNIT_LENGTH = 16 * 1024;
const MS_PER_BODY_UNIT = 16;
/** While other messages are being relayed, each slice is followed by a pause of this many times its duration. */
const PAUSE_FACTOR = 2;
const OTHER_TRAFFIC_WINDOW_MS = SECOND;

/** Spreads the fan-out of large posts over time, so that the services and Redis stay free for other messages. */
export class FanOutLimiter {
  private readonly semaphore = new Semaphore(MAX_FAN_OUT_DELIVERIES);
  private lastOtherTrafficAt = -Infinity;

  recordOtherTraffic(): void {
    this.lastOtherTrafficAt = performance.now();
  }

  /** Calls `relay`, which makes `deliveryCount` deliveries with `bodyLength` of bodies, once they may be in flight. */
  async run(deliveryCount: number, bodyLength: number, relay: () => Promise<void>): Promise<void> {
    const bodyUnits = Math.floor(bodyLength / BODY_UNIT_LENGTH);
    const maxSliceMs = MAX_SLICE_MS + bodyUnits * MS_PER_BODY_UNIT;
    const [, release] = await this.semaphore.acquire(
      Math.min(deliveryCount + bodyUnits, MAX_FAN_OUT_DELIVERIES),
    );
    const startedAt = performance.now();
    const timeout = setTimeout(release, maxSliceMs);
    try {
      await relay();
    } finally {
      const now = performance.now();
      const isShared =
        now - this.lastOtherTrafficAt < OTHER_TRAFFIC_WINDOW_MS && now - startedAt < MAX_SLICE_MS;
      clearTimeout(timeout);
      if (isShared) void sleep((now - startedAt) * PAUSE_FACTOR).then(release);
      else release();
    }
  }
}
