import { ArdaError, LIMITS, SECOND, splitIntoBatches, getOrCreate } from '@arda/domain';
import { messaging } from '@arda/proto';
import type { Connection } from './connect';
import { Duplex } from './duplex';
import { retryCall, type RetryOptions } from './reconnect';
import { fromRefusal } from './refusals';
import type { TaskUpdate } from './task-result';

/** The mesh sends an update on every watch at least every 15 seconds. */
export const WATCH_IDLE_TIMEOUT_MS = 30 * SECOND;

/** One task's watch, which all local callers for that task share. */
interface Watch {
  cursor: string;
  readonly updates: TaskUpdate[];
  /** Set when the watch is over: to an error, or to `finished`. */
  end?: { readonly error: unknown } | 'finished';
  readonly listeners: Set<() => void>;
}

/** Watches any number of tasks on one WatchTasks stream, and resumes them after a reconnection. */
export class TaskWatcher {
  private readonly watches = new Map<string, Watch>();
  /** The ids whose watches have started or stopped since the last request. */
  private readonly changedIds = new Set<string>();
  private stream: Duplex<messaging.WatchTasksRequest, messaging.WatchTasksResponse> | undefined;
  private isRunning = false;

  /** @param agentHandle For a host's token, the agent that watches. */
  constructor(
    private readonly connection: Connection,
    private readonly retry: RetryOptions,
    private readonly agentHandle = '',
  ) {}

  /**
   * Yields the changes and messages of the task `id`, from its start until it has ended.
   * @throws ArdaError `UNKNOWN_TASK`, or `CANCELLED` if `signal` is aborted.
   */
  async *watch(id: string, signal?: AbortSignal): AsyncGenerator<TaskUpdate> {
    const watch = getOrCreate(this.watches, id, () => {
      this.markChanged(id);
      return { cursor: '', updates: [], listeners: new Set<() => void>() };
    });
    let resume: () => void = () => undefined;
    const listener = (): void => resume();
    watch.listeners.add(listener);
    signal?.addEventListener('abort', listener);
    if (!this.isRunning) void this.run();
    try {
      for (let index = 0; ;) {
        if (signal?.aborted) throw new ArdaError('CANCELLED', 'The call was cancelled.');
        if (index < watch.updates.length) yield watch.updates[index++] as TaskUpdate;
        else if (watch.end === 'finished') return;
        else if (watch.end) throw watch.end.error;
        else await new Promise<void>((resolve) => (resume = resolve));
      }
    } finally {
      signal?.removeEventListener('abort', listener);
      watch.listeners.delete(listener);
      if (watch.listeners.size === 0 && !watch.end) {
        this.watches.delete(id);
        this.markChanged(id);
      }
    }
  }

  private markChanged(id: string): void {
    if (this.changedIds.size === 0) setImmediate(() => this.sendChanges());
    this.changedIds.add(id);
  }

  private sendChanges(): void {
    for (const ids of splitIntoBatches(this.changedIds, { count: LIMITS.batchMessages })) {
      const add = ids.flatMap((id) => {
        const watch = this.watches.get(id);
        return watch ? { id, afterCursor: watch.cursor } : [];
      });
      this.stream?.send({
        agent: this.agentHandle,
        add,
        removeIds: ids.filter((id) => !this.watches.has(id)),
      });
    }
    this.changedIds.clear();
  }

  private async run(): Promise<void> {
    this.isRunning = true;
    const error = await retryCall((onHealthy) => this.readStream(onHealthy), this.retry).catch(
      (thrown: unknown) => thrown,
    );
    this.isRunning = false;
    for (const [id, watch] of this.watches) this.endWatch(id, watch, { error });
  }

  private async readStream(onHealthy: () => void): Promise<void> {
    const { connection, retry } = this;
    const stream = new Duplex<messaging.WatchTasksRequest, messaging.WatchTasksResponse>(
      (...call) => connection.messaging.watchTasks(...call),
      {
        signal: retry.signal,
        idleTimeoutMs: WATCH_IDLE_TIMEOUT_MS,
        onIdle: () => stream.send(messaging.WatchTasksRequest.create()),
      },
    );
    this.stream = stream;
    for (const id of this.watches.keys()) this.changedIds.add(id);
    if (this.changedIds.size === 0)
      stream.send(messaging.WatchTasksRequest.create({ agent: this.agentHandle }));
    this.sendChanges();
    try {
      for await (const { updates } of stream) {
        onHealthy();
        for (const update of updates) this.applyUpdate(update);
      }
    } finally {
      this.stream = undefined;
    }
  }

  private applyUpdate({ id, task, messages, cursor, finished, refusal }: messaging.TaskUpdate): void {
    const watch = this.watches.get(id);
    if (!watch) return;
    watch.cursor = cursor;
    if (task) watch.updates.push({ task, messages });
    if (finished) this.endWatch(id, watch, refusal ? { error: fromRefusal(refusal) } : 'finished');
    else watch.listeners.forEach((listener) => listener());
  }

  private endWatch(id: string, watch: Watch, end: Watch['end']): void {
    watch.end = end;
    this.watches.delete(id);
    watch.listeners.forEach((listener) => listener());
  }
}
