import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND, getBackoffDelayMs, getErrorMessage, hasReason } from '@arda/domain';
import { DeliveryStatus, type Message, type delivery } from '@arda/proto';
import { LRUCache } from 'lru-cache';
import type { Downloader } from './downloader';
import type { ReceivedFiles } from './received-files';

/** The fields of an `Outcome` that depend on what happened to a download. */
export type DownloadOutcome = Pick<delivery.Outcome, 'messageId' | 'status' | 'reason' | 'failedAttempt'>;

export interface DownloadGateListener {
  /** Message `id` stays on this host for now, because of `reason`. */
  onDeferred(id: string, reason: string): void;
  /** The gate no longer holds the messages of `outcomes`, which must be reported to the mesh. */
  onRelease(outcomes: readonly DownloadOutcome[]): void;
}

/** A message whose attachments are being downloaded, and the later messages that must not overtake it. */
interface DeferredGroup {
  readonly ids: string[];
  /** The senders and rooms of `ids`. */
  readonly orderingKeys: Set<string>;
  /** The messages that preceded the group in its push. They may be pushed again, and then need not wait. */
  readonly earlierIds: ReadonlySet<string>;
  /** Set while the group waits for the next attempt. */
  failureReason?: string;
}

const RETRY_BACKOFF = { initialDelayMs: SECOND / 2, maxDelayMs: MINUTE };
/** The time for messaging to withdraw a stop note whose task was recalled. */
const STOP_NOTE_DELAY_MS = SECOND;
const MAX_TRACKED_FAILURES = 1000;

/** Returns the keys under which `message` is ordered with other messages: its sender, and its room. */
const listOrderingKeys = ({ from, to, roomSequence }: Message): string[] => [
  from?.handle || (from?.address ?? ''),
  ...(roomSequence > 0 ? [to?.address ?? ''] : []),
];

const createReturnOutcome = (messageId: string, reason = ''): DownloadOutcome => ({
  messageId,
  status: DeliveryStatus.QUEUED,
  reason,
  failedAttempt: false,
});

/**
 * Keeps one agent's pushed messages from it until their attachments are on this host, while other senders' messages
 * pass. It keeps only ids, and returns them to the mesh when the download ends. The mesh then pushes them again in
 * order, unless they were cancelled, denied or erased meanwhile.
 */
export class DownloadGate {
  private groups: DeferredGroup[] = [];
  private failureCounts: LRUCache<string, number> | undefined;

  constructor(
    private readonly handle: string,
    private readonly files: ReceivedFiles,
    private readonly downloader: Downloader,
    private readonly listener: DownloadGateListener,
  ) {}

  get messageCount(): number {
    return this.groups.reduce((count, { ids }) => count + ids.length, 0);
  }

  /** Whether a download is running, as opposed to waiting for its next attempt. */
  get isDownloading(): boolean {
    return this.groups.some(({ failureReason }) => failureReason === undefined);
  }

  get failureReason(): string | undefined {
    return this.groups.find(({ failureReason }) => failureReason !== undefined)?.failureReason;
  }

  /** Forgets all messages, which the mesh queues again when a new stream opens. Their downloads continue. */
  reset(): void {
    this.groups = [];
  }

  /** Returns those of the pushed `messages` that may be delivered now, and keeps the others. */
  filterDeliverable(messages: readonly Message[]): readonly Message[] {
    if (this.groups.length === 0 && messages.every(({ attachments }) => attachments.length === 0))
      return messages;
    const deliverable: Message[] = [];
    for (const message of messages) {
      const isDeferred = message.stop ? this.deferStopNote(message) : this.deferMessage(message, deliverable);
      if (!isDeferred) deliverable.push(message);
    }
    return deliverable;
  }

  private deferMessage(message: Message, earlierMessages: readonly Message[]): boolean {
    const { id } = message;
    const keys = listOrderingKeys(message);
    const group = this.groups.find(
      ({ orderingKeys, earlierIds }) => !earlierIds.has(id) && keys.some((key) => orderingKeys.has(key)),
    );
    if (group) {
      this.listener.onDeferred(id, `it follows ${group.ids[0]}, whose attachments its host is downloading`);
      group.ids.push(id);
      for (const key of keys) group.orderingKeys.add(key);
      // A failure is reported when the message is the first of its group.
      this.downloader.download(message, this.handle).catch(() => undefined);
      return true;
    }
    if (!this.files.needsDownload(message)) return false;
    const earlierIds = new Set(earlierMessages.map((earlier) => earlier.id));
    void this.download(message, this.addGroup({ ids: [id], orderingKeys: new Set(keys), earlierIds }));
    return true;
  }

  /** A stop note overtakes every message but its own task, which is returned so that the mesh recalls it. */
  private deferStopNote({ id, re }: Message): boolean {
    const taskGroup = this.groups.find(({ ids }) => ids.includes(re));
    if (!taskGroup) return false;
    this.release(taskGroup, createReturnOutcome(taskGroup.ids[0] ?? ''));
    const group = this.addGroup({ ids: [id], orderingKeys: new Set(), earlierIds: new Set() });
    setTimeout(() => this.release(group, createReturnOutcome(id)), STOP_NOTE_DELAY_MS).unref();
    return true;
  }

  private addGroup(group: DeferredGroup): DeferredGroup {
    this.groups.push(group);
    return group;
  }

  private async download(message: Message, group: DeferredGroup): Promise<void> {
    const { id } = message;
    const failureCount = this.failureCounts?.get(id) ?? 0;
    if (failureCount === 0) this.listener.onDeferred(id, 'its host is downloading its attachments');
    try {
      await this.downloader.download(message, this.handle);
      this.failureCounts?.delete(id);
      this.release(group, createReturnOutcome(id, 'its attachments were downloaded'));
    } catch (error) {
      const outcome = createReturnOutcome(id, getErrorMessage(error));
      if (
        hasReason(
          error,
          'ATTACHMENT_CORRUPTED',
          'ATTACHMENT_ERASED',
          'ATTACHMENT_EVICTED',
          'UNKNOWN_ATTACHMENT',
        )
      )
        return this.release(group, { ...outcome, status: DeliveryStatus.NOT_DELIVERED });
      (this.failureCounts ??= new LRUCache({ max: MAX_TRACKED_FAILURES })).set(id, failureCount + 1);
      group.failureReason = outcome.reason;
      if (this.groups.includes(group)) this.listener.onDeferred(id, outcome.reason);
      await sleep(getBackoffDelayMs(failureCount, RETRY_BACKOFF), undefined, { ref: false });
      this.release(group, { ...outcome, failedAttempt: true });
    }
  }

  /** @param firstOutcome - The outcome of the group's first message. The others are returned to their queue. */
  private release(group: DeferredGroup, firstOutcome: DownloadOutcome): void {
    if (!this.groups.includes(group)) return;
    this.groups = this.groups.filter((other) => other !== group);
    this.listener.onRelease([firstOutcome, ...group.ids.slice(1).map((id) => createReturnOutcome(id))]);
  }
}
