import { getErrorMessage } from '@arda/domain';
import { Mutex } from 'async-mutex';
import type { DeliveryOutcome, BlockReason, Prompt, DiscoveredAgent } from '../adapter';
import { findLinesContaining } from '../native/conversation-log';
import { LogTail } from '../native/log-tail';
import { findHeaderLines, ReceiptTracker, type PushAttempt } from '../native/receipts';
import { RouteHealth } from '../native/route-health';
import { isErrorResponse, type AppServerClient } from './app-server';
import { parseRolloutEvent, readRolloutModel } from './rollout';
import {
  appendToQueueEntry,
  enqueuePrompt,
  findQueueEntryId,
  getActiveTurnId,
  listQueuedPrompts,
  restartQueue,
  steerTurn,
  deleteQueueEntry,
  type QueuedPrompt,
} from './thread-queue';
import type { ThreadSource, ThreadSnapshot } from './thread-source';

const NO_WINDOW_REASON: BlockReason = {
  hold: 'agent_not_ready',
  reason: 'no Codex window shows this conversation',
};
/** A running queue starts its next entry immediately, so a longer delay means that the queue has stalled. */
const QUEUE_STALL_TIMEOUT_MS = 500;
const RECEIPT_REASON = 'Codex added it to the conversation';

/** Tracks one Codex thread and delivers prompts to its queue. */
export class CodexConversation {
  readonly receipts: ReceiptTracker;
  private readonly routeHealth = new RouteHealth();
  /**
   * The pushes in each queue entry, by its id. Cleared when no receipt is pending. An earlier daemon process's
   * entry has none.
   */
  private readonly queuedEntries = new Map<string, PushAttempt[]>();
  /** Prevents a new prompt from overtaking the prompts that `steerStopNotes` has dequeued. */
  private readonly queueMutex = new Mutex();
  private hasQueuedStopNote = false;
  /** The id of the last turn that rejected `turn/steer`. */
  private unsteerableTurnId: string | undefined;
  private tail: LogTail | undefined;
  private userPromptCount = 0;
  private compactionCount = 0;
  private hasShownActivity = false;
  private isReattached = false;
  private stalledSince: number | undefined;

  constructor(
    private snapshot: ThreadSnapshot,
    private readonly source: ThreadSource,
  ) {
    this.receipts = new ReceiptTracker('Codex', source.receiptGraceMs, () => this.handleMissingReceipt());
    if (snapshot.logFile !== undefined)
      this.tail = new LogTail(snapshot.logFile, (line) => this.handleLogLine(line));
  }

  /** A thread detached from its window during a turn stays listed until the turn ends, so that the agent can reply. */
  get discoveredAgent(): DiscoveredAgent | undefined {
    const { id, status, cwd, title, window, routeFailure, lacksTools, isOneShot } = this.snapshot;
    if (this.isDetached && status === 'idle') return undefined;
    return {
      id,
      kind: 'codex',
      status,
      cwd,
      // Codex may derive a thread's title from its first prompt.
      title: findHeaderLines(title ?? '').length > 0 ? undefined : title,
      conversationId: id,
      process: window,
      blockReason: this.getBlockReason(),
      acceptsStopNotes: !this.getBlockReason(true),
      routeFailure: routeFailure ?? this.routeHealth.failure,
      isOneShot,
      // The sandbox mode can change between turns, and the MCP tools work in every mode.
      answersWith: lacksTools ? undefined : 'mcp',
      userPromptCount: this.userPromptCount,
      compactionCount: this.compactionCount,
    };
  }

  get lastError(): string | undefined {
    return this.routeHealth.lastError;
  }

  private get isDetached(): boolean {
    return this.snapshot.isOrphaned && !this.isReattached;
  }

  private getBlockReason(hasStopNote = false): BlockReason | undefined {
    return this.isDetached
      ? NO_WINDOW_REASON
      : (this.snapshot.blockReason ?? this.receipts.getBlockReason(hasStopNote));
  }

