import { mkdirSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { Server } from 'node:net';
import { ArdaError, HOUR, SECOND } from '@arda/domain';
import { RunAdapter, type Adapter, type AdapterContext } from '@arda/harnesses';
import { getHomePaths, requireEnrolment, type Settings } from '@arda/home';
import { connect } from '@arda/sdk';
import which from 'which';
import { BlockedReporter } from './agents/blocked-reporter';
import { CallerIdentifier } from './agents/caller-identifier';
import { AgentDirectory } from './agents/agent-directory';
import { NameSynchronizer } from './agents/name-synchronizer';
import { ReminderScheduler } from './agents/reminder-scheduler';
import { CopyCleaner } from './attachments/copy-cleaner';
import { Downloader } from './attachments/downloader';
import { OutgoingFiles } from './attachments/outgoing-files';
import { ReceivedFiles } from './attachments/received-files';
import { TransferLimiter } from './attachments/transfer-limiter';
import { Uploader } from './attachments/uploader';
import { Journal } from './inbox/journal';
import { watchForLateReceipts } from './inbox/late-receipts';
import { MailboxManager } from './inbox/mailbox-manager';
import type { Log } from './log';
import { startAccessRenewal } from './mesh/access-renewal';
import { DeliveryStream } from './mesh/delivery-stream';
import { MeshLink } from './mesh/mesh-link';
import { OpenTaskCounter } from './mesh/open-task-counter';
import { RosterReporter } from './mesh/roster-reporter';
import { Outbox } from './outbox/outbox';
import { Spool } from './outbox/spool';
import { SendTracker } from './outbox/send-tracker';
import type { DaemonComponents } from './components';
import { LocalQueue } from './local/local-queue';
import { LocalReplay } from './local/local-replay';
import { LocalRouter } from './local/local-router';
import { startSocketServer } from './socket/server';
import { pruneHistories } from './store/history';
import { DaemonStore } from './store/store';

export interface DaemonOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly settings: Settings;
  readonly adapters: readonly ((context: AdapterContext) => Adapter)[];
  /** The absolute path of `arda`, which envelopes print if `arda` is not on PATH. */
  readonly launcher: string;
  readonly log: Log;
  readonly signal: AbortSignal;
}

const DRAIN_TIMEOUT_MS = 2 * SECOND;

function createComponents(options: DaemonOptions, stop: (fatalError?: ArdaError) => void): DaemonComponents {
  const { env, settings, log } = options;
  const paths = getHomePaths(env);
  const enrolment = requireEnrolment(paths);
  const { hostId, host } = enrolment;
  mkdirSync(paths.stateDirectory, { recursive: true, mode: 0o700 });
  const store = new DaemonStore(paths.daemonStore, hostId, log);

  const context: AdapterContext = { env, log, notifyChange: () => void directory.scheduleRefresh() };
  const runAdapter = new RunAdapter(context);
  const adapters: Adapter[] = [runAdapter];
  const directory: AgentDirectory = new AgentDirectory(store, adapters, hostId, settings);
  adapters.push(...options.adapters.map((create) => create(context)));

  const link = new MeshLink(connect({ ...enrolment, keepaliveMs: settings.keepalive }), log, stop);
  const reporter = new RosterReporter(link, directory, store, host);
  const deliveryStream = new DeliveryStream(link);
  const outgoingFiles = new OutgoingFiles(paths, settings, log);
  const spool = new Spool(store, outgoingFiles);
  const receivedFiles = new ReceivedFiles(paths, spool, outgoingFiles, log);
  const transferLimiter = new TransferLimiter();
  const downloader = new Downloader(link.mesh, transferLimiter, receivedFiles);
  const uploader = new Uploader(link.mesh, transferLimiter, outgoingFiles, log);
  const journal = new Journal(store, deliveryStream);
  const localQueue = new LocalQueue(store, spool, journal, host);
  const localRouter = new LocalRouter(spool, journal, directory, reporter, enrolment, store.id);
  const localReplay = new LocalReplay(localQueue, spool, directory, link, reporter, deliveryStream, log);
  const tracker = new SendTracker(spool, link, reporter, directory, localReplay, uploader);
  const outbox = new Outbox(
    spool,
    tracker.streamClient,
    link,
    directory,
    localRouter,
    localQueue,
    hostId,
    settings.spool_limit,
  );

  const reminders = new ReminderScheduler(
    directory,
    reporter,
    link.mesh.messaging,
    settings.idle_reminder,
    log,
  );
  new BlockedReporter(directory, link.mesh.messaging, settings.blocked_notice, log).start();
  const mailboxes = new MailboxManager(store, link, tracker, {
    directory,
    journal,
    deliveryStream,
    outbox,
    link,
    spool,
    localQueue,
    receivedFiles,
    downloader,
    reminders,
    isTypingEnabled: settings.typing,
    defaultVia: which.sync('arda', { path: env.PATH, nothrow: true })
      ? 'command'
      : { launcher: options.launcher },
  });
  const callerIdentifier = new CallerIdentifier(directory, adapters, runAdapter);
  const nameSynchronizer = new NameSynchronizer(directory, host, log);
  return {
    enrolment,
    settings,
    log,
    store,
    adapters,
    runAdapter,
    directory,
    callerIdentifier,
    nameSynchronizer,
    link,
    reporter,
    openTaskCounter: new OpenTaskCounter(link),
    deliveryStream,
    spool,
    outgoingFiles,
    receivedFiles,
    downloader,
    tracker,
    outbox,
    journal,
    localQueue,
    localRouter,
    mailboxes,
    stop,
  };
}

