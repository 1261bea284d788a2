import { Hold, getEnumName, type delivery } from '@arda/proto';
import { coalescePerTick } from '../change-emitter';
import { findPaneObservation } from '../identity/routes';
import { getObservationKey } from '../identity/agent';
import type { MeshLink } from '../mesh/mesh-link';
import type { SendTracker } from '../outbox/send-tracker';
import type { DaemonStore } from '../store/store';
import { Mailbox, type MailboxDependencies } from './mailbox';

const PAUSED_METADATA_KEY = 'paused';

function formatPaneLabel(mailbox: Mailbox): string | undefined {
  const {
    waitingCount: waiting,
    backlog: { gated },
  } = mailbox;
  if (gated > 0) return `${gated} to allow: ardactl status`;
  const block = waiting > 0 ? mailbox.getBlockReason() : undefined;
  return block && `${waiting} held: ${getEnumName(Hold, block.hold).replaceAll('_', ' ')}`;
}

/** Owns the mailboxes of this host, and dispatches the Attach stream's responses to them. */
export class MailboxManager {
  private readonly mailboxes = new Map<string, Mailbox>();
  /** For each handle: the key of the observation that shows a pane label, and the label's text. */
  private readonly labelKeyByHandle = new Map<string, string>();
  private readonly dependencies: MailboxDependencies;
  private isPaused: boolean;
  private isStopping = false;

  constructor(
    private readonly store: DaemonStore,
    private readonly link: MeshLink,
    private readonly tracker: SendTracker,
    dependencies: Omit<MailboxDependencies, 'getHostBlockReason'>,
  ) {
    this.isPaused = store.getMetadata(PAUSED_METADATA_KEY) === 'true';
    this.dependencies = {
      ...dependencies,
      getHostBlockReason: () =>
        this.isStopping ? { hold: Hold.HOST_OFFLINE } : this.isPaused ? { hold: Hold.PAUSED } : undefined,
    };
    dependencies.directory.changes.addListener(() => this.updateMailboxes());
    link.changes.addListener(() => this.updateMailboxes());
    dependencies.localQueue.changes.addListener(coalescePerTick(() => this.updateMailboxes()));
  }

  get paused(): boolean {
    return this.isPaused;
  }

  start(): void {
    const { deliveryStream, journal } = this.dependencies;
    deliveryStream.start({
      onOpen: () => {
        for (const mailbox of this.mailboxes.values()) mailbox.resetStreamState();
        return {
          storeId: this.store.id,
          inHand: journal.reportOpenRecords(),
          skipReceipts: false,
          asRuns: true,
          abridgedReceipts: true,
          readsAttachments: true,
        };
      },
      onResponse: (response) => this.handleResponse(response),
    });
  }

  /** Blocks new deliveries, and waits up to `timeoutMs` for the attempts in flight. */
  async drain(timeoutMs: number): Promise<void> {
    this.isStopping = true;
    this.updateMailboxes();
    const mailboxes = [...this.mailboxes.values()];
    await Promise.all(
      mailboxes.map((mailbox) => mailbox.changes.waitUntil(() => !mailbox.isBusy, timeoutMs)),
    );
  }

  async setPaused(paused: boolean): Promise<void> {
    await this.store.setMetadata(PAUSED_METADATA_KEY, String(paused));
    this.isPaused = paused;
    this.updateMailboxes();
    await this.dependencies.deliveryStream.waitForAcknowledgement();
  }

  getMailbox(handle: string): Mailbox {
    const existing = this.mailboxes.get(handle);
    if (existing) return existing;
    const mailbox = new Mailbox(handle, this.dependencies);
    mailbox.changes.addListener(() => this.updatePaneLabel(mailbox));
    this.mailboxes.set(handle, mailbox);
    return mailbox;
  }

  private updateMailboxes(): void {
    for (const { handle } of this.dependencies.directory.listPresent()) this.getMailbox(handle);
    for (const mailbox of this.mailboxes.values()) {
      mailbox.updateReadiness();
      if (mailbox.isDisposable) this.mailboxes.delete(mailbox.handle);
    }
  }

  private handleResponse({ pushes, receipts, backlogs }: delivery.AttachResponse): void {
    if (!this.link.isUp('Attach')) this.tracker.checkAcceptedSends();
    this.tracker.applyReceipts(receipts);
    for (const { messageId, state } of receipts)
      if (state?.bodyErased) this.dependencies.receivedFiles.delete(messageId);
    for (const { handle, waiting, gated } of backlogs) this.getMailbox(handle).backlog = { waiting, gated };
    for (const push of pushes) void this.getMailbox(push.handle).receivePush(push);
    for (const { handle } of backlogs) this.getMailbox(handle).updateReadiness();
  }

  private updatePaneLabel(mailbox: Mailbox): void {
    const { agent, handle } = mailbox;
    const paneObservation = agent && findPaneObservation(agent);
    const text = paneObservation && formatPaneLabel(mailbox);
    const labelKey = paneObservation && text ? `${getObservationKey(paneObservation)} ${text}` : undefined;
    if (labelKey === this.labelKeyByHandle.get(handle)) return;
    if (labelKey === undefined) this.labelKeyByHandle.delete(handle);
    else this.labelKeyByHandle.set(handle, labelKey);
    if (paneObservation)
      this.dependencies.directory.getAdapter(paneObservation)?.setPaneLabel?.(paneObservation.id, text);
  }
}
