import type { HealthCheck } from '@arda/home';

export type { HealthCheck };

export type ObservedStatus = 'working' | 'idle' | 'done' | 'blocked' | 'unknown';

/** Identifies one process. Pids are reused, so `startedAt` is part of the identity. */
export interface ProcessRef {
  readonly pid: number;
  readonly startedAt: string;
}

export interface PaneRef {
  readonly session: string;
  readonly paneId: string;
}

/** The reason that a prompt cannot be delivered to an agent now. */
export interface BlockReason {
  readonly hold: 'agent_busy' | 'agent_blocked' | 'draft' | 'agent_not_ready' | 'awaiting_pull';
  readonly reason?: string;
}

/**
 * One adapter's record of an agent. The daemon merges the records of all adapters, and matches each to a known agent
 * by `conversationId` first and `process` second.
 */
export interface DiscoveredAgent {
  /** The `discoveryId` for calls to the adapter. Never stored, and not proof of identity. */
  readonly id: string;
  /** "claude", "codex", "opencode", "pi", "gemini", or any other kind that Herdr reports. */
  readonly kind: string;
  readonly status: ObservedStatus;
  readonly title?: string;
  readonly cwd?: string;
  /** The harness's conversation id, in the same format for every adapter. */
  readonly conversationId?: string;
  /** The agent's own process, never a server shared between conversations. */
  readonly process?: ProcessRef;
  readonly pane?: PaneRef;
  /** The agent's current name in Herdr. */
  readonly name?: string;
  /** Undefined when a prompt can be delivered now. */
  readonly blockReason?: BlockReason;
  /** True if `deliver` accepts stop notes now, despite `blockReason` or a "pull" route. */
  readonly acceptsStopNotes?: boolean;
  /** The error that disables this route. While set, the daemon uses the next route. */
  readonly routeFailure?: string;
  /** True if the process exits at the end of its turn, as `claude -p` does, so that no message can wake it. */
  readonly isOneShot?: boolean;
  /** The interface for replies: "mcp" where a sandbox or an approval prompt may block the `arda` command. */
  readonly answersWith?: 'command' | 'mcp';
  /** The number of turns started by the user. An increase resets the loop guard. */
  readonly userPromptCount?: number;
  /** The number of context compactions. /clear is reported as a new `conversationId` instead. */
  readonly compactionCount?: number;
}

export interface Prompt {
  /** The rendered, sanitized prompt. Starts with "[arda/1 " and contains each of `messageIds`. */
  readonly text: string;
  readonly messageIds: readonly string[];
  /** True if the prompt cancels a task, and so must enter the running turn. */
  readonly hasStopNote?: boolean;
}

export type DeliveryOutcome =
  /** The harness accepted the prompt, and a receipt is pending. Another outcome must follow. */
  | { readonly result: 'submitted' }
  | { readonly result: 'delivered'; readonly reason: string }
  /** The prompt may have been delivered. A late receipt may still report "delivered". */
  | { readonly result: 'uncertain'; readonly reason: string }
  /** The prompt was not delivered. The agent has a `blockReason` until a retry can succeed. */
  | { readonly result: 'held'; readonly blockReason: BlockReason }
  /** The prompt was not delivered, and the attempt counts as failed. */
  | { readonly result: 'failed'; readonly reason: string };

/** The identification data that a client of the daemon's socket reports. */
export interface CallerContext {
  /** The caller's pid, followed by its ancestors' pids. Empty for a caller in another pid namespace. */
  readonly ancestry: readonly number[];
  /** The caller's ARDA_, HERDR_, CLAUDE_, CODEX_, OPENCODE_, PI_ and GEMINI_ variables, excluding secrets. */
  readonly env: Readonly<Record<string, string>>;
  /** For an MCP call: the request's `_meta`, and the `_session` argument set by Arda's plugins. */
  readonly mcp?: { readonly meta?: Readonly<Record<string, unknown>>; readonly session?: string };
}

export type CallerIdentification =
  | { readonly discoveryId: string; readonly by: 'conversation' | 'process' | 'pane' }
  /** The caller belongs to this harness but matches no agent, and a weaker match would be unreliable. */
  | { readonly rejectionReason: string };

/** A plugin, hook or MCP child that is connected to the daemon's socket. */
export interface PluginConnection {
  readonly caller: CallerContext;
  readonly closed: AbortSignal;
  request(method: string, params: unknown): Promise<unknown>;
}

export interface AdapterContext {
  /** The only environment in which an adapter may look for its harness. */
  readonly env: NodeJS.ProcessEnv;
  readonly log: { debug(message: string): void; warn(details: object, message: string): void };
  /** Notifies the daemon that the result of `Adapter.list` has changed. */
  notifyChange(): void;
}

export interface Adapter {
  readonly name: string;
  /** The delivery method. The daemon prefers "native" to "typing", and "typing" to "pull". */
  readonly route: 'native' | 'typing' | 'pull';
  /** Resolves after the first discovery pass. A missing harness is not an error, and may appear later. */
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Returns the discovered agents. While the harness is unreachable, its agents stay "unknown" for one minute. */
  list(): readonly DiscoveredAgent[];
  /** Returns the agent that `caller` belongs to, refreshing if necessary so that `list` includes that agent. */
  identify(caller: CallerContext): Promise<CallerIdentification | undefined>;
  /**
   * Verifies that the agent is unchanged, and delivers `prompt`. Every code path must call `report`. The daemon sends
   * the agent's next prompt only after the first outcome.
   */
  deliver?(discoveryId: string, prompt: Prompt, report: (outcome: DeliveryOutcome) => void): void;
  /** Withdraws the submitted, unread prompts that the harness can return, and reports each as "held". */
  withdrawPrompts?(discoveryId: string): Promise<void>;
  /**
   * Calls `onReceipt` when a prompt from an earlier daemon process is read. `messageId` is the prompt's first
   * message. Also searches the existing conversation log, if any.
   */
  awaitReceipt?(discoveryId: string, messageId: string, onReceipt: (reason: string) => void): void;
  /**
   * Sets the agent's name, if its current name is in `replaceableNames`.
   * @throws ArdaError, such as `NAME_TAKEN`.
   */
  rename?(
    discoveryId: string,
    name: string,
    replaceableNames: readonly (string | undefined)[],
  ): Promise<void>;
  /** Shows `text` on the agent's pane, or removes the label if `text` is undefined. */
  setPaneLabel?(discoveryId: string, text: string | undefined): void;
  /** Allows the next prompt to be typed into an unrecognised screen. */
  overrideHold?(discoveryId: string): void;
  /**
   * Returns the exact model name from the agent's conversation log.
   * @throws ArdaError `MODEL_UNKNOWN`.
   */
  readModel?(discoveryId: string): Promise<string>;
  checkHealth?(): Promise<HealthCheck[]>;
  /** Handlers served on the daemon's socket as "NAME.METHOD". Each must validate `params`. */
  readonly methods?: Readonly<Record<string, (params: unknown, connection: PluginConnection) => unknown>>;
}
