import { ArdaError, getErrorMessage, SECOND } from '@arda/domain';
import { Mutex } from 'async-mutex';
import type {
  AdapterContext,
  DeliveryOutcome,
  BlockReason,
  PluginConnection,
  ProcessRef,
  Prompt,
  DiscoveredAgent,
} from '../adapter';
import { awaitWithTimeout } from '../native/request-timeout';
import { pollForReceipts } from '../native/poll-for-receipts';
import { findHeaderLines, ReceiptTracker } from '../native/receipts';
import { RouteHealth } from '../native/route-health';
import type { ProcessAgent } from '../plugins/process-agent-registry';
import { getCommandLine } from '../processes';
import { getClaudeDirectory } from './directory';
import { writeToInbox, type InboxWriteResult } from './inbox';
import { PushRateLimiter } from './push-rate-limiter';
import { readRegistry, getSessionStatus, type RegistryEntry } from './registry';
import { readRestrictions, type InboundRestrictions } from './settings';
import { Transcript, type TranscriptEvent } from './transcript';

/** `claude mcp list` also starts the MCP server, but never registers and exits well within this timeout. */
const REGISTRATION_TIMEOUT_MS = 30 * SECOND;
/** Claude Code drops messages beyond 50 unread, and a stop note doubles this limit. */
const MAX_UNREAD_COUNT = 20;
const RECEIPT_REASON = 'Claude Code added it to the conversation';

interface McpChild {
  readonly connection: PluginConnection;
  /** True if the user allows the child to write to the inbox. */
  readonly pushes: boolean;
}

/** One Claude Code process, across its successive conversations. */
export class ClaudeSession implements ProcessAgent {
  /** The process's configuration directory, which may differ from the daemon's default. */
  directory: string;
  child: McpChild | undefined;
  private readonly createdAt = Date.now();
  private readonly refreshMutex = new Mutex();
  private readonly routeHealth = new RouteHealth();
  private readonly rateLimiter = new PushRateLimiter();
  private readonly receipts: ReceiptTracker;
  private readonly commandLine: string;
  private registryEntry: RegistryEntry | undefined;
  private restrictions: InboundRestrictions | undefined;
  private transcript: Transcript | undefined;
  private title: string | undefined;
  private userPromptCount = 0;
  private compactionCount = 0;
  private activitySinceLastPush: 'none' | 'active' | 'held' = 'none';
  private lastPublishedState = '';

  constructor(
    readonly process: ProcessRef,
    private readonly context: AdapterContext,
    receiptGraceMs?: number,
  ) {
    this.directory = getClaudeDirectory(context.env);
    this.commandLine = getCommandLine(process.pid);
    this.receipts = new ReceiptTracker(
      'Claude Code',
      receiptGraceMs,
      () => this.handleMissingReceipt(),
      MAX_UNREAD_COUNT,
    );
  }

  get id(): string {
    return String(this.process.pid);
  }

  /** Undefined until the conversation id is known, so that a resumed conversation is not listed as a new agent. */
  get discoveredAgent(): DiscoveredAgent | undefined {
    const { registryEntry } = this;
    if (!registryEntry && Date.now() - this.createdAt < REGISTRATION_TIMEOUT_MS) return undefined;
    return {
      id: this.id,
      kind: 'claude',
      process: this.process,
      status: getSessionStatus(registryEntry),
      conversationId: registryEntry?.sessionId,
      cwd: registryEntry?.cwd,
      title: (registryEntry?.nameSource !== 'derived' && registryEntry?.name) || this.title,
      blockReason: this.getBlockReason(),
      acceptsStopNotes: !this.routeFailure && !this.getBlockReason(true),
      routeFailure: this.restrictsExternalMessages ? undefined : this.routeFailure,
      // Claude Code requires approval of some quoted text, such as Markdown, even in an allowed command.
      answersWith: 'mcp',
      // With streamed input, `claude -p` stays alive between turns.
      isOneShot:
        registryEntry?.entrypoint === 'sdk-cli' && !/--input-format[ =]stream-json/.test(this.commandLine),
      userPromptCount: this.userPromptCount,
      compactionCount: this.compactionCount,
    };
  }

  get lastError(): string | undefined {
    return this.missingRouteReason ?? this.routeHealth.lastError;
  }

  /**
   * True if Claude Code restricts external messages. No fallback route is allowed then: typing would bypass the
   * restriction.
   */
  private get restrictsExternalMessages(): boolean {
    const { mayBlockMessages, maySkipPrompts } = this.restrictions ?? {};
    return Boolean(mayBlockMessages || (maySkipPrompts && !this.child?.pushes));
  }

  private get routeFailure(): string | undefined {
    return this.missingRouteReason ?? this.routeHealth.failure;
  }

  private get missingRouteReason(): string | undefined {
    if (!this.registryEntry) return `Claude Code does not list this session in ${this.directory}/sessions`;
    return this.registryEntry.messagingSocketPath ? undefined : 'this Claude Code has no inbox socket';
  }

  private getBlockReason(hasStopNote = false): BlockReason | undefined {
    if (this.restrictions?.refusesMessages)
      return { hold: 'awaiting_pull', reason: 'its user has set Claude Code to refuse outside messages' };
    if (this.restrictsExternalMessages && this.routeFailure)
      return { hold: 'awaiting_pull', reason: this.routeFailure };
    if (getSessionStatus(this.registryEntry) !== 'blocked')
      return this.receipts.getBlockReason(hasStopNote) ?? this.rateLimiter.blockReason;
    const waitingFor = this.registryEntry?.waitingFor;
    return {
      hold: 'agent_blocked',
      reason: `Claude Code waits for its user${waitingFor ? ` (${waitingFor})` : ''}`,
    };
  }

