import { getOrCreate } from '@arda/domain';
import { isAnswer } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import { toSortableTime } from '@arda/service-runtime';
import { getTaskDueTime } from '../tasks/task-state-machine';
import { TASKS_CHANNEL, getHostShardIndex } from './keys';
import type { MessageRecord } from './message-record';
import type { ShardView } from './shard-set';
import type { TaskChange } from './commit-event';
import { UNKNOWN_THREAD_TAIL, isOpen, type TaskRecord } from './task-record';

/** The tasks of one transaction. Their indexes, timers and notifications follow from what is saved. */
export class TaskWriter {
  /** The saved tasks, by id. */
  readonly saved = new Map<string, TaskRecord>();
  /** Set by `flush`. */
  readonly changes: TaskChange[] = [];
  /** By task id, what was appended to its thread. A message that another commit stored is undefined. */
  private readonly appended = new Map<string, (MessageRecord | undefined)[]>();
  private readonly loaded = new Map<string, TaskRecord | undefined>();
  /** By id, whether the stored record is open. A new task has no entry. */
  private readonly isStoredOpen = new Map<string, boolean>();

  constructor(
    private readonly shard: ShardView,
    private readonly tx: Transaction,
  ) {}

  /** Returns those of the tasks `ids` that exist. Each is the same mutable object throughout the transaction. */
  async loadMany(ids: readonly string[]): Promise<TaskRecord[]> {
    if (this.tx.firstAttempt) for (const id of ids) this.loadFromCache(id);
    const missingIds = ids.filter((id) => !this.loaded.has(id));
    const tasks = missingIds.length > 0 ? await this.tx.getMany(this.shard.keys.tasks, missingIds) : [];
    missingIds.forEach((id, index) => {
      const task = tasks[index];
      if (this.loaded.has(id)) return;
      this.loaded.set(id, task);
      if (task) this.isStoredOpen.set(id, isOpen(task));
    });
    return ids.map((id) => this.loaded.get(id)).filter((task) => task !== undefined);
  }

  async load(id: string): Promise<TaskRecord | undefined> {
    return this.loaded.get(id) ?? (await this.loadMany([id]))[0];
  }

  /** Treats the task `id` as read and absent, unless it has been read. The commit checks that. */
  assumeAbsent(id: string): void {
    if (this.loaded.has(id)) return;
    this.loaded.set(id, undefined);
    this.tx.expectRow(this.shard.keys.tasks, id, undefined);
  }

  save(task: TaskRecord): void {
    this.loaded.set(task.id, task);
    this.saved.set(task.id, task);
  }

  /** Notes that a message was appended to the thread of the task `id`. `record` is undefined unless it is new. */
  recordAppend(id: string, record: MessageRecord | undefined): void {
    getOrCreate(this.appended, id, () => []).push(record);
  }

  /** Deletes the ended `task` and its thread. */
  delete(task: TaskRecord): void {
    const { tx, shard } = this;
    this.loaded.set(task.id, undefined);
    this.saved.delete(task.id);
    shard.store.taskCache.delete(task.id);
    tx.remove(shard.keys.tasks, task.id);
    tx.write('UNLINK', shard.keys.getThreadKey(task.id));
    shard.taskTimers.set(tx, task.id, undefined);
    this.updateIndexes('ZREM', 'any', task);
  }

  flush(): void {
    const { tx, shard } = this;
    for (const [id, task] of this.saved) {
      const wasOpen = this.isStoredOpen.get(id);
      const appended = this.appended.get(id) ?? [];
      const answers = appended.filter(
        (record): record is MessageRecord => record !== undefined && isAnswer(record.message.type),
      );
      this.changes.push({
        task,
        previousThreadTail: task.threadTail,
        answers: answers.length === appended.length ? answers : [],
      });
      if (appended.length > 0) task.threadTail = appended.at(-1)?.message.id ?? UNKNOWN_THREAD_TAIL;
      tx.put(shard.keys.tasks, id, task);
      if (wasOpen === undefined) this.updateIndexes('ZADD', 'any', task);
      if (isOpen(task) !== (wasOpen ?? false))
        this.updateIndexes(isOpen(task) ? 'ZADD' : 'ZREM', 'open', task);
      shard.taskTimers.set(tx, id, getTaskDueTime(task, shard.store.config));
    }
    if (this.saved.size > 0)
      tx.publish(TASKS_CHANNEL, [shard.store.replicaId, ...this.saved.keys()].join(' '));
  }

  finish(committed: boolean): void {
    const { taskCache } = this.shard.store;
    for (const [id, task] of this.saved) taskCache.set(id, committed ? task : undefined);
  }

  /** Treats the cached record of the task `id` as read. The commit checks that Redis has the same. */
  private loadFromCache(id: string): void {
    const task = this.loaded.has(id) ? undefined : this.shard.store.getCachedTask(id);
    if (!task || getHostShardIndex(task.assignee.hostId) !== this.shard.index) return;
    this.tx.expectRow(this.shard.keys.tasks, id, task);
    this.loaded.set(id, { ...task });
    this.isStoredOpen.set(id, isOpen(task));
  }

  private updateIndexes(command: 'ZADD' | 'ZREM', scope: 'open' | 'any', task: TaskRecord): void {
    const { id, createdAt, requester, assignee } = task;
    const member = `${toSortableTime(createdAt)} ${id}`;
    const args = command === 'ZADD' ? [0, member] : [member];
    for (const partyId of ['all', requester.handle, requester.hostId, assignee.handle, assignee.hostId])
      this.tx.write(command, this.shard.keys.getTaskIndexKey(scope, partyId), ...args);
  }
}
