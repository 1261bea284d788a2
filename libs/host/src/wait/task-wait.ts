import { ArdaError, SECOND } from '@arda/domain';
import { Hold, type Message } from '@arda/proto';
import { retryCall } from '@arda/sdk';
import { formatVerbCall, type PrintRequest, type VerbReply, type WaitOptions } from '@arda/verbs';
import { coalescePerTick } from '../change-emitter';
import type { Agent } from '../identity/agent';
import { describeDeliveryBlock } from '../inbox/delivery-block';
import { PAGE_BYTES, formatEnvelope, toMessageJson } from '../inbox/envelope';
import type { JournalStage } from '../inbox/journal';
import type { Mailbox } from '../inbox/mailbox';
import { addTaskDetails } from '../inbox/task-details';
import { getCountersAfterWake } from '../inbox/wake-chain';
import { getFooterVia, type VerbContext } from '../verbs/context';
import { AwaitedTasks } from './awaited-tasks';
import { applyLocalState } from './local-tasks';
import {
  createWaitReport,
  formatWaitJson,
  formatWaitText,
  listReportMessages,
  type WaitReport,
} from './wait-report';

/** A harness truncates a longer tool result, and the truncated answers would count as delivered. */
const MAX_TEXT_BODY_BYTES = 20 * 1024;
const MIN_PAGE_BYTES = 512;
const BUSY_TIMEOUT_MS = 3 * SECOND;
/** The spool emits no event when the mesh accepts or refuses a request. */
const SPOOL_POLL_INTERVAL_MS = SECOND / 2;

/** Returns the largest size at which the bodies of `messages` can be cut to fit `MAX_TEXT_BODY_BYTES`. */
function getPageBytes(messages: readonly Message[]): number {
  const sizes = messages.map(({ body }) => Buffer.byteLength(body)).sort((a, b) => a - b);
  let remainingBytes = MAX_TEXT_BODY_BYTES;
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(remainingBytes / (sizes.length - index));
    if (size > share) return Math.min(PAGE_BYTES, Math.max(MIN_PAGE_BYTES, share));
    remainingBytes -= size;
  }
  return PAGE_BYTES;
}

/**
 * One agent's wait for its tasks. Until it is disposed, the mailbox delivers no message of their threads. Such a
 * message is recorded as delivered only after the client confirms its output, and is otherwise queued again.
 */
export class TaskWait implements Disposable {
  private readonly awaited: AwaitedTasks;
  private readonly mailbox: Mailbox;
  private readonly releaseMessages: () => void;

  constructor(
    private readonly context: VerbContext,
    private readonly agent: Agent,
    taskIds: readonly string[],
    private readonly options: WaitOptions,
  ) {
    this.awaited = new AwaitedTasks(taskIds, options.endsAtFirst, context.link.mesh, {
      agentHandle: agent.handle,
      matchesParty: ({ handle }) => handle === agent.handle,
      hasReceived: (id) => this.getJournalStages([id]).get(id) === 'delivered',
      downloadFiles: (message, signal) =>
        retryCall(() => context.downloader.download(message, agent.handle), { signal }),
    });
    this.mailbox = context.mailboxes.getMailbox(agent.handle);
    this.releaseMessages = this.mailbox.reserveMessages((re) =>
      this.awaited.tasks.some(({ threadIds }) => threadIds.has(re)),
    );
  }

  /**
   * Waits, has the client print the report, and returns the exit status.
   * @throws ArdaError UNKNOWN_TASK or NOT_SENDER.
   */
  async run(): Promise<VerbReply> {
    const { context, awaited } = this;
    const report = await this.waitForReport();
    const messages = listReportMessages(report);
    const promptedIds = await this.withdrawFromHarness(messages);
    const stages = this.getJournalStages(messages.map(({ id }) => id));
    const newMessages = messages.filter(({ id }) => stages.get(id) !== 'delivered' && !promptedIds.has(id));
    const text = await this.formatReport(report, promptedIds);
    // An agent and its assignees can loop through waits as they can through prompts.
    const agent = context.directory.getByKey(this.agent.key);
    if (agent && newMessages.length > 0)
      context.directory.update(agent.key, getCountersAfterWake(agent, newMessages));
    awaited[Symbol.dispose]();

    const { exit } = report;
    const isPrinted = await context.client
      .request('print', { text, exit } satisfies PrintRequest)
      .catch(() => false);
    if (isPrinted === true && newMessages.length > 0) await this.recordDelivery(newMessages);
    return { exit, text: '' };
  }

