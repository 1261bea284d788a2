import { ArdaError, LIMITS, groupBy, splitIntoBatches } from '@arda/domain';
import { getPayloadLength, messaging } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import { HEARTBEAT_MS } from '@arda/service-runtime';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { filterVisibleTasks } from '../queries/visibility';
import { isOpen, type TaskRecord } from '../store/task-record';
import type { TaskChange } from '../store/commit-event';
import { readThreadPages, type ThreadPage } from '../threads/thread-pages';
import { createUnknownTaskError } from './task-commits';
import type { TaskListener, TaskNotifications } from './task-notifications';
import { toTaskView, toTaskViews } from './task-view';

const MAX_WATCHES_PER_STREAM = 100_000;
// These bound the size of a response, and the memory of a stream whose client reads slowly.
const MAX_TASKS_PER_ROUND = 200;
const MAX_BUFFERED_BODY_LENGTH = LIMITS.batchBytes / 2;

interface TaskWatch {
  /** The id of the last message that was sent. */
  cursor: string;
  /** The `changedAt` of the last update, if there was one. */
  changedAt?: number;
  /** A read has found that the actor may read the task's messages. */
  isReadable?: boolean;
}

/** The tasks that one stream watches. All that have changed are read together. */
export class TaskWatchStream implements TaskListener {
  private readonly watches = new Map<string, TaskWatch>();
  /** The tasks to read, each with whether the replica's cache will do. */
  private readonly changedIds = new Map<string, boolean>();
  /** By task id, the answers that this replica has committed, which need no read. */
  private readonly localAnswers = new Map<string, TaskChange>();
  private bufferedBodyLength = 0;
  private isHeartbeatDue = false;
  private failure: { readonly error: unknown } | undefined;
  private resume: () => void = () => undefined;

  /** @param sendsUnchanged - Whether a task also gets an update at first, and at each heartbeat. */
  constructor(
    private readonly context: Context,
    private readonly notifications: TaskNotifications,
    private readonly actor: Actor,
    private readonly sendsUnchanged: boolean,
  ) {}

  /** @throws ArdaError `LIMIT_EXCEEDED` if the stream then has more than `MAX_WATCHES_PER_STREAM` tasks. */
  add({ id, afterCursor }: messaging.TaskCursor): void {
    if (this.failure) return;
    this.watches.set(id, { cursor: afterCursor });
    this.notifications.subscribe(id, this);
    this.scheduleRead(id, !this.sendsUnchanged);
    if (this.watches.size > MAX_WATCHES_PER_STREAM)
      throw new ArdaError('LIMIT_EXCEEDED', `One stream may watch ${MAX_WATCHES_PER_STREAM} tasks.`);
  }

  remove(id: string): void {
    this.watches.delete(id);
    this.changedIds.delete(id);
    this.notifications.unsubscribe(id, this);
  }

  onTaskChange(id: string, change?: TaskChange): void {
    const bodyLength = change?.answers.reduce((sum, { message }) => sum + getPayloadLength(message), 0) ?? 0;
    const hasSpace =
      this.localAnswers.size < MAX_TASKS_PER_ROUND &&
      this.bufferedBodyLength + bodyLength <= MAX_BUFFERED_BODY_LENGTH;
    if (!change?.answers.length || !hasSpace || this.localAnswers.has(id)) return this.scheduleRead(id);
    this.localAnswers.set(id, change);
    this.bufferedBodyLength += bodyLength;
    this.resume();
  }

  /** Makes `streamUpdates` throw `error`. */
  fail(error: unknown): void {
    this.failure ??= { error };
    this.resume();
  }

  /** Yields the updates of each round, and at each heartbeat yields even if there are none. */
  async *streamUpdates(signal: AbortSignal): AsyncGenerator<messaging.TaskUpdate[]> {
    // A notification can be lost, so each heartbeat reads every task.
    const heartbeat = setInterval(() => {
      this.isHeartbeatDue = true;
      for (const id of this.watches.keys()) this.scheduleRead(id);
      this.resume();
    }, HEARTBEAT_MS);
    signal.addEventListener('abort', () => this.fail(signal.reason));
    try {
      for (signal.throwIfAborted(); ;) {
        while (this.changedIds.size + this.localAnswers.size === 0 && !this.isHeartbeatDue && !this.failure)
          await new Promise<void>((resolve) => (this.resume = resolve));
        if (this.failure) throw this.failure.error;
        if (this.isHeartbeatDue && !this.sendsUnchanged) yield [];
        this.isHeartbeatDue = false;
        if (this.localAnswers.size > 0) yield* this.sendLocalAnswers();
        if (this.changedIds.size > 0) yield* this.readChangedTasks();
      }
    } finally {
      clearInterval(heartbeat);
      this.fail(new ArdaError('CANCELLED', 'The stream has ended.'));
      for (const id of this.watches.keys()) this.remove(id);
    }
  }

