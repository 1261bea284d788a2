import { SECOND } from '@arda/domain';
import type { RestoreParticipant } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import type { Context } from '../context';
import { getQuota } from '../intake/send-limiter';
import { KeyedMutex } from '../keyed-mutex';
import type { MemoryUsage } from '../store/memory-monitor';
import { abandonNotesIfRevoked, evictBodies } from './body-eviction';
import { ENDED_STATUSES, FAILED_STATUSES, FINAL_STATUSES } from './evictable';
import type { EvictionCause } from './eviction-metrics';
import { evictRecords } from './record-eviction';
import { listSenders, readSender, type Sender } from './sender-log';

/** A sender at its quota gets this share of it back at once, so that it does not evict for every send. */
const QUOTA_HEADROOM = 0.05;
/** The send waits for the eviction, so a large quota's headroom is capped. */
const MAX_QUOTA_HEADROOM_BYTES = 4 * 1024 * 1024;
/** Eviction for memory ends this share of `maxmemory` below `evictAbove`. */
const MEMORY_HEADROOM = 0.02;
/**
 * A search that frees nothing is not repeated for about ten times its usual duration. Its real duration would
 * include every stall of Redis or delivery, and so suspend eviction for minutes.
 */
const PAUSE_PER_DELIVERY_MS = 0.25;
const MIN_PAUSE_MS = SECOND / 10;

type SearchKind = EvictionCause | 'failed' | 'records' | 'revoked';
/** Tries to free `bytes` of what `sender` stores, and returns the bytes that it has freed. */
type EvictionStep = (sender: Sender, bytes: number) => number | Promise<number>;

const getSearchKey = (kind: SearchKind, shardIndex: number, senderId: string): string =>
  `${kind} ${shardIndex} ${senderId}`;
const getStoredBytes = ({ row }: Sender): number => row.usedBytes + (row.bodylessBytes ?? 0);

/** Decides whose ended messages are evicted, and how many, for a quota or for Redis's memory. */
export class Evictor {
  private readonly searchMutex = new KeyedMutex();
  /** The keys of the searches that last freed nothing. */
  private readonly exhaustedSearches = new LRUCache<string, true>({ max: 50_000, ttl: SECOND });

  constructor(
    private readonly context: Context,
    private readonly restore: RestoreParticipant,
  ) {}

  mayFreeQuota(senderId: string): boolean {
    const { index } = this.context.store.getHostShard(senderId);
    return !this.exhaustedSearches.has(getSearchKey('quota', index, senderId));
  }

  /** Tries to make space for `requestedBytes` more in the quota of the host or token `senderId`. */
  async freeQuota(senderId: string, requestedBytes: number): Promise<void> {
    const { store } = this.context;
    const quota = getQuota(store);
    const sender = await readSender(store, senderId);
    const excessBytes = (sender?.row.usedBytes ?? 0) + requestedBytes - quota;
    if (!sender || excessBytes <= 0) return;
    await this.evictBodies(
      sender,
      excessBytes,
      Math.min(quota * QUOTA_HEADROOM, MAX_QUOTA_HEADROOM_BYTES),
      'quota',
    );
  }

  /** Evicts until messaging's Redis is no fuller than `evictAbove`. */
  freeMessagingMemory(): Promise<void> {
    return this.freeMemory(
      () => this.context.store.memory.readMessagingUsage(),
      (sender, bytes) => this.evictBodies(sender, bytes, 0, 'memory'),
    );
  }

  /** The same for delivery's Redis, if that is another one. Of the ended messages, it has only failed ones' bodies. */
  freeDeliveryMemory(): Promise<void> {
    const { context } = this;
    return this.freeMemory(
      () => context.store.memory.readDeliveryUsage(context.delivery),
      (sender, bytes) =>
        this.runSearch('failed', sender, () =>
          evictBodies(context, sender, bytes, FAILED_STATUSES, 'memory'),
        ),
    );
  }

  /**
   * While `readUsage` shows more than `evictAbove`, runs each step below for the senders that store most first.
   * @throws The last error of a step, after the other senders have been tried.
   */
  private async freeMemory(
    readUsage: () => Promise<MemoryUsage | undefined>,
    freeBodies: EvictionStep,
  ): Promise<void> {
    const { context } = this;
    const { store, config } = context;
    const readExcessBytes = async (): Promise<number> => {
      const { usedBytes = 0, maxBytes = Infinity } = (await readUsage()) ?? {};
      return usedBytes > maxBytes * config.evictAbove
        ? usedBytes - maxBytes * (config.evictAbove - MEMORY_HEADROOM)
        : 0;
    };
    if ((await readExcessBytes()) === 0 || (await this.restore.hasTemporaryCopy())) return;
    // The first reading may have included a temporary copy that was deleted since.
    let excessBytes = await readExcessBytes();
    if (excessBytes === 0) return;
    const freeRecords: EvictionStep = (sender, bytes) =>
      this.runSearch('records', sender, () => evictRecords(context, sender, bytes));
    const steps: EvictionStep[] = [
      (sender, bytes) => ((sender.row.bodylessBytes ?? 0) > getQuota(store) ? freeRecords(sender, bytes) : 0),
      (sender, bytes) => (sender.row.usedBytes > 0 ? freeBodies(sender, bytes) : 0),
      (sender, bytes) =>
        this.runSearch('revoked', sender, async () =>
          (await abandonNotesIfRevoked(context, sender)) > 0
            ? evictBodies(context, sender, bytes, ENDED_STATUSES, 'memory')
            : 0,
        ),
      freeRecords,
    ];
    const senders = (await listSenders(store)).sort((a, b) => getStoredBytes(b) - getStoredBytes(a));
    let failure: { readonly error: unknown } | undefined;
    for (const step of steps) {
      for (const sender of senders) {
        try {
          // The freed bytes are an estimate, so the step is repeated before a smaller sender loses anything.
          while (excessBytes > 0 && (await step(sender, excessBytes)) > 0)
            excessBytes = await readExcessBytes();
        } catch (error) {
          failure = { error };
        }
      }
    }
    if (failure) throw failure.error;
  }

  /** Evicts bodies that could be requeued only if the others of `sender` do not free `requiredBytes`. */
  private evictBodies(
    sender: Sender,
    requiredBytes: number,
    headroomBytes: number,
    cause: EvictionCause,
  ): Promise<number> {
    return this.runSearch(cause, sender, async () => {
      const targetBytes = requiredBytes + headroomBytes;
      const freedBytes = await evictBodies(this.context, sender, targetBytes, FINAL_STATUSES, cause);
      if (freedBytes >= requiredBytes) return freedBytes;
      return (
        freedBytes +
        (await evictBodies(this.context, sender, targetBytes - freedBytes, ENDED_STATUSES, cause))
      );
    });
  }

  /** Returns the bytes that `search` frees, or 0 without calling it if it has just freed nothing. */
  private runSearch(kind: SearchKind, sender: Sender, search: () => Promise<number>): Promise<number> {
    const key = getSearchKey(kind, sender.shard.index, sender.id);
    return this.searchMutex.runExclusive(key, async () => {
      if (this.exhaustedSearches.has(key)) return 0;
      sender.scannedCount = 0;
      const freedBytes = await search();
      const ttl = Math.max(MIN_PAUSE_MS, Math.ceil(sender.scannedCount * PAUSE_PER_DELIVERY_MS));
      if (freedBytes === 0) this.exhaustedSearches.set(key, true, { ttl });
      return freedBytes;
    });
  }
}
