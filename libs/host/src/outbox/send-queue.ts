import { LIMITS, SECOND, getBackoffDelayMs, parseAddress, type Reason } from '@arda/domain';
import type { PendingSend } from './pending-send';
import { isPastDeadline } from './spooled-message';

const THROTTLED_WINDOW_SIZE = 8;
const RETRY_BACKOFF = { initialDelayMs: 250, maxDelayMs: 5 * SECOND };
/** Retries count against the agent's rate limit, so each blocked receiver lengthens the delay by this much. */
const RETRY_DELAY_PER_RECEIVER_MS = 250;

const DESCRIPTION_BY_REASON: Partial<Record<Reason, string>> = {
  INBOX_FULL: "Its receiver's inbox is full.",
  QUOTA_EXCEEDED: 'This host has used up its quota in the mesh.',
  MESH_FULL: "The mesh's store is full.",
  UNAVAILABLE: "The mesh's blob service is unavailable.",
};
const UPLOAD_DESCRIPTION = 'An earlier message to its receiver is uploading its attachments.';

/** The sends to one receiver that wait for space in the mesh, oldest first. */
interface ReceiverBacklog {
  sends: PendingSend[];
  description: string;
  /** False if it waits for the quota or for Redis's memory, as the sender's other messages may too. */
  isInboxFull: boolean;
  /** How many sends the next retry has. */
  windowSize: number;
  retryCount: number;
  /** Set until the next retry is due. */
  retryTimer?: NodeJS.Timeout;
}

/** One send of a batch. */
export interface SelectedSend {
  readonly send: PendingSend;
  /** For `RetryPolicy.blocked_receivers`, which applies to the rest of the batch too. */
  readonly blockedReceivers: readonly string[];
}

const isPost = ({ message }: PendingSend): boolean =>
  message.to !== '' && parseAddress(message.to).form === 'room';

/** Returns the `sends` that precede the first one whose attachments are being uploaded. */
function takeUntilUpload(sends: PendingSend[]): PendingSend[] {
  const uploadIndex = sends.findIndex(({ isUploading }) => isUploading);
  return uploadIndex < 0 ? sends : sends.slice(0, uploadIndex);
}

function insertInOrder(sends: PendingSend[], send: PendingSend): void {
  sends.splice(sends.findLastIndex(({ position }) => position < send.position) + 1, 0, send);
}

/**
 * One agent's sends that the mesh has not accepted, in FIFO order per receiver. Only the mesh can tell
 * which addresses find the same receiver, so a send joins a backlog when its result names that receiver.
 */
export class SendQueue {
  private ready: PendingSend[] = [];
  private readonly backlogs = new Map<string, ReceiverBacklog>();
  private throttled = false;
  private isPaused = false;
  /** Resubmitting the whole queue after each pause would take quadratic time. */
  private windowSize: number = LIMITS.batchMessages;

  /** @param onReady Called when a pause or a retry delay has ended. */
  constructor(private readonly onReady: () => void) {}

  get size(): number {
    let size = this.ready.length;
    for (const { sends } of this.backlogs.values()) size += sends.length;
    return size;
  }

  /** Whether the queue is draining at the agent's rate limit. */
  get isThrottled(): boolean {
    return this.throttled;
  }

  /** Whether a post waits for space in the mesh or for its upload, which delays every later send. */
  get hasWaitingPost(): boolean {
    for (const { sends } of this.backlogs.values()) if (sends[0] && isPost(sends[0])) return true;
    return false;
  }

  /** Inserts by position, so a send that the mesh has lost regains its index. */
  add(send: PendingSend): void {
    insertInOrder(this.ready, send);
  }

  remove(removed: ReadonlySet<PendingSend>): void {
    const isKept = (send: PendingSend): boolean => !removed.has(send);
    this.ready = this.ready.filter(isKept);
    for (const backlog of this.backlogs.values()) backlog.sends = backlog.sends.filter(isKept);
  }

