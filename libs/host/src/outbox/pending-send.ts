import { ArdaError, MINUTE, formatHandle } from '@arda/domain';
import {
  DeliveryStatus,
  MessageType,
  messaging,
  getRefusalStatus,
  getEnumName,
  isAnswer,
  type DeliveryState,
} from '@arda/proto';
import { ChangeEmitter } from '../change-emitter';
import type { JournalStage } from '../inbox/journal';
import { digestAttachments } from './key-reuse';
import { isFinalStatus, toStatusFields, type SendRecord, type SendStatus } from './send-status';
import type { SpooledMessage } from './spooled-message';

/** The storage that a `PendingSend` writes to. Its promises resolve after fsync, and reject with STORE_FAILED. */
export interface SendStorage {
  readBody(position: number): string;
  /** Deletes the body and the attachments of `send`. */
  clearContent(send: PendingSend): void;
  markSubmitted(position: number): Promise<void>;
  /** Deletes the spool row, and writes `finalRecord` in the same commit. */
  deleteRow(position: number, finalRecord?: SendRecord): Promise<void>;
  /** Schedules a write of `record`, as it is at the time of that write. A crash may lose it. */
  saveRecord(record: SendRecord): void;
  /** Stops tracking `send`, and schedules the deletion of its row. */
  release(send: PendingSend, options: { flush: boolean }): void;
}

/** The journal's stage of the daemon's own delivery of a spooled message. */
export interface LocalOutcome {
  readonly stage: JournalStage;
  readonly reason: string;
  readonly since: number;
}

/** How long a submission whose result was lost with its stream may still reach the mesh. */
const LOST_SUBMISSION_LIFETIME_MS = MINUTE;

function createSpooledRecord(message: SpooledMessage): SendRecord {
  const { id, agentKey, type, to, re, parent, deadlineMs, bodyDigest, writtenAt } = message;
  return {
    id,
    agentKey,
    type,
    to,
    status: 'spooled',
    reason: '',
    since: writtenAt,
    answeredTaskId: isAnswer(type) ? re : undefined,
    held: undefined,
    taskState: undefined,
    pinnedTo: undefined,
    content:
      bodyDigest === undefined
        ? undefined
        : {
            to,
            type,
            re,
            parent,
            deadlineMs,
            bodyDigest,
            attachmentsDigest: digestAttachments(id, message.attachments),
          },
  };
}

/**
 * The only owner of one send's state, from the spool write to the final status. Other classes report
 * events through its methods.
 *
 * spooled → queued → submitted → delivered, uncertain, not_delivered or recalled. A refusal or a local
 * recall ends a spooled send, and a send that the mesh has lost returns to spooled.
 */
export class PendingSend {
  private readonly changes = new ChangeEmitter();
  private readonly state: SendRecord;
  private isFinished = false;
  /** The `offered` column of the spool row. */
  private isSubmittedOnDisk: boolean;
  private isResultOutstanding: boolean;
  private lostSubmissionExpiresAt = 0;
  private detached = false;
  private refusalError: Promise<ArdaError> | undefined;
  /** A receipt can precede the send result, since they use different streams. */
  private earlyReceipt: DeliveryState | undefined;
  private checkedAt: number;
  private outcome: LocalOutcome | undefined;
  private isRecalling = false;
  private uploadState: 'running' | 'impossible' | undefined;

  /**
   * @param position The key of the spool row, which orders the sends.
   * @param cachedBody Spares the first submission a read. Omitted for a send that has to wait.
   * @param savedRecord The status that an earlier process saved.
   */
  constructor(
    private readonly storage: SendStorage,
    readonly position: number,
    readonly message: SpooledMessage,
    isSubmitted: boolean,
    private cachedBody?: string,
    savedRecord?: SendRecord,
  ) {
    this.state = savedRecord ?? createSpooledRecord(message);
    this.isSubmittedOnDisk = this.isResultOutstanding = isSubmitted;
    this.checkedAt = message.writtenAt;
  }

  /** The current status. The object changes in place. */
  get record(): SendRecord {
    return this.state;
  }

