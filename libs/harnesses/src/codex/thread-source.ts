import type { BlockReason, ProcessRef, ObservedStatus } from '../adapter';
import type { AppServerClient } from './app-server';

/** The state of one loaded thread. Codex keeps a thread loaded for one minute after /new or /quit. */
export interface ThreadSnapshot {
  readonly id: string;
  readonly status: ObservedStatus;
  readonly cwd?: string;
  readonly title?: string;
  readonly logFile?: string;
  /** The terminal process that shows the thread, if known. */
  readonly window?: ProcessRef;
  /** The thread may be in a terminal, but no terminal process was found. */
  readonly isWindowUnknown?: boolean;
  /** The thread's window has closed or switched to another thread. */
  readonly isOrphaned: boolean;
  /** Arda's MCP server is not running for the thread, for example because the thread predates setup. */
  readonly lacksTools?: boolean;
  /** The thread belongs to `codex exec`. */
  readonly isOneShot?: boolean;
  readonly blockReason?: BlockReason;
  /** The reason that pushes to the thread currently fail. */
  readonly routeFailure?: string;
}

/** A Codex process that runs threads. */
export interface ThreadSource {
  readonly subject: string;
  /** True once the process has exited. */
  readonly hasExited: boolean;
  readonly lastError?: string;
  /** The maximum idle time before a thread must have started a queued prompt. */
  readonly receiptGraceMs: number;
  /** Undefined if the process has no reachable app server. */
  readonly server?: AppServerClient;
  readThreads(options: { forceRefresh: boolean }): Promise<readonly ThreadSnapshot[]>;
  /** Runs `operation` with an app server client that can access the threads' queues. */
  withServer<Result>(operation: (server: AppServerClient) => Promise<Result>): Promise<Result>;
  close(): void;
}

export function findNewestThread<Thread extends { readonly loadedAt: number }>(
  threads: Thread[],
): Thread | undefined {
  return threads.toSorted((a, b) => b.loadedAt - a.loadedAt)[0];
}
