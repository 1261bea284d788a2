import { SECOND } from '@arda/domain';
import { Gauge, type Registry } from 'prom-client';
import { evictedBodies, evictedRecords } from './cleanup/eviction-metrics';
import type { QuotaMonitor } from './cleanup/quota-monitor';
import type { Context } from './context';
import { policyRefusals } from './intake/check-policy';
import { countOpenTasks } from './tasks/task-queries';

/** Adds messaging's metrics to `registry`. A gauge is NaN while Redis does not answer. */
export function registerMetrics({ store, outbox }: Context, quotas: QuotaMonitor, registry: Registry): void {
  const addGauge = (name: string, help: string, read: () => Promise<number>): unknown =>
    new Gauge({
      name,
      help,
      registers: [registry],
      async collect() {
        this.set(await read().catch(() => NaN));
      },
    });
  registry.registerMetric(evictedBodies);
  registry.registerMetric(evictedRecords);
  registry.registerMetric(policyRefusals);
  addGauge(
    'arda_senders_near_quota',
    'Hosts and tokens whose messages that cannot be evicted take over 80% of their quota. Every replica gives the whole figure.',
    () => Promise.resolve(quotas.nearSenderIds.length),
  );
  addGauge('arda_open_tasks', 'Open tasks. Every replica gives the whole figure.', () =>
    countOpenTasks(store),
  );
  addGauge(
    'arda_outbox_lag_seconds',
    'The age of the oldest accepted message that delivery has not had.',
    async () => {
      const now = store.redis.now();
      return Math.max(0, now - ((await outbox.readOldestEntryTime()) ?? now)) / SECOND;
    },
  );
}
