import { formatDuration } from '@arda/domain';
import { MessageType, messaging, getEnumName } from '@arda/proto';
import { EXIT, formatVerbCall, type VerbReply } from '@arda/verbs';
import type { SendStatus } from '../outbox/send-status';
import { createReply, type VerbContext } from './context';
import { toSentence } from './sentences';

const { ACCEPTED, DONE, REJECTED } = messaging.TaskState;
const ANSWERED_STATES: readonly (messaging.TaskState | undefined)[] = [ACCEPTED, DONE, REJECTED];

/** Returns the time since `time`, such as "5m ago", or "just now". */
export function formatTimeAgo(time: number | Date | undefined): string {
  const elapsedMs = Date.now() - Number(time ?? Date.now());
  return elapsedMs < 1000 ? 'just now' : `${formatDuration(elapsedMs)} ago`;
}

/** Formats `sendStatus` and `extraLines` as the reply of a sending verb, `status` or `cancel`. */
export function createStatusReply(
  { via }: Pick<VerbContext, 'via'>,
  sendStatus: SendStatus,
  extraLines: readonly string[] = [],
): VerbReply {
  const { id, type, status, to, reason, since, taskState, pinnedTo } = sendStatus;
  const noun = type === MessageType.TASK_REQUEST ? 'task' : getEnumName(MessageType, type);
  const lines = [
    `${status}: ${noun} ${id} to ${to || 'its requester'}. ${toSentence(reason)}`.trim(),
    ...extraLines,
  ];
  // An assignee can answer a task from its task list, and then the request's own failure does not matter.
  const isTaskAnswered = type === MessageType.TASK_REQUEST && ANSWERED_STATES.includes(taskState);
  const failure = isTaskAnswered ? undefined : status;
  if (failure === 'uncertain') {
    const question = formatVerbCall(via, 'send', {
      address: pinnedTo ?? to,
      re: id,
      text: 'Did this reach you?',
    });
    lines.push(`It may have arrived, so do not send it again yet. Ask, and resend only on a no: ${question}`);
  }
  return createReply(
    lines,
    {
      id,
      status,
      to,
      reason,
      task_state: taskState ? getEnumName(messaging.TaskState, taskState) : null,
      since: new Date(since).toISOString(),
    },
    failure === 'uncertain' ? EXIT.uncertain : failure === 'not_delivered' ? EXIT.refused : EXIT.accepted,
  );
}
