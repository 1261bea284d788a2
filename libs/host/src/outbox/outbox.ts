import { randomUUID } from 'node:crypto';
import { ArdaError, SECOND, digestBody, deriveHostMessageId, sha256Hex } from '@arda/domain';
import { MessageType, getStopNoteId } from '@arda/proto';
import type { AgentDirectory } from '../agents/agent-directory';
import type { Agent } from '../identity/agent';
import type { LocalQueue } from '../local/local-queue';
import type { LocalRouter } from '../local/local-router';
import type { MeshLink } from '../mesh/mesh-link';
import { assertSameContent, digestAttachments } from './key-reuse';
import type { PendingSend } from './pending-send';
import type { SendStatus } from './send-status';
import type { SendStreamClient } from './send-stream-client';
import type { Spool } from './spool';
import {
  getMonotonicMs,
  type MessageFields,
  type SpooledAttachments,
  type SpooledMessage,
  type LocalRoute,
} from './spooled-message';

export interface OutgoingMessage extends MessageFields {
  readonly body: string;
  readonly attachments?: SpooledAttachments;
  /** The sender's idempotency key. */
  readonly key?: string;
}

export interface SendOutcome {
  readonly status: SendStatus;
  /** The key was used before, and `status` is that of the first message. */
  readonly isDuplicate: boolean;
}

/** Even with `--wait 0`, a send waits this long for the mesh to accept or refuse it. */
const RESULT_TIMEOUT_MS = 5 * SECOND;

const toIdempotencyKey = (agent: Agent, key: string | undefined): string =>
  `${agent.key}/${key === undefined ? randomUUID() : sha256Hex(key)}`;

/** The operations of an agent on its own outgoing messages. */
export class Outbox {
  constructor(
    private readonly spool: Spool,
    private readonly streamClient: SendStreamClient,
    private readonly link: MeshLink,
    private readonly directory: AgentDirectory,
    private readonly localRouter: LocalRouter,
    private readonly localQueue: LocalQueue,
    private readonly hostId: string,
    private readonly spoolLimit: number,
  ) {
    link.changes.addListener(() => spool.listPending().forEach((send) => send.notifyWaiters()));
  }

  /** The number of messages that the mesh has not accepted. */
  get spooledCount(): number {
    return this.streamClient.queuedCount;
  }

  /**
   * Spools and submits `outgoing`, and waits up to `waitMs` for it to be delivered or held.
   *
   * @throws ArdaError The mesh's refusal, KEY_REUSED, SPOOL_FULL or STORE_FAILED. Nothing is then kept.
   */
  async send(agent: Agent, outgoing: OutgoingMessage, waitMs: number): Promise<SendOutcome> {
    const deadline = performance.now() + waitMs;
    const { key, body } = outgoing;
    const idempotencyKey = toIdempotencyKey(agent, key);
    const id = deriveHostMessageId(this.hostId, idempotencyKey);
    const bodyDigest = key === undefined ? undefined : digestBody(id, body);
    const existing = this.spool.getPending(id);
    if (bodyDigest !== undefined) {
      const first = this.spool.getRecord(id, agent.key);
      // After a refusal, the mesh decides whether the key may be used again.
      if (first && !first.refusal) {
        assertSameContent(first, {
          ...outgoing,
          bodyDigest,
          attachmentsDigest: digestAttachments(id, outgoing.attachments),
        });
        if (!existing) return { status: first, isDuplicate: true };
      }
    }

    const localRoute =
      !existing && this.link.isUnreachable ? this.localRouter.findRoute(agent, outgoing) : undefined;
    const send = existing ?? this.addToSpool(agent, outgoing, { id, idempotencyKey, bodyDigest, localRoute });
    await this.spool.waitUntilStored(id);
    const { record } = send;
    // A spooled send has a reason once the mesh has deferred it.
    await this.waitForResult(
      send,
      Math.max(waitMs, RESULT_TIMEOUT_MS),
      () => record.reason !== '' || send.isUploading,
    );
    if (send.isUploading) {
      const hasResult = (): boolean => !send.isSpooled || record.reason !== '' || this.link.isUnreachable;
      await send.waitUntil(hasResult, deadline - performance.now());
    }
    if (send.refusal) throw await send.refusal;
    send.markDetached();
    const isSettled = (): boolean =>
      record.status !== 'queued' || record.held === true || this.link.isDown('Attach');
    await send.waitUntil(isSettled, deadline - performance.now());
    return { status: this.addSpoolReason(send.status, agent), isDuplicate: existing !== undefined };
  }

  /** Returns the id of the message that `agent` sends with `key`. */
  getMessageId(agent: Agent, key: string): string {
    return deriveHostMessageId(this.hostId, toIdempotencyKey(agent, key));
  }

  /** Returns the last known status of message `id`, if `agent` sent it. */
  getSendStatus(agent: Agent, id: string): SendStatus | undefined {
    const record = this.spool.getRecord(id, agent.key);
    return record && this.addSpoolReason(this.spool.getPending(id)?.status ?? record, agent);
  }

  /** Records that a reply has shown `agent` a failed status, so that a notice of it need not prompt the agent. */
  markStatusReported(agent: Agent, { id, type, status }: SendStatus): void {
    if ((status !== 'uncertain' && status !== 'not_delivered') || type === MessageType.TASK_REQUEST) return;
    const record = this.spool.getRecord(id, agent.key);
    if (!record) return;
    const send = this.spool.getPending(id);
    if (send) send.markFailureReported();
    else this.spool.saveRecord({ ...record, endingTold: true });
  }

