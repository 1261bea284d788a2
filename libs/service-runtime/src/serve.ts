import { setTimeout as sleep } from 'node:timers/promises';
import { Authenticator, METHOD_ACCESS, REVOCATION_CHANNEL, readTokenOwners } from '@arda/auth';
import { ArdaError, SECOND } from '@arda/domain';
import type { MigrationListener } from '@arda/redis';
import { parseEndpoint, retryCall } from '@arda/sdk';
import { PolicyCache } from '@arda/policy';
import type { Server } from 'nice-grpc';
import { HealthDefinition, HealthServiceImpl, HealthState } from 'nice-grpc-server-health';
import { Registry } from 'prom-client';
import { addService } from './add-service';
import { AuditLog } from './audit/audit-log';
import { AuthenticationFailures, FAILURE_WINDOW_MS, ROSTER_AUDIT_KEY } from './audit/authentication-failures';
import { BackgroundJobs } from './background';
import { SHARED_SETTINGS, type SharedConfig } from './config';
import { createGrpcServer, createServerCredentials, listen } from './listeners';
import { createLocalClient } from './local-client';
import { createLogger } from './logger';
import { serveMetrics } from './metrics-server';
import {
  authorizeCalls,
  checkAccess,
  mapErrors,
  measureCalls,
  toCallError,
  type Audience,
} from './middleware';
import { PeerDirectory } from './peers';
import { measureProcess } from './process-metrics';
import { addReflection } from './reflection';
import { restartOnRestore, type RunningServices, type ServicesStart } from './restore/restart-on-restore';
import { RestoreParticipant } from './restore/restore-participant';
import type { ServiceModule } from './runtime';
import { readSettings } from './settings';
import { Stores } from './stores';
import type { Tracing } from './tracing/trace-messages';

/** Each service starts before the services that call it at start-up. */
const START_ORDER = ['naming', 'delivery', 'roster', 'messaging', 'blob'];
const DRAIN_TIMEOUT_MS = 5 * SECOND;
/** The health service name for readiness. The empty name reports liveness, which a Redis outage does not affect. */
const READINESS = 'readiness';

const getFullServiceName = (service: string): string =>
  `arda.${service}.v1.${service.replace(/^./, (first) => first.toUpperCase())}Service`;

/** Imports and starts OpenTelemetry if `tracesUrl` is set. Otherwise returns undefined. */
async function loadTracing(
  { tracesUrl, traceSampleRatio }: SharedConfig,
  names: string[],
): Promise<Tracing | undefined> {
  if (!tracesUrl) return undefined;
  const { traceMessages } = await import('./tracing/trace-messages');
  return traceMessages({
    url: tracesUrl,
    sampleRatio: traceSampleRatio,
    serviceName: ['arda', ...names].join('-'),
  });
}

/**
 * Starts `modules` on one port, with the settings in `env`.
 * @param onMigrationStart - Called when a service starts to migrate its keys, which delays the result.
 */
export function serve(
  modules: readonly ServiceModule[],
  env: NodeJS.ProcessEnv,
  onMigrationStart?: () => void,
): Promise<RunningServices> {
  return restartOnRestore((start) => startServices(modules, env, start, onMigrationStart));
}