  /** The status to show: `record`, or the outcome of a local delivery until the mesh has a final status. */
  get status(): SendStatus {
    const { state, outcome } = this;
    if (!outcome || outcome.stage === 'handing' || isFinalStatus(state)) return state;
    const { stage, reason, since } = outcome;
    const pinnedTo = this.message.localRoute && formatHandle(this.message.localRoute.to);
    return { ...state, status: stage, reason, since, pinnedTo, held: undefined };
  }

  get localOutcome(): LocalOutcome | undefined {
    return this.outcome;
  }

  /** Whether the daemon may start a local delivery. It never does for a message that it has submitted. */
  get isAvailableLocally(): boolean {
    const isClaimed = this.isSubmittedOnDisk || this.isRecalling || this.outcome !== undefined;
    return this.message.localRoute !== undefined && this.isSpooled && !isClaimed;
  }

  /** Whether a local delivery has started and has no final outcome. */
  get isInLocalDelivery(): boolean {
    return this.outcome?.stage === 'handing' || this.outcome?.stage === 'submitted';
  }

  /** Whether the mesh has not accepted or refused the message. It may have been delivered locally. */
  get isSpooled(): boolean {
    return this.state.status === 'spooled';
  }

  /** Whether the sender has had its reply, so that only a notice can tell it of a refusal. */
  get isDetached(): boolean {
    return this.detached;
  }

  /** Whether the mesh may have accepted, or may yet accept, a submission of this spooled send. */
  get mayBeInMesh(): boolean {
    return this.isResultOutstanding || performance.now() < this.lostSubmissionExpiresAt;
  }

  /** Set after a refusal. Resolves to the error for the sender once no restart can submit the message. */
  get refusal(): Promise<ArdaError> | undefined {
    return this.refusalError;
  }

  /** Whether its attachments are being uploaded, so that its draft must wait. */
  get isUploading(): boolean {
    return this.uploadState === 'running';
  }

  /** Whether its attachments can never be uploaded, so that the mesh must refuse it and notify its sender. */
  get isUploadImpossible(): boolean {
    return this.uploadState === 'impossible';
  }

  get lastCheckedAt(): number {
    return this.checkedAt;
  }

  /** Resolves when `condition` holds after a change, or after `timeoutMs`. */
  waitUntil(condition: () => boolean, timeoutMs: number): Promise<void> {
    return this.changes.waitUntil(condition, timeoutMs);
  }

  /** Re-evaluates the conditions of `waitUntil`, for a change outside this send. */
  notifyWaiters(): void {
    this.changes.emit();
  }

  /** Records the progress of a local delivery. `undefined` means that an attempt delivered nothing. */
  setLocalOutcome(outcome: LocalOutcome | undefined): void {
    this.outcome = outcome;
  }

  /** Ends a local stop note, which has no entry in the history. */
  discard(): void {
    if (this.isFinished) return;
    this.isFinished = true;
    this.update({ status: 'recalled' });
    this.storage.release(this, { flush: true });
  }

  markDetached(): void {
    this.detached = true;
  }

  markFailureReported(): void {
    this.update({ endingTold: true });
    this.storage.saveRecord(this.state);
  }

  markChecked(): void {
    this.checkedAt = Date.now();
  }

  /** Returns the body for a submission, and drops the cached copy. */
  takeBody(): string {
    const body = this.cachedBody ?? this.storage.readBody(this.position);
    this.cachedBody = undefined;
    return body;
  }

  /** @returns The write that must complete before the submission is sent, if there is one. */
  markSubmitted(): Promise<void> | undefined {
    this.isResultOutstanding = true;
    if (this.isSubmittedOnDisk) return undefined;
    this.isSubmittedOnDisk = true;
    return this.storage.markSubmitted(this.position);
  }

  /** Records that the stream or the process ended before the result of a submission arrived. */
  markResultLost(): void {
    this.lostSubmissionExpiresAt = performance.now() + LOST_SUBMISSION_LIFETIME_MS;
  }

  /** Records a refusal that left the key unused. `waitReason` is shown to the sender until the next result. */
  markDeferred(waitReason = ''): void {
    this.isResultOutstanding = false;
    this.update({ reason: waitReason });
    this.notifyWaiters();
  }

  /** Records a refusal for attachments that the mesh lacks. The reason of an earlier failed upload stays. */
  markUploadStarted(): void {
    this.uploadState = 'running';
    this.markDeferred(this.state.reason);
  }