  tick(): void {
    if (!this.refreshMutex.isLocked()) void this.refresh();
  }

  dispose(): void {
    // The end of the transcript may contain a receipt.
    void this.refresh().then(() =>
      this.receipts.markAllUncertain('Claude Code exited before it gave a receipt'),
    );
  }

  /** Reads the session's state. `isFullRefresh` also rereads the settings and the transcript's location. */
  refresh({ thorough: isFullRefresh = false } = {}): Promise<void> {
    return this.refreshMutex
      .runExclusive(() => this.readState(isFullRefresh))
      .catch((error: unknown) =>
        this.routeHealth.recordWarning(`its log cannot be read: ${getErrorMessage(error)}`),
      )
      .finally(() => this.publishIfChanged());
  }

  async deliver(prompt: Prompt, report: (outcome: DeliveryOutcome) => void): Promise<void> {
    await this.refresh({ thorough: true });
    const blockReason = this.getBlockReason(prompt.hasStopNote);
    if (blockReason) return report({ result: 'held', blockReason });

    const push = this.receipts.trackPrompt(prompt, report);
    this.activitySinceLastPush = 'none';
    this.rateLimiter.recordPush();
    const writeResult = await this.writePrompt(prompt.text);
    if (writeResult.result === 'written') {
      push.markAccepted();
      return pollForReceipts(this.receipts, () => this.refresh());
    }
    const reason = `Claude Code's inbox ${writeResult.result === 'cut_off' ? 'broke off' : 'cannot be reached'}: ${writeResult.reason}`;
    this.routeHealth.recordFailure(reason);
    this.publishIfChanged();
    if (writeResult.result === 'cut_off') push.markUncertain(reason);
    else push.markRejected({ result: 'failed', reason });
  }

  async awaitReceipt(messageId: string, onReceipt: (reason: string) => void): Promise<void> {
    this.receipts.trackLateReceipt(messageId, onReceipt);
    const prompts = await this.refreshMutex
      .runExclusive(() => this.transcript?.findPromptsContaining(messageId))
      .catch(() => []);
    for (const text of prompts ?? []) this.receipts.confirmReceipts(text, RECEIPT_REASON);
  }

  async readModel(): Promise<string> {
    await this.refresh();
    if (this.transcript) return this.transcript.readModel();
    throw new ArdaError('MODEL_UNKNOWN', `${this.lastError}. Give the model by name.`);
  }

  private async writePrompt(text: string): Promise<InboxWriteResult> {
    const { child } = this;
    if (!child?.pushes || child.connection.closed.aborted) {
      const socket = this.registryEntry?.messagingSocketPath;
      return socket
        ? writeToInbox(socket, text)
        : { result: 'unreachable', reason: 'the registry entry has no messagingSocketPath' };
    }
    return awaitWithTimeout(
      child.connection.request('claude.push', { text }) as Promise<InboxWriteResult>,
    ).catch((error: unknown) => ({
      result: 'cut_off',
      reason: getErrorMessage(error),
    }));
  }

  private async readState(isFullRefresh: boolean): Promise<void> {
    const registryEntry = (await readRegistry(this.directory, this.process.pid)) ?? this.registryEntry;
    if (!registryEntry) return;
    const hasChanged = JSON.stringify(registryEntry) !== JSON.stringify(this.registryEntry);
    if (isFullRefresh || hasChanged || this.restrictions?.refusesMessages)
      this.restrictions = await readRestrictions(this.directory, registryEntry.cwd, this.commandLine);

    if (registryEntry.sessionId !== this.transcript?.sessionId) {
      await this.transcript?.readNewEvents();
      this.title = undefined;
      this.transcript = new Transcript(this.directory, registryEntry.sessionId, this.createdAt, (event) =>
        this.handleEvent(event),
      );
    }
    this.registryEntry = registryEntry;
    const status = getSessionStatus(registryEntry);
    const isIdle = status === 'idle' || status === 'unknown';
    if (!isIdle) this.recordActivity();
    if (isFullRefresh || hasChanged || !isIdle || this.receipts.hasPending)
      await this.transcript.locateFile();
    await this.transcript.readNewEvents();
    this.receipts.setIdle(isIdle);
  }

  private handleEvent(event: TranscriptEvent): void {
    if (event.type === 'compaction') this.compactionCount++;
    if (event.type === 'title') this.title = event.title;
    if (event.type === 'enqueued') this.recordActivity();
    if (event.type === 'held') this.activitySinceLastPush = 'held';
    if (event.type !== 'prompt') return;
    if (this.receipts.confirmReceipts(event.text, RECEIPT_REASON)) this.routeHealth.recordSuccess();
    // A prompt typed through Herdr also has the origin "human".
    if (event.origin === 'human' && findHeaderLines(event.text).length === 0) this.userPromptCount++;
  }

  private recordActivity(): void {
    if (this.activitySinceLastPush === 'none') this.activitySinceLastPush = 'active';
  }

  private handleMissingReceipt(): string | undefined {
    if (this.activitySinceLastPush === 'held' || this.restrictions?.holdsMessages)
      return 'Claude Code held it for its user, who has not let it through';
    if (this.activitySinceLastPush === 'active')
      this.routeHealth.recordWarning('it gave no receipt for its last message');
    else this.routeHealth.recordFailure('Claude Code took a message and did not wake for it');
    this.publishIfChanged();
    return this.routeHealth.failure;
  }

  private publishIfChanged(): void {
    const serializedState = JSON.stringify(this.discoveredAgent) ?? '';
    if (serializedState === this.lastPublishedState) return;
    this.lastPublishedState = serializedState;
    this.context.notifyChange();
  }
}
