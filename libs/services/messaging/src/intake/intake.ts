import { isHost, type Caller } from '@arda/auth';
import { ArdaError, LIMITS, SECOND } from '@arda/domain';
import { getPayloadLength, isAnswer, type Party, type messaging } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import { UncheckedAttachments, UploadChecker } from '../attachments/upload-checker';
import type { Evictor } from '../cleanup/evictor';
import type { Context } from '../context';
import { KeyedMutex } from '../keyed-mutex';
import { addPostsToRoom } from '../rooms/posts';
import { createUnknownRoomError } from '../rooms/room-lookup';
import { SegmentAttempt, type DraftSegment, type OrderingState, type SegmentResult } from './accept-drafts';
import {
  getRoomName,
  refuseLaterHolder,
  resolveAddresses,
  type AddressedBatch,
  type AddressedDraft,
} from './addressing';
import { policyRefusals } from './check-policy';
import type { MailboxCapacities } from './mailbox-capacities';
import { Refusals } from './refusals';
import { deriveKeyIds, type KeyIds } from './send-results';

/** Drafts that have been received, and whose addresses are being resolved. */
export interface ReceivedBatch {
  readonly caller: Caller;
  readonly keyIds: readonly KeyIds[];
  readonly addressing: Promise<AddressedBatch>;
}

/** The approximate size of a message's row, without its body. */
const ROW_BYTES = 300;
const MAX_EVICTIONS_PER_SEGMENT = 10;
/**
 * A daemon's batch is answered with the verdicts that it has after this time. In an overloaded mesh, a batch of many
 * segments would outlast its stream's timeout, and all of it would be sent and checked again.
 */
const MAX_BATCH_DURATION_MS = SECOND;

/** Discards an attempt that refused a draft for lack of quota, before the sender's ended messages are evicted. */
class QuotaShortage extends ArdaError {
  /** @param requestedBytes - The quota that all drafts of the attempt need, also those that fitted. */
  constructor(readonly requestedBytes: number) {
    super('QUOTA_EXCEEDED', `The quota has no space for ${requestedBytes} more bytes.`);
  }
}

/**
 * Returns the end index of each segment of `drafts`. A segment is direct messages followed by posts to one room:
 * a post gets its order in a second commit, in its room's shard, and the sender's later messages must follow that.
 */
function findSegmentEnds(drafts: readonly AddressedDraft[]): number[] {
  const ends: number[] = [];
  let previousRoomName: string | undefined;
  drafts.forEach(({ target }, index) => {
    const roomName = getRoomName(target);
    if (previousRoomName !== undefined && roomName !== previousRoomName) ends.push(index);
    previousRoomName = roomName;
  });
  return [...ends, drafts.length];
}

function countByReceiver(drafts: readonly AddressedDraft[]): Iterable<{ receiver: Party; count: number }> {
  const demands = new Map<string, { readonly receiver: Party; count: number }>();
  for (const { draft, target } of drafts) {
    const receiver = target?.resolution?.entry?.party;
    if (!receiver || isAnswer(draft.type)) continue;
    const demand = demands.get(receiver.handle);
    if (demand) demand.count++;
    else demands.set(receiver.handle, { receiver, count: 1 });
  }
  return demands.values();
}

/** Gives each draft of a batch its verdict. */
export class Intake {
  /** A token's batches are accepted in series, which keeps their order. */
  private readonly tokenMutex = new KeyedMutex();

  constructor(
    private readonly context: Context,
    private readonly capacities: MailboxCapacities,
    private readonly evictor: Evictor,
  ) {}

  /** Starts to resolve the addresses of `drafts`. It stores nothing, so it need not wait for earlier batches. */
  receive(caller: Caller, drafts: readonly messaging.Draft[]): ReceivedBatch {
    if (drafts.length > LIMITS.batchMessages)
      throw new ArdaError(
        'LIMIT_EXCEEDED',
        `A batch may have ${LIMITS.batchMessages} drafts; got ${drafts.length}.`,
      );
    const isFromDaemon = isHost(caller);
    const keyIds = drafts.map(({ idempotencyKey }) => deriveKeyIds(caller.id, idempotencyKey, isFromDaemon));
    const addressing = resolveAddresses(this.context, caller, drafts);
    // `accept` throws its error.
    addressing.catch(() => undefined);
    return { caller, keyIds, addressing };
  }