  private scheduleRead(id: string, mayUseCache = false): void {
    this.changedIds.set(id, mayUseCache);
    this.resume();
  }

  /** An answer that directly follows a watch's cursor is sent as it was committed. */
  private async *sendLocalAnswers(): AsyncGenerator<messaging.TaskUpdate[]> {
    const changes = [...this.localAnswers.values()];
    this.localAnswers.clear();
    this.bufferedBodyLength = 0;
    const updates = changes.flatMap(({ task, previousThreadTail = '', answers }) => {
      const watch = this.watches.get(task.id);
      const isNext =
        watch?.isReadable && watch.cursor === previousThreadTail && (watch.changedAt ?? 0) <= task.changedAt;
      const page = { records: answers, cursor: task.threadTail ?? '', hasMore: false };
      if (isNext && !task.stopNoteSent) return this.advance(watch, task, toTaskView(this.actor, task), page);
      if (watch) this.scheduleRead(task.id);
      return [];
    });
    await this.waitForDelivery(changes.flatMap(({ answers }) => answers));
    if (updates.length > 0) yield updates;
  }

  private async *readChangedTasks(): AsyncGenerator<messaging.TaskUpdate[]> {
    const { context, actor } = this;
    const { store } = context;
    const [round = []] = splitIntoBatches(this.changedIds, { count: MAX_TASKS_PER_ROUND });
    const watches = new Map(round.map(([id]) => [id, this.watches.get(id) as TaskWatch]));
    for (const id of watches.keys()) this.changedIds.delete(id);
    // A task is read before its thread, so the thread holds the answer that has ended the task.
    const storedTasks = await Promise.all(
      round.map(async ([id, mayUseCache]) => (mayUseCache && store.getCachedTask(id)) || store.readTask(id)),
    );
    const tasks = await filterVisibleTasks(context, actor, storedTasks);
    for (const { id, requester, assignee } of tasks)
      (watches.get(id) as TaskWatch).isReadable = actor.canRead([requester, assignee]);
    const visibleIds = new Set(tasks.map(({ id }) => id));
    const refusals = [...watches.keys()]
      .filter((id) => !visibleIds.has(id))
      .map((id) =>
        messaging.TaskUpdate.create({ id, finished: true, refusal: toRefusal(createUnknownTaskError(id)) }),
      );
    for (const { id } of refusals) this.remove(id);
    if (refusals.length > 0) yield refusals;

    const tasksWithNews = tasks.filter(
      (task) => this.sendsUnchanged || task.threadTail !== undefined || !isOpen(task),
    );
    for (const [shard, shardTasks] of groupBy(tasksWithNews, ({ assignee }) =>
      store.getHostShard(assignee.hostId),
    )) {
      const ranges = shardTasks.map((task) => ({
        threadId: task.id,
        task,
        cursor: watches.get(task.id)?.cursor ?? '',
      }));
      const pages = await readThreadPages(context, actor, shard, ranges, {
        pageSize: LIMITS.defaultPageSize,
        withFirst: false,
      });
      const [views] = await Promise.all([
        toTaskViews(context, actor, shardTasks),
        this.waitForDelivery(pages.flatMap(({ records }) => records)),
      ]);
      const updates = shardTasks.flatMap((task, index) =>
        this.advance(
          watches.get(task.id) as TaskWatch,
          task,
          views[index] as messaging.Task,
          pages[index] as ThreadPage,
        ),
      );
      if (updates.length > 0) yield updates;
    }
  }

  /** Delivery must know `records` when the watcher confirms them. While it is unavailable they are sent all the same. */
  private waitForDelivery(records: ThreadPage['records']): Promise<void> {
    return this.context.outbox.flushThreadMessages(records).catch(() => undefined);
  }

  /** Moves `watch` past `page`, and returns its update if it has one. */
  private advance(
    watch: TaskWatch,
    task: TaskRecord,
    view: messaging.Task,
    page: ThreadPage,
  ): messaging.TaskUpdate[] {
    const { id, changedAt } = task;
    // The client has removed the task, or added it again, during the read.
    if (this.watches.get(id) !== watch) return [];
    const finished = !page.hasMore && !isOpen(task);
    const hasNews = page.records.length > 0 || finished || changedAt !== watch.changedAt;
    watch.cursor = page.cursor;
    watch.changedAt = changedAt;
    if (page.hasMore) this.scheduleRead(id);
    if (finished) this.remove(id);
    if (!hasNews && !this.sendsUnchanged) return [];
    return [
      {
        id,
        task: view,
        messages: page.records.map(({ message }) => message),
        cursor: page.cursor,
        finished,
        refusal: undefined,
      },
    ];
  }
}
