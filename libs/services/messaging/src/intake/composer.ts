import { ArdaError, DAY, checkBody, formatDuration, formatHandle, quote, MINUTE } from '@arda/domain';
import type { Policy } from '@arda/policy';
import {
  Hold,
  MessageType,
  delivery,
  messaging,
  naming,
  toMilliseconds,
  isAnswer,
  exceedsLoopLimits,
  getAnswerCounters,
  type Party,
  type ValidatedMessage,
} from '@arda/proto';
import { toMessageAttachments, type UploadChecker } from '../attachments/upload-checker';
import type { NamingEntry } from '../context';
import { createUnknownMessageError, listReaders } from '../queries/visibility';
import { composePost } from '../rooms/posts';
import {
  createMessage,
  getThread,
  listReceivers,
  type MessageRecord,
  type Thread,
} from '../store/message-record';
import type { ShardUnit } from '../store/shard-unit';
import { getTaskThread, isOpen, type TaskRecord } from '../store/task-record';
import { loadAssignedTask, prepareTransition, saveTransition } from '../tasks/task-commits';
import { addToThread } from '../threads/thread-indexer';
import { getAddress, getReceiver, type AddressedDraft, type Target } from './addressing';
import type { Backpressure } from './backpressure';
import { checkPolicy } from './check-policy';
import { getSubmittedFields } from './idempotency';
import { checkLocalStatus, getLocalAdmission } from './local-status';
import type { ReferenceLoader } from './reference-loader';
import type { SendLimiter } from './send-limiter';
import { toAcceptance } from './send-results';
import { getToolCounters } from './wake-chain';

const { NOTE, TASK_REQUEST, ACK } = MessageType;
const { OWNER, LOOP_GUARD } = delivery.Admission;
const MAX_DEADLINE_MS = 365 * DAY;
/** A locally delivered task stays open at least this long, so that its spooled answers can be recorded. */
const LOCAL_TASK_GRACE_MS = MINUTE;

const createInvalidArgument = (message: string): ArdaError => new ArdaError('INVALID_ARGUMENT', message);

/** The rules that turn a draft into a stored message. Each path makes all of its checks before its first write. */
export class Composer {
  private readonly sentAt: Date;

  constructor(
    private readonly unit: ShardUnit,
    private readonly limiter: SendLimiter,
    private readonly backpressure: Backpressure,
    private readonly references: ReferenceLoader,
    private readonly entries: ReadonlyMap<string, NamingEntry>,
    private readonly uploads: UploadChecker | undefined,
    private readonly policy: Policy,
  ) {
    this.sentAt = new Date(unit.tx.now);
  }

  /**
   * Stores the message `id` of `addressed`. A note that follows nothing needs no read, and is stored synchronously.
   * @throws ArdaError with the reason for which the draft is refused.
   */
  accept(
    id: string,
    from: Party,
    addressed: AddressedDraft,
  ): messaging.Acceptance | Promise<messaging.Acceptance> {
    const { draft, target } = addressed;
    const { re, body, chainDepth, chainWakeCount } = draft;
    const type = draft.type || NOTE;
    this.validate(draft, type);
    const message = createMessage({
      id,
      type,
      from,
      to: from,
      re,
      body,
      chainDepth,
      chainWakeCount,
      sentAt: this.sentAt,
      attachments: toMessageAttachments(draft.attachments, id, this.unit.config.attachmentLimit),
    });
    if (isAnswer(type)) return this.acceptAnswer(message, addressed);
    if (re !== '' || type === TASK_REQUEST || getAddress(target).form === 'room')
      return this.acceptWithReferences(message, addressed);
    const receiver = getReceiver(target);
    return this.store(this.createRecord(message, receiver.party, draft), receiver);
  }

  private validate({ body, re, deadline, parent, spooledFor }: messaging.Draft, type: MessageType): void {
    const { retentionMs } = this.unit.config;
    if (!(type in MessageType))
      throw createInvalidArgument(
        `draft.type must be NOTE, TASK_REQUEST, ACK, RESULT or REJECT; got ${type}.`,
      );
    checkBody(body, { mayBeEmpty: type === ACK });
    if (type !== TASK_REQUEST && (deadline ?? parent))
      throw createInvalidArgument('Only a task can have a deadline or a parent.');
    if (deadline && !(toMilliseconds(deadline) > 0 && toMilliseconds(deadline) <= MAX_DEADLINE_MS))
      throw createInvalidArgument(
        `A deadline must be longer than zero and at most a year; got ${toMilliseconds(deadline)} ms.`,
      );
    if (isAnswer(type) && re === '') throw createInvalidArgument('An answer must name its task in `re`.');
    if (spooledFor && toMilliseconds(spooledFor) > retentionMs) {
      throw new ArdaError(
        'PAST_RETENTION',
        `It is older than the ${formatDuration(retentionMs)} for which the mesh keeps records, so it was not sent now. If it was sent before, its outcome is no longer known.`,
      );
    }
  }

