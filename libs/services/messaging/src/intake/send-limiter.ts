import { ArdaError, MINUTE, SECOND } from '@arda/domain';
import { isAnswer, toMilliseconds, type Party, type messaging } from '@arda/proto';
import bytes from 'bytes';
import type { SenderRecord } from '../store/keys';
import { getQuotaBytes, type MessageRecord } from '../store/message-record';
import type { ShardSet } from '../store/shard-set';
import type { ShardUnit } from '../store/shard-unit';
import type { MailboxCapacities } from './mailbox-capacities';

/**
 * An answer up to this size passes every limit, so that a task can always end. A task has at most two answers,
 * which then take about as much memory as it does.
 */
const MAX_EXEMPT_ANSWER_BYTES = 256;
const MAX_SHORT_ANSWER_BYTES = 4096;

/** How far a sender may go with one kind of record. */
interface SpaceLimit {
  /** The multiple of its quota that its messages may reach. */
  readonly quotaFactor: number;
  /** The share of the memory between `ARDA_REFUSE_ABOVE` and `maxmemory` that may be in use. */
  readonly reserveShare: number;
}

const MESSAGE_LIMIT: SpaceLimit = { quotaFactor: 1, reserveShare: 0 };
const LONG_ANSWER_LIMIT: SpaceLimit = { quotaFactor: 1.5, reserveShare: 0.5 };
/** Also that of refusals. */
const SHORT_ANSWER_LIMIT: SpaceLimit = { quotaFactor: 2, reserveShare: 1 };

/** Returns undefined if `record` is exempt from every limit. */
function getSpaceLimit({ message: { type, body } }: MessageRecord): SpaceLimit | undefined {
  if (!isAnswer(type)) return MESSAGE_LIMIT;
  const bodyBytes = Buffer.byteLength(body);
  if (bodyBytes <= MAX_EXEMPT_ANSWER_BYTES) return undefined;
  return bodyBytes <= MAX_SHORT_ANSWER_BYTES ? SHORT_ANSWER_LIMIT : LONG_ANSWER_LIMIT;
}

/** Returns the quota of one host or token: `ARDA_QUOTA`, or its share of Redis's `maxmemory` if that is less. */
export function getQuota({ config, memory }: ShardSet): number {
  return Math.min(config.quotaBytes, Math.floor(memory.maxBytes * config.quotaShare));
}

/** The rate limit, the quota and the space limits of one host or token, within one transaction. */
export class SendLimiter {
  /** By receiver's handle, the messages that this transaction has accepted. */
  readonly acceptedCounts = new Map<string, number>();
  /** The quota that its drafts need, whether it has accepted them or not. */
  requestedQuotaBytes = 0;
  /** Whether a draft did not fit in the quota. */
  isOverQuota = false;
  private usedBytes: number;
  private readonly arrivalTimes: Record<string, number> = {};

  /** @param limitedHandles - The agents that were refused earlier in the batch, and so are again. It adds to them. */
  constructor(
    private readonly unit: ShardUnit,
    private readonly capacities: MailboxCapacities,
    private readonly sender: SenderRecord,
    readonly limitedHandles: Set<string>,
  ) {
    const { now } = unit.tx;
    const { rateBurst, ratePerSecond } = unit.config;
    // A later time can only be stored if Redis's clock has gone back.
    const maxTime = now + MINUTE + (rateBurst * SECOND) / ratePerSecond;
    for (const [handle, time] of Object.entries(sender.arrivalTimes))
      if (time > now && time < maxTime) this.arrivalTimes[handle] = time;
    this.usedBytes = sender.usedBytes;
  }

  /** Whether refusals may be stored. Eviction deletes them, so their number matters only while Redis is filling. */
  get hasSpaceForRefusals(): boolean {
    const { store } = this.unit.shard;
    if (this.isMemoryAbove(SHORT_ANSWER_LIMIT)) return false;
    const storedBytes = this.usedBytes + (this.sender.bodylessBytes ?? 0);
    return (
      store.memory.usageRatio <= store.config.evictAbove ||
      storedBytes <= getQuota(store) * SHORT_ANSWER_LIMIT.quotaFactor
    );
  }

