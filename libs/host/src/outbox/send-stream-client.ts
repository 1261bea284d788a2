import { LIMITS, SECOND, groupBy } from '@arda/domain';
import { ATTACHMENT_ENTRY_BYTES, toDuration, type messaging } from '@arda/proto';
import { BatchSizeLimit, fromRefusal, toReportedWait, restoreReceivers } from '@arda/sdk';
import type { AgentDirectory } from '../agents/agent-directory';
import type { Uploader } from '../attachments/uploader';
import { coalescePerTick } from '../change-emitter';
import type { LocalReplay } from '../local/local-replay';
import type { MeshLink } from '../mesh/mesh-link';
import type { RosterReporter } from '../mesh/roster-reporter';
import type { PendingSend } from './pending-send';
import { SendQueue, type SelectedSend } from './send-queue';
import { getAgeMs } from './spooled-message';

export interface SendStreamListener {
  /** The mesh already had the message of `send`, so its receipts may have been missed. */
  onDuplicate(send: PendingSend): void;
  onReconnect(): void;
  /** While this is true the agent's queue waits, since an earlier message that was lost must go first. */
  isCheckingAgent(agentKey: string): boolean;
}

interface Submission {
  readonly send: PendingSend;
  readonly draft: messaging.Draft;
}

interface SubmissionResult extends Submission {
  readonly verdict: messaging.Verdict;
}

const MAX_UINT32 = 2 ** 32 - 1;

function createDraft({ send, blockedReceivers }: SelectedSend, agent: string): messaging.Draft {
  const { message, isDetached } = send;
  const { idempotencyKey, to, type, re = '', parent = '', deadlineMs, chainDepth, chainWakeCount } = message;
  return {
    idempotencyKey,
    agent,
    to: send.record.pinnedTo ?? to,
    type,
    body: send.takeBody(),
    re,
    parent,
    chainDepth: Math.min(chainDepth, MAX_UINT32),
    chainWakeCount: chainWakeCount && Math.min(chainWakeCount, MAX_UINT32),
    deadline: deadlineMs === undefined ? undefined : toDuration(deadlineMs),
    waitedFor: isDetached ? undefined : toReportedWait(getAgeMs(message)),
    spooledFor: isDetached ? toDuration(getAgeMs(message)) : undefined,
    attachments: [...(message.attachments?.files ?? [])],
    // Without a policy, the refusal for missing attachments is final, and the mesh notifies the sender.
    retryPolicy: send.isUploadImpossible ? undefined : { blockedReceivers: [...blockedReceivers] },
  };
}

/** The client of the Send stream. One batch is in flight at a time, so a refusal cannot reorder messages. */
export class SendStreamClient {
  private readonly queues = new Map<string, SendQueue>();
  private queuedSends = 0;
  private writeRequest: ((request: messaging.SendRequest) => void) | undefined;
  private inFlight: readonly Submission[] | undefined;
  private readonly batchSizeLimit = new BatchSizeLimit();
  private lastResponseAt = 0;
  private pendingMarks: Promise<unknown> | undefined;
  /** Uses a microtask: HTTP/2 writes at the end of the tick, so `setImmediate` would add a tick of latency. */
  readonly scheduleSubmit = coalescePerTick(() => void this.submitBatch(), queueMicrotask);

  constructor(
    private readonly link: MeshLink,
    private readonly reporter: RosterReporter,
    private readonly directory: AgentDirectory,
    private readonly localReplay: LocalReplay,
    private readonly uploader: Uploader,
    private readonly listener: SendStreamListener,
  ) {
    reporter.listSpoolingAgentKeys = () =>
      new Set([...this.queues.keys(), ...localReplay.queue.listAgentKeys()]);
    localReplay.queue.changes.addListener(this.scheduleSubmit);
    reporter.changes.addListener(this.scheduleSubmit);
  }

  /** The number of sends that the mesh has not accepted. */
  get queuedCount(): number {
    return this.queuedSends;
  }

  /** Opens the stream, and reopens it whenever it is lost. */
  start(): void {
    const sendPing = (): void => {
      if (this.inFlight) return;
      this.inFlight = [];
      this.writeRequest?.({ drafts: [], sinceLastResponse: undefined });
    };
    this.link.maintainStream<messaging.SendRequest, messaging.SendResponse>('Send', {
      openStream: (requests, options) => this.link.mesh.messaging.send(requests, options),
      onOpen: (writeRequest) => {
        this.writeRequest = writeRequest;
        sendPing();
      },
      onResponse: ({ verdicts, loopLimits }) => {
        if (loopLimits) this.localReplay.queue.setLoopLimits(loopLimits);
        this.lastResponseAt = performance.now();
        if (!this.link.isUp('Send')) this.listener.onReconnect();
        this.handleResponse(verdicts);
        this.localReplay.replayCancels();
      },
      onIdle: sendPing,
      onClose: () => {
        this.batchSizeLimit.recordLostBatch(this.inFlight?.length ?? 0);
        for (const { send } of this.inFlight ?? []) send.markResultLost();
        this.writeRequest = this.inFlight = undefined;
      },
    });
  }

