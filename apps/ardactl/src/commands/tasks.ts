import { ArdaError, LIMITS, splitIntoBatches, toSafeLine } from '@arda/domain';
import {
  DeliveryStatus,
  getAssigneeHandles,
  getAssigneeStatus,
  isTaskOpen,
  messaging,
  parseEnumName,
  getEnumName,
  listEnumNames,
  type AssigneeStatus,
  type roster,
} from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { resolveTaskId, resolveHandle } from '../operator/id-resolution';
import { convertMessageToJson, formatMessage } from '../operator/message-view';
import { createMeshAction } from '../operator/mesh-action';
import { createOwnerFilterOption } from '../operator/options';
import { fetchAllItems, fetchItems, createLimitOption } from '../operator/paging';
import { defineView, createListReport, formatRelativeTime, createTable } from '../operator/view';
import type { CommandReport } from '../terminal/report';

type TaskWithAssignee = messaging.Task & { readonly assigneeStatus?: AssigneeStatus };

const isOpen = ({ state }: { state?: string }): boolean => state === 'open' || state === 'accepted';

const taskView = defineView({
  listKey: 'tasks',
  toJson: (task: TaskWithAssignee) => ({
    id: task.id,
    state: getEnumName(messaging.TaskState, task.state),
    requester: task.requester?.address,
    assignee: task.assignee?.address,
    summary: task.summary,
    reason: task.reason,
    parent: task.parent || undefined,
    children: task.children,
    stop_requested: task.stopRequested,
    stop_note: task.stopNoteState && {
      status: getEnumName(DeliveryStatus, task.stopNoteState.status),
      reason: task.stopNoteState.reason,
      since: task.stopNoteState.since,
    },
    assignee_status: task.assigneeStatus?.status,
    assignee_status_since: task.assigneeStatus?.since,
    created_at: task.createdAt,
    changed_at: task.changedAt,
    deadline: task.deadline,
  }),
  columns: {
    Id: ({ id }) => id,
    State: (task) =>
      isOpen(task) && task.stop_requested
        ? `stop ${task.stop_note ? `note ${task.stop_note.status}` : 'requested'}`
        : task.state,
    Requester: ({ requester }) => requester,
    Assignee: ({ assignee }) => assignee,
    Status: (task) => task.assignee_status,
    Since: (task) => formatRelativeTime(task.assignee_status_since),
    Changed: (task) => formatRelativeTime(task.changed_at),
    Deadline: ({ deadline }) => formatRelativeTime(deadline),
    Task: ({ summary }) => summary,
  },
  truncatableColumns: ['Task'],
  emptyText: 'No task matches. --all includes those that have ended.',
});

/** Adds to each open task the status that its assignee has in the roster. */
async function addAssigneeStatuses(
  mesh: Connection,
  tasks: readonly messaging.Task[],
): Promise<TaskWithAssignee[]> {
  const agents: roster.Agent[] = [];
  for (const handles of splitIntoBatches(getAssigneeHandles(tasks), { count: LIMITS.pageSize }))
    agents.push(...(await mesh.roster.listAgents({ handles, pageSize: handles.length })).agents);
  return tasks.map((task) => ({ ...task, assigneeStatus: getAssigneeStatus(task, agents) }));
}

function formatStopNote({ stopNoteState: state }: messaging.Task): string | undefined {
  if (!state) return undefined;
  const reason = state.reason && `: ${toSafeLine(state.reason, LIMITS.reasonCharacters)}`;
  return `Its stop note is ${getEnumName(DeliveryStatus, state.status)} (${formatRelativeTime(state.since)})${reason}`;
}

interface ListOptions {
  readonly all?: boolean;
  readonly state?: string;
  readonly agent?: string;
  readonly owner?: string;
  readonly limit: number;
}

