import { isHost, type Caller } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import type { Policy } from '@arda/policy';
import { MessageType, messaging, type Party } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import { AttachmentRefusal, type UploadChecker } from '../attachments/upload-checker';
import type { NamingEntry } from '../context';
import { canResubmit } from '../queries/delivery-states';
import { getTaskId, type MessageRecord, type StoredMessage } from '../store/message-record';
import type { ShardUnit } from '../store/shard-unit';
import type { AddressedDraft } from './addressing';
import { Backpressure } from './backpressure';
import { Composer } from './composer';
import { findKeyConflict } from './idempotency';
import type { MailboxCapacities } from './mailbox-capacities';
import { ReferenceLoader } from './reference-loader';
import { Refusals } from './refusals';
import { SendLimiter } from './send-limiter';
import { toAcceptance, validateDraftDurations, type KeyIds } from './send-results';

/** Drafts of one token that are accepted in one transaction. */
export interface DraftSegment {
  readonly caller: Caller;
  readonly drafts: readonly AddressedDraft[];
  readonly keyIds: readonly KeyIds[];
  readonly entries: ReadonlyMap<string, NamingEntry>;
  /** Undefined if no draft has attachments. */
  readonly uploads: UploadChecker | undefined;
  readonly policy: Policy;
}

/** What the earlier drafts of a batch leave for its later ones, so that none overtakes one that was refused. */
export interface OrderingState {
  readonly rateLimitedHandles: ReadonlySet<string>;
  readonly blockedPairs: ReadonlySet<string>;
}

export interface SegmentResult extends OrderingState {
  readonly verdicts: messaging.Verdict[];
  /** By the index of its draft, each accepted message, whether it is new or a duplicate. */
  readonly records: Map<number, MessageRecord>;
  readonly limiter: SendLimiter;
}

/** One attempt to give each draft of `segment` its verdict in `unit`. */
export class SegmentAttempt {
  private readonly references: ReferenceLoader;
  private readonly storedById = new Map<string, StoredMessage>();

  constructor(
    private readonly unit: ShardUnit,
    private readonly segment: DraftSegment,
  ) {
    this.references = new ReferenceLoader(unit);
  }

  /** Nearly every id is new, so the first attempt does not read them, and lets the commit check that. */
  async prefetch(): Promise<void> {
    const { unit } = this;
    const { caller, drafts, keyIds } = this.segment;
    const ids = keyIds.map(({ id }) => id);
    for (const { legacyId } of keyIds) if (legacyId !== undefined) ids.push(legacyId);
    if (unit.tx.firstAttempt) for (const id of ids) unit.tx.expectRow(unit.keys.messages, id, undefined);
    const [stored] = await Promise.all([
      unit.tx.firstAttempt ? [] : unit.loadMessages(ids),
      unit.senders.load(caller.id),
      this.references.prefetch(
        drafts.map(({ draft }) => draft),
        !isHost(caller),
      ),
    ]);
    for (const record of stored) this.storedById.set(record.message.id, record);
  }

  async apply(capacities: MailboxCapacities, ordering: OrderingState): Promise<SegmentResult> {
    const { unit, storedById } = this;
    const { caller, drafts, keyIds, entries } = this.segment;
    const sender = await unit.senders.load(caller.id);
    const limiter = new SendLimiter(unit, capacities, sender, new Set(ordering.rateLimitedHandles));
    const backpressure = new Backpressure(new Set(ordering.blockedPairs));
    const composer = new Composer(
      unit,
      limiter,
      backpressure,
      this.references,
      entries,
      this.segment.uploads,
      this.segment.policy,
    );
    const refusals = new Refusals(unit, limiter.hasSpaceForRefusals);
    const verdicts: messaging.Verdict[] = [];
    const records = new Map<number, MessageRecord>();

    for (const [index, addressed] of drafts.entries()) {
      const { draft, actor } = addressed;
      const { id, legacyId = id } = keyIds[index] as KeyIds;
      const first = unit.addedMessages.get(id) ?? storedById.get(id) ?? storedById.get(legacyId);
      // Called for every draft, since it also records the draft's blocked receivers.
      const deferral = backpressure.deferIfBlocked(addressed);
      if (first) {
        const verdict = await this.handleRepeatedKey(first, addressed, refusals);
        if (verdict.acceptance) records.set(index, first);
        verdicts.push(verdict);
        continue;
      }
      if (deferral) {
        verdicts.push(deferral);
        continue;
      }
      let from: Party | undefined;
      try {
        validateDraftDurations(draft);
        const { party } = actor.verify(entries.get(actor.handle));
        limiter.consumeRateToken(party.handle);
        from = party;
        limiter.checkNotEvicted(draft);
        const acceptance = composer.accept(id, from, addressed);
        verdicts.push({ acceptance: acceptance instanceof Promise ? await acceptance : acceptance });
        records.set(index, unit.addedMessages.get(id) as MessageRecord);
      } catch (error) {
        // A spooled draft without a retry policy is never sent again, so missing files refuse it for good.
        if (
          error instanceof AttachmentRefusal &&
          (error.transient || draft.retryPolicy || !draft.spooledFor)
        ) {
          verdicts.push(backpressure.deferUntilUploaded(addressed, error));
          continue;
        }
        if (!(error instanceof ArdaError) || error.transient) throw error;
        const retryLater = backpressure.deferIfFull(addressed, error);
        if (from) unit.senders.markChanged(caller.id);
        verdicts.push(
          retryLater ?? (from ? refusals.refuse(id, from, draft, error) : { refusal: toRefusal(error) }),
        );
      }
    }
    this.segment.uploads?.throwIfUnchecked(
      [...records].flatMap(([index, { message }]) => (verdicts[index]?.acceptance?.duplicate ? [] : message)),
    );
    refusals.sendNotices();
    limiter.save();
    const lastPost = [...records.values()].findLast(({ room }) => room);
    if (lastPost) sender.lastRoom = lastPost.message.to.name;
    if (records.size > 0) unit.senders.markChanged(caller.id);
    return {
      verdicts,
      records,
      limiter,
      rateLimitedHandles: limiter.limitedHandles,
      blockedPairs: backpressure.blockedPairs,
    };
  }

  /** A duplicate is put into the outbox again, which repairs a write that delivery's Redis has lost. */
  private async handleRepeatedKey(
    first: MessageRecord,
    addressed: AddressedDraft,
    refusals: Refusals,
  ): Promise<messaging.Verdict> {
    const { unit } = this;
    const { caller, entries } = this.segment;
    const { draft, actor } = addressed;
    const conflict = findKeyConflict(first, addressed);
    if (conflict) {
      const sender = entries.get(actor.handle)?.party;
      return refusals.refuseReusedKey(
        first,
        sender?.hostId === caller.id ? sender : undefined,
        draft,
        conflict,
      );
    }
    if (first.refusal) return refusals.replay(first, first.refusal, draft);
    const { id, type } = first.message;
    const isNew = unit.addedMessages.has(id);
    if (!isNew && !first.room && canResubmit(first, unit.config, unit.tx.now)) unit.resubmitMessage(first);
    const taskId = type === MessageType.NOTE ? undefined : getTaskId(first);
    const [task] =
      taskId === undefined
        ? []
        : [unit.tasks.saved.get(taskId) ?? (await unit.shard.store.readTasks([taskId]))[0]];
    // A task that is not stored yet is created before the send is answered.
    const taskState = task?.state ?? (taskId === undefined ? undefined : messaging.TaskState.OPEN);
    return { acceptance: toAcceptance(first, { duplicate: true, taskState }) };
  }
}
