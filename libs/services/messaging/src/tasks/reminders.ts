import { ArdaError } from '@arda/domain';
import { DeliveryStatus, messaging, toMilliseconds, type Party } from '@arda/proto';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { createReminderNotice } from '../notices';
import { isOpen, type TaskRecord } from '../store/task-record';
import { dispatchTaskEvent } from './task-commits';
import { scanOpenTaskIds } from './task-queries';
import { hasAssigneeStarted } from './task-state-machine';
import { withCurrentNames } from './task-view';

const { BLOCKED, CONTEXT_LOST } = messaging.ReminderCause;

/** Returns the open tasks that are assigned to `assignee`, oldest first. */
async function listAssignedTasks(context: Context, assignee: Party): Promise<TaskRecord[]> {
  const tasks: (TaskRecord | undefined)[] = [];
  const shard = context.store.getHostShard(assignee.hostId);
  for await (const ids of scanOpenTaskIds(shard, assignee.handle))
    tasks.push(...(await context.store.redis.getMany(shard.keys.tasks, ids)));
  return tasks
    .filter((task) => task !== undefined)
    .filter((task) => task.assignee.handle === assignee.handle)
    .reverse();
}

/** Notifies the requester of each task of `assignee`, once per task, that `assignee` is blocked. */
async function notifyRequestersOfBlock(context: Context, assignee: Party, blockedMs: number): Promise<void> {
  const ids = (await listAssignedTasks(context, assignee))
    .filter(({ blockedNoticeSent }) => !blockedNoticeSent)
    .map(({ id }) => id);
  if (ids.length === 0) return;
  await context.store.getHostShard(assignee.hostId).transact(async (unit) => {
    for (const task of await unit.tasks.loadMany(ids)) {
      task.assignee = assignee;
      dispatchTaskEvent(unit, task, { type: 'assigneeBlocked', blockedMs });
    }
  });
}

/** Sends `assignee` one notice of the open tasks that it is known to have received, and returns their ids. */
async function remindAssignee(
  context: Context,
  assignee: Party,
  { cause, idempotencyKey }: messaging.RemindRequest,
): Promise<string[]> {
  const isIdle = cause !== CONTEXT_LOST;
  const needsReminder = (task: TaskRecord): boolean => isOpen(task) && !(isIdle && task.reminded);
  const assignedTasks = (await listAssignedTasks(context, assignee)).filter(needsReminder);
  if (assignedTasks.length === 0) return [];
  const { states } = await context.delivery.inspect({
    messages: assignedTasks.map(({ id }) => toLocator(id, assignee)),
  });
  const renamedTasks = await withCurrentNames(context, assignedTasks);
  const receivedIds = assignedTasks
    .filter(
      (task, index) =>
        hasAssigneeStarted(task) ||
        [states[index]?.status, task.requestOutcome?.status].includes(DeliveryStatus.DELIVERED),
    )
    .map(({ id }) => id);

  return context.store.getHostShard(assignee.hostId).transact(async (unit) => {
    const tasks = (await unit.tasks.loadMany(receivedIds)).filter(needsReminder);
    if (tasks.length === 0) return [];
    if (isIdle) for (const task of tasks) dispatchTaskEvent(unit, task, { type: 'reminded' });
    const ids = tasks.map(({ id }) => id);
    const key = isIdle ? `idle ${ids.join()}` : `context ${assignee.handle} ${idempotencyKey}`;
    unit.sendNotice(
      assignee,
      createReminderNotice(
        key,
        renamedTasks.filter(({ id }) => ids.includes(id)),
      ),
    );
    return ids;
  });
}

/**
 * Handles the Remind call, and returns the ids of the tasks that the agent was reminded of.
 * @throws ArdaError `INVALID_ARGUMENT` if the cause is `BLOCKED` and `blockedFor` is unset or not positive.
 */
export async function remind(
  context: Context,
  actor: Actor,
  request: messaging.RemindRequest,
): Promise<string[]> {
  const assignee = await actor.getListedParty(context);
  if (request.cause !== BLOCKED) return remindAssignee(context, assignee, request);
  const blockedMs = request.blockedFor ? toMilliseconds(request.blockedFor) : 0;
  if (blockedMs <= 0)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `blocked_for must be positive if cause is BLOCKED; got ${blockedMs} ms.`,
    );
  await notifyRequestersOfBlock(context, assignee, blockedMs);
  return [];
}