  /** Returns the backlogs that are due, and then the ready sends up to the first that matches `mustWait`. */
  selectBatch(mustWait: (send: PendingSend) => boolean): SelectedSend[] {
    if (this.isPaused) return [];
    const mayOvertake = this.createOvertakingCheck();
    const selected: SelectedSend[] = [];
    const blocked: string[] = [];
    const expired: PendingSend[] = [];
    for (const [receiver, { sends, windowSize, retryTimer }] of this.backlogs) {
      if (sends.length === 0) {
        clearTimeout(retryTimer);
        this.backlogs.delete(receiver);
        continue;
      }
      const retried = retryTimer
        ? []
        : takeUntilUpload(sends.slice(0, windowSize)).filter((send) => !mayOvertake(send, receiver));
      for (const send of retried)
        selected.push({
          send,
          blockedReceivers: isPost(send) ? this.listEarlierBacklogs(send, receiver) : [],
        });
      if (retried.length < sends.length) blocked.push(receiver);
      // The mesh refuses these for good, and notifies their sender.
      if (!retryTimer)
        expired.push(...sends.slice(windowSize).filter(({ message }) => isPastDeadline(message)));
    }
    const ready = this.ready.slice(0, this.windowSize);
    const waitingIndex = ready.findIndex((send) => mustWait(send) || mayOvertake(send));
    if (waitingIndex >= 0) ready.splice(waitingIndex);
    for (const [index, send] of [...expired, ...ready].entries())
      selected.push({ send, blockedReceivers: index === 0 ? blocked : [] });
    if (selected.length === 0) this.throttled = false;
    return selected.slice(0, this.windowSize);
  }

  /**
   * Moves `send`, which the caller has removed, to the backlog of `receiver`.
   *
   * @param reason The mesh's refusal. One for lack of space delays the backlog's next retry.
   * @returns A sentence that says why the send waits.
   */
  addToBacklog(send: PendingSend, receiver: string, reason: Reason): string {
    const backlog = this.backlogs.get(receiver) ?? {
      sends: [],
      description: 'An earlier message to its receiver is waiting for space.',
      isInboxFull: false,
      windowSize: 1,
      retryCount: 0,
    };
    this.backlogs.set(receiver, backlog);
    insertInOrder(backlog.sends, send);
    const description = DESCRIPTION_BY_REASON[reason];
    // The end of the upload triggers the retry.
    if (reason === 'UNKNOWN_ATTACHMENT')
      Object.assign(backlog, { description: UPLOAD_DESCRIPTION, isInboxFull: false });
    if (description !== undefined) {
      backlog.description = description;
      backlog.isInboxFull = reason === 'INBOX_FULL';
      this.delayRetry(backlog);
    }
    return backlog.description;
  }

  /** Doubles the window of the queue, and of each backlog that is not delayed, after a batch with no pause. */
  growWindows(): void {
    this.windowSize = Math.min(LIMITS.batchMessages, this.windowSize * 2);
    for (const backlog of this.backlogs.values()) {
      if (backlog.retryTimer) continue;
      backlog.windowSize = Math.min(LIMITS.batchMessages, backlog.windowSize * 2);
      backlog.retryCount = 0;
    }
  }

  /** Pauses the queue for `delayMs`, and resets its window to `THROTTLED_WINDOW_SIZE`. */
  pauseFor(delayMs: number): void {
    this.throttled = this.isPaused = true;
    this.windowSize = THROTTLED_WINDOW_SIZE;
    setTimeout(() => {
      this.isPaused = false;
      this.onReady();
    }, delayMs).unref();
  }

  /** Returns the receivers, other than `receiver`, whose backlogs have a send that is earlier than `send`. */
  private listEarlierBacklogs(send: PendingSend, receiver: string): string[] {
    return [...this.backlogs].flatMap(
      ([
        key,
        {
          sends: [first],
        },
      ]) => (key !== receiver && first && first.position < send.position ? key : []),
    );
  }

  /**
   * Returns a function that tells whether `send` could overtake a send in a backlog other than that of `receiver`.
   * A post can have any receiver, so it is ordered with every other send. A full inbox does not delay posts:
   * the mesh leaves out the members that are among the post's `blockedReceivers`.
   */
  private createOvertakingCheck(): (send: PendingSend, receiver?: string) => boolean {
    const heads = [...this.backlogs].flatMap(
      ([
        key,
        {
          sends: [first],
          isInboxFull,
        },
      ]) => (first && !isInboxFull ? { key, position: first.position, isRoom: isPost(first) } : []),
    );
    if (heads.length === 0) return () => false;
    const roomHeads = heads.filter(({ isRoom }) => isRoom);
    return (send, receiver) =>
      (isPost(send) ? heads : roomHeads).some(
        ({ key, position }) => key !== receiver && position < send.position,
      );
  }

  private delayRetry(backlog: ReceiverBacklog): void {
    backlog.windowSize = 1;
    const backoffDelayMs = getBackoffDelayMs(backlog.retryCount++, RETRY_BACKOFF);
    clearTimeout(backlog.retryTimer);
    const delayMs = Math.max(backoffDelayMs, this.backlogs.size * RETRY_DELAY_PER_RECEIVER_MS);
    backlog.retryTimer = setTimeout(() => {
      backlog.retryTimer = undefined;
      this.onReady();
    }, delayMs).unref();
  }
}
