import { HOUR, SECOND } from '@arda/domain';
import { roster } from '@arda/proto';
import { readSettings, type Runtime, type ServiceModule } from '@arda/service-runtime';
import { Gauge } from 'prom-client';
import { ScheduledJobs } from './scheduled-jobs';
import { cleanUpMaintenance } from './backup/maintenance-lock';
import { reconcileCredentials } from './backup/reconcile-credentials';
import { ROSTER_SETTINGS } from './config';
import { HostEnrolment } from './enrolment';
import { BulkRevocation } from './bulk-revocation';
import { loadIdentityService } from './identity/load-identity-service';
import { Invites } from './invites';
import { Owners } from './owners';
import { Leases } from './leases';
import { PolicyAdmin } from './policy-admin';
import { RosterHandlers } from './roster-service';
import { RosterView } from './roster-view';
import { RosterStore } from './store/roster-store';
import { Tokens } from './tokens';

export { ROSTER_SETTINGS };

async function start(runtime: Runtime): Promise<RosterHandlers> {
  const config = readSettings(ROSTER_SETTINGS, runtime.env);
  const naming = runtime.peers.getNamingClient();
  const store = new RosterStore(runtime.store, runtime.log);
  const view = new RosterView(store);
  const leases = new Leases(store, naming, config.shortLivedGraceMs);
  const enrolment = new HostEnrolment(store, config.shortLivedGraceMs);
  const tokens = new Tokens(store, config.adminToken);
  const invites = new Invites(store);
  const revocation = new BulkRevocation(store, enrolment, tokens, invites);
  const owners = new Owners(store, revocation);
  const jobs = new ScheduledJobs(
    store,
    naming,
    enrolment,
    tokens,
    revocation,
    owners,
    () => leases.canExpireLeases,
  );
  const policy = new PolicyAdmin(store, runtime.policy, config.policyFile);
  const context = {
    policy,
    runtime,
    config,
    naming,
    store,
    view,
    leases,
    enrolment,
    tokens,
    invites,
    revocation,
    owners,
    jobs,
  };

  const identity = await loadIdentityService(context);
  await policy.applyConfiguredFile();
  await tokens.ensureFirstAdmin();
  await runtime.restore.reconcile('roster', (restore) => reconcileCredentials(context, restore));
  // The empty entry gives an empty roster a revision.
  await store.redis.transact((tx) => store.changes.append(tx, { reported: [] }));
  await jobs.runDueJobs().catch(() => undefined);
  await identity?.start();
  runtime.background.runPeriodically('renewing leases', SECOND / 2, () => leases.renewAndSweep());
  runtime.background.runPeriodically('running scheduled jobs', SECOND / 2, () => jobs.runDueJobs());
  runtime.background.runPeriodically('following the roster', 5 * SECOND, () => view.catchUp());
  runtime.background.runPeriodically('cleaning up after a backup or restore', SECOND, () =>
    cleanUpMaintenance(runtime),
  );
  const { retentionMs } = runtime.config;
  runtime.background.runPeriodically('trimming the change log', Math.min(HOUR, retentionMs / 2), () =>
    store.changes.trimOlderThan(store.redis.now() - retentionMs),
  );

  new Gauge({
    name: 'arda_hosts',
    help: 'Enrolled hosts, by whether they are connected. Every replica gives the whole figure.',
    labelNames: ['connected'],
    registers: [runtime.metrics],
    collect() {
      const connected = view.hostsByName.filter(({ record }) => record.offlineSince === undefined).length;
      this.set({ connected: 'true' }, connected);
      this.set({ connected: 'false' }, view.hosts.size - connected);
    },
  });
  new Gauge({
    name: 'arda_policy_rules',
    help: "The rules in the mesh's policy. Every replica gives the whole figure.",
    registers: [runtime.metrics],
    collect() {
      this.set(runtime.policy.snapshot.ruleCount);
    },
  });
  return new RosterHandlers(context, identity);
}

export const rosterService: ServiceModule = {
  name: 'roster',
  definition: roster.RosterServiceDefinition,
  start,
};