  wasFailureReported(agent: Agent, id: string): boolean {
    return this.spool.getRecord(id, agent.key)?.endingTold === true;
  }

  /**
   * Recalls message `id` if it is still spooled. Any other message is left for the mesh to recall.
   *
   * @throws ArdaError UNAVAILABLE if it is unknown whether the mesh has the message, or STORE_FAILED.
   */
  async recall(agent: Agent, id: string): Promise<void> {
    const send = this.spool.getPending(id);
    await this.spool.waitUntilStored(id);
    if (send?.message.agentKey !== agent.key) return;
    await this.waitForResult(send, RESULT_TIMEOUT_MS, () => !send.mayBeInMesh);
    if (!send.isSpooled) return;
    if (send.localOutcome || send.message.cancel) {
      throw new ArdaError(
        'TOO_LATE',
        `Message ${id} is already with its receiver, and cannot be recalled. Send a note with --re to correct it.`,
      );
    }
    if (send.mayBeInMesh) {
      throw new ArdaError(
        'UNAVAILABLE',
        'The mesh may already have this message, and has not said so yet. Cancel it again in a moment.',
      );
    }
    this.streamClient.dequeue(send);
    try {
      await send.recall();
    } catch (error) {
      this.streamClient.enqueue(send);
      throw error;
    } finally {
      this.localQueue.changes.emit();
    }
  }

  /**
   * Spools the stop note that cancels the local task `taskId`. A repeated cancel returns the first stop note,
   * unless it adds `force`.
   *
   * @throws ArdaError SPOOL_FULL or STORE_FAILED.
   */
  async spoolStopNote(
    agent: Agent,
    localRoute: LocalRoute,
    { taskId, why, force }: { taskId: string; why: string; force: boolean },
  ): Promise<PendingSend> {
    const id = getStopNoteId(taskId);
    await this.spool.waitUntilStored(id);
    const existing = this.spool.getPending(id);
    if (existing && (existing.message.cancel?.force || !force)) return existing;
    this.assertSpoolHasSpace();
    existing?.discard();
    const outgoing = { to: localRoute.to.address, type: MessageType.NOTE, re: taskId, body: why };
    const stopNote = this.addToSpool(agent, outgoing, {
      id,
      idempotencyKey: '',
      localRoute,
      cancel: { force },
    });
    await this.spool.waitUntilStored(id);
    return stopNote;
  }

  private addToSpool(
    agent: Agent,
    { to, type, re, parent, deadlineMs, body, attachments }: OutgoingMessage,
    {
      id,
      idempotencyKey,
      bodyDigest,
      localRoute,
      cancel,
    }: Pick<SpooledMessage, 'id' | 'idempotencyKey' | 'bodyDigest' | 'localRoute' | 'cancel'>,
  ): PendingSend {
    this.assertSpoolHasSpace();
    const message: SpooledMessage = {
      id,
      idempotencyKey,
      agentKey: agent.key,
      to,
      type,
      re,
      parent,
      deadlineMs,
      chainDepth: agent.chainDepth + 1,
      chainWakeCount: (agent.chainWakeCount ?? 0) + 1,
      writtenAt: Date.now(),
      writtenAtTick: getMonotonicMs(),
      bodyDigest,
      attachments,
      localRoute,
      cancel,
    };
    // A message cannot be submitted without its sender's row, whose write may have failed on a full disk.
    this.directory.ensureStored(agent.key);
    const canSubmitNow = !localRoute && this.streamClient.getBlockReason(agent.key) === undefined;
    return this.spool.add(message, body, canSubmitNow, (send) => {
      this.localQueue.add(send);
      if (!cancel) this.streamClient.enqueue(send);
    });
  }

  private assertSpoolHasSpace(): void {
    if (this.spooledCount + this.spool.uncommittedCount >= this.spoolLimit) {
      throw new ArdaError(
        'SPOOL_FULL',
        `This host already holds ${this.spoolLimit} messages that the mesh has not taken, which is the limit. Ask your user to run \`ardactl status\`.`,
      );
    }
  }

  /** Waits until `send` leaves the spool, its agent's queue is blocked, or `isDeferred` returns true. */
  private waitForResult(send: PendingSend, timeoutMs: number, isDeferred: () => boolean): Promise<void> {
    const hasResult = (): boolean =>
      !send.isSpooled ||
      isDeferred() ||
      this.streamClient.getBlockReason(send.message.agentKey) !== undefined;
    return send.waitUntil(hasResult, this.link.getRequestTimeoutMs(timeoutMs));
  }

  private addSpoolReason(status: SendStatus, sender: Agent): SendStatus {
    if (status.status !== 'spooled') return status;
    const isUploading = !this.link.isUnreachable && this.spool.getPending(status.id)?.isUploading;
    const cause = isUploading
      ? status.reason || 'Its attachments are being uploaded.'
      : (this.streamClient.getBlockReason(sender.key) ?? (status.reason || 'The mesh has not answered yet.'));
    return { ...status, reason: `${cause} The message is safe on this host, and goes out by itself.` };
  }
}