  /**
   * Stores the drafts of `batch` that pass every rule, and returns one verdict for each draft. Drafts with a
   * `retryPolicy` at the end of a slow batch get none, and are left to their daemon's next batch.
   * @param sentAt - The earliest `performance.now()` at which the batch can have been sent, if that is known.
   * @param signal - Stops the batch before its next commit. A client that has timed out sends the batch again, and
   *   that retry must not wait for the abandoned one.
   */
  accept(
    { caller, keyIds, addressing }: ReceivedBatch,
    sentAt?: number,
    signal?: AbortSignal,
  ): Promise<messaging.Verdict[]> {
    return this.tokenMutex.runExclusive(caller.id, async () => {
      const deadline = performance.now() + MAX_BATCH_DURATION_MS;
      const { entries, resolvedAt, drafts: resolvedDrafts } = await addressing;
      const transitMs = sentAt === undefined ? 0 : Math.max(0, resolvedAt - sentAt);
      const drafts = resolvedDrafts.map((each) => refuseLaterHolder(each, transitMs));
      await this.capacities.refresh(countByReceiver(drafts));

      const hasAttachments = drafts.some(({ draft }) => draft.attachments.length > 0);
      const uploads = hasAttachments ? new UploadChecker(this.context, caller.id) : undefined;
      const verdicts: messaging.Verdict[] = [];
      let ordering: OrderingState = { rateLimitedHandles: new Set(), blockedPairs: new Set() };
      for (const end of findSegmentEnds(drafts)) {
        signal?.throwIfAborted();
        const start = verdicts.length;
        if (
          start > 0 &&
          performance.now() > deadline &&
          drafts.slice(start).every(({ draft }) => draft.retryPolicy)
        )
          break;
        const segment = {
          caller,
          entries,
          uploads,
          policy: await this.context.policy.getCurrent(),
          drafts: drafts.slice(start, end),
          keyIds: keyIds.slice(start, end),
        };
        const result = await this.prepareAndCommit(segment, ordering);
        for (const [handle, count] of result.limiter.acceptedCounts)
          this.capacities.addPending(handle, count);
        await Promise.all([
          this.context.threads.index([...result.records.values()]),
          this.numberPosts(segment, result),
        ]);
        for (const { refusal } of result.verdicts)
          if (refusal?.reason === 'POLICY_DENIED') policyRefusals.inc();
        verdicts.push(...result.verdicts);
        ordering = result;
      }
      return verdicts;
    });
  }

  /** Commits `segment`, after the eviction and the checks of attachments that an attempt finds necessary. */
  private async prepareAndCommit(segment: DraftSegment, ordering: OrderingState): Promise<SegmentResult> {
    const senderId = segment.caller.id;
    // The token's sends to another replica can take what was freed, so one eviction may not be enough.
    for (let evictionCount = 0; ;) {
      try {
        const mayEvict = evictionCount < MAX_EVICTIONS_PER_SEGMENT && this.evictor.mayFreeQuota(senderId);
        return await this.commit(segment, ordering, mayEvict);
      } catch (error) {
        if (error instanceof UncheckedAttachments) {
          await segment.uploads?.retain(error.messages);
          continue;
        }
        if (!(error instanceof QuotaShortage)) throw error;
        evictionCount++;
        await this.evictor.freeQuota(senderId, error.requestedBytes);
      }
    }
  }

  /** @throws QuotaShortage instead of committing, if `abortsOnShortage` and the quota has no space for a draft. */
  private commit(
    segment: DraftSegment,
    ordering: OrderingState,
    abortsOnShortage: boolean,
  ): Promise<SegmentResult> {
    let attempt: SegmentAttempt;
    return this.context.store.getHostShard(segment.caller.id).transact(
      async () => {
        const result = await attempt.apply(this.capacities, ordering);
        const { isOverQuota, requestedQuotaBytes } = result.limiter;
        if (abortsOnShortage && isOverQuota) throw new QuotaShortage(requestedQuotaBytes);
        return result;
      },
      {
        prefetch: (unit) => (attempt = new SegmentAttempt(unit, segment)).prefetch(),
        bytes: segment.drafts.reduce((sum, { draft }) => sum + getPayloadLength(draft) + ROW_BYTES, 0),
      },
    );
  }

  /** Adds the accepted posts of `segment` to their room, and completes their verdicts. */
  private async numberPosts(segment: DraftSegment, { records, verdicts }: SegmentResult): Promise<void> {
    const { store } = this.context;
    const posts = [...records].filter(([, { room }]) => room);
    if (posts.length === 0) return;
    const sequences = await addPostsToRoom(
      store,
      posts.map(([, record]) => record),
    );
    for (const [offset, [index, { message }]] of posts.entries()) {
      const [roomSequence, { acceptance } = {}] = [sequences[offset], verdicts[index]];
      if (acceptance && roomSequence !== undefined) {
        acceptance.roomSequence = roomSequence;
        continue;
      }
      // The room was deleted between the two commits.
      const error = createUnknownRoomError(message.to.name);
      verdicts[index] = { refusal: toRefusal(error) };
      await store.getHostShard(segment.caller.id).transact(async (unit) => {
        for (const stored of await unit.loadMessages([message.id])) unit.deleteMessage(stored);
        const refusals = new Refusals(unit);
        refusals.refuse(message.id, message.from, (segment.drafts[index] as AddressedDraft).draft, error);
        refusals.sendNotices();
      });
    }
  }
}
