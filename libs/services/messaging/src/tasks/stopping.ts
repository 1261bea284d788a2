import { groupBy } from '@arda/domain';
import { DeliveryStatus, getStopNoteId, messaging, type DeliveryState } from '@arda/proto';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { inspectAfterRelay, queryAfterRelay } from '../queries/delivery-states';
import type { Shard } from '../store/shard';
import type { TaskRecord } from '../store/task-record';
import { toRequestOutcome } from './request-outcome';
import { dispatchTaskEvent } from './task-commits';
import { hasPendingRecall } from './task-state-machine';
import { withCurrentNames } from './task-view';

/** Recalls the request of each of `tasks`, and returns the resulting delivery states by task id. */
async function recallRequests(
  context: Context,
  tasks: readonly TaskRecord[],
): Promise<Map<string, DeliveryState | undefined>> {
  const statesById = new Map<string, DeliveryState | undefined>();
  // Nearly every answered request is delivered already. A read tells that, without a turn in the partition's commits.
  const answeredTasks = tasks.filter(({ answerId }) => answerId);
  const answeredStates = await inspectAfterRelay(
    context,
    answeredTasks.map(({ id, assignee }) => toLocator(id, assignee)),
  );
  answeredTasks.forEach(({ id }, index) => {
    if (answeredStates[index]?.status === DeliveryStatus.DELIVERED) statesById.set(id, answeredStates[index]);
  });
  const tasksByFailure = groupBy(
    tasks.filter(({ id }) => !statesById.has(id)),
    ({ stopOrder }) => (stopOrder?.ending === messaging.TaskState.FAILED ? stopOrder.reason : ''),
  );
  for (const [failure, group] of tasksByFailure) {
    const locators = group.map(({ id, assignee }) => toLocator(id, assignee));
    const states = await queryAfterRelay(context, locators, (messages) =>
      context.delivery.recall({ messages, failure }),
    );
    group.forEach(({ id }, index) => statesById.set(id, states[index]));
  }
  return statesById;
}

function recallStopNotes(context: Context, tasks: readonly TaskRecord[]): Promise<unknown> {
  const locators = tasks.map(({ id, assignee }) => toLocator(getStopNoteId(id), assignee));
  return queryAfterRelay(context, locators, (messages) => context.delivery.recall({ messages }));
}

/** Orders the subtasks of `parent`, which may be in any shard, to stop, and then clears `parent.subtaskStop`. */
async function stopSubtasks({ store, threads }: Context, shard: Shard, parent: TaskRecord): Promise<void> {
  const { id, children, subtaskStop } = parent;
  if (!subtaskStop) return;
  // A subtask's request is stored in this shard, and its task a moment later.
  const foundTasks = await store.readTasks(children);
  for await (const requests of store.readPages(
    children.filter((_, index) => !foundTasks[index]),
    [shard],
  ))
    await threads.index(requests, true);
  const subtasks = (await store.readTasks(children)).filter((task) => task !== undefined);
  for (const [subtaskShard, group] of groupBy(subtasks, ({ assignee }) =>
    store.getHostShard(assignee.hostId),
  )) {
    await subtaskShard.transact(async (unit) => {
      for (const subtask of await unit.tasks.loadMany(group.map((task) => task.id)))
        dispatchTaskEvent(unit, subtask, { type: 'parentStopped', ...subtaskStop });
    });
  }
  await shard.transact(async (unit) => {
    const task = await unit.tasks.load(id);
    if (task?.subtaskStop?.force === subtaskStop.force) unit.tasks.save({ ...task, subtaskStop: undefined });
  });
}

/**
 * Does what `tasks`, which are in `shard`, have pending in delivery and in other shards (`stopOrder`,
 * `withdrawStopNoteAt`, `subtaskStop`), and applies the outcomes. Idempotent: a task's timer repeats it after a crash.
 * @param options.isCancelCallWaiting - The caller is a Cancel call, which returns the resulting state.
 */
export async function executePendingStops(
  context: Context,
  shard: Shard,
  tasks: readonly TaskRecord[],
  { isCancelCallWaiting = false } = {},
): Promise<void> {
  const pendingTasks = tasks.filter((task) => hasPendingRecall(task) || task.subtaskStop);
  if (pendingTasks.length === 0) return;
  const [requestStates, renamedTasks] = await Promise.all([
    recallRequests(
      context,
      pendingTasks.filter((task) => task.stopOrder),
    ),
    // Only a stop that is not an answer's writes notices, which name the parties.
    withCurrentNames(
      context,
      pendingTasks.filter((task) => !task.answerId),
    ),
    recallStopNotes(
      context,
      pendingTasks.filter((task) => task.withdrawStopNoteAt !== undefined),
    ),
  ]);
  const snapshots = new Map([...pendingTasks, ...renamedTasks].map((task) => [task.id, task]));
  const ids = [...snapshots.keys()];

  const updatedTasks = await shard.transact(
    async (unit) => {
      const currentTasks = await unit.tasks.loadMany(ids);
      for (const task of currentTasks) {
        const { requester, assignee, withdrawStopNoteAt } = snapshots.get(task.id) ?? task;
        Object.assign(task, { requester, assignee });
        if (withdrawStopNoteAt !== undefined)
          dispatchTaskEvent(unit, task, { type: 'stopNoteRecallCompleted' });
        if (!requestStates.has(task.id)) continue;
        const requestOutcome = toRequestOutcome(requestStates.get(task.id));
        dispatchTaskEvent(unit, task, {
          type: 'requestRecallCompleted',
          requestOutcome,
          isCancelCallWaiting,
        });
      }
      return currentTasks;
    },
    { prefetch: (unit) => unit.tasks.loadMany(ids) },
  );
  for (const task of updatedTasks) if (task.subtaskStop) await stopSubtasks(context, shard, task);
}
