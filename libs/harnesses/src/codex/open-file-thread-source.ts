import { basename, dirname } from 'node:path';
import { SECOND } from '@arda/domain';
import type { ProcessRef } from '../adapter';
import { LogTail } from '../native/log-tail';
import { pidExists } from '../processes';
import { AppServerClient } from './app-server';
import { getThreadLoadTime, LOCK_DIRECTORY_NAME } from './directory';
import { OPEN_FILES_POLL_INTERVAL_MS, listOpenFiles, getExecutablePath } from './open-files';
import {
  isThreadLog,
  readLastTurnMarker,
  readThreadOrigin,
  parseTurnMarker,
  type ThreadOrigin,
  type TurnMarker,
} from './rollout';
import { findNewestThread, type ThreadSource, type ThreadSnapshot } from './thread-source';

const QUEUE_DATABASE = /^queue_\d+\.sqlite$/;

interface LockedThread {
  readonly id: string;
  loadedAt: number;
  origin?: ThreadOrigin;
  tail?: LogTail;
  turn?: TurnMarker;
}

export interface CodexProcess {
  readonly process: ProcessRef;
  readonly directory: string;
  readonly cwd: string | undefined;
  /** True for a terminal program, which shows one thread; false for an editor's server. */
  readonly isWindow: boolean;
}

function getRouteFailure({ origin, turn }: LockedThread): string | undefined {
  const subject = 'a Codex that runs without its shared server';
  if (!origin) return `${subject} has no queue before its first prompt`;
  if (origin.isOneShot) return '`codex exec` ends without reading its queue';
  return turn === 'turn_aborted' ? `${subject} leaves its queue unread after Esc` : undefined;
}

/**
 * The threads of a Codex process with no reachable server, as with `--no-daemon` or any `-c` option. Threads are
 * discovered from the lock and log files that the process has open.
 */
export class OpenFileThreadSource implements ThreadSource {
  /** Such a process polls its queue every ten seconds. */
  readonly receiptGraceMs = 30 * SECOND;
  private threads: LockedThread[] = [];
  private listedAt = 0;
  /** The queue database's path, which a variable, option or setting may move outside the Codex directory. */
  private queueDatabase: string | undefined;

  constructor(
    private readonly codex: CodexProcess,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  get subject(): string {
    return `Codex (pid ${this.codex.process.pid})`;
  }

  get hasExited(): boolean {
    return !pidExists(this.codex.process.pid);
  }

  async readThreads({ forceRefresh }: { forceRefresh: boolean }): Promise<ThreadSnapshot[]> {
    if (forceRefresh || Date.now() - this.listedAt >= OPEN_FILES_POLL_INTERVAL_MS) await this.listThreads();
    for (const { tail } of this.threads) await tail?.readNewLines();

    // A new subagent has no log yet, and can be started only during a turn.
    const mayHaveSubagents = this.threads.some(({ turn }) => turn === 'task_started');
    const userThreads = this.threads.filter(({ origin }) => origin?.isUserThread ?? !mayHaveSubagents);
    const { isWindow, process, cwd } = this.codex;
    const visibleThread = findNewestThread(userThreads);
    return userThreads.map((thread) => ({
      id: thread.id,
      status: thread.turn === 'task_started' ? 'working' : 'idle',
      cwd: thread.origin?.cwd ?? cwd,
      logFile: thread.tail?.file,
      window: isWindow && thread === visibleThread ? process : undefined,
      isOrphaned: isWindow && thread !== visibleThread,
      // Queue only while idle, because another process cannot restart a queue stopped by Esc.
      blockReason: thread.turn === 'task_started' ? { hold: 'agent_busy' } : undefined,
      routeFailure: getRouteFailure(thread),
      isOneShot: thread.origin?.isOneShot,
    }));
  }

  async withServer<Result>(operation: (server: AppServerClient) => Promise<Result>): Promise<Result> {
    const program = await getExecutablePath(this.codex.process.pid);
    if (program === undefined) throw new Error(`cannot find the executable of pid ${this.codex.process.pid}`);
    const options = this.queueDatabase
      ? ['-c', `sqlite_home=${JSON.stringify(dirname(this.queueDatabase))}`]
      : [];
    const server = await AppServerClient.spawn(program, options, {
      ...this.env,
      CODEX_HOME: this.codex.directory,
    });
    return operation(server).finally(server.close);
  }

  close(): void {
    this.threads = [];
  }

  private async listThreads(): Promise<void> {
    this.listedAt = Date.now();
    const files = await listOpenFiles(this.codex.process.pid);
    this.queueDatabase = files.find((file) => QUEUE_DATABASE.test(basename(file))) ?? this.queueDatabase;
    const ids = files
      .filter((file) => basename(dirname(file)) === LOCK_DIRECTORY_NAME)
      .flatMap((file) => /^([\w-]+)\.lock$/.exec(basename(file))?.[1] ?? []);
    this.threads = ids.map((id) => this.threads.find((thread) => thread.id === id) ?? { id, loadedAt: 0 });
    for (const thread of this.threads) {
      thread.loadedAt = getThreadLoadTime(this.codex.directory, thread.id);
      const log = files.find((file) => isThreadLog(thread.id, file));
      if (log === undefined || (thread.origin && log === thread.tail?.file)) continue;
      thread.tail = new LogTail(log, (line) => (thread.turn = parseTurnMarker(line) ?? thread.turn));
      [thread.origin, thread.turn] = await Promise.all([
        readThreadOrigin(log),
        readLastTurnMarker(log, thread.loadedAt),
      ]);
    }
  }
}
