import { packRuns, type DeliveryState, type ValidatedMessage, type delivery } from '@arda/proto';
import { addAttachmentNotice } from './attachment-notice';

/** A stream whose client reads slowly loses later receipts, which its client can query instead. */
const MAX_BUFFERED_RECEIPTS = 5000;

/** What an Attach stream has yet to send to its client. */
export class ResponseBuffer {
  /** The approximate size of the buffered pushes. */
  pushBytes = 0;
  private pushes: delivery.Push[] = [];
  private readonly receiptStates = new Map<string, DeliveryState>();
  private readonly changedBacklogs = new Map<string, delivery.Backlog>();
  /** By handle, the last backlog that was buffered, unless it was empty. */
  private readonly reportedBacklogs = new Map<string, delivery.Backlog>();

  constructor(
    private readonly format: Pick<delivery.Open, 'asRuns' | 'abridgedReceipts' | 'readsAttachments'>,
  ) {}

  get isEmpty(): boolean {
    return this.pushes.length + this.receiptStates.size + this.changedBacklogs.size === 0;
  }

  hasReportedBacklog(handle: string): boolean {
    return this.reportedBacklogs.has(handle);
  }

  addPush(push: delivery.Push, bytes: number): void {
    this.pushes.push(
      this.format.readsAttachments ? push : { ...push, messages: push.messages.map(addAttachmentNotice) },
    );
    this.pushBytes += bytes;
  }

  addReceipts(messageIds: readonly string[], state: DeliveryState): void {
    for (const messageId of messageIds)
      if (this.receiptStates.size < MAX_BUFFERED_RECEIPTS) this.receiptStates.set(messageId, state);
  }

  /** Buffers `backlog` if it differs from the last one of its handle. */
  updateBacklog(backlog: delivery.Backlog): void {
    const { handle, waiting, gated } = backlog;
    const reported = this.reportedBacklogs.get(handle);
    if (waiting !== (reported?.waiting ?? 0) || gated !== (reported?.gated ?? 0))
      this.changedBacklogs.set(handle, backlog);
    if (waiting + gated > 0) this.reportedBacklogs.set(handle, backlog);
    else this.reportedBacklogs.delete(handle);
  }

  /** Empties the buffer into the response to the request with `sequence`. */
  takeResponse(sequence: number): delivery.AttachResponse {
    const { asRuns, abridgedReceipts } = this.format;
    const pushes = this.pushes.map((push) =>
      asRuns ? { ...push, messages: [], runs: packRuns(push.messages as ValidatedMessage[]) } : push,
    );
    let previousState: DeliveryState | undefined;
    const receipts = [...this.receiptStates].map(([messageId, state]) => ({
      messageId,
      state: abridgedReceipts && state === previousState ? undefined : (previousState = state),
    }));
    const backlogs = [...this.changedBacklogs.values()];
    this.pushes = [];
    this.pushBytes = 0;
    this.receiptStates.clear();
    this.changedBacklogs.clear();
    return { sequence, pushes, receipts, backlogs };
  }
}