  private async acceptWithReferences(
    message: ValidatedMessage,
    { draft, target, actor }: AddressedDraft,
  ): Promise<messaging.Acceptance> {
    const followed = message.re === '' ? undefined : await this.loadFollowed(message);
    if (!actor.isAgent) {
      const otherCause = await this.references.getOtherCause(message.type, draft.parent, followed);
      Object.assign(message, getToolCounters(message, [followed, otherCause]));
    }
    const address = getAddress(target);
    if (address.form !== 'room') {
      const receiver = getReceiver(target);
      return message.type === TASK_REQUEST
        ? this.acceptRequest(message, receiver, draft)
        : this.acceptReply(message, receiver, draft, followed as MessageRecord);
    }
    if (message.type !== NOTE)
      throw createInvalidArgument('A task needs one assignee, and a room has many. Hand it to an agent.');
    const post = composePost(address.room, target?.audience, message);
    const admissions = this.listAdmissions(message, false);
    const fullHandles = this.backpressure.listBlockedHandles(draft.agent, listReceivers(post));
    return this.store({ ...post, admissions, fullHandles, submitted: getSubmittedFields(draft) });
  }

  private async loadFollowed({ re, from }: ValidatedMessage): Promise<MessageRecord> {
    const record = await this.references.getMessage(re);
    const readers = record ? await listReaders(this.unit.shard.store, record, from.handle) : [];
    if (!record || !readers.some(({ handle }) => handle === from.handle)) throw createUnknownMessageError(re);
    return record;
  }

  private async acceptRequest(
    message: ValidatedMessage,
    receiver: NamingEntry,
    draft: messaging.Draft,
  ): Promise<messaging.Acceptance> {
    const { unit } = this;
    const { now } = unit.tx;
    const parent = draft.parent === '' ? undefined : await loadAssignedTask(unit, draft.parent, message.from);
    const writtenAt = now - (draft.spooledFor ? toMilliseconds(draft.spooledFor) : 0);
    message.deadline = new Date(
      draft.deadline ? writtenAt + toMilliseconds(draft.deadline) : now + unit.config.defaultDeadlineMs,
    );
    if (getLocalAdmission(draft) !== undefined)
      message.deadline = new Date(Math.max(message.deadline.getTime(), now + LOCAL_TASK_GRACE_MS));
    if (message.deadline <= this.sentAt)
      throw new ArdaError('TOO_LATE', 'Its deadline passed while it was spooled.');
    const record = this.createRecord(message, receiver.party, draft);
    const transition = parent && prepareTransition(unit, parent, { type: 'subtaskAdded', request: message });
    const acceptance = this.store(record, receiver, messaging.TaskState.OPEN);
    if (transition) saveTransition(unit, parent, transition);
    if (unit.hasThread(getThread(record))) {
      // The commit checks that the request is new, and so its task is.
      unit.tasks.assumeAbsent(message.id);
      await addToThread(unit, record);
    }
    return acceptance;
  }

  /** A note joins a thread only between the thread's own two parties. */
  private async acceptReply(
    message: ValidatedMessage,
    receiver: NamingEntry,
    draft: messaging.Draft,
    followed: MessageRecord,
  ): Promise<messaging.Acceptance> {
    const { thread, parties = [] } = (await this.findThread(followed)) ?? {};
    const joinsThread = [message.from, receiver.party].every((party) =>
      parties.some(({ handle }) => handle === party.handle),
    );
    if (!thread || !joinsThread)
      return this.store(this.createRecord(message, receiver.party, draft), receiver);
    // A requester needs no approval for notes on its own task. For the assignee, delivery knows whether the task has it.
    const isToRequester = thread.isTask && receiver.party.hostId !== thread.hostId;
    const record = this.createRecord(message, receiver.party, draft, thread, isToRequester);
    const acceptance = this.store(record, receiver);
    if (this.unit.hasThread(thread)) await addToThread(this.unit, record);
    return acceptance;
  }

