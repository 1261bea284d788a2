import type { DeliveryState, delivery } from '@arda/proto';
import type { AgentDirectory } from '../agents/agent-directory';
import type { Uploader } from '../attachments/uploader';
import type { LocalReplay } from '../local/local-replay';
import type { MeshLink } from '../mesh/mesh-link';
import type { RosterReporter } from '../mesh/roster-reporter';
import type { PendingSend } from './pending-send';
import { SendStreamClient } from './send-stream-client';
import type { Spool } from './spool';
import { StatusChecker, isDueForCheck } from './status-checker';

/** Connects the pending sends to the mesh: the Send stream, receipts and status checks. */
export class SendTracker {
  readonly streamClient: SendStreamClient;
  private readonly checker: StatusChecker;

  constructor(
    private readonly spool: Spool,
    link: MeshLink,
    reporter: RosterReporter,
    directory: AgentDirectory,
    localReplay: LocalReplay,
    uploader: Uploader,
  ) {
    this.checker = new StatusChecker(link.mesh.messaging, {
      onLost: (send) => this.streamClient.enqueue(send),
      onAgentIdle: () => this.streamClient.scheduleSubmit(),
    });
    this.streamClient = new SendStreamClient(link, reporter, directory, localReplay, uploader, {
      onDuplicate: (send) => this.checker.checkSends([send]),
      onReconnect: () => this.checkAcceptedSends(),
      isCheckingAgent: (agentKey) => this.checker.isCheckingAgent(agentKey),
    });
    for (const send of spool.listPending())
      if (send.isSpooled && !send.message.cancel) this.streamClient.enqueue(send);
  }

  /** Opens the Send stream, and checks the sends that are due every `sweepIntervalMs`. */
  start(sweepIntervalMs: number): void {
    this.streamClient.start();
    const sweep = (): void => this.checkAcceptedSends((send) => isDueForCheck(send, sweepIntervalMs));
    setInterval(sweep, sweepIntervalMs).unref();
  }

  /** Applies `receipts`. One with no `state` has the state of the receipt before it. */
  applyReceipts(receipts: readonly delivery.Receipt[]): void {
    let state: DeliveryState | undefined;
    for (const receipt of receipts) {
      state = receipt.state ?? state;
      if (state) this.spool.getPending(receipt.messageId)?.applyDeliveryState(state);
    }
  }

  /** Checks the sends that the mesh has accepted, that have no final status and that match `filter`. */
  checkAcceptedSends(filter: (send: PendingSend) => boolean = () => true): void {
    this.checker.checkSends(this.spool.listPending().filter((send) => !send.isSpooled && filter(send)));
  }
}
