import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { directoryBlobService } from '@arda/blob-service';
import { startConsole } from '@arda/console-server';
import { deliveryService } from '@arda/delivery-service';
import { ArdaError, HOUR, LOG_FORMAT } from '@arda/domain';
import { getHomePaths } from '@arda/home';
import { messagingService } from '@arda/messaging-service';
import { namingService } from '@arda/naming-service';
import { rosterService } from '@arda/roster-service';
import { parseEndpoint } from '@arda/sdk';
import { serve } from '@arda/service-runtime';
import { pino } from 'pino';
import { LOCK_PROBE_TIMEOUT_MS, tryLock } from './lock';
import { getMeshFiles, usesTls, type MeshFiles, type MeshPlan } from './mesh-files';
import { PrivateRedis } from './redis/private-redis';
import { ensureCertificate } from './tls/authority';

export interface RunMeshOptions {
  /** The environment of the services and the console. ARDA_REDIS_SERVER is required. */
  readonly env: NodeJS.ProcessEnv;
  readonly onMigrationStart: () => void;
  readonly onReady: () => void;
  readonly stopSignal: AbortSignal;
}

const toAsyncDisposable = (resource: { close(): Promise<unknown> }): AsyncDisposable => ({
  [Symbol.asyncDispose]: async () => void (await resource.close()),
});

/** Returns the address, token and TLS variables from `plan`, which override the inherited environment. */
function createComponentEnvironments(
  plan: MeshPlan,
  { tls, redis, blobs }: MeshFiles,
): Record<'services' | 'console', NodeJS.ProcessEnv> {
  const selectIfTls = (file: string): string | undefined => (usesTls(plan) ? file : undefined);
  return {
    services: {
      ARDA_LISTEN: parseEndpoint(plan.listen).target,
      ARDA_ADVERTISE: plan.advertise,
      ARDA_NAMING_ADDRESS: undefined,
      ARDA_DELIVERY_ADDRESS: undefined,
      ARDA_MESSAGING_ADDRESS: undefined,
      ARDA_BLOB_ADDRESS: undefined,
      ARDA_BLOB_DIRECTORY: blobs,
      ARDA_REDIS_URL: `unix://${pathToFileURL(redis.socket).pathname}`,
      ARDA_ROSTER_REDIS_URL: undefined,
      ARDA_NAMING_REDIS_URL: undefined,
      ARDA_MESSAGING_REDIS_URL: undefined,
      ARDA_DELIVERY_REDIS_URL: undefined,
      ARDA_BLOB_REDIS_URL: undefined,
      ARDA_ADMIN_TOKEN: plan.adminToken,
      ARDA_SERVICE_TOKEN: plan.serviceToken,
      ARDA_TLS_CERT_FILE: selectIfTls(tls.certificate),
      ARDA_TLS_KEY_FILE: selectIfTls(tls.key),
      ARDA_TLS_CA_FILE: selectIfTls(tls.ca),
    },
    console: {
      ARDA_LISTEN: `127.0.0.1:${plan.dashboardPort}`,
      ARDA_MESH_ADDRESS: plan.localAddress,
      ARDA_CONSOLE_SECRET: plan.consoleSecret,
      ARDA_CONSOLE_URL: undefined,
      ARDA_TLS_CERT_FILE: undefined,
      ARDA_TLS_KEY_FILE: undefined,
      ARDA_TLS_CA_FILE: selectIfTls(tls.ca),
    },
  };
}

/** Runs a private Redis, the five services and the console until `stopSignal` is aborted. */
export async function runMesh({ env, onMigrationStart, onReady, stopSignal }: RunMeshOptions): Promise<void> {
  const files = getMeshFiles(getHomePaths(env));
  using lock = tryLock(files.lock, LOCK_PROBE_TIMEOUT_MS);
  if (!lock) throw new ArdaError('BAD_CONFIG', 'A mesh runs here already. Run `ardactl status` to see it.');
  const plan = files.plan.read();
  const server = env.ARDA_REDIS_SERVER;
  if (!plan || !server) throw new ArdaError('USAGE', 'Start the mesh with `ardactl up`.');
  files.process.recordPid(process.pid);
  const log = pino(LOG_FORMAT);

  const renewCertificate = async (): Promise<unknown> =>
    usesTls(plan) && ensureCertificate(files.tls, plan.certificateNames);
  await renewCertificate();
  using _renewals = setInterval(() => {
    renewCertificate().catch((error: unknown) =>
      log.error({ err: error }, 'the certificate could not be renewed'),
    );
  }, HOUR);

  await using _redis = await PrivateRedis.start({
    ...files.redis,
    server,
    maxMemory: env.ARDA_REDIS_MAXMEMORY,
    log: (line) => log.info({ service: 'redis' }, line),
  });
  const componentEnvironments = createComponentEnvironments(plan, files);
  const modules = [rosterService, namingService, messagingService, deliveryService, directoryBlobService];
  await using _services = toAsyncDisposable(
    await serve(modules, { ...env, ...componentEnvironments.services }, onMigrationStart),
  );
  await using _console = toAsyncDisposable(await startConsole({ ...env, ...componentEnvironments.console }));

  onReady();
  if (!stopSignal.aborted) await once(stopSignal, 'abort');
}
