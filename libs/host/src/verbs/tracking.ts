import { hasReason } from '@arda/domain';
import {
  DeliveryState,
  MessageType,
  describeMissingBody,
  getAssigneeHandles,
  getBodyRemoval,
  isTaskOpen,
  type Message,
  type messaging,
  type roster,
} from '@arda/proto';
import { EXIT, type VerbReply } from '@arda/verbs';
import type { Agent } from '../identity/agent';
import { getReplyAddress } from '../inbox/envelope';
import type { PendingSend } from '../outbox/pending-send';
import { toStatusFields, type SendStatus } from '../outbox/send-status';
import {
  getRegisteredCaller,
  createReply,
  markLocalOnly,
  type VerbContext,
  type VerbHandlers,
} from './context';
import { resolveId } from './ids';
import { cancelLocalTask } from './local-cancel';
import { findSpooledSend, findSpooledTask, getLocalStatus, listSpooledSends } from './local-status';
import { toSentence } from './sentences';
import { formatTimeAgo, createStatusReply } from './status-reply';
import {
  formatCancelResult,
  formatTaskRow,
  formatTaskStatus,
  getTaskStateName,
  toProgressJson,
  toStopNoteJson,
  toTaskJson,
} from './task-format';

const MAX_TASKS = { text: 30, json: 1000 };
const MAX_PAGES = 20;

function toSendStatus(
  { id, type, to }: Pick<Message, 'id' | 'type' | 'to'>,
  state = DeliveryState.create(),
  task?: messaging.Task,
): SendStatus {
  return {
    ...toStatusFields(state),
    id,
    type,
    to: to?.address ?? '',
    pinnedTo: getReplyAddress(to),
    taskState: task?.state,
  };
}

function reportStatus(
  context: VerbContext,
  agent: Agent,
  sendStatus: SendStatus,
  extraLines: readonly string[] = [],
): VerbReply {
  context.outbox.markStatusReported(agent, sendStatus);
  return createStatusReply(context, sendStatus, [
    `Since: ${new Date(sendStatus.since).toISOString()} (${formatTimeAgo(sendStatus.since)})`,
    ...extraLines,
  ]);
}

function reportLocalStatus(context: VerbContext, agent: Agent, send: PendingSend): VerbReply {
  const task = findSpooledTask(context, agent, send);
  const reply = reportStatus(
    context,
    agent,
    getLocalStatus(context, agent, send),
    task && formatTaskStatus(context.via, task, []),
  );
  return markLocalOnly({ ...reply, json: { ...reply.json, ...(task && toProgressJson(task, [])) } });
}

/** Returns the tasks of `agent` that the mesh has not recorded, newest first. */
function listSpooledTasks(context: VerbContext, agent: Agent, includeClosed: boolean): messaging.Task[] {
  return listSpooledSends(context, agent)
    .filter(
      ({ message, mayBeInMesh }) =>
        message.type === MessageType.TASK_REQUEST &&
        (context.link.isDown('Send') || (message.localRoute && !mayBeInMesh)),
    )
    .reverse()
    .slice(0, MAX_TASKS.json)
    .flatMap((request) => findSpooledTask(context, agent, request) ?? [])
    .filter((task) => includeClosed || isTaskOpen(task));
}

async function listTasks(
  context: VerbContext,
  agent: Agent,
  includeClosed: boolean,
): Promise<{ tasks: messaging.Task[]; more: boolean }> {
  const limit = context.json ? MAX_TASKS.json : MAX_TASKS.text;
  const tasks = listSpooledTasks(context, agent, includeClosed);
  if (tasks.length > limit || context.link.isDown('Send'))
    return { tasks: tasks.slice(0, limit), more: tasks.length > limit };
  let pageToken = '';
  for (let pageCount = 0; pageCount < MAX_PAGES && tasks.length < limit; pageCount++) {
    const pageSize = limit - tasks.length;
    const page = await context.link.mesh.messaging.listTasks({
      agent: agent.handle,
      includeClosed,
      pageSize,
      pageToken,
    });
    tasks.push(...page.tasks);
    pageToken = page.nextPageToken;
    if (pageToken === '') break;
  }
  return { tasks, more: pageToken !== '' };
}

/** Returns the roster entries of the assignees of the open `tasks`, or none while the roster is unreachable. */
async function listAssignees(
  context: VerbContext,
  tasks: readonly messaging.Task[],
): Promise<roster.Agent[]> {
  const handles = getAssigneeHandles(tasks);
  if (handles.length === 0 || context.link.isDown('Report')) return [];
  try {
    return (await context.reporter.listAgents({ handles, pageSize: handles.length })).agents;
  } catch (error) {
    if (hasReason(error, 'UNAVAILABLE', 'TIMED_OUT')) return [];
    throw error;
  }
}

