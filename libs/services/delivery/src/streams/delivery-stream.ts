import { ArdaError, LIMITS, toSafeLine } from '@arda/domain';
import { Hold, HOLD_DESCRIPTIONS, type DeliveryState, type delivery } from '@arda/proto';
import type { HostQueues } from '../store/host-queues';
import { getHostChannel } from '../store/keys';
import type { Partition } from '../store/partition';
import type { LocalStream } from '../store/partition-unit';
import { applyOutcomes, reconcileInFlight } from './outcomes';
import { ResponseBuffer } from './response-buffer';
import { acceptsPush, takePush } from './take-push';

// What one stream may make this replica hold, however slowly its client reads.
const MAX_BUFFERED_PUSH_BYTES = LIMITS.batchBytes;
const MAX_AGENTS = 20_000;
const MAX_IN_FLIGHT_PER_AGENT = 10_000;

/** One Attach stream: which agents its client is ready for, and what has yet to be sent to it. */
export class DeliveryStream implements LocalStream {
  /** Called whenever `hasWork` may have become true. */
  onWork: () => void = () => undefined;
  private epoch = 0;
  private failure: ArdaError | undefined;
  private readonly readinessByHandle = new Map<string, delivery.Readiness>();
  private readonly handlesToCheck = new Set<string>();
  private readonly buffer: ResponseBuffer;

  constructor(
    readonly partition: Partition,
    readonly hostId: string,
    open: delivery.Open,
  ) {
    this.buffer = new ResponseBuffer(open);
  }

  get hasWork(): boolean {
    return this.failure !== undefined || !this.buffer.isEmpty || this.handlesToCheck.size > 0;
  }

  /** Makes the next `respond` serve the mailboxes of `handles`. */
  scheduleCheck(handles: Iterable<string>): void {
    for (const handle of handles) this.handlesToCheck.add(handle);
    this.onWork();
  }

  /** Returns whether open records in the mailbox of `handle` could mean that a notification was lost. */
  mayHaveMissed(handle: string): boolean {
    return acceptsPush(this.readinessByHandle.get(handle)) || !this.buffer.hasReportedBacklog(handle);
  }

  addReceipts(messageIds: readonly string[], state: DeliveryState): void {
    this.buffer.addReceipts(messageIds, state);
    this.onWork();
  }

  /**
   * Commits `request`, if there is one, and returns everything that there is to send.
   * @throws ArdaError `FENCED` if a newer stream has the same token.
   */
  async respond(request: delivery.AttachRequest | undefined): Promise<delivery.AttachResponse> {
    const { open, outcomes = [], readiness = [], sequence = 0 } = request ?? {};
    const handles = [...this.handlesToCheck, ...readiness.map(({ handle }) => handle)];
    this.handlesToCheck.clear();
    if (open || handles.length + outcomes.length > 0) {
      await this.partition.updateHost(
        this.hostId,
        async (queues) => {
          if (!open) this.checkEpoch(queues);
          this.partition.streams.set(this.hostId, this);
          // Within the transaction, so that nothing is pushed ahead of what `outcomes` returns to the queue.
          for (const each of readiness) this.readinessByHandle.set(each.handle, each);
          await applyOutcomes(queues, outcomes);
          for (const handle of handles) queues.dirtyHandles.add(handle);
          if (open) await this.takeOver(queues, open);
        },
        { prefetch: (queues) => (open ? queues.loadAllMailboxes() : queues.findRecords(outcomes)) },
      );
    }
    if (this.readinessByHandle.size > MAX_AGENTS)
      throw new ArdaError(
        'UNAVAILABLE',
        `This stream has named more than ${MAX_AGENTS} agents. Open a new one.`,
      );
    if (this.failure) throw this.failure;
    return this.buffer.takeResponse(sequence);
  }

