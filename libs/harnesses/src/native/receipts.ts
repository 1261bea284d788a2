import { SECOND } from '@arda/domain';
import type { DeliveryOutcome, BlockReason, Prompt } from '../adapter';

/** The idle time after which an unread prompt is reported as uncertain. */
export const RECEIPT_GRACE_MS = 10 * SECOND;
const MAX_LATE_RECEIPTS = 100;
/** Codex rejects more than 100 queue entries, and a stop note doubles this limit. */
const DEFAULT_MAX_UNREAD_COUNT = 50;
/** Bounds the context that a harness's unread prompts take when they enter together. */
const MAX_UNREAD_CHARACTERS = 256 * 1024;

type OutcomeCallback = (outcome: DeliveryOutcome) => void;

/** Records the result of one push. All methods are no-ops once a receipt has arrived. */
export interface PushAttempt {
  /** The harness accepted the prompt. */
  markAccepted(): void;
  /** The harness definitely did not accept the prompt. */
  markRejected(outcome: Extract<DeliveryOutcome, { result: 'failed' | 'held' }>): void;
  /** The result is unknown, for example because the connection closed before the response. */
  markUncertain(reason: string): void;
  /** The harness returned the prompt unread. */
  markWithdrawn(blockReason: BlockReason): void;
}

interface PendingReceipt {
  readonly header: string;
  readonly characterCount: number;
  readonly report: OutcomeCallback;
  state: 'pushing' | 'taken' | 'submitted' | 'uncertain' | 'settled';
  timer?: NodeJS.Timeout;
}

const isUnread = ({ state }: PendingReceipt): boolean => state === 'taken' || state === 'submitted';

/** Returns the message header lines in `text`. Body lines start with ">", so a header quoted in a body is excluded. */
export function findHeaderLines(text: string): string[] {
  return text.split('\n').filter((line) => line.includes('[arda/1 ') && !line.startsWith('>'));
}

/** Tracks the prompts pushed to one agent until a receipt confirms each. */
export class ReceiptTracker {
  private pending: PendingReceipt[] = [];
  private isIdle = true;

  /** `onMissingReceipt` is called when an accepted prompt times out, and may return the reason as a string. */
  constructor(
    private readonly harness: string,
    private readonly graceMs = RECEIPT_GRACE_MS,
    private readonly onMissingReceipt?: () => unknown,
    private readonly maxUnreadCount = DEFAULT_MAX_UNREAD_COUNT,
  ) {}

  /** True while any receipt, including a late one, may still arrive. */
  get hasPending(): boolean {
    return this.pending.length > 0;
  }

  /**
   * Returns a block reason while the harness has too many unread prompts. Held messages are later batched into one
   * prompt.
   * @param hasStopNote - Doubles `maxUnreadCount` and `MAX_UNREAD_CHARACTERS`.
   */
  getBlockReason(hasStopNote = false): BlockReason | undefined {
    const limitFactor = hasStopNote ? 2 : 1;
    const unread = this.pending.filter(isUnread);
    const characterCount = unread.reduce((sum, entry) => sum + entry.characterCount, 0);
    if (
      unread.length < limitFactor * this.maxUnreadCount &&
      characterCount < limitFactor * MAX_UNREAD_CHARACTERS
    )
      return undefined;
    return { hold: 'agent_busy', reason: `${this.harness} has yet to read its earlier mail` };
  }

  /** Starts tracking `prompt`, whose outcomes go to `report`. Call before the push. */
  trackPrompt(prompt: Prompt, report: OutcomeCallback): PushAttempt {
    const entry: PendingReceipt = {
      header: prompt.text.split('\n', 1)[0] ?? '',
      characterCount: prompt.text.length,
      report,
      state: 'pushing',
    };
    const evicted = this.pending.filter(({ state }) => state === 'uncertain').slice(0, -MAX_LATE_RECEIPTS);
    this.pending = [...this.pending.filter((other) => !evicted.includes(other)), entry];
    const runIfPushing = (action: () => void): void => (entry.state === 'pushing' ? action() : undefined);
    return {
      markAccepted: () =>
        runIfPushing(() => {
          entry.state = 'taken';
          this.scheduleTimeout(entry);
        }),
      markRejected: (outcome) => runIfPushing(() => this.completeEntry(entry, outcome)),
      markUncertain: (reason) => runIfPushing(() => this.reportUncertain(entry, reason)),
      markWithdrawn: (blockReason) => {
        if (isUnread(entry)) this.completeEntry(entry, { result: 'held', blockReason });
      },
    };
  }

  /** Tracks a prompt pushed by an earlier daemon process, identified by its first `messageId`. */
  trackLateReceipt(messageId: string, onReceipt: (reason: string) => void): void {
    const report: OutcomeCallback = (outcome) => outcome.result === 'delivered' && onReceipt(outcome.reason);
    this.pending.push({ header: ` id=${messageId} `, characterCount: 0, report, state: 'uncertain' });
  }

  /** Reports "delivered" for each pending prompt whose header is in `text`, and returns whether any matched. */
  confirmReceipts(text: string, reason: string): boolean {
    const lines = findHeaderLines(text);
    const confirmed = this.pending.filter(({ header }) => lines.some((line) => line.includes(header)));
    for (const entry of confirmed) this.completeEntry(entry, { result: 'delivered', reason });
    return confirmed.length > 0;
  }

  /** Reports "held" for the unread prompt whose first line is `header`. */
  markReturned(header: string, blockReason: BlockReason): void {
    const entry = this.pending.find((other) => other.header === header && isUnread(other));
    if (entry) this.completeEntry(entry, { result: 'held', blockReason });
  }

  /** Updates the idle state, which starts or stops the timeouts. An agent waiting for its user is not idle. */
  setIdle(isIdle: boolean): void {
    if (isIdle === this.isIdle) return;
    this.isIdle = isIdle;
    for (const entry of this.pending) this.scheduleTimeout(entry);
  }

  /** Reports all pending prompts as uncertain, for example after the agent exits. A late receipt still counts. */
  markAllUncertain(reason: string): void {
    for (const entry of this.pending) this.reportUncertain(entry, reason);
  }

  /** Starts the timer of `entry`. An idle agent reads immediately, so "submitted" is skipped for that agent. */
  private scheduleTimeout(entry: PendingReceipt): void {
    if (!isUnread(entry)) return;
    clearTimeout(entry.timer);
    const submit = (): void => {
      if (entry.state !== 'taken') return;
      entry.state = 'submitted';
      entry.report({ result: 'submitted' });
    };
    const handleTimeout = (): void => {
      const cause = this.onMissingReceipt?.();
      const defaultReason = `${this.harness} took it, but went idle and gave no receipt`;
      this.reportUncertain(entry, typeof cause === 'string' ? cause : defaultReason);
    };
    if (this.isIdle) entry.timer = setTimeout(handleTimeout, this.graceMs).unref();
    // An agent becomes busy shortly before its receipt is written.
    else if (entry.timer) entry.timer = setTimeout(submit, this.graceMs / 5).unref();
    else submit();
  }

  private reportUncertain(entry: PendingReceipt, reason: string): void {
    if (entry.state === 'uncertain') return;
    clearTimeout(entry.timer);
    entry.state = 'uncertain';
    entry.report({ result: 'uncertain', reason });
  }

  private completeEntry(entry: PendingReceipt, outcome: DeliveryOutcome): void {
    clearTimeout(entry.timer);
    entry.state = 'settled';
    this.pending = this.pending.filter((other) => other !== entry);
    entry.report(outcome);
  }
}