  /** Returns a sentence that says why no send of the agent can be submitted now, or `undefined`. */
  getBlockReason(agentKey: string): string | undefined {
    if (this.link.isUnreachable) return 'The mesh is unreachable.';
    const queue = this.queues.get(agentKey);
    if (queue?.hasWaitingPost)
      return "A post of yours is waiting for its attachments, or for space in this host's quota or in the mesh.";
    return queue?.isThrottled ? 'Your earlier spooled messages are still going out.' : undefined;
  }

  enqueue(send: PendingSend): void {
    const { agentKey } = send.message;
    const queue = this.queues.get(agentKey) ?? new SendQueue(this.scheduleSubmit);
    this.queues.set(agentKey, queue);
    queue.add(send);
    this.queuedSends++;
    if (!this.reporter.isRegistered(agentKey)) this.reporter.invalidateSnapshot();
    this.scheduleSubmit();
  }

  dequeue(send: PendingSend): void {
    this.updateQueue(send.message.agentKey, (queue) => queue.remove(new Set([send])));
  }

  /** Applies `update`, and moves the queue to the end of the round-robin order or deletes it if empty. */
  private updateQueue(agentKey: string, update: (queue: SendQueue) => void): void {
    const queue = this.queues.get(agentKey);
    if (!queue) return;
    this.queuedSends -= queue.size;
    update(queue);
    this.queuedSends += queue.size;
    this.queues.delete(agentKey);
    if (queue.size > 0) this.queues.set(agentKey, queue);
  }

  private async submitBatch(): Promise<void> {
    const { writeRequest } = this;
    if (!writeRequest || this.inFlight) return;
    const batch = this.collectBatch();
    if (batch.length === 0) return;
    this.inFlight = batch;
    const sinceLastResponse = toDuration(performance.now() - this.lastResponseAt);
    // Stored first, so that after a crash no cancel treats as unsent a message that the mesh may have.
    const marks = batch.flatMap(({ send }) => send.markSubmitted() ?? []);
    if (marks.length > 0) this.pendingMarks = Promise.allSettled(marks);
    await this.pendingMarks;
    if (this.inFlight === batch)
      writeRequest({ drafts: batch.map(({ draft }) => draft), sinceLastResponse, abridged: true });
  }

  private collectBatch(): Submission[] {
    const batch: Submission[] = [];
    let bodyBytes = 0;
    for (const [agentKey, queue] of this.queues) {
      const agent = this.directory.getByKey(agentKey);
      if (!agent || !this.reporter.isRegistered(agentKey) || this.listener.isCheckingAgent(agentKey))
        continue;
      for (const selected of queue.selectBatch((send) => this.localReplay.mustWait(send))) {
        if (batch.length >= this.batchSizeLimit.value || bodyBytes >= LIMITS.batchBytes) return batch;
        const draft = Object.assign(
          createDraft(selected, agent.handle),
          this.localReplay.getDraftFields(selected.send),
        );
        bodyBytes += Buffer.byteLength(draft.body) + draft.attachments.length * ATTACHMENT_ENTRY_BYTES;
        batch.push({ send: selected.send, draft });
      }
    }
    return batch;
  }

  private handleResponse(verdicts: readonly messaging.Verdict[]): void {
    restoreReceivers(verdicts);
    this.batchSizeLimit.recordAnsweredBatch(verdicts.length);
    const results = (this.inFlight ?? []).map(({ send, draft }, index) => ({
      send,
      draft,
      verdict: verdicts[index] ?? {},
    }));
    this.inFlight = undefined;
    for (const [agentKey, agentResults] of groupBy(results, ({ send }) => send.message.agentKey))
      this.updateQueue(agentKey, (queue) => this.applyResults(queue, agentResults));
    this.scheduleSubmit();
  }

  private async uploadAttachments(send: PendingSend): Promise<void> {
    const refusal = await this.uploader.upload(send);
    if (refusal) {
      this.dequeue(send);
      send.refuse(refusal);
    }
    this.scheduleSubmit();
  }

  private applyResults(queue: SendQueue, results: readonly SubmissionResult[]): void {
    const removed = new Set<PendingSend>();
    const moveToBacklogs: (() => void)[] = [];
    let pauseMs: number | undefined;
    for (const { send, draft, verdict } of results) {
      const { acceptance, refusal, blockedReceiver } = verdict;
      const error = refusal && fromRefusal(refusal);
      if (acceptance) {
        send.accept(acceptance);
        if (acceptance.duplicate && acceptance.roomSequence === 0) this.listener.onDuplicate(send);
      } else if (!error) {
        continue;
      } else if (blockedReceiver !== undefined) {
        moveToBacklogs.push(() => {
          const waitReason = queue.addToBacklog(send, blockedReceiver, error.reason);
          if (error.reason === 'UNKNOWN_ATTACHMENT') void this.uploadAttachments(send);
          else send.markDeferred(waitReason);
        });
      } else if (error.transient || (error.reason === 'RATE_LIMITED' && send.isDetached)) {
        pauseMs ??= error.retryAfterMs ?? SECOND;
        if (!error.transient) send.markDeferred();
        continue;
      } else if (send.isDetached && !draft.spooledFor) {
        // Detached while in flight. It is resubmitted with `spooledFor`, so that the mesh sends a notice.
        continue;
      } else {
        send.refuse(error);
      }
      removed.add(send);
    }
    queue.remove(removed);
    for (const moveToBacklog of moveToBacklogs) moveToBacklog();
    if (pauseMs === undefined) queue.growWindows();
    else queue.pauseFor(pauseMs);
  }
}
