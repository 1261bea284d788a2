import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS, splitIntoBatches, groupBy } from '@arda/domain';
import type { Context } from '../context';
import type { TaskRecord } from '../store/task-record';
import type { TaskChange } from '../store/commit-event';
import { executePendingStops } from './stopping';
import { hasPendingRecall } from './task-state-machine';

/** The pause between two rounds, during which answers gather, so that many share one call and one commit. */
const ROUND_INTERVAL_MS = 50;

/** Recalls the requests and stop notes that this replica's results and rejects have made obsolete. */
export class AnswerRecalls {
  private readonly answeredTasks = new Map<string, TaskRecord>();
  private isRunning = false;

  constructor(
    private readonly context: Context,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** If a round fails, the timers of its tasks repeat it. */
  add(taskChanges: readonly TaskChange[]): void {
    for (const { task } of taskChanges)
      if (task.answerId && hasPendingRecall(task)) this.answeredTasks.set(task.id, task);
    if (this.answeredTasks.size > 0 && !this.isRunning) void this.runRounds();
  }

  private async runRounds(): Promise<void> {
    const { context, answeredTasks } = this;
    this.isRunning = true;
    while (answeredTasks.size > 0) {
      const tasksByShard = groupBy(answeredTasks.values(), ({ assignee }) =>
        context.store.getHostShard(assignee.hostId),
      );
      answeredTasks.clear();
      for (const [shard, tasks] of tasksByShard)
        for (const batch of splitIntoBatches(tasks, { count: LIMITS.batchMessages }))
          executePendingStops(context, shard, batch).catch(this.onError);
      await sleep(ROUND_INTERVAL_MS);
    }
    this.isRunning = false;
  }
}
