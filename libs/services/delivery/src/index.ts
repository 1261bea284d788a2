import { SECOND } from '@arda/domain';
import { delivery } from '@arda/proto';
import { readSettings, type Runtime, type ServiceModule } from '@arda/service-runtime';
import { Gauge } from 'prom-client';
import { DELIVERY_SETTINGS } from './config';
import { DeliveryHandlers } from './delivery-service';
import { EnqueueRouter } from './enqueue-router';
import { DeliveryQueries } from './ledger/delivery-queries';
import { migrateToFormat3 } from './migration/to-format-3';
import { reconcileDeliveries } from './reconcile-restore';
import { policyTransitions } from './policy/enforce-policy';
import { PolicySweeper } from './policy/policy-sweeper';
import { Partitions, type Partition } from './store/partition';
import { STREAM_LEASE_RENEWAL_MS } from './store/stream-leases';
import { TRAFFIC_METRICS } from './store/traffic';
import { StreamRegistry } from './streams/stream-registry';
import { deleteExpiredBatches, expireDueMailboxes } from './sweeps';

export { DELIVERY_SETTINGS };

async function startDelivery(runtime: Runtime): Promise<DeliveryHandlers> {
  const { store, background, metrics } = runtime;
  const { outageGraceMs, retentionMs } = runtime.config;
  const config = readSettings(DELIVERY_SETTINGS, runtime.env);
  const partitions = new Partitions(store, config, runtime.policy);
  await migrateToFormat3(store, partitions, runtime.migrationListener);
  await runtime.restore.reconcile('delivery', (restore) => reconcileDeliveries(partitions, restore));
  const router = new EnqueueRouter(store, partitions, background);
  await router.listen();
  const streams = new StreamRegistry(store, partitions, background);
  const queries = new DeliveryQueries(partitions);

  const sweepPartitions = async (
    sweep: (partition: Partition) => Promise<boolean>,
  ): Promise<'more' | undefined> =>
    (await Promise.all(partitions.all.map(sweep))).includes(true) ? 'more' : undefined;
  background.runPeriodically('sweeping queues', config.sweepMs, () => streams.sweep());
  const policySweeper = new PolicySweeper(partitions, runtime.policy);
  background.runPeriodically('applying the policy', SECOND / 4, () => policySweeper.sweepIfChanged());
  background.runPeriodically('renewing stream leases', STREAM_LEASE_RENEWAL_MS, () => streams.renewLeases());
  background.runPeriodically(
    'expiring messages',
    SECOND,
    () => store.uptime.isHealthyFor(outageGraceMs) && sweepPartitions(expireDueMailboxes),
  );
  background.runPeriodically(
    'deleting deliveries past retention',
    Math.min(10 * SECOND, retentionMs / 2),
    () => sweepPartitions((partition) => deleteExpiredBatches(partition, retentionMs)),
  );

  for (const metric of TRAFFIC_METRICS) metrics.registerMetric(metric);
  metrics.registerMetric(policyTransitions);
  new Gauge({
    name: 'arda_deliveries',
    help: 'Rows of the ledger that are not delivered, by state. Every replica gives the whole figure.',
    labelNames: ['state'],
    registers: [metrics],
    async collect() {
      this.reset();
      for (const [state, count] of Object.entries(await queries.countByIndex().catch(() => ({}))))
        this.set({ state }, Number(count));
    },
  });
  return new DeliveryHandlers(runtime, partitions, streams, router, queries);
}

export const deliveryService: ServiceModule = {
  name: 'delivery',
  definition: delivery.DeliveryServiceDefinition,
  start: startDelivery,
};