export const TRACKING_HANDLERS: VerbHandlers<'status' | 'cancel' | 'tasks'> = {
  async status(context, input) {
    const agent = await getRegisteredCaller(context);
    const id = await resolveId(context, agent, input.id);
    const spooledSend = findSpooledSend(context, agent, id);
    if (spooledSend?.message.localRoute) return reportLocalStatus(context, agent, spooledSend);
    const localStatus = context.outbox.getSendStatus(agent, id);
    if (localStatus?.status === 'spooled') return reportStatus(context, agent, localStatus);
    try {
      const { message, state, task } = await context.link.mesh.messaging.getMessage({
        agent: agent.handle,
        id,
      });
      const sendStatus = toSendStatus(
        { id, type: message?.type ?? MessageType.NOTE, to: message?.to },
        state,
        task,
      );
      const assignees = await listAssignees(context, task ? [task] : []);
      const status = reportStatus(context, agent, sendStatus, [
        ...(message?.bodyErased ? [`Its body ${describeMissingBody(message)}.`] : []),
        ...(task ? formatTaskStatus(context.via, task, assignees) : []),
      ]);
      const details = {
        body_removed: message && getBodyRemoval(message),
        ...(task && toProgressJson(task, assignees)),
      };
      return { ...status, json: { ...status.json, ...details } };
    } catch (error) {
      if (!localStatus || !hasReason(error, 'UNKNOWN_MESSAGE', 'UNAVAILABLE', 'TIMED_OUT')) throw error;
      if (!error.transient) return reportStatus(context, agent, localStatus);
      const reason =
        `${toSentence(localStatus.reason)} This is the last that was heard; the mesh is unreachable.`.trim();
      return markLocalOnly(reportStatus(context, agent, { ...localStatus, reason }));
    }
  },

  async cancel(context, { force, text: why, ...input }) {
    const agent = await getRegisteredCaller(context);
    const id = await resolveId(context, agent, input.id);
    const localReply = await cancelLocalTask(context, agent, { id, why, force });
    if (localReply) return localReply;
    const previousStatus = context.outbox.getSendStatus(agent, id);
    const repeatNotice =
      previousStatus?.status === 'recalled'
        ? [`It was already recalled ${formatTimeAgo(previousStatus.since)}, so nothing has changed.`]
        : [];
    await context.outbox.recall(agent, id);
    const localStatus = context.outbox.getSendStatus(agent, id);
    if (localStatus?.status === 'recalled' && !localStatus.pinnedTo)
      return createStatusReply(context, localStatus, repeatNotice);
    const { state, task, to } = await context.link.mesh.messaging.cancel({
      agent: agent.handle,
      id,
      why,
      force,
    });
    context.tracker.applyReceipts([{ messageId: id, state }]);
    const type = localStatus?.type ?? (task ? MessageType.TASK_REQUEST : MessageType.NOTE);
    const sendStatus = toSendStatus({ id, type, to }, state, task);
    const statusReply = createStatusReply(context, sendStatus, [
      ...(task ? [`The task is ${getTaskStateName(task)}.`] : []),
      ...repeatNotice,
    ]);
    // A request that its assignee has already started on is recalled too, and still needs a stop note.
    if (!task || (sendStatus.status === 'recalled' && !task.stopNoteState))
      return { ...statusReply, exit: EXIT.accepted };
    return createReply(formatCancelResult(context.via, sendStatus.to, task), {
      ...statusReply.json,
      stop_note: toStopNoteJson(task),
    });
  },

  async tasks(context, { all = false }) {
    const agent = await getRegisteredCaller(context);
    const { tasks, more } = await listTasks(context, agent, all);
    const assignees = await listAssignees(context, tasks);
    const formatSection = (title: string, rows: string[]): string[] =>
      rows.length > 0 ? [title, ...rows] : [];
    const assignedTasks = tasks.filter(({ assignee }) => assignee?.handle === agent.handle);
    const requestedTasks = tasks.filter((task) => !assignedTasks.includes(task));
    const lines = [
      ...formatSection(
        'Given to you:',
        assignedTasks.map((task) => formatTaskRow(task, 'assignee', assignees)),
      ),
      ...formatSection(
        'Given by you:',
        requestedTasks.map((task) => formatTaskRow(task, 'requester', assignees)),
      ),
      ...(more ? [`These are the newest ${tasks.length}.`] : []),
    ];
    const reply = createReply(lines.length > 0 ? lines : [`You have no ${all ? '' : 'open '}tasks.`], {
      tasks: tasks.map((task) => toTaskJson(task, agent.handle, assignees)),
      more,
    });
    return context.link.isDown('Send')
      ? markLocalOnly(reply, 'The mesh is unreachable, so only tasks that it has not recorded are listed.')
      : reply;
  },
};
