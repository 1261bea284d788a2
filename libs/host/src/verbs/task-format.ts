import { formatDuration, quote } from '@arda/domain';
import {
  DeliveryStatus,
  getAssigneeStatus,
  isTaskOpen,
  messaging,
  getEnumName,
  type roster,
} from '@arda/proto';
import { formatVerbCall, type CallInterface } from '@arda/verbs';
import { getReplyAddress } from '../inbox/envelope';
import { toSentence } from './sentences';
import { formatTimeAgo } from './status-reply';

type Assignees = readonly roster.Agent[];

export const getTaskStateName = ({ state }: messaging.Task): string =>
  getEnumName(messaging.TaskState, state);

/** Returns a phrase such as "is blocked (since 5m ago)", or an empty string if the assignee has no status. */
function formatAssigneeStatus(task: messaging.Task, assignees: Assignees): string {
  const assignee = getAssigneeStatus(task, assignees);
  if (!assignee) return '';
  if (assignee.status === 'left') return `left ${formatTimeAgo(assignee.since)}`;
  return `is ${assignee.status} (since ${formatTimeAgo(assignee.since)})`;
}

/** Returns one line with the stop note's own delivery state, or no line if there is no stop to report. */
function formatStopNote(task: messaging.Task): string[] {
  const state = task.stopNoteState;
  if (!state) return task.stopRequested && isTaskOpen(task) ? ['A stop has been requested.'] : [];
  if (state.status === DeliveryStatus.RECALLED) return ['Its stop note was withdrawn unread.'];
  const status = getEnumName(DeliveryStatus, state.status);
  return [`Its stop note is ${status} (${formatTimeAgo(state.since)}). ${toSentence(state.reason)}`.trim()];
}

/** Returns the lines that `status` prints about `task`. */
export function formatTaskStatus(via: CallInterface, task: messaging.Task, assignees: Assignees): string[] {
  const assigneeStatus = formatAssigneeStatus(task, assignees);
  const sentences = [
    `The task is ${getTaskStateName(task)} (${formatTimeAgo(task.changedAt)}).`,
    toSentence(task.reason),
    assigneeStatus && `Its assignee ${assigneeStatus}.`,
    task.answerId && `Its answer: ${formatVerbCall(via, 'read', { id: task.answerId })}`,
  ];
  return [sentences.filter(Boolean).join(' '), ...formatStopNote(task)];
}

/** Returns the lines that `cancel` prints when recalling the request was not enough to stop `task`. */
export function formatCancelResult(
  via: CallInterface,
  assigneeAddress: string,
  task: messaging.Task,
): string[] {
  const subject = `task ${task.id} to ${assigneeAddress}.`;
  if (!isTaskOpen(task))
    return [`${getTaskStateName(task)}: ${subject} ${toSentence(task.reason)}`, ...formatStopNote(task)];
  return [
    `stopping: ${subject} It is too late to recall it, so a stop note goes to its assignee ahead of other mail.`,
    ...formatStopNote(task),
    `The task stays open until it is answered. To close it now: ${formatVerbCall(via, 'cancel', { id: task.id, force: true })}`,
  ];
}

/** Returns the row that `tasks` prints for an agent that has `role` in `task`. */
export function formatTaskRow(
  task: messaging.Task,
  role: 'requester' | 'assignee',
  assignees: Assignees,
): string {
  const { id, createdAt, deadline, stopRequested, stopNoteState, summary } = task;
  const assigneeStatus = role === 'requester' && formatAssigneeStatus(task, assignees);
  const stopStatus = stopNoteState
    ? `stop note ${getEnumName(DeliveryStatus, stopNoteState.status)}`
    : 'stop requested';
  const cells = [
    id,
    getTaskStateName(task),
    role === 'requester' ? `to ${getReplyAddress(task.assignee)}` : `from ${getReplyAddress(task.requester)}`,
    formatTimeAgo(createdAt),
    deadline && isTaskOpen(task) && `due in ${formatDuration(deadline.getTime() - Date.now())}`,
    assigneeStatus && `assignee ${assigneeStatus}`,
    stopRequested && isTaskOpen(task) && stopStatus,
    quote(summary),
  ];
  return `  ${cells.filter(Boolean).join('  ')}`;
}

export function toStopNoteJson({ stopNoteState: state }: messaging.Task): object | null {
  if (!state) return null;
  return {
    status: getEnumName(DeliveryStatus, state.status),
    reason: state.reason,
    since: state.since?.toISOString() ?? null,
  };
}

/** Returns the JSON keys about the assignee and the stop note that `status` and `tasks` share. */
export function toProgressJson(task: messaging.Task, assignees: Assignees): object {
  const assignee = getAssigneeStatus(task, assignees);
  return {
    assignee_status: assignee?.status ?? null,
    assignee_status_since: assignee?.since?.toISOString() ?? null,
    stop_note: toStopNoteJson(task),
  };
}

export function toTaskJson(task: messaging.Task, callerHandle: string, assignees: Assignees): object {
  const { id, requester, assignee, summary, reason, parent, deadline, createdAt, stopRequested, answerId } =
    task;
  return {
    id,
    state: getTaskStateName(task),
    role: assignee?.handle === callerHandle ? 'assignee' : 'requester',
    from: getReplyAddress(requester),
    to: getReplyAddress(assignee),
    summary,
    reason,
    parent: parent || null,
    answer: answerId || null,
    stop_requested: stopRequested,
    created_at: createdAt?.toISOString() ?? null,
    deadline: deadline?.toISOString() ?? null,
    ...toProgressJson(task, assignees),
  };
}