  markUploadEnded(failure?: { reason: string; isPermanent: boolean }): void {
    if (!this.isSpooled) return;
    this.uploadState = failure?.isPermanent ? 'impossible' : undefined;
    this.markDeferred(failure?.reason);
  }

  /** Applies the mesh's acceptance. A room post gets no receipts, so this ends it. */
  accept({ to, hold, taskState, roomSequence, roomReceivers }: messaging.Acceptance): void {
    this.update(toStatusFields({ status: DeliveryStatus.QUEUED, hold, reason: '', since: undefined }));
    this.update({
      to: to?.address ?? this.state.to,
      pinnedTo: to?.handle ? formatHandle(to) : undefined,
      taskState: taskState || undefined,
    });
    if (roomSequence > 0) {
      const members = `${roomReceivers} ${roomReceivers === 1 ? 'member' : 'members'}`;
      return this.finish({ held: true, reason: `It is post ${roomSequence}, and goes to ${members}.` });
    }
    this.storage.saveRecord(this.state);
    if (this.earlyReceipt) this.applyDeliveryState(this.earlyReceipt);
    this.notifyWaiters();
  }

  /** Ends the send with the mesh's final refusal. */
  refuse(refusal: ArdaError): void {
    const { status: localStatus } = this;
    if (isFinalStatus(localStatus))
      return this.finish({ ...localStatus, reason: `The mesh has no record of it. ${refusal.message}` });
    // Until the row is deleted, a restart would submit the message again, and the mesh might accept it.
    this.refusalError = this.storage.deleteRow(this.position).then(
      () => refusal,
      (error: ArdaError) =>
        new ArdaError(
          'UNAVAILABLE',
          `${refusal.message}\nIt may yet be sent when the daemon restarts. ${error.message}`,
        ),
    );
    const status = getEnumName(DeliveryStatus, getRefusalStatus(refusal));
    this.finish({ status, reason: refusal.message, refusal: refusal.reason });
  }

  /** Applies a receipt, or the result of a status check. */
  applyDeliveryState(deliveryState: DeliveryState): void {
    if (this.isFinished) return;
    if (this.isSpooled) {
      this.earlyReceipt = deliveryState;
      return;
    }
    this.update(toStatusFields(deliveryState));
    if (isFinalStatus(this.state)) return this.finish();
    if (deliveryState.bodyErased && !this.state.bodyErased) {
      this.update({ bodyErased: true });
      this.storage.saveRecord(this.state);
      this.storage.clearContent(this);
    }
    this.notifyWaiters();
  }

  /**
   * Records that the mesh no longer has a message that it accepted.
   *
   * @returns Whether the send is spooled again and must be resubmitted.
   */
  markLostByMesh(): boolean {
    if (this.isFinished || this.isSpooled) return false;
    this.detached = true;
    if (this.state.bodyErased) {
      this.finish({ status: 'uncertain', reason: 'an admin erased it', since: Date.now(), held: undefined });
      return false;
    }
    this.update({ status: 'spooled', reason: '' });
    this.earlyReceipt = undefined;
    return true;
  }

  /**
   * Ends a spooled send that the mesh does not have.
   *
   * @throws ArdaError STORE_FAILED, in which case the send is unchanged.
   */
  async recall(): Promise<void> {
    const isTask = this.message.type === MessageType.TASK_REQUEST;
    const fields: Partial<SendRecord> = {
      status: 'recalled',
      reason: `It never left this host.${isTask ? ' The task is cancelled.' : ''}`,
      since: Date.now(),
      taskState: isTask ? messaging.TaskState.CANCELLED : undefined,
    };
    this.isRecalling = true;
    try {
      await this.storage.deleteRow(this.position, { ...this.state, ...fields });
    } finally {
      this.isRecalling = false;
    }
    this.finish(fields);
  }

  private update(fields: Partial<SendRecord>): void {
    Object.assign(this.state, fields);
  }

  private finish(fields: Partial<SendRecord> = {}): void {
    this.update(fields);
    this.isFinished = true;
    // A refusal that goes to a waiting sender is not recorded.
    if (this.detached || !this.refusalError) this.storage.saveRecord(this.state);
    // The mesh cannot repeat the outcome of a message that it never stored.
    this.storage.release(this, { flush: this.detached && this.state.status !== 'delivered' });
    this.notifyWaiters();
  }
}