  /**
   * Counts one message of the agent `handle` by the generic cell rate algorithm.
   * @throws ArdaError `RATE_LIMITED` if it has used up its burst.
   */
  consumeRateToken(handle: string): void {
    const { now } = this.unit.tx;
    const { ratePerSecond, rateBurst } = this.unit.config;
    const intervalMs = SECOND / ratePerSecond;
    const arrivalTime = this.arrivalTimes[handle] ?? now;
    const earlyByMs = arrivalTime - now - intervalMs * (rateBurst - 1);
    if (earlyByMs > intervalMs / 2 || this.limitedHandles.has(handle)) {
      this.limitedHandles.add(handle);
      throw new ArdaError(
        'RATE_LIMITED',
        `You may send ${ratePerSecond} messages a second, in bursts of ${rateBurst}. Wait a moment, or put several things in one message.`,
        { retryAfterMs: Math.ceil(Math.max(earlyByMs, intervalMs / 2)) },
      );
    }
    this.arrivalTimes[handle] = arrivalTime + intervalMs;
  }

  /** @throws ArdaError `PAST_RETENTION` if `draft`, which has no record, may repeat a message whose record was evicted. */
  checkNotEvicted({ idempotencyKey, spooledFor, waitedFor }: messaging.Draft): void {
    const { evictedUntil } = this.sender;
    const age = spooledFor ?? waitedFor;
    if (evictedUntil === undefined || !age || idempotencyKey === '') return;
    if (this.unit.tx.now - toMilliseconds(age) > evictedUntil) return;
    throw new ArdaError(
      'PAST_RETENTION',
      'It is as old as records of this host or token that the mesh has evicted, so it was not sent now. If it was sent before, its outcome is no longer known.',
    );
  }

  /** @throws ArdaError `MESH_FULL`, `QUOTA_EXCEEDED` or `INBOX_FULL` if there is no space for `record`. */
  reserveSpace(record: MessageRecord): void {
    const { store } = this.unit.shard;
    const limit = getSpaceLimit(record);
    const isTaskAnswer = isAnswer(record.message.type);
    const quotaBytes = getQuotaBytes(record);
    this.requestedQuotaBytes += quotaBytes;
    if (!limit) return void (this.usedBytes += quotaBytes);

    const advice = isTaskAnswer
      ? ` An answer of up to ${MAX_EXEMPT_ANSWER_BYTES} bytes is always accepted.`
      : '';
    if (this.isMemoryAbove(limit) || (!isTaskAnswer && this.capacities.isDeliveryFull)) {
      throw new ArdaError(
        'MESH_FULL',
        `The mesh's store is nearly full, and takes only ${isTaskAnswer ? 'short ' : ''}answers for now. Tell its operator, and try again later.${advice}`,
      );
    }
    const quota = getQuota(store);
    if (
      !isTaskAnswer &&
      (this.sender.bodylessBytes ?? 0) > quota &&
      store.memory.usageRatio > store.config.evictAbove
    ) {
      throw new ArdaError(
        'QUOTA_EXCEEDED',
        `The mesh's store is filling, and the records of this host's or token's ended messages take more than ${bytes.format(quota)}. Try again once they are older than ARDA_MIN_RETENTION and have been evicted.`,
      );
    }
    if (this.usedBytes + quotaBytes > quota) this.isOverQuota = true;
    if (this.usedBytes + quotaBytes > quota * limit.quotaFactor) {
      const setting = quota < store.config.quotaBytes ? "Redis's maxmemory" : 'ARDA_QUOTA';
      throw new ArdaError(
        'QUOTA_EXCEEDED',
        `This host's or token's waiting messages and open tasks would take more than its ${bytes.format(quota)} in the mesh. Space comes back as they end, or an operator can raise ${setting}.${advice}`,
      );
    }
    if (!record.room && !isTaskAnswer) this.reserveMailboxSlot(record.message.to);
    this.usedBytes += quotaBytes;
  }

  /** Stores the rate limiter's state in the sender's row, if the transaction writes that row. */
  save(): void {
    this.sender.arrivalTimes = this.arrivalTimes;
  }

  private isMemoryAbove({ reserveShare }: SpaceLimit): boolean {
    const { memory, config } = this.unit.shard.store;
    return memory.usageRatio > config.refuseAbove + (1 - config.refuseAbove) * reserveShare;
  }

  private reserveMailboxSlot(to: Party): void {
    const count = this.acceptedCounts.get(to.handle) ?? 0;
    if (count >= this.capacities.getFreeCount(to.handle)) {
      throw new ArdaError(
        'INBOX_FULL',
        `${to.address} has as many messages waiting as it may have. Try again when it has read some.`,
      );
    }
    this.acceptedCounts.set(to.handle, count + 1);
  }
}
