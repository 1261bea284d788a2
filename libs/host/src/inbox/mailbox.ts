import { LIMITS, MINUTE, SECOND, toSafeLine } from '@arda/domain';
import type { DeliveryOutcome } from '@arda/harnesses';
import { DeliveryStatus, Hold, MessageType, unpackRun, type Message, type delivery } from '@arda/proto';
import type { CallInterface } from '@arda/verbs';
import type { AgentDirectory } from '../agents/agent-directory';
import type { ReminderScheduler } from '../agents/reminder-scheduler';
import { DownloadGate, type DownloadOutcome } from '../attachments/download-gate';
import type { Downloader } from '../attachments/downloader';
import type { ReceivedFiles } from '../attachments/received-files';
import { ChangeEmitter } from '../change-emitter';
import type { Agent, AgentObservation } from '../identity/agent';
import { findPushRoute } from '../identity/routes';
import type { LocalQueue } from '../local/local-queue';
import type { DeliveryStream } from '../mesh/delivery-stream';
import type { MeshLink } from '../mesh/mesh-link';
import type { Outbox } from '../outbox/outbox';
import type { Spool } from '../outbox/spool';
import { isNotice } from './envelope';
import { DeliveryAttempt, type DeliveryFailure } from './delivery-attempt';
import { toOutcomes, type JournalRecord, type Journal } from './journal';
import { toDeliveryBlock, type DeliveryBlock } from './delivery-block';
import { Reservations, type ReservationFilter } from './reservations';
import { addTaskDetails } from './task-details';
import { ToolChains } from './tool-chains';
import { getCountersAfterWake } from './wake-chain';
import {
  PROMPT_LIMITS,
  deliverByRoute,
  selectDeliveryRoute,
  getRouteKey,
  selectStopNoteRoute,
  type Puller,
  type BatchLimits,
  type DeliveryRoute,
} from './delivery-routes';

export interface MailboxDependencies {
  readonly directory: AgentDirectory;
  readonly journal: Journal;
  readonly deliveryStream: DeliveryStream;
  readonly outbox: Outbox;
  readonly link: MeshLink;
  readonly spool: Spool;
  readonly localQueue: LocalQueue;
  readonly receivedFiles: ReceivedFiles;
  readonly downloader: Downloader;
  readonly reminders: ReminderScheduler;
  readonly isTypingEnabled: boolean;
  /** The reply method for an agent whose adapters specify none. */
  readonly defaultVia: CallInterface;
  /** Returns the block that applies to every agent of this host, if any. */
  getHostBlockReason(): DeliveryBlock | undefined;
}

const INITIAL_BACKOFF_MS = SECOND / 2;
const REDUNDANT_NOTICE_OUTCOME = {
  stage: 'delivered',
  reason: 'the agent had already been told this, and was not woken',
} as const;

/** One agent's incoming messages. Reports readiness to the mesh, and delivers pushed batches in order. */
export class Mailbox {
  /** Emitted when a delivery attempt starts or ends, and when the agent may have changed. */
  readonly changes = new ChangeEmitter();
  backlog = { waiting: 0, gated: 0 };
  /** The number of pushes received. Lets a puller distinguish an empty queue from a batch of duplicates. */
  pushCount = 0;
  readonly downloads: DownloadGate;
  readonly toolChains = new ToolChains((counters) =>
    this.dependencies.localQueue.exceedsLoopLimits(counters),
  );
  private readonly reservations = new Reservations();
  private pullers: Puller[] = [];
  /** Identifies the last readiness sent to the mesh. A push consumes the readiness. */
  private sentReadinessKey: string | undefined;
  private isDelivering = false;
  /** The number of requeues that the mesh has not stored. A push in that time would be out of order. */
  private pendingRequeueCount = 0;
  /** The route key of each attempt that a harness has accepted and not yet confirmed. */
  private readonly routeKeyBySubmittedAttempt = new Map<DeliveryAttempt, string>();
  /** For each unread prompt with stop notes: its observation, and the ids of the tasks to stop. */
  private readonly unreadStopNotes = new Map<
    DeliveryAttempt,
    { observation: AgentObservation; taskIds: string[] }
  >();
  private backoff: { block: DeliveryBlock; routeKey: string; timer: NodeJS.Timeout } | undefined;
  private failureCount = 0;

