import { ArdaError } from '@arda/domain';
import { naming, getStopNoteId, type DeliveryState, type messaging } from '@arda/proto';
import type { Actor } from '../actor';
import { lookUpHandles, type Context, type NamingEntry } from '../context';
import { toLocator } from '../locator';
import { inspectAfterRelay } from '../queries/delivery-states';
import type { TaskRecord } from '../store/task-record';
import { redactReason } from './task-state-machine';

type EntriesByHandle = ReadonlyMap<string, NamingEntry>;

function lookUpParties(context: Context, tasks: readonly TaskRecord[]): Promise<EntriesByHandle> {
  return lookUpHandles(
    context,
    tasks.flatMap(({ requester, assignee }) => [requester.handle, assignee.handle]),
  );
}

function renameParties(task: TaskRecord, entries: EntriesByHandle): TaskRecord {
  return {
    ...task,
    requester: entries.get(task.requester.handle)?.party ?? task.requester,
    assignee: entries.get(task.assignee.handle)?.party ?? task.assignee,
  };
}

/** Returns copies of `tasks` whose parties have their current names. */
export async function withCurrentNames(
  context: Context,
  tasks: readonly TaskRecord[],
): Promise<TaskRecord[]> {
  const entries = await lookUpParties(context, tasks);
  return tasks.map((task) => renameParties(task, entries));
}

/** Returns the known delivery states of the stop notes of `tasks`, by task id. Empty while delivery is down. */
async function inspectStopNotes(
  context: Context,
  tasks: readonly TaskRecord[],
): Promise<Map<string, DeliveryState | undefined>> {
  const stoppedTasks = tasks.filter(({ stopNoteSent }) => stopNoteSent);
  if (stoppedTasks.length === 0) return new Map();
  try {
    const states = await inspectAfterRelay(
      context,
      stoppedTasks.map(({ id, assignee }) => toLocator(getStopNoteId(id), assignee)),
    );
    return new Map(
      stoppedTasks.map(({ id }, index) => [id, states[index]?.status ? states[index] : undefined]),
    );
  } catch (error) {
    if (error instanceof ArdaError && error.transient) return new Map();
    throw error;
  }
}

/** Converts `tasks` to their API form, without the free text that `actor` may not read. */
export async function toTaskViews(
  context: Context,
  actor: Actor,
  tasks: readonly TaskRecord[],
): Promise<messaging.Task[]> {
  const [entries, stopNoteStates] = await Promise.all([
    lookUpParties(context, tasks),
    inspectStopNotes(context, tasks),
  ]);
  return tasks.map((task) => {
    const assigneeEntry = entries.get(task.assignee.handle);
    const assigneeLeftAt =
      assigneeEntry?.presence === naming.Presence.LEFT ? assigneeEntry.absentSince : undefined;
    return {
      ...toTaskView(actor, renameParties(task, entries)),
      stopNoteState: stopNoteStates.get(task.id),
      assigneeLeftAt,
    };
  });
}

/** Converts `task` to its API form, without the fields that other services know. */
export function toTaskView(actor: Actor, task: TaskRecord): messaging.Task {
  const { id, requester, assignee, state, reason, parent, children, deadline } = task;
  const canReadBodies = actor.canRead([requester, assignee]);
  return {
    id,
    requester,
    assignee,
    state,
    reason: canReadBodies ? reason : redactReason(reason),
    parent,
    children,
    summary: canReadBodies ? task.summary : '',
    createdAt: new Date(task.createdAt),
    changedAt: new Date(task.changedAt),
    deadline: deadline === undefined ? undefined : new Date(deadline),
    stopRequested: task.stopRequested ?? false,
    answerId: task.answerId ?? '',
    stopNoteState: undefined,
    assigneeLeftAt: undefined,
  };
}
