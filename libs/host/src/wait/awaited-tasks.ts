import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, SECOND } from '@arda/domain';
import {
  DeliveryStatus,
  Hold,
  MessageType,
  isTaskOpen,
  messaging,
  type Message,
  type Party,
} from '@arda/proto';
import { TaskWatcher, retryCall, type Connection, type TaskUpdate } from '@arda/sdk';
import { ChangeEmitter } from '../change-emitter';

/** The mesh sends no update when a person releases a held note. */
const HELD_MESSAGE_POLL_INTERVAL_MS = SECOND;
/** Even with a timeout of 0, the tasks get this long to load. */
const LOAD_TIMEOUT_MS = 10 * SECOND;
const { QUEUED, SUBMITTED, UNCERTAIN, UNSPECIFIED } = DeliveryStatus;

export type WaitOutcome = 'done' | 'failed' | 'timeout' | 'note';

/** The state of one awaited task. */
export interface AwaitedTask {
  readonly id: string;
  record?: messaging.Task;
  /** True once the task has ended and `messages` has its answer. */
  hasEnded: boolean;
  /** True once the task's current state is known, or is known to be unavailable. */
  isLoaded: boolean;
  /** The ids of the task and of the known messages of its thread. */
  readonly threadIds: Set<string>;
  /** By id, the result or reject, and the thread's other messages that the requester has yet to receive. */
  readonly messages: Map<string, Message>;
}

/** The agent or tool that waits. */
export interface Requester {
  /** The `agent` of requests to the mesh. Empty for a tool. */
  readonly agentHandle: string;
  matchesParty(party: Party): boolean;
  /** Returns true if message `id` is known to be delivered, which saves a request. */
  hasReceived?(id: string): boolean;
  /** Saves the attachments of `message` on this machine. The wait reports `message` only afterwards. */
  downloadFiles(message: Message, signal: AbortSignal): Promise<void>;
}

export const isFinalAnswer = ({ type }: Message): boolean =>
  type === MessageType.RESULT || type === MessageType.REJECT;

const hasAssigneeNote = ({ record, messages }: AwaitedTask): boolean =>
  record !== undefined &&
  isTaskOpen(record) &&
  [...messages.values()].some(
    ({ type, from }) => type === MessageType.NOTE && from?.handle === record.assignee?.handle,
  );

/** Follows the tasks of one wait in the mesh. It marks no message as delivered. */
export class AwaitedTasks implements Disposable {
  readonly changes = new ChangeEmitter();
  readonly tasks: readonly AwaitedTask[];
  private readonly closeController = new AbortController();
  private readonly retryOptions = { signal: this.closeController.signal };
  private readonly watcher: TaskWatcher;
  private readonly watchedTasks = new Set<AwaitedTask>();
  private failure: { readonly error: unknown } | undefined;

  /** @param endsAtFirst Whether the wait ends with the first task that ends. */
  constructor(
    taskIds: readonly string[],
    readonly endsAtFirst: boolean,
    private readonly mesh: Connection,
    private readonly requester: Requester,
  ) {
    this.tasks = [...new Set(taskIds)].map((id) => ({
      id,
      hasEnded: false,
      isLoaded: false,
      threadIds: new Set([id]),
      messages: new Map(),
    }));
    this.watcher = new TaskWatcher(mesh, this.retryOptions, requester.agentHandle);
  }

  get hasUnwatchedTask(): boolean {
    return this.watchedTasks.size < this.tasks.length;
  }

  /** Starts following `task`, which the mesh must have recorded. A repeated call has no effect. */
  watchTask(task: AwaitedTask): void {
    if (this.watchedTasks.has(task)) return;
    this.watchedTasks.add(task);
    this.followTask(task).catch((error: unknown) => this.fail(error));
  }

  /** Makes `waitForOutcome` throw `error`. */
  fail(error: unknown): void {
    this.failure ??= { error };
    this.changes.emit();
  }

  /**
   * Resolves when the wait is over, after `timeoutMs` at the latest.
   * @param isSuspended While it returns true, only the timeout ends the wait.
   * @throws ArdaError UNKNOWN_TASK, NOT_SENDER, the error of a download, or the error that was passed to `fail`.
   */
  async waitForOutcome(timeoutMs: number, isSuspended = (): boolean => false): Promise<WaitOutcome> {
    const deadline = performance.now() + timeoutMs;
    await this.changes.waitUntil(
      () => this.failure !== undefined || this.tasks.every(({ isLoaded }) => isLoaded),
      LOAD_TIMEOUT_MS,
    );
    await this.changes.waitUntil(
      () => !isSuspended() && (this.failure ?? this.getOutcome()) !== undefined,
      deadline - performance.now(),
    );
    if (isSuspended()) return 'timeout';
    if (this.failure) throw this.failure.error;
    return this.getOutcome() ?? 'timeout';
  }