  async update(snapshot: ThreadSnapshot): Promise<void> {
    // The unread log lines belong to the previous snapshot.
    await this.readLog();
    if (snapshot.logFile !== undefined && snapshot.logFile !== this.tail?.file)
      this.tail = new LogTail(snapshot.logFile, (line) => this.handleLogLine(line), 'start');
    this.snapshot = snapshot;
    this.isReattached &&= snapshot.isOrphaned;
    this.hasShownActivity ||= snapshot.status !== 'idle';
    this.receipts.setIdle(snapshot.status === 'idle' || snapshot.status === 'unknown');
    // Either call may lose a race with Codex. The receipt, or its absence, then determines the outcome.
    await (this.isDetached ? this.withdrawAll() : this.restartIfStalled()).catch(() => undefined);
    await this.steerStopNotes().catch(() => undefined);
  }

  async readLog(): Promise<void> {
    try {
      await this.tail?.readNewLines();
    } catch (error) {
      this.routeHealth.recordWarning(`its log cannot be read: ${getErrorMessage(error)}`);
    }
    if (this.receipts.hasPending) return;
    this.queuedEntries.clear();
    this.hasQueuedStopNote = false;
  }

  async dispose(): Promise<void> {
    await this.readLog();
    // Codex would otherwise run the queued entries when the thread is resumed.
    await this.withdrawAll().catch(() => undefined);
    this.receipts.markAllUncertain('Codex closed the conversation before it gave a receipt');
  }

  async deliver(prompt: Prompt, report: (outcome: DeliveryOutcome) => void): Promise<void> {
    const { snapshot } = this;
    const blockReason = this.getBlockReason(prompt.hasStopNote);
    if (blockReason) return report({ result: 'held', blockReason });
    if (snapshot.routeFailure !== undefined)
      return report({ result: 'failed', reason: snapshot.routeFailure });

    const push = this.receipts.trackPrompt(prompt, report);
    this.hasShownActivity = snapshot.status !== 'idle';
    let wasRequestSent = false;
    try {
      await this.source.withServer((server) => {
        wasRequestSent = true;
        return this.queueMutex.runExclusive(async () => {
          await this.addToQueue(server, prompt, push);
          this.hasQueuedStopNote ||= prompt.hasStopNote === true;
        });
      });
      // The prompt stays queued if steering fails, and each `update` retries.
      await this.steerStopNotes().catch(() => undefined);
      push.markAccepted();
    } catch (error) {
      const isOutcomeUnknown = wasRequestSent && !isErrorResponse(error);
      const reason = `Codex did not ${isOutcomeUnknown ? 'say whether it took' : 'take'} the message: ${getErrorMessage(error)}`;
      this.routeHealth.recordFailure(reason);
      if (isOutcomeUnknown) push.markUncertain(reason);
      else push.markRejected({ result: 'failed', reason });
    }
  }

  async awaitReceipt(messageId: string, onReceipt: (reason: string) => void): Promise<void> {
    this.receipts.trackLateReceipt(messageId, onReceipt);
    for (const event of (await findLinesContaining(this.snapshot.logFile, messageId)).map(parseRolloutEvent))
      if (event?.type === 'prompt') this.receipts.confirmReceipts(event.text, RECEIPT_REASON);
    // Track an entry that is still queued, to restart the queue after Esc and withdraw the entry when the window
    // closes.
    const { server } = this.source;
    const entryId =
      server && (await findQueueEntryId(server, this.snapshot.id, messageId).catch(() => undefined));
    if (entryId !== undefined && !this.queuedEntries.has(entryId)) this.queuedEntries.set(entryId, []);
  }

  /** Removes this process's unread prompts from Codex's queue, and reports each as "held". */
  async withdrawPrompts(): Promise<void> {
    if (this.queuedEntries.size === 0) return;
    await this.source.withServer((server) =>
      this.queueMutex.runExclusive(async () => {
        // The mesh would not push an earlier daemon process's entry again.
        const ownEntries = [...this.queuedEntries].filter(([, pushes]) => pushes.length > 0);
        await this.withdrawQueued(server, ownEntries, { hold: 'agent_busy' });
        this.hasQueuedStopNote = false;
      }),
    );
  }

  readModel(): Promise<string> {
    return readRolloutModel(this.snapshot.logFile);
  }