/** Calls `method` on every adapter. Errors are logged, so that one adapter cannot disable the others. */
async function callAdapters({ adapters, log }: DaemonComponents, method: 'start' | 'stop'): Promise<void> {
  await Promise.all(
    adapters.map((adapter) =>
      adapter[method]().catch((error: unknown) =>
        log.error({ err: error }, `${adapter.name} failed to ${method}`),
      ),
    ),
  );
}

function deleteExpiredRecords({ store, directory, spool }: DaemonComponents): void {
  const keysInUse = new Set(
    spool.listPending().flatMap(({ message }) => [message.agentKey, message.localRoute?.receiverKey]),
  );
  directory.prune(Date.now(), (key) => keysInUse.has(key));
  pruneHistories(store, Date.now());
}

async function shutDown(components: DaemonComponents, server: Server): Promise<void> {
  server.close();
  components.directory.stop();
  await components.mailboxes.drain(DRAIN_TIMEOUT_MS);
  await callAdapters(components, 'stop');
  await components.store.waitForWrites();
  await components.deliveryStream.waitForAcknowledgement(DRAIN_TIMEOUT_MS);
  components.link.close();
  await components.store.flush();
}

function describeFatalError(error: ArdaError, host: string): ArdaError {
  const message =
    error.reason === 'FENCED'
      ? `Another daemon has connected as ${host} with the same token, so this one has stopped. If that is a copy of this machine, run \`ardactl enroll\` on one of them with a new invite.`
      : `The mesh no longer accepts ${host}, which has been revoked or removed. To return, run \`ardactl enroll\` with a new invite; to forget the mesh, \`ardactl leave\`.`;
  return new ArdaError(error.reason, message, { cause: error });
}

/**
 * Runs the daemon until it is stopped or the mesh rejects the host. The process must then exit, which
 * releases the store's lock and closes the clients' connections.
 * @returns The fatal connection error, or undefined after a normal stop.
 */
export async function runDaemon(options: DaemonOptions): Promise<ArdaError | undefined> {
  let stop: (fatalError?: ArdaError) => void = () => undefined;
  const stopped = new Promise<ArdaError | undefined>((resolve) => (stop = resolve));
  options.signal.addEventListener('abort', () => stop());

  const components = createComponents(options, stop);
  const paths = getHomePaths(options.env);
  rmSync(paths.fatalErrorFile, { force: true });
  await new CopyCleaner(components).start();
  await callAdapters(components, 'start');
  components.directory.start();
  startAccessRenewal(components.link.mesh, components.enrolment, components.log);
  components.reporter.start();
  components.tracker.start(options.settings.spool_sweep);
  components.mailboxes.start();
  watchForLateReceipts(components.journal, components.directory);
  const server = await startSocketServer(paths, components);
  deleteExpiredRecords(components);
  setInterval(() => deleteExpiredRecords(components), HOUR).unref();
  components.log.info({ host: components.enrolment.host, mesh: components.enrolment.address }, 'running');

  const fatalError = await stopped.then(
    (error) => error && describeFatalError(error, components.enrolment.host),
  );
  // `arda` prints this file instead of advising a restart. If the write fails, the log still has the error.
  if (fatalError) await writeFile(paths.fatalErrorFile, `${fatalError.message}\n`).catch(() => undefined);
  await shutDown(components, server);
  return fatalError;
}
