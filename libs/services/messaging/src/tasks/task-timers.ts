import { SECOND, getPartitionIndex, groupBy } from '@arda/domain';
import { DeliveryStatus } from '@arda/proto';
import { deleteTasks } from '../cleanup/retention';
import { saveThreadOutcomes } from '../cleanup/thread-outcomes';
import { lookUpHandles, type Context } from '../context';
import { toLocator } from '../locator';
import { PartitionJobRunner } from '../partition-job-runner';
import type { Shard } from '../store/shard';
import { isOpen, type RequestOutcome, type TaskRecord } from '../store/task-record';
import { toRequestOutcome } from './request-outcome';
import { executePendingStops } from './stopping';
import { dispatchTaskEvent } from './task-commits';
import { getTaskDueTime, hasPendingRecall } from './task-state-machine';

const TIMER_BATCH_SIZE = 200;
/** How far the timers of an unavailable partition are moved back, if they could hide another partition's. */
const POSTPONEMENT_MS = 2 * SECOND;

/** Returns, by task id, the outcome of each request that is old enough for delivery to delete it soon. */
async function inspectAgingRequests(
  { store, config, delivery }: Context,
  tasks: readonly TaskRecord[],
): Promise<Map<string, RequestOutcome | undefined>> {
  const agingTasks = tasks.filter(
    ({ createdAt, requestOutcome }) =>
      store.redis.now() - createdAt >= config.retentionMs / 4 &&
      requestOutcome?.status !== DeliveryStatus.DELIVERED,
  );
  if (agingTasks.length === 0) return new Map();
  const { states } = await delivery.inspect({
    messages: agingTasks.map(({ id, assignee }) => toLocator(id, assignee)),
  });
  return new Map(agingTasks.map(({ id }, index) => [id, toRequestOutcome(states[index])]));
}

/** Fires the timers `ids` of `shard`. `openTasks` are those of their tasks that were open a moment ago. */
async function fireTimers(
  context: Context,
  shard: Shard,
  ids: readonly string[],
  openTasks: readonly TaskRecord[],
): Promise<void> {
  const { store, config } = context;
  const [entries, requestOutcomes] = await Promise.all([
    lookUpHandles(
      context,
      openTasks.flatMap(({ requester, assignee }) => [requester.handle, assignee.handle]),
    ),
    inspectAgingRequests(context, openTasks),
  ]);

  const dueTasks = await shard.transact(async (unit) => {
    const tasks = await unit.tasks.loadMany(ids);
    const existingIds = new Set(tasks.map(({ id }) => id));
    for (const id of ids) if (!existingIds.has(id)) shard.taskTimers.set(unit.tx, id, undefined);
    for (const task of tasks) {
      const assignee = entries.get(task.assignee.handle);
      if (assignee) task.assignee = assignee.party;
      dispatchTaskEvent(unit, task, {
        type: 'timerFired',
        assignee,
        requester: entries.get(task.requester.handle),
        requestOutcome: requestOutcomes.get(task.id),
        isInOutageGrace: !store.redis.uptime.isHealthyFor(config.outageGraceMs),
      });
    }
    return tasks.filter((task) => getTaskDueTime(task, config) <= unit.tx.now);
  });
  await executePendingStops(context, shard, dueTasks);
  await deleteTasks(
    store,
    dueTasks.filter((task) => !isOpen(task) && !hasPendingRecall(task) && !task.subtaskStop),
    store.redis.now() - config.retentionMs,
  );
}

/** Fires one shard's task timers: deadlines, presence checks, pending stops and retention. */
export class TaskTimers {
  private readonly timerJobs: PartitionJobRunner;
  private readonly outcomeJobs: PartitionJobRunner;

  constructor(
    private readonly context: Context,
    private readonly shard: Shard,
    onError: (error: unknown) => void,
    maxWaitMs?: number,
  ) {
    this.timerJobs = new PartitionJobRunner(onError, maxWaitMs);
    this.outcomeJobs = new PartitionJobRunner(onError, maxWaitMs);
  }

  /**
   * Handles one batch of due timers, separately for each assignee's delivery partition.
   * @returns Whether more timers may be due.
   */
  async fireDueTimers(): Promise<boolean> {
    const { context, shard } = this;
    const ids = await shard.taskTimers.listDue(TIMER_BATCH_SIZE);
    if (ids.length === 0) return false;
    const isBatchFull = ids.length === TIMER_BATCH_SIZE;
    const tasks = await context.store.redis.getMany(shard.keys.tasks, ids);
    const timers = ids.map((id, index) => ({ id, task: tasks[index] }));
    const timersByPartition = groupBy(timers, ({ task }) =>
      task ? getPartitionIndex(task.assignee.hostId) : shard.index,
    );
    const listOpenTasks = (group: typeof timers): TaskRecord[] =>
      group.flatMap(({ task }) => (task && isOpen(task) ? task : []));

    await Promise.all([
      saveThreadOutcomes(context, listOpenTasks(timers), this.outcomeJobs),
      ...[...timersByPartition].map(async ([partitionIndex, group]) => {
        const groupIds = group.map(({ id }) => id);
        const hasFired = await this.timerJobs.run(partitionIndex, () =>
          fireTimers(context, shard, groupIds, listOpenTasks(group)),
        );
        if (!hasFired && isBatchFull) await this.postpone(groupIds);
      }),
    ]);
    return isBatchFull;
  }

  /** Moves those timers of `ids` that are still due behind the other due timers. */
  private postpone(ids: readonly string[]): Promise<void> {
    const { shard } = this;
    return shard.transact(async ({ tx, tasks, config }) => {
      const dueTimes = new Map(
        (await tasks.loadMany(ids)).map((task) => [task.id, getTaskDueTime(task, config)]),
      );
      for (const id of ids) {
        const dueAt = dueTimes.get(id);
        shard.taskTimers.set(
          tx,
          id,
          dueAt === undefined ? undefined : dueAt > tx.now ? dueAt : tx.now + POSTPONEMENT_MS,
        );
      }
    });
  }
}