  /** Adds `prompt` to Arda's latest queue entry if there is one, because Codex runs each entry as its own turn. */
  private async addToQueue(server: AppServerClient, prompt: Prompt, push: PushAttempt): Promise<void> {
    const threadId = this.snapshot.id;
    const mayAppend = this.queuedEntries.size > 0 && !prompt.hasStopNote;
    const entry = mayAppend ? (await listQueuedPrompts(server, threadId).catch(() => [])).at(-1) : undefined;
    const pushes = entry && this.queuedEntries.get(entry.entryId);
    if (entry && pushes?.length && (await appendToQueueEntry(server, threadId, entry, prompt)))
      pushes.push(push);
    else this.queuedEntries.set(await enqueuePrompt(server, threadId, prompt), [push]);
  }

  private handleLogLine(line: string): void {
    const event = parseRolloutEvent(line);
    if (event?.type === 'compaction') this.compactionCount++;
    if (event?.type !== 'prompt') return;
    if (this.receipts.confirmReceipts(event.text, RECEIPT_REASON)) this.routeHealth.recordSuccess();
    if (findHeaderLines(event.text).length > 0) return;
    this.userPromptCount++;
    // A user prompt is the only evidence that a window has reattached to a running thread.
    this.isReattached = this.snapshot.isOrphaned;
  }

  /** Withdraws all queued prompts, so that Codex does not run them without a window. */
  private async withdrawAll(): Promise<void> {
    const { server } = this.source;
    if (server) await this.withdrawQueued(server, this.queuedEntries, NO_WINDOW_REASON);
  }

  private async withdrawQueued(
    server: AppServerClient,
    entries: Iterable<[string, PushAttempt[]]>,
    blockReason: BlockReason,
  ): Promise<void> {
    for (const [entryId, pushes] of entries) {
      this.queuedEntries.delete(entryId);
      if (!(await deleteQueueEntry(server, this.snapshot.id, entryId))) continue;
      // If Codex ran the entry anyway, the receipt takes precedence.
      await this.readLog();
      for (const push of pushes) push.markWithdrawn(blockReason);
    }
  }

  /**
   * Moves a queued stop note into the running turn, because Codex reads its queue only between turns. Arda's other
   * queued prompts move too, in order, because one may be the cancelled request.
   */
  private steerStopNotes(): Promise<void> {
    return this.queueMutex.runExclusive(async () => {
      const { server } = this.source;
      if (!server || !this.hasQueuedStopNote || this.isDetached) return;
      const threadId = this.snapshot.id;
      const turnId = await getActiveTurnId(server, threadId);
      if (turnId === undefined || turnId === this.unsteerableTurnId) return;

      const prompts: QueuedPrompt[] = [];
      // Newest first, so that a prompt that Codex starts concurrently is older than every withdrawn prompt.
      for (const prompt of (await listQueuedPrompts(server, threadId)).reverse())
        if (await deleteQueueEntry(server, threadId, prompt.entryId)) prompts.unshift(prompt);
      if (prompts.length === 0 || (await steerTurn(server, threadId, turnId, prompts))) {
        for (const { entryId } of prompts) this.queuedEntries.delete(entryId);
        this.hasQueuedStopNote = false;
        return;
      }
      this.unsteerableTurnId = turnId;
      for (const prompt of prompts) {
        this.queuedEntries.set(
          await enqueuePrompt(server, threadId, prompt),
          this.queuedEntries.get(prompt.entryId) ?? [],
        );
        this.queuedEntries.delete(prompt.entryId);
      }
    });
  }

  private async restartIfStalled(): Promise<void> {
    const { server } = this.source;
    if (!server || this.queuedEntries.size === 0 || this.snapshot.status !== 'idle') {
      this.stalledSince = undefined;
      return;
    }
    this.stalledSince ??= Date.now();
    if (Date.now() - this.stalledSince >= QUEUE_STALL_TIMEOUT_MS)
      await restartQueue(server, this.snapshot.id);
  }

  private handleMissingReceipt(): string | undefined {
    if (this.hasShownActivity) this.routeHealth.recordWarning('it gave no receipt for its last message');
    else this.routeHealth.recordFailure('Codex took a message and did not wake for it');
    return this.routeHealth.failure;
  }
}