  constructor(
    readonly handle: string,
    private readonly dependencies: MailboxDependencies,
  ) {
    this.downloads = new DownloadGate(handle, dependencies.receivedFiles, dependencies.downloader, {
      onDeferred: (messageId, reason) => {
        const outcome = { messageId, handle, status: DeliveryStatus.QUEUED, reason, failedAttempt: false };
        dependencies.deliveryStream.reportOutcomes([{ ...outcome, deferred: true }]);
        this.changes.emit();
      },
      onRelease: (outcomes) => void this.returnToMesh(outcomes, { hold: Hold.DOWNLOADING }),
    });
  }

  get agent(): Agent | undefined {
    return this.dependencies.directory.getPresentByHandle(this.handle);
  }

  /** The number of messages that wait in the mesh, as last reported, in the local queue or for a download. */
  get waitingCount(): number {
    const { agent } = this;
    return (
      this.backlog.waiting +
      this.downloads.messageCount +
      (agent ? this.dependencies.localQueue.listDeliverable(agent).length : 0)
    );
  }

  get isBusy(): boolean {
    return this.isDelivering || this.pendingRequeueCount > 0;
  }

  /** True if the agent has departed, and no message is queued or in flight. */
  get isDisposable(): boolean {
    return (
      !this.agent &&
      !this.isBusy &&
      this.routeKeyBySubmittedAttempt.size === 0 &&
      this.backlog.waiting + this.backlog.gated + this.downloads.messageCount === 0
    );
  }

  /** The block that applies to every agent of this host, if any. */
  get hostBlockReason(): DeliveryBlock | undefined {
    return this.dependencies.getHostBlockReason();
  }

  /** True if a message that arrives after the agent's turn starts another. */
  get canWakeAgent(): boolean {
    const { agent } = this;
    if (!agent || agent.observations.some(({ isOneShot }) => isOneShot)) return false;
    const observation = findPushRoute(agent, this.dependencies.isTypingEnabled);
    return (
      this.pullers.some(({ isFollowing }) => isFollowing) ||
      (observation !== undefined && observation.blockReason?.hold !== 'awaiting_pull')
    );
  }

  /** Returns the reason that the agent cannot receive messages now, or undefined. */
  getBlockReason(): DeliveryBlock | undefined {
    const route = this.selectRoute();
    return 'hold' in route ? route : undefined;
  }

  /** Registers `puller`, which takes precedence over all routes. Returns a function that removes it. */
  addPuller(puller: Puller): () => void {
    this.pullers.push(puller);
    this.updateReadiness();
    return () => {
      this.pullers = this.pullers.filter((other) => other !== puller);
      this.updateReadiness();
    };
  }

  /** Withholds the messages that match `filter` from every route. Returns a function that ends the reservation. */
  reserveMessages(filter: ReservationFilter): () => void {
    this.reservations.add(filter);
    return () => {
      const released = this.reservations.remove(filter);
      // The mesh ignores the return of a message that the wait has reported as delivered.
      if (released.length > 0) void this.requeue(released, { hold: Hold.AGENT_BUSY });
      else this.updateReadiness();
    };
  }

  /** Takes back the unread prompts that the agent's harness can return. The mesh then pushes them again. */
  async withdrawPrompts(): Promise<void> {
    for (const observation of this.agent?.observations ?? [])
      await this.dependencies.directory.getAdapter(observation)?.withdrawPrompts?.(observation.id);
  }

  /** Clears the state that belongs to the previous Attach stream, and resends the readiness. */
  resetStreamState(): void {
    this.sentReadinessKey = undefined;
    this.backlog = { waiting: 0, gated: 0 };
    this.downloads.reset();
    this.reservations.clearPushedMessages();
    this.updateReadiness();
  }

  updateReadiness(): void {
    const route = this.selectRoute();
    if (!this.isBusy) this.deliverLocalMessages(route);
    if ('hold' in route)
      this.sendReadiness(route, PROMPT_LIMITS, !this.isBusy && this.getStopNoteRoute() !== undefined);
    else if (!this.isBusy)
      this.sendReadiness({ hold: Hold.UNSPECIFIED }, 'puller' in route ? route.puller.limits : PROMPT_LIMITS);
    this.changes.emit();
  }

  async receivePush({ runs, requeues }: delivery.Push): Promise<void> {
    this.sentReadinessKey = undefined;
    this.pushCount++;
    const ids = runs.flatMap((run) => run.ids);
    const previous = this.dependencies.journal.findPreviousAttempts({ handle: this.handle, ids, requeues });
    const newMessages = runs
      .flatMap(unpackRun)
      .filter(
        (message) =>
          !this.reportWithoutDelivering(message, previous.get(message.id)) &&
          !this.reservations.withhold(message),
      );
    if (newMessages.length === 0) return this.updateReadiness();
    const defaultRoute = this.selectRoute();
    const bypassesHold = 'hold' in defaultRoute && newMessages.every(({ stop }) => stop);
    const route = (bypassesHold && this.getStopNoteRoute()) || defaultRoute;
    if ('hold' in route) return this.requeue(newMessages, route);
    if (this.isBusy) return this.requeue(newMessages, { hold: Hold.AGENT_BUSY });
    const deliverable = this.downloads.filterDeliverable(newMessages);
    if (deliverable.length === 0) return this.updateReadiness();
    await this.deliverExclusively(route, deliverable, requeues);
  }