async function listTasks(
  mesh: Connection,
  { all, state, agent, owner, limit }: ListOptions,
): Promise<CommandReport> {
  const requestedState = parseEnumName(messaging.TaskState, state ?? '');
  const filter = {
    owner,
    includeClosed: all,
    states: requestedState ? [requestedState] : [],
    partyHandle: await resolveHandle(mesh, agent),
  };
  const { items, hasMore } = await fetchItems(
    (page) => mesh.messaging.listTasks({ ...page, ...filter }),
    'tasks',
    limit,
  );
  return createListReport(taskView, { items: await addAssigneeStatuses(mesh, items), hasMore });
}

async function fetchTask(mesh: Connection, idPrefix: string): Promise<messaging.Task> {
  const id = await resolveTaskId(mesh, idPrefix);
  const { task } = await mesh.messaging.getMessage({ id });
  if (task) return task;
  throw new ArdaError(
    'UNKNOWN_TASK',
    `${id} is not a task. \`ardactl deliveries show ${id}\` shows any message.`,
  );
}

async function showTask(mesh: Connection, idPrefix: string): Promise<CommandReport> {
  const storedTask = await fetchTask(mesh, idPrefix);
  const [task = storedTask] = await addAssigneeStatuses(mesh, [storedTask]);
  const thread = await fetchAllItems(
    (page) => mesh.messaging.listThread({ ...page, id: task.id }),
    'messages',
  );
  return {
    json: { ...taskView.toJson(task), thread: thread.map(convertMessageToJson) },
    text: [
      createTable(taskView, [task]),
      task.reason ? `It ended: ${toSafeLine(task.reason, LIMITS.reasonCharacters)}` : undefined,
      formatStopNote(task),
      task.parent ? `Part of ${task.parent}` : undefined,
      task.children.length > 0 ? `Sub-tasks: ${task.children.join(', ')}` : undefined,
      ...thread.map((message) => `\n${formatMessage(message)}`),
    ],
  };
}

async function cancelTask(
  mesh: Connection,
  idPrefix: string,
  reasonWords: string[],
  { force }: { force?: boolean },
): Promise<CommandReport> {
  const storedTask = await fetchTask(mesh, idPrefix);
  const { task = storedTask } = await mesh.messaging.cancel({
    id: storedTask.id,
    why: reasonWords.join(' '),
    force,
  });
  const json = taskView.toJson(task);
  return {
    json,
    text: [
      isTaskOpen(task)
        ? `Task ${task.id} stays open until ${json.assignee} answers, or you add --force.`
        : `Task ${task.id} is ${json.state}.`,
      formatStopNote(task),
    ],
  };
}

export function registerCommand(program: Command): void {
  const tasks = defineCommand(program, 'tasks', {
    summary: 'See who owes what to whom.',
    examples: ['ardactl tasks', 'ardactl tasks show 708d3e41'],
  });
  defineCommand(tasks, 'list', {
    summary: 'List open tasks, newest first.',
    examples: ['ardactl tasks list --agent reviewer@desktop --all'],
    isDefault: true,
  })
    .option('--all', 'also those that have ended')
    .addOption(
      new Option('--state <state>', 'only in this state').choices(listEnumNames(messaging.TaskState)),
    )
    .option('--agent <address>', 'only those that this agent owes or is owed')
    .addOption(createOwnerFilterOption('only those that this owner owes or is owed'))
    .addOption(createLimitOption())
    .action(createMeshAction(listTasks));
  defineCommand(tasks, 'show <id>', {
    summary: 'Show a task with its thread.',
    examples: ['ardactl tasks show 708d3e41'],
  }).action(createMeshAction(showTask));
  defineCommand(tasks, 'cancel <id> [why...]', {
    summary: 'Recall a task, or ask its assignee to stop.',
    examples: ["ardactl tasks cancel 708d3e41 -- 'The branch was dropped'"],
  })
    .option('--force', 'close it without waiting for the assignee')
    .action(createMeshAction(cancelTask));
}