  [Symbol.dispose](): void {
    this.awaited[Symbol.dispose]();
    this.releaseMessages();
  }

  private async waitForReport(): Promise<WaitReport> {
    const { context, agent, awaited, mailbox } = this;
    const { closed } = context.client;
    const refresh = (): void => applyLocalState(context, agent, awaited);
    const scheduleRefresh = coalescePerTick(refresh);
    const timer = setInterval(() => {
      if (awaited.hasUnwatchedTask) refresh();
    }, SPOOL_POLL_INTERVAL_MS);
    const emitters = [context.localQueue.changes, context.link.changes];
    const removeListeners = [
      ...emitters.map((emitter) => emitter.addListener(scheduleRefresh)),
      mailbox.changes.addListener(() => awaited.changes.emit()),
    ];
    const abort = (): void => awaited.fail(new ArdaError('CANCELLED', 'The client has disconnected.'));
    closed.addEventListener('abort', abort);
    try {
      if (closed.aborted) abort();
      refresh();
      const isSuspended = (): boolean => !closed.aborted && mailbox.hostBlockReason !== undefined;
      const report = createWaitReport(
        awaited,
        await awaited.waitForOutcome(this.options.timeoutMs, isSuspended),
      );
      if (!isSuspended()) return report;
      return { ...report, tasks: report.tasks.map((task) => ({ ...task, hasEnded: false, messages: [] })) };
    } finally {
      clearInterval(timer);
      for (const removeListener of removeListeners) removeListener();
      closed.removeEventListener('abort', abort);
    }
  }

  /** Takes back the unread prompts with any of `messages`, and returns the ids that the harness keeps. */
  private async withdrawFromHarness(messages: readonly Message[]): Promise<Set<string>> {
    const { mailbox } = this;
    const listPromptedIds = (): string[] =>
      [...this.getJournalStages(messages.map(({ id }) => id))].flatMap(([id, stage]) =>
        stage === 'handing' || stage === 'submitted' ? id : [],
      );
    if (messages.length > 0) await mailbox.changes.waitUntil(() => !mailbox.isBusy, BUSY_TIMEOUT_MS);
    if (listPromptedIds().length > 0) await mailbox.withdrawPrompts().catch(() => undefined);
    return new Set(listPromptedIds());
  }

  private async formatReport(report: WaitReport, promptedIds: ReadonlySet<string>): Promise<string> {
    const { context, agent, mailbox } = this;
    const { receivedFiles } = context;
    const addPaths = (message: Message): Message =>
      message.bodyErased ? message : receivedFiles.provideAttachments(message);
    if (context.json) return formatWaitJson(report, (message) => toMessageJson(addPaths(message)));
    const messages = await addTaskDetails(context, agent, listReportMessages(report));
    const messagesById = new Map(messages.map((message) => [message.id, message]));
    const [via, pageBytes] = [getFooterVia(context, agent), getPageBytes(messages)];
    const text = formatWaitText(report, context.via, (message) =>
      promptedIds.has(message.id)
        ? `[arda] Your harness already has its message ${message.id}, and shows it next. Or use: ${formatVerbCall(via, 'read', { id: message.id })}`
        : formatEnvelope(
            receivedFiles.provideBody(addPaths(messagesById.get(message.id) ?? message), pageBytes),
            via,
            pageBytes,
          ),
    );
    const block =
      mailbox.hostBlockReason ?? (context.link.isUnreachable ? { hold: Hold.HOST_OFFLINE } : undefined);
    return block && report.outcome === 'timeout'
      ? `${text}[arda] Messages for you are held: ${describeDeliveryBlock(block)}.\n`
      : text;
  }

  private async recordDelivery(messages: readonly Message[]): Promise<void> {
    const { journal, deliveryStream } = this.context;
    const ids = messages.map(({ id }) => id);
    const [stage, reason] = ['delivered', 'the agent waited for it'] as const;
    await journal.recordStage({ handle: this.agent.handle, ids, requeues: {}, stage, reason }, stage, reason);
    // A following `status` then reports "delivered".
    await deliveryStream.waitForAcknowledgement(BUSY_TIMEOUT_MS);
  }

  private getJournalStages(ids: readonly string[]): Map<string, JournalStage> {
    const records = this.context.journal.findPreviousAttempts({
      handle: this.agent.handle,
      ids,
      requeues: {},
    });
    return new Map(
      ids.flatMap((id) => (records.has(id) ? [[id, records.get(id)?.stage as JournalStage]] : [])),
    );
  }
}
