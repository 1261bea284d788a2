import { DELIVERY_PARTITION_COUNT, MINUTE, SECOND } from '@arda/domain';
import { messaging } from '@arda/proto';
import { readSettings, type BackgroundJobs, type Runtime, type ServiceModule } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import { Evictor } from './cleanup/evictor';
import { QuotaMonitor } from './cleanup/quota-monitor';
import { deleteExpiredMessages, deleteIdleSenders } from './cleanup/retention';
import { MESSAGING_SETTINGS } from './config';
import type { Context } from './context';
import { closeUnclosedHosts, followFailures, followRetirements } from './followers';
import { Intake } from './intake/intake';
import { MailboxCapacities } from './intake/mailbox-capacities';
import { KeyedMutex } from './keyed-mutex';
import { MessagingHandlers } from './messaging-service';
import { registerMetrics } from './metrics';
import { migrateToFormat3 } from './migration/to-format-3';
import { Outbox } from './outbox/outbox';
import { reconcileMessages } from './reconcile-restore';
import { fireMemberTimers } from './rooms/member-timers';
import { MessagingStore } from './store/messaging-store';
import type { Shard } from './store/shard';
import { AnswerRecalls } from './tasks/answer-recalls';
import { TaskTimers } from './tasks/task-timers';
import { TaskNotifications } from './tasks/task-notifications';
import { ThreadIndexer } from './threads/thread-indexer';

export { MESSAGING_SETTINGS };

function startBackgroundJobs(
  context: Context,
  evictor: Evictor,
  quotas: QuotaMonitor,
  background: BackgroundJobs,
): void {
  const { store, outbox, config } = context;
  const { signal } = background;
  /** Each shard has a loop of its own, so that one that is unavailable delays no other. `step` returns true to run again at once. */
  const runForEachShard = (name: string, pauseMs: number, step: (shard: Shard) => Promise<unknown>): void => {
    for (const shard of store.shards)
      background.runPeriodically(name, pauseMs, async () => (await step(shard)) === true && 'more');
  };
  background.runPeriodically('deleting relayed outbox entries', SECOND / 4, () =>
    outbox.deleteRelayedEntries(),
  );
  background.runPeriodically('sweeping the outbox', SECOND / 2, () => outbox.sweep());
  background.runPeriodically('closing revoked hosts', SECOND, () => closeUnclosedHosts(context));
  background.runPeriodically('following retirements', SECOND / 10, () => followRetirements(context, signal));
  background.runPeriodically('evicting messages', 2 * SECOND, () => evictor.freeMessagingMemory());
  background.runPeriodically("evicting from delivery's Redis", 2 * SECOND, () =>
    evictor.freeDeliveryMemory(),
  );
  background.runPeriodically('checking quotas', 5 * SECOND, async () => {
    await quotas.refresh();
    const ids = quotas.nearSenderIds;
    if (ids.length > 0)
      throw new Error(`The quota of these hosts or tokens is nearly used up: ${ids.join(', ')}.`);
  });
  background.runPeriodically('deleting idle senders', Math.min(MINUTE, config.retentionMs / 2), () =>
    deleteIdleSenders(store),
  );
  runForEachShard('following delivery failures', SECOND / 10, (shard) =>
    followFailures(context, shard, signal),
  );
  for (const shard of store.shards) {
    const name = "firing tasks' timers";
    const timers = new TaskTimers(context, shard, (error) => background.warn(name, error));
    background.runPeriodically(name, SECOND / 4, async () => (await timers.fireDueTimers()) && 'more');
  }
  runForEachShard("firing members' timers", SECOND, (shard) => fireMemberTimers(context, shard));
  runForEachShard(
    'deleting messages past retention',
    Math.min(10 * SECOND, config.retentionMs / 2),
    (shard) => deleteExpiredMessages(context, shard),
  );
}

async function startMessaging(runtime: Runtime): Promise<MessagingHandlers> {
  const { background, peers, metrics } = runtime;
  const config = { ...runtime.config, ...readSettings(MESSAGING_SETTINGS, runtime.env) };
  const store = new MessagingStore(runtime.store, config, runtime.log);
  await migrateToFormat3(store, runtime.migrationListener);
  const delivery = peers.getDeliveryClient();
  const capacities = new MailboxCapacities(delivery);
  const threads = new ThreadIndexer(store);
  const outbox = new Outbox(store, delivery, threads, capacities, background);
  const context: Context = {
    config,
    store,
    outbox,
    policy: runtime.policy,
    threads,
    delivery,
    naming: peers.getNamingClient(),
    readTokenOwners: runtime.readTokenOwners,
    getBlobClient: () => peers.getBlobClient(),
    roomCreationMutex: new KeyedMutex(),
    failedPartitions: new LRUCache({ max: DELIVERY_PARTITION_COUNT, ttl: 5 * SECOND }),
  };
  await runtime.restore.reconcile('messaging', (restore) => reconcileMessages(context, restore));
  const evictor = new Evictor(context, runtime.restore);
  const quotas = new QuotaMonitor(context);
  const taskNotifications = new TaskNotifications(store);
  await store.listenForTaskChanges(background.signal);
  const answerRecalls = new AnswerRecalls(context, (error) => background.warn('recalling requests', error));
  store.on('commit', ({ taskChanges }) => answerRecalls.add(taskChanges));

  startBackgroundJobs(context, evictor, quotas, background);
  registerMetrics(context, quotas, metrics);
  return new MessagingHandlers(context, new Intake(context, capacities, evictor), taskNotifications, quotas);
}

export const messagingService: ServiceModule = {
  name: 'messaging',
  definition: messaging.MessagingServiceDefinition,
  start: startMessaging,
};