  [Symbol.dispose](): void {
    this.closeController.abort();
  }

  private getOutcome(): WaitOutcome | undefined {
    const endedTasks = this.tasks.filter(({ hasEnded }) => hasEnded);
    if (endedTasks.length >= (this.endsAtFirst ? 1 : this.tasks.length))
      return endedTasks.every(({ record }) => record?.state === messaging.TaskState.DONE) ? 'done' : 'failed';
    return this.tasks.some(hasAssigneeNote) ? 'note' : undefined;
  }

  private async followTask(task: AwaitedTask): Promise<void> {
    const firstUpdate = await retryCall(() => this.readFirstUpdate(task.id), this.retryOptions);
    const { requester } = firstUpdate.task;
    if (!requester || !this.requester.matchesParty(requester))
      throw new ArdaError(
        'NOT_SENDER',
        `Task ${task.id} was handed over by ${requester?.address}, and only its requester can wait for it.`,
      );
    await this.applyUpdate(task, firstUpdate);
    for await (const update of this.watcher.watch(task.id, this.retryOptions.signal))
      await this.applyUpdate(task, update);
    task.hasEnded = task.isLoaded = true;
    this.changes.emit();
  }

  /** Uses WatchTask, because WatchTasks sends nothing for a task that has no news. */
  private async readFirstUpdate(id: string): Promise<TaskUpdate> {
    const request = { agent: this.requester.agentHandle, id };
    for await (const { task, messages } of this.mesh.messaging.watchTask(request, this.retryOptions))
      if (task) return { task, messages };
    throw new ArdaError('UNAVAILABLE', `The watch of task ${id} ended before its first update.`);
  }

  private async applyUpdate(task: AwaitedTask, { task: record, messages }: TaskUpdate): Promise<void> {
    const newMessages = messages.filter(({ id }) => !task.threadIds.has(id));
    for (const { id } of newMessages) task.threadIds.add(id);
    const incoming = newMessages.filter(({ to }) => to && this.requester.matchesParty(to));
    const statuses = await Promise.all(incoming.map((message) => this.getReadStatus(message)));
    for (const [index, message] of incoming.entries()) {
      if (statuses[index] === 'unread') await this.addMessage(task, message);
      if (statuses[index] === 'held')
        this.addAfterRelease(task, message).catch((error: unknown) => this.fail(error));
    }
    // The daemon may know of an ending that the mesh has yet to record.
    if (!task.hasEnded) task.record = record;
    task.isLoaded ||= isTaskOpen(record);
    this.changes.emit();
  }

  private async addAfterRelease(task: AwaitedTask, message: Message): Promise<void> {
    let status;
    do await sleep(HELD_MESSAGE_POLL_INTERVAL_MS, undefined, this.retryOptions);
    while ((status = await this.getReadStatus(message)) === 'held');
    if (status === 'unread') await this.addMessage(task, message);
    this.changes.emit();
  }

  private async addMessage(task: AwaitedTask, message: Message): Promise<void> {
    if (message.attachments.length > 0 && !message.bodyErased)
      await this.requester.downloadFiles(message, this.retryOptions.signal).catch((error: ArdaError) => {
        throw new ArdaError(
          error.reason,
          `Message ${message.id} of task ${task.id} is incomplete: ${error.message}`,
        );
      });
    task.messages.set(message.id, message);
  }

  /** A result or reject always counts as unread, so that a repeated wait prints it again. */
  private async getReadStatus(message: Message): Promise<'unread' | 'held' | 'closed'> {
    if (isFinalAnswer(message)) return 'unread';
    if (this.requester.hasReceived?.(message.id)) return 'closed';
    const request = { agent: this.requester.agentHandle, id: message.id };
    const { state } = await retryCall(() => this.mesh.messaging.getMessage(request), this.retryOptions).catch(
      (error: ArdaError) => {
        if (error.reason !== 'UNKNOWN_MESSAGE') throw error;
        return { state: undefined };
      },
    );
    if (!state) return 'closed';
    const { status, hold } = state;
    if (status === UNSPECIFIED || hold === Hold.LOOP_GUARD || hold === Hold.AWAITING_APPROVAL) return 'held';
    return [QUEUED, SUBMITTED, UNCERTAIN].includes(status) ? 'unread' : 'closed';
  }
}