  /**
   * Takes an unread stop note for the answered task `taskId` back from the harness. The mesh then recalls it,
   * and pushes again any other message that came back with it.
   */
  async withdrawStopNote(taskId: string): Promise<void> {
    const prompt = [...this.unreadStopNotes.values()].find(({ taskIds }) => taskIds.includes(taskId));
    if (prompt)
      await this.dependencies.directory
        .getAdapter(prompt.observation)
        ?.withdrawPrompts?.(prompt.observation.id);
  }

  /** Starts the delivery of the next batch from the local queue, if there is one and a route for it. */
  private deliverLocalMessages(defaultRoute: DeliveryRoute | DeliveryBlock): void {
    const { localQueue } = this.dependencies;
    if (localQueue.isEmpty) return;
    const stopNotesOnly = 'hold' in defaultRoute;
    const route = stopNotesOnly ? this.getStopNoteRoute() : defaultRoute;
    if (!route) return;
    const messages = localQueue.readBatch(
      route.agent,
      'puller' in route ? route.puller.limits : PROMPT_LIMITS,
      { stopNotesOnly, isReserved: (re) => this.reservations.isReserved(re) },
    );
    if (messages.length > 0) void this.deliverExclusively(route, messages, {});
  }

  private async deliverExclusively(
    route: DeliveryRoute,
    messages: readonly Message[],
    requeues: delivery.Push['requeues'],
  ): Promise<void> {
    this.isDelivering = true;
    await this.deliver(route, messages, requeues);
    this.isDelivering = false;
    this.updateReadiness();
  }

  private selectRoute(): DeliveryRoute | DeliveryBlock {
    const { agent } = this;
    if (!agent) return { hold: Hold.AGENT_GONE };
    const route =
      this.dependencies.getHostBlockReason() ??
      selectDeliveryRoute(agent, this.pullers.at(-1), this.dependencies.isTypingEnabled);
    if ('hold' in route) return route;
    const routeKey = getRouteKey(route);
    if ([...this.routeKeyBySubmittedAttempt.values()].some((previous) => previous !== routeKey)) {
      return { hold: Hold.AGENT_BUSY, reason: 'earlier mail is still with its harness' };
    }
    return this.backoff?.routeKey === routeKey ? this.backoff.block : route;
  }

  /** Returns the route by which a stop note can bypass the agent's hold now, if there is one. */
  private getStopNoteRoute(): DeliveryRoute | undefined {
    const { agent } = this;
    const route = agent && !this.dependencies.getHostBlockReason() ? selectStopNoteRoute(agent) : undefined;
    return route && this.backoff?.routeKey !== getRouteKey(route) ? route : undefined;
  }

  private sendReadiness(
    { hold, reason = '' }: DeliveryBlock,
    size: BatchLimits = PROMPT_LIMITS,
    acceptStopNotes = false,
  ): void {
    const readinessKey = [hold, reason, size.maxMessages, acceptStopNotes].join();
    if (readinessKey === this.sentReadinessKey) return;
    this.sentReadinessKey = readinessKey;
    const safeReason = toSafeLine(reason, LIMITS.reasonCharacters);
    this.dependencies.deliveryStream.sendReadiness({
      handle: this.handle,
      hold,
      reason: safeReason,
      acceptStopNotes,
      ...size,
    });
  }

  /** Reports the outcome of a duplicate or redundant `message`. Returns false if it must be delivered. */
  private reportWithoutDelivering(message: Message, previous: JournalRecord | undefined): boolean {
    const outcome = previous ?? (this.isRedundantNotice(message) ? REDUNDANT_NOTICE_OUTCOME : undefined);
    if (outcome)
      this.dependencies.deliveryStream.reportOutcomes(
        toOutcomes({ ...outcome, handle: this.handle, ids: [message.id] }),
      );
    return outcome !== undefined;
  }

  private isRedundantNotice(message: Message): boolean {
    const agent = isNotice(message) && message.about.length > 0 ? this.agent : undefined;
    return (
      agent !== undefined &&
      message.about.every((id) => this.dependencies.outbox.wasFailureReported(agent, id))
    );
  }