  async serve(queues: HostQueues): Promise<void> {
    if (queues.host.epoch !== this.epoch || this.failure || queues.dirtyHandles.size === 0) return;
    const handles = [...queues.dirtyHandles];
    await queues.cache.loadMailboxes(handles);
    const pushes: Awaited<ReturnType<typeof takePush>>[] = [];
    const deferredHandles: string[] = [];
    let bytes = this.buffer.pushBytes;
    for (const handle of handles) {
      const readiness = this.readinessByHandle.get(handle);
      const mailbox = queues.getMailbox(handle);
      if (readiness?.hold || mailbox.hold) await storeHold(queues, handle, readiness);
      if (!acceptsPush(readiness) || mailbox.queued === 0 || mailbox.inFlight >= MAX_IN_FLIGHT_PER_AGENT)
        continue;
      if (bytes >= MAX_BUFFERED_PUSH_BYTES) {
        deferredHandles.push(handle);
        continue;
      }
      const taken = await takePush(queues, readiness);
      bytes += taken.bytes;
      if (taken.push.messages.length > 0) pushes.push(taken);
    }
    queues.dirtyHandles.clear();

    queues.unit.onFinish((committed) => {
      if (!committed) {
        // The next stream's `open` resolves a push that was marked but not sent.
        this.failure ??= new ArdaError('UNAVAILABLE', "The mesh's Redis is not answering.");
        return this.onWork();
      }
      for (const taken of pushes) {
        this.readinessByHandle.delete(taken.push.handle);
        this.buffer.addPush(taken.push, taken.bytes);
      }
      for (const handle of handles) {
        const { queued: waiting, held: gated } = queues.getMailbox(handle);
        this.buffer.updateBacklog({ handle, waiting, gated });
      }
      this.scheduleCheck(deferredHandles);
    });
  }

  async close(): Promise<void> {
    const { partition, hostId } = this;
    this.failure ??= new ArdaError('CANCELLED', 'The stream has ended.');
    if (partition.streams.get(hostId) === this) partition.streams.delete(hostId);
    await partition.updateHost(hostId, (queues) => {
      if (queues.host.epoch === this.epoch) queues.setAttached(false);
    });
  }

  private checkEpoch({ host }: HostQueues): void {
    if (host.epoch > this.epoch)
      throw new ArdaError('FENCED', 'Another stream has attached with this token, and now gets its mail.');
    if (host.epoch < this.epoch)
      throw new ArdaError('UNAVAILABLE', 'The mesh has lost this stream. Attach again.');
  }

  private async takeOver(queues: HostQueues, open: delivery.Open): Promise<void> {
    const { tx } = queues.unit;
    this.epoch = queues.host.epoch = Math.max(queues.host.epoch + 1, tx.now);
    queues.setAttached(true);
    // An earlier stream then checks its epoch, and finds that it is fenced.
    tx.publish(getHostChannel(this.hostId));
    const handles = await queues.loadAllMailboxes();
    await reconcileInFlight(queues, handles, open);
    for (const handle of handles) queues.dirtyHandles.add(handle);
  }
}

/** Stores the hold of `readiness` while messages wait behind it, and sends each of their senders one receipt. */
async function storeHold(
  queues: HostQueues,
  handle: string,
  readiness: delivery.Readiness | undefined,
): Promise<void> {
  const mailbox = queues.getMailbox(handle);
  const hold = readiness?.hold && mailbox.queued > 0 ? readiness.hold : undefined;
  mailbox.hold = hold && (hold in HOLD_DESCRIPTIONS ? hold : Hold.AGENT_NOT_READY);
  mailbox.holdReason =
    hold && readiness?.reason ? toSafeLine(readiness.reason, LIMITS.reasonCharacters) : undefined;
  if (!hold) return;
  for (const record of await queues.listQueue(handle, 'queued')) {
    if (record.position <= (mailbox.notifiedPosition ?? 0)) continue;
    queues.unit.addReceipt(record, queues);
    mailbox.notifiedPosition = record.position;
  }
}