async function startServices(
  modules: readonly ServiceModule[],
  env: NodeJS.ProcessEnv,
  { superseded, previousAddress }: ServicesStart,
  onMigrationStart?: () => void,
): Promise<RunningServices> {
  const config = readSettings(SHARED_SETTINGS, env);
  const credentials = createServerCredentials(config);
  const log = createLogger(config.logLevel);
  const background = new BackgroundJobs(log);
  const stores = new Stores(config, background, log);
  const peers = new PeerDirectory(config);
  const metrics = new Registry();
  const health = HealthState();
  const services = modules.map(({ name }) => name);
  const tracing = await loadTracing(config, services);
  const callMetrics = measureCalls(metrics);
  const mainAudience = config.peerListen ? 'clients' : 'all';
  const [server, peerServer, healthServer] = [
    createServer(mainAudience),
    createServer('services'),
    createServer('all'),
  ];
  const migrationListener: MigrationListener = {
    onStart(migration) {
      log.info(migration, 'migration started');
      onMigrationStart?.();
    },
    onFinish: (migration) => log.info(migration, 'migration finished'),
  };
  let address = '';
  // Assigned before any method that needs a token is served.
  let authenticator: Authenticator;
  let authenticationFailures: AuthenticationFailures;
  let restore: RestoreParticipant;

  function createServer(audience: Audience): Server {
    return createGrpcServer(async (path, authorization, peer) => {
      try {
        await restore.checkAccess(authorization);
        if (METHOD_ACCESS.get(path) === 'public') return undefined;
        checkAccess(audience, path, await authenticator.authenticate(authorization));
        return undefined;
      } catch (error) {
        const refusal = toCallError(error, path, log);
        callMetrics.countRefusal(path, refusal);
        authenticationFailures.record(refusal, path, peer);
        return refusal;
      }
    });
  }

  function setReady(ready: boolean): void {
    for (const name of [READINESS, ...services.map(getFullServiceName)])
      health.setStatus(ready ? 'healthy' : 'unhealthy', name);
  }

  /** Retries `step` after transient errors, because Redis may be loading or failing over during start-up. */
  function retryStartupStep<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    return retryCall(async () => step(), {
      signal: superseded.signal,
      onError: (error) => background.warn('starting', error),
    });
  }

  async function close(): Promise<void> {
    setReady(false);
    const stopped = background.stop(new ArdaError('UNAVAILABLE', 'This replica is shutting down.'));
    // An unresponsive client never closes its stream, so graceful shutdown is limited to `DRAIN_TIMEOUT_MS`.
    await Promise.race([
      Promise.all([stopped, server.shutdown(), peerServer.shutdown()]).then(() =>
        tracing?.close().catch((error: unknown) => log.warn({ error }, 'sending the last traces failed')),
      ),
      sleep(DRAIN_TIMEOUT_MS, undefined, { ref: false }),
    ]);
    for (const each of [server, peerServer, healthServer]) each.forceShutdown();
    peers.close();
    for (const store of stores.all) store.close();
  }

  try {
    // The health server starts first, so that a process that waits for Redis is live but not ready.
    setReady(false);
    for (const each of [server, healthServer]) each.add(HealthDefinition, HealthServiceImpl(health));
    if (config.healthListen) await listen(healthServer, parseEndpoint(config.healthListen));

    restore = await retryStartupStep(() => RestoreParticipant.join(stores, config.serviceTokens));
    restore.watch(background, () => superseded.abort());
    await retryStartupStep(() => restore.waitForSwap(services.includes('roster')));

    const tokenStore = await retryStartupStep(() => stores.getStore('roster'));
    const policy = await retryStartupStep(() => PolicyCache.open(tokenStore, background.signal));
    background.runPeriodically('refreshing the policy', SECOND, policy.refresh);
    authenticator = new Authenticator(tokenStore, config.serviceTokens, (group, owner) =>
      policy.snapshot.listOwnerGroups(owner).includes(group),
    );
    background.runPeriodically('checking tokens', SECOND, async () => {
      const revocations = tokenStore.notifications.subscribeWithPolling(
        REVOCATION_CHANNEL,
        2 * SECOND,
        background.signal,
      );
      while (!(await revocations.next()).done)
        await authenticator
          .revalidateTokens()
          .catch((error: unknown) => background.warn('checking tokens', error));
    });

    authenticationFailures = new AuthenticationFailures(
      new AuditLog(tokenStore, ROSTER_AUDIT_KEY, log),
      (error) => background.warn('auditing a failed authentication', error),
    );
    background.runPeriodically('auditing failed authentications', FAILURE_WINDOW_MS, () =>
      authenticationFailures.endWindow(),
    );

    const routes = [[server, mainAudience] as const, [peerServer, 'services'] as const].map(
      ([each, audience]) => ({
        server: each,
        mapErrors: mapErrors(log),
        measure: callMetrics.middleware,
        authorize: authorizeCalls(authenticator, background.signal, audience, authenticationFailures),
        trace: tracing?.middleware,
      }),
    );
    for (const module of modules.toSorted(
      (a, b) => START_ORDER.indexOf(a.name) - START_ORDER.indexOf(b.name),
    )) {
      const { name, definition } = module;
      const store = await retryStartupStep(() => stores.getStore(name));
      const runtime = {
        env,
        config,
        store,
        log,
        peers,
        policy,
        background,
        metrics,
        migrationListener,
        readTokenOwners: () => readTokenOwners(tokenStore),
        restore,
        openMeshStorage: () => stores.openMeshStorage(),
        getAddress: () => address,
      };
      const handlers = await retryStartupStep(() => module.start(runtime));
      for (const route of routes) addService(route, definition, handlers);
      peers.local[name] = createLocalClient<never>(definition, handlers, background.signal);
    }

    // Reflection lists all five services, because a proxy may route the request to any of them.
    addReflection(server, START_ORDER.map(getFullServiceName));

    measureProcess(metrics, stores, config);
    if (config.metricsListen)
      await serveMetrics(metrics, parseEndpoint(config.metricsListen), config, background);

    if (config.peerListen) await listen(peerServer, parseEndpoint(config.peerListen), credentials);
    // After a restore, a port that the system had assigned is used again.
    const endpoint = previousAddress ? parseEndpoint(previousAddress) : config.listen;
    address = await listen(server, endpoint, credentials);
    background.runPeriodically('checking health', SECOND, () => setReady(stores.areUp));
  } catch (error) {
    await close();
    throw error;
  }
  log.info({ address, services }, 'serving');
  return { address, close, [Symbol.asyncDispose]: close };
}
