import { ArdaError, DAY, MINUTE, hasReason } from '@arda/domain';
import { parseDurationOption } from './send-options';
import type { AnyInput } from './verb';
import { EXIT, toErrorReply, type VerbReply, type VerbRequest } from './verb-protocol';

const DEFAULT_TIMEOUT_MS = 10 * MINUTE;
/** Node's timers overflow at 24.8 days. */
const MAX_TIMEOUT_MS = 24 * DAY;
const MAX_TASK_COUNT = 100;
export const RECONNECT_DELAY_MS = 250;

export interface WaitOptions {
  readonly timeoutMs: number;
  /** Whether the wait ends with the first task that ends. */
  readonly endsAtFirst: boolean;
}

/** The client side of a wait. */
export interface WaitClient {
  /** @throws ArdaError UNAVAILABLE or DAEMON_NOT_RUNNING while the daemon restarts. */
  callDaemon(request: VerbRequest): Promise<VerbReply>;
  /** Returns the exit status of the output that was printed, or undefined before the output. */
  getPrintedExit(): number | undefined;
}

/** Returns whether `request` is `wait` or `task --await`. */
export const isWaitRequest = ({ verb, input }: Pick<VerbRequest, 'verb' | 'input'>): boolean =>
  verb === 'wait' || input.await === true;

/** @throws ArdaError USAGE if `input.timeout` is not a duration. */
export function parseWaitOptions(input: { readonly timeout?: string; readonly any?: boolean }): WaitOptions {
  const timeoutMs = parseDurationOption('timeout', input.timeout) ?? DEFAULT_TIMEOUT_MS;
  return { timeoutMs: Math.min(MAX_TIMEOUT_MS, timeoutMs), endsAtFirst: input.any === true };
}

/**
 * Returns the distinct ids in `words`, each of which may list several.
 * @throws ArdaError USAGE unless there are 1 to `MAX_TASK_COUNT`.
 */
export function parseTaskIds(words: readonly string[]): string[] {
  const ids = [...new Set(words.flatMap((word) => word.match(/[^\s,]+/g) ?? []))];
  if (ids.length > 0 && ids.length <= MAX_TASK_COUNT) return ids;
  throw new ArdaError('USAGE', `A wait takes 1 to ${MAX_TASK_COUNT} task ids; got ${ids.length}.`);
}

function createDaemonTimeoutReply({ key }: AnyInput): VerbReply {
  const nextStep = key === undefined ? 'Wait again' : `Repeat the command with --key ${String(key)}`;
  const message = `The Arda daemon stopped, and was not back before the timeout. ${nextStep} when it runs.`;
  return { ...toErrorReply(new ArdaError('UNAVAILABLE', message)), exit: EXIT.timeout };
}

/**
 * Runs the wait `request`, and repeats it for the remaining time whenever the daemon restarts.
 * @param maxTimeoutMs Caps the timeout of `request`.
 * @throws ArdaError USAGE, or the error of a first call that reached no daemon.
 */
export async function callWait(
  request: VerbRequest,
  client: WaitClient,
  maxTimeoutMs = Infinity,
): Promise<VerbReply> {
  const deadline = performance.now() + Math.min(maxTimeoutMs, parseWaitOptions(request.input).timeoutMs);
  for (let isRetry = false; ; isRetry = true) {
    const timeout = `${Math.max(0, Math.ceil(deadline - performance.now()))}ms`;
    try {
      const reply = await client.callDaemon({ ...request, input: { ...request.input, timeout } });
      // A restarted daemon knows an agent only after its harness has reconnected.
      const { error } = (reply.json ?? {}) as { error?: { reason: string } };
      if (!isRetry || error?.reason !== 'NOT_AN_AGENT' || performance.now() >= deadline) return reply;
    } catch (error) {
      if (!hasReason(error, 'UNAVAILABLE') && !(isRetry && hasReason(error, 'DAEMON_NOT_RUNNING')))
        throw error;
      const exit = client.getPrintedExit();
      if (exit !== undefined) return { exit, text: '' };
      if (performance.now() >= deadline) return createDaemonTimeoutReply(request.input);
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
  }
}