  private async deliver(
    route: DeliveryRoute,
    messages: readonly Message[],
    requeues: delivery.Push['requeues'],
  ): Promise<void> {
    const { directory, journal, reminders } = this.dependencies;
    const { agent } = route;
    // Updated before the delivery, because the agent may reply before its adapter reports an outcome.
    const startsTurn = 'observation' in route || route.puller.isFollowing;
    const chainMessages = messages.map((message) => this.toolChains.addReplyCounters(message));
    if (startsTurn) directory.update(agent.key, getCountersAfterWake(agent, chainMessages));

    const ids = messages.map(({ id }) => id);
    const record: JournalRecord = { handle: this.handle, ids, requeues, stage: 'handing', reason: '' };
    const attempt = new DeliveryAttempt(record, journal, (outcome, journalWrite) => {
      if (outcome.result === 'submitted')
        return void this.routeKeyBySubmittedAttempt.set(attempt, getRouteKey(route));
      this.routeKeyBySubmittedAttempt.delete(attempt);
      this.unreadStopNotes.delete(attempt);
      if (outcome.result === 'held' || outcome.result === 'failed') {
        // If a user's prompt has reset both counters meanwhile, keep the reset.
        const current = directory.getByKey(agent.key);
        if (startsTurn && (current?.chainDepth || current?.chainWakeCount))
          directory.update(agent.key, { chainDepth: agent.chainDepth, chainWakeCount: agent.chainWakeCount });
        return void this.requeue(messages, this.startBackoff(outcome, getRouteKey(route)), journalWrite);
      }
      this.failureCount = 0;
      if (messages.some(({ type }) => type === MessageType.TASK_REQUEST))
        reminders.recordTaskDelivery(agent.key);
      this.updateReadiness();
    });
    const taskIds = messages.filter(({ stop }) => stop).map(({ re }) => re);
    if ('observation' in route && taskIds.length > 0)
      this.unreadStopNotes.set(attempt, { observation: route.observation, taskIds });
    // The lookup follows the journal write, so that nothing can recall the messages during it.
    const deliverJournaled = async (report: (outcome: DeliveryOutcome) => void): Promise<void> => {
      const detailedMessages =
        'observation' in route ? await addTaskDetails(this.dependencies, agent, messages) : messages;
      deliverByRoute(route, detailedMessages, this.dependencies, report);
    };
    await attempt.run(deliverJournaled, {
      // A slow reader of `inbox` is not an error, and closing its connection produces an outcome.
      noTimeout: 'puller' in route,
    });
  }

  private startBackoff(failure: DeliveryFailure, routeKey: string): DeliveryBlock {
    const block =
      failure.result === 'held'
        ? toDeliveryBlock(failure.blockReason)
        : { hold: Hold.RETRYING, reason: failure.reason };
    const delayMs = Math.min(
      MINUTE,
      INITIAL_BACKOFF_MS * (failure.result === 'failed' ? 2 ** this.failureCount++ : 1),
    );
    clearTimeout(this.backoff?.timer);
    const timer = setTimeout(() => {
      this.backoff = undefined;
      this.updateReadiness();
    }, delayMs).unref();
    this.backoff = { block, routeKey, timer };
    return block;
  }

  private async requeue(
    messages: readonly Message[],
    block: DeliveryBlock,
    journalDeletion?: Promise<void>,
  ): Promise<void> {
    const reason = toSafeLine(block.reason ?? '', LIMITS.reasonCharacters);
    // Only a journaled attempt counts against the mesh's attempt limit.
    const failedAttempt = journalDeletion !== undefined && block.hold === Hold.RETRYING;
    const outcomes = messages.map(({ id }) => ({
      messageId: id,
      status: DeliveryStatus.QUEUED,
      reason,
      failedAttempt,
    }));
    await this.returnToMesh(outcomes, block, journalDeletion);
  }

  /** Reports `outcomes` after `journalDeletion`, and allows no push until the mesh has stored them. */
  private async returnToMesh(
    outcomes: readonly DownloadOutcome[],
    block: DeliveryBlock,
    journalDeletion?: Promise<void>,
  ): Promise<void> {
    const { deliveryStream } = this.dependencies;
    this.pendingRequeueCount++;
    await journalDeletion;
    deliveryStream.reportOutcomes(outcomes.map((outcome) => ({ ...outcome, handle: this.handle })));
    this.sentReadinessKey = undefined;
    this.sendReadiness(block);
    await deliveryStream.waitForAcknowledgement();
    this.pendingRequeueCount--;
    this.updateReadiness();
  }
}
