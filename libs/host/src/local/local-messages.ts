import { LIMITS, toSafeLine } from '@arda/domain';
import {
  Message,
  MessageType,
  type Party,
  formatRequesterStopText,
  getAnswerCounters,
  getStopNoteId,
  isAnswer,
  messaging,
  parseEnumName,
  DeliveryState,
  DeliveryStatus,
} from '@arda/proto';
import type { PendingSend } from '../outbox/pending-send';
import type { Spool } from '../outbox/spool';
import type { SpooledMessage } from '../outbox/spooled-message';

const { OPEN, ACCEPTED, DONE, REJECTED, CANCELLED } = messaging.TaskState;

const getDeadline = ({ writtenAt, deadlineMs }: SpooledMessage): Date | undefined =>
  deadlineMs === undefined ? undefined : new Date(writtenAt + deadlineMs);

/** Returns whether the requester closed the task with `cancel --force` before `answer` was sent. */
function isAfterForcedCancel(spool: Spool, taskId: string, answer: PendingSend | undefined): boolean {
  const stopNote = spool.getPending(getStopNoteId(taskId));
  return stopNote?.message.cancel?.force === true && stopNote.position < (answer?.position ?? Infinity);
}

/**
 * Converts a spooled `send` to the message that the mesh would store.
 *
 * @param sender The `from` of a send that has no local route.
 */
export function toLocalMessage(spool: Spool, send: PendingSend, sender?: Party): Message {
  const { id, type, to, re = '', chainDepth, chainWakeCount, writtenAt, localRoute, cancel } = send.message;
  const storedBody = spool.readBody(send.position);
  const message = Message.create({
    id,
    type,
    from: localRoute?.from ?? sender,
    to: localRoute?.to ?? { address: to },
    re,
    body: cancel ? formatRequesterStopText(re, storedBody) : storedBody,
    attachments: send.message.attachments?.files.map((file) => ({ ...file, messageId: id })),
    sentAt: new Date(writtenAt),
    deadline: getDeadline(send.message),
    stop: cancel !== undefined,
    late: isAnswer(type) && isAfterForcedCancel(spool, re, send),
    chainDepth,
    chainWakeCount,
  });
  const request = isAnswer(type) ? spool.getPending(re)?.message : undefined;
  return request ? { ...message, ...getAnswerCounters(message, request) } : message;
}

/** Returns the task that `request` starts, in the state that this host's answers and cancel give it. */
export function toLocalTask(
  spool: Spool,
  request: Pick<Message, 'id' | 'from' | 'to' | 'body' | 'sentAt' | 'deadline'>,
): messaging.Task {
  const { id, from, to, body, sentAt, deadline } = request;
  const answers = spool.listAnswers(id);
  const finalAnswer = answers.find(({ type }) => type !== MessageType.ACK);
  const stopNote = spool.getPending(getStopNoteId(id))?.status;
  const isCancelled = isAfterForcedCancel(spool, id, finalAnswer && spool.getPending(finalAnswer.id));
  const openState = answers.length > 0 ? ACCEPTED : OPEN;
  const answeredState = finalAnswer?.type === MessageType.RESULT ? DONE : REJECTED;
  return messaging.Task.create({
    id,
    requester: from,
    assignee: to,
    state: isCancelled ? CANCELLED : finalAnswer ? answeredState : openState,
    reason: isCancelled ? 'its requester cancelled it' : '',
    summary: toSafeLine(body, LIMITS.summaryCharacters),
    parent: spool.getPending(id)?.message.parent,
    createdAt: sentAt,
    changedAt: new Date((isCancelled ? stopNote : (finalAnswer ?? answers[0]))?.since ?? Number(sentAt)),
    deadline,
    stopRequested: stopNote !== undefined,
    answerId: finalAnswer?.id,
    stopNoteState:
      stopNote &&
      DeliveryState.create({
        status: parseEnumName(DeliveryStatus, stopNote.status) ?? DeliveryStatus.QUEUED,
        reason: stopNote.reason,
        since: new Date(stopNote.since),
      }),
  });
}
