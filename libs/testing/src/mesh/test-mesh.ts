import { join } from 'node:path';
import { generateTokenSecret } from '@arda/domain';
import { redeemInvite } from '@arda/local-mesh';
import { connect, type Connection } from '@arda/sdk';
import { createEmptyEnvironment } from '../empty-environment';
import { startRedis } from '../redis/start-redis';
import type { RedisOptions, TestRedis } from '../redis/test-redis';
import type { Faults } from './faults';
import { startRouter } from './router';
import { TestHost, type HostOptions } from './test-host';
import { SERVICE_NAMES, TestService, type ServiceName } from './test-service';

export interface MeshOptions {
  /** Settings for all services. */
  readonly env?: NodeJS.ProcessEnv;
  readonly redis?: RedisOptions;
  /** The number of blob replicas, which take each method's calls in turn. 1 by default. */
  readonly blobReplicaCount?: number;
}

export interface TestMesh extends AsyncDisposable {
  /** The router's address, to which daemons and tools connect. */
  readonly address: string;
  readonly adminToken: string;
  readonly serviceToken: string;
  readonly admin: Connection;
  readonly redis: TestRedis;
  /** Blob starts at its first call or the first use of `services.blob`, because few tests need it. */
  readonly services: Readonly<Record<ServiceName | 'blob', TestService>>;
  /** The blob service's directory, unless `env` sets a bucket. */
  readonly blobDirectory: string;
  /** Injects faults between clients and services. */
  readonly faults: Faults;
  /** Injects faults between services. */
  readonly internalFaults: Faults;
  /** Returns the blob replicas, and starts them if they have not been started. */
  getBlobReplicas(): readonly TestService[];
  /** Opens a connection with `token`, which is closed when the mesh is disposed. */
  connect(token?: string): Connection;
  addHost(name: string, options?: HostOptions): Promise<TestHost>;
  /** Returns the output of the services and of each host's latest daemon. */
  getLogs(): string;
}

/** Registers `resource` for disposal in reverse order, and returns it. */
type TrackResource = <Resource extends AsyncDisposable>(resource: Resource) => Resource;

async function startComponents(
  options: MeshOptions,
  track: TrackResource,
): Promise<Omit<TestMesh, keyof AsyncDisposable>> {
  const environment = track(createEmptyEnvironment());
  const redis = track(await startRedis(options.redis));
  const blobCallCounts = new Map<string, number>();
  function route(path: string): Promise<string> {
    if (!path.startsWith('/arda.blob.'))
      return services[SERVICE_NAMES.find((name) => path.startsWith(`/arda.${name}.`)) ?? 'roster'].address;
    const [replicas, callCount] = [getBlobReplicas(), blobCallCounts.get(path) ?? 0];
    blobCallCounts.set(path, callCount + 1);
    return (replicas[callCount % replicas.length] as TestService).address;
  }
  const [router, internalRouter] = [track(await startRouter(route)), track(await startRouter(route))];
  const [adminToken, serviceToken] = [generateTokenSecret(), generateTokenSecret()];
  const env = {
    ...environment.env,
    ARDA_LISTEN: '127.0.0.1:0',
    ARDA_ADVERTISE: router.address,
    ARDA_REDIS_URL: redis.url,
    ARDA_ADMIN_TOKEN: adminToken,
    ARDA_SERVICE_TOKEN: serviceToken,
    ARDA_NAMING_ADDRESS: internalRouter.address,
    ARDA_DELIVERY_ADDRESS: internalRouter.address,
    ARDA_MESSAGING_ADDRESS: internalRouter.address,
    ARDA_BLOB_ADDRESS: internalRouter.address,
    ARDA_BLOB_DIRECTORY: join(environment.directory, 'blobs'),
    ...options.env,
  };
  const services = Object.fromEntries(
    SERVICE_NAMES.map((name) => [name, track(new TestService(name, env))]),
  ) as TestMesh['services'];
  let blobReplicas: TestService[] = [];
  function getBlobReplicas(): readonly TestService[] {
    const length = options.blobReplicaCount ?? 1;
    if (blobReplicas.length === 0)
      blobReplicas = Array.from({ length }, () => track(new TestService('blob', env)));
    return blobReplicas;
  }
  Object.defineProperty(services, 'blob', { get: () => getBlobReplicas()[0] });
  await Promise.all(Object.values(services).map((service) => service.address));

  function connectWith(token?: string): Connection {
    const connection = connect({ address: router.address, token });
    track({ [Symbol.asyncDispose]: () => Promise.resolve(connection.close()) });
    return connection;
  }
  const admin = connectWith(adminToken);
  const hosts: TestHost[] = [];

  return {
    address: router.address,
    adminToken,
    serviceToken,
    admin,
    redis,
    services,
    blobDirectory: env.ARDA_BLOB_DIRECTORY,
    faults: router.faults,
    internalFaults: internalRouter.faults,
    getBlobReplicas,
    connect: connectWith,
    async addHost(name, hostOptions = {}) {
      const { invite } = await admin.roster.createInvite({ host: name, owner: hostOptions.owner });
      const host = track(new TestHost(await redeemInvite(invite), admin, hostOptions));
      hosts.push(host);
      if (hostOptions.start !== false) await host.startDaemon();
      return host;
    },
    getLogs: () =>
      [
        ...[...Object.values(services), ...blobReplicas].map((service) => service.process),
        ...hosts.map((host) => host.daemon),
      ]
        .map((running) => running?.log)
        .join('\n'),
  };
}

/** Starts the services from dist/ as separate processes, behind one router, with a dedicated Redis. */
export async function startTestMesh(options: MeshOptions = {}): Promise<TestMesh> {
  const resources: AsyncDisposable[] = [];
  async function disposeAll(): Promise<void> {
    for (const resource of resources.splice(0).reverse()) await resource[Symbol.asyncDispose]();
  }
  try {
    const mesh = await startComponents(options, (resource) => (resources.push(resource), resource));
    return { ...mesh, [Symbol.asyncDispose]: disposeAll };
  } catch (error) {
    await disposeAll();
    throw error;
  }
}