  /** Returns the thread that a note following `followed` may join. To follow a notice about a task is to follow that task. */
  private async findThread(
    followed: MessageRecord,
  ): Promise<{ thread: Thread; parties: Party[] } | undefined> {
    if (followed.room ?? followed.refusal) return undefined;
    const { from, to, re } = followed.message;
    const [task] = from.handle === '' && re !== '' ? await this.unit.shard.store.readTasks([re]) : [];
    return task
      ? { thread: getTaskThread(task), parties: [task.requester, task.assignee] }
      : { thread: getThread(followed), parties: [from, to] };
  }

  private async acceptAnswer(
    message: ValidatedMessage,
    { draft, target }: AddressedDraft,
  ): Promise<messaging.Acceptance> {
    const { unit } = this;
    const task = await loadAssignedTask(unit, message.re, message.from);
    const requester = this.entries.get(task.requester.handle);
    const to = requester?.party ?? task.requester;
    if (target) checkMeansRequester(target, task, to);
    const transition = prepareTransition(unit, task, {
      type: 'answered',
      answerType: message.type,
      messageId: message.id,
    });
    if (task.requestCounters) Object.assign(message, getAnswerCounters(message, task.requestCounters));
    message.late = !isOpen(task);
    const thread = getTaskThread(task);
    const acceptance = this.store(
      this.createRecord(message, to, draft, thread, true),
      requester,
      transition.task.state,
    );
    unit.appendToThread(thread, message.id);
    Object.assign(transition.task, { requester: to, assignee: message.from });
    saveTransition(unit, task, transition);
    return acceptance;
  }

  /** @param isSolicited - `to` has asked for the message, so it needs no approval by the owner of `to`. */
  private createRecord(
    message: ValidatedMessage,
    to: Party,
    draft: messaging.Draft,
    thread?: Thread,
    isSolicited = false,
  ): MessageRecord {
    if (to.handle === message.from.handle)
      throw new ArdaError(
        'SELF_ADDRESSED',
        `${to.address} is you. Run \`arda peers\` to see who else is here.`,
      );
    checkLocalStatus(draft, message.from, to);
    message.to = to;
    checkPolicy(this.policy, message);
    const localAdmission = getLocalAdmission(draft);
    const admissions =
      localAdmission === undefined
        ? this.listAdmissions(message, !isSolicited && to.owner !== message.from.owner)
        : [localAdmission];
    return { message, thread, admissions, submitted: getSubmittedFields(draft) };
  }

  private store(
    record: MessageRecord,
    receiver?: NamingEntry,
    taskState?: messaging.TaskState,
  ): messaging.Acceptance {
    this.uploads?.throwIfRefused(record.message);
    this.limiter.reserveSpace(record);
    this.unit.addMessage(record);
    return toAcceptance(record, { hold: getKnownHold(record, receiver?.presence), taskState });
  }

  private listAdmissions(
    message: ValidatedMessage,
    needsApproval: boolean,
  ): delivery.Admission[] | undefined {
    // An answer has changed its task, so it always passes. The requester's next message is held instead.
    const isLooping = !isAnswer(message.type) && exceedsLoopLimits(message, this.unit.config);
    return isLooping || needsApproval
      ? [...(isLooping ? [LOOP_GUARD] : []), ...(needsApproval ? [OWNER] : [])]
      : undefined;
  }
}

/** Only delivery knows whether another owner's sender is approved, so that hold is reported in a receipt. */
function getKnownHold({ admissions }: MessageRecord, presence: naming.Presence | undefined): Hold {
  if (admissions)
    return admissions.includes(LOOP_GUARD) && !admissions.includes(OWNER)
      ? Hold.LOOP_GUARD
      : Hold.UNSPECIFIED;
  if (presence === naming.Presence.OFFLINE) return Hold.HOST_OFFLINE;
  return presence === naming.Presence.LEFT ? Hold.AGENT_GONE : Hold.UNSPECIFIED;
}

/**
 * The task determines who gets its answer. The address only guards against a mistaken id.
 * @throws ArdaError `WRONG_REQUESTER` if `target` cannot mean `requester`.
 */
function checkMeansRequester(target: Target, task: TaskRecord, requester: Party): void {
  const address = getAddress(target);
  const handle = address.form === 'handle' ? address.handle : target.resolution?.entry?.party?.handle;
  const matches =
    handle === undefined
      ? address.form === 'name' && [requester.name, task.requester.name].includes(address.name)
      : handle === requester.handle;
  if (matches) return;
  throw new ArdaError(
    'WRONG_REQUESTER',
    `That address is not the requester of task ${task.id}. Answer to ${quote(formatHandle(requester))}.`,
    { choices: [formatHandle(requester)] },
  );
}
