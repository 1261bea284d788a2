import type { Adapter, RunAdapter } from '@arda/harnesses';
import type { Enrolment, Settings } from '@arda/home';
import type { CallerIdentifier } from './agents/caller-identifier';
import type { AgentDirectory } from './agents/agent-directory';
import type { NameSynchronizer } from './agents/name-synchronizer';
import type { Downloader } from './attachments/downloader';
import type { OutgoingFiles } from './attachments/outgoing-files';
import type { ReceivedFiles } from './attachments/received-files';
import type { Journal } from './inbox/journal';
import type { MailboxManager } from './inbox/mailbox-manager';
import type { LocalQueue } from './local/local-queue';
import type { LocalRouter } from './local/local-router';
import type { Log } from './log';
import type { DeliveryStream } from './mesh/delivery-stream';
import type { MeshLink } from './mesh/mesh-link';
import type { OpenTaskCounter } from './mesh/open-task-counter';
import type { RosterReporter } from './mesh/roster-reporter';
import type { Outbox } from './outbox/outbox';
import type { Spool } from './outbox/spool';
import type { SendTracker } from './outbox/send-tracker';
import type { DaemonStore } from './store/store';

/** The daemon's components, as passed to the handlers of socket methods. */
export interface DaemonComponents {
  readonly enrolment: Enrolment;
  readonly settings: Settings;
  readonly log: Log;
  readonly store: DaemonStore;
  readonly adapters: readonly Adapter[];
  readonly runAdapter: RunAdapter;
  readonly directory: AgentDirectory;
  readonly callerIdentifier: CallerIdentifier;
  readonly nameSynchronizer: NameSynchronizer;
  readonly link: MeshLink;
  readonly reporter: RosterReporter;
  readonly openTaskCounter: OpenTaskCounter;
  readonly deliveryStream: DeliveryStream;
  readonly spool: Spool;
  readonly outgoingFiles: OutgoingFiles;
  readonly receivedFiles: ReceivedFiles;
  readonly downloader: Downloader;
  readonly tracker: SendTracker;
  readonly outbox: Outbox;
  readonly journal: Journal;
  readonly localQueue: LocalQueue;
  readonly localRouter: LocalRouter;
  readonly mailboxes: MailboxManager;
  stop(): void;
}
