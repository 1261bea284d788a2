import { pathToFileURL } from 'node:url';
import { generateTokenSecret } from '@arda/domain';
import { getMeshFiles, redeemInvite } from '@arda/local-mesh';
import { roster } from '@arda/proto';
import { Client, connect, type Connection } from '@arda/sdk';
import {
  SERVICE_NAMES,
  ScriptedHost,
  TestHost,
  TestMachine,
  TestService,
  waitUntil,
  findFreePort,
  getRedisServerPath,
  startRedis,
  startRouter,
  type ServiceName,
} from '@arda/testing';
import { Redis } from 'ioredis';
import type { ProcessIds } from './cpu-meter';
import { createArray, getCyclic } from './measure';
import { getProfilerEnv } from './profiler';
import { getRedisInfoField, getSocketPath } from './redis-info';
import { addAgents } from './traffic';

/** The only settings that differ from the defaults. Durability and every rule stay enabled. */
export const RAISED_LIMITS = {
  ARDA_RATE_LIMIT: '100000000',
  ARDA_RATE_BURST: '100000000',
  ARDA_WAITING_LIMIT: '100000000',
  ARDA_QUOTA: '100GiB',
};

export class BenchMesh implements AsyncDisposable {
  readonly address: string;
  readonly adminToken: string;
  readonly admin: Connection;
  /** A connection with the service token, for internal RPCs. */
  readonly service: Connection;
  readonly redis: Redis;

  private constructor(
    private readonly addressByService: Readonly<Record<ServiceName, string>>,
    { adminToken, serviceToken }: { adminToken: string; serviceToken: string },
    redisUrl: string,
    private readonly servicePidsByName: Readonly<Record<string, number>>,
    private readonly resources: (AsyncDisposable | Disposable)[],
  ) {
    this.address = addressByService.roster;
    this.admin = this.addResource(connect({ address: this.address, token: adminToken }));
    this.adminToken = adminToken;
    this.service = this.addResource(connect({ address: this.address, token: serviceToken }));
    this.redis = new Redis(getSocketPath(redisUrl));
  }

  /** Starts a mesh with `ardactl up`. `env` adds settings, and `raiseLimits` applies `RAISED_LIMITS`. */
  static async startInOneProcess(
    env: NodeJS.ProcessEnv = {},
    { raiseLimits = true } = {},
  ): Promise<BenchMesh> {
    const machine = new TestMachine({
      ...(raiseLimits && RAISED_LIMITS),
      ...getProfilerEnv(),
      ...env,
      ARDA_REDIS_SERVER: await getRedisServerPath(),
    });
    await machine.ardactlJson('up', '--detach', '--listen', '127.0.0.1:0');
    const files = getMeshFiles(machine.paths);
    const { localAddress: address = '', adminToken = '', serviceToken = '' } = files.plan.read() ?? {};
    const addresses = { roster: address, naming: address, messaging: address, delivery: address };
    return new BenchMesh(
      addresses,
      { adminToken, serviceToken },
      pathToFileURL(files.redis.socket).href,
      { services: files.process.pid ?? NaN },
      [machine],
    );
  }

  /** Starts one process for each service. Clients connect to each service directly, with no proxy. */
  static async startInFourProcesses(): Promise<BenchMesh> {
    const redis = await startRedis({ durable: true, kind: 'local' });
    const address = async (): Promise<string> => `127.0.0.1:${await findFreePort()}`;
    const addresses = {
      roster: await address(),
      naming: await address(),
      messaging: await address(),
      delivery: await address(),
    };
    const [adminToken, serviceToken] = [generateTokenSecret(), generateTokenSecret()];
    const env = {
      ...RAISED_LIMITS,
      ...getProfilerEnv(),
      ARDA_REDIS_URL: redis.url,
      ARDA_ADMIN_TOKEN: adminToken,
      ARDA_SERVICE_TOKEN: serviceToken,
      ARDA_NAMING_ADDRESS: addresses.naming,
      ARDA_DELIVERY_ADDRESS: addresses.delivery,
    };
    const services = Object.entries(addresses).map(
      ([name, listen]) => new TestService(name as ServiceName, { ...env, ARDA_LISTEN: listen }),
    );
    await Promise.all(services.map((service) => service.address));
    return new BenchMesh(
      addresses,
      { adminToken, serviceToken },
      redis.url,
      Object.fromEntries(
        Object.keys(addresses).map((name, index) => [name, getCyclic(services, index).process.pid]),
      ),
      [redis, ...services],
    );
  }

  /**
   * Starts `replicaCount` processes of each service, with default limits unless `env` raises them. A proxy
   * in this process balances each method's calls round-robin, for clients and between services.
   */
  static async startWithReplicas(replicaCount: number, env: NodeJS.ProcessEnv = {}): Promise<BenchMesh> {
    const redis = await startRedis({ durable: true, kind: 'local' });
    const callCounts = new Map<string, number>();
    const router = await startRouter((path) => {
      const callCount = callCounts.get(path) ?? 0;
      callCounts.set(path, callCount + 1);
      const candidates = replicas.filter(({ name }) => path.startsWith(`/arda.${name}.`));
      return getCyclic(candidates, callCount).service.address;
    });
    const { address } = router;
    const [adminToken, serviceToken] = [generateTokenSecret(), generateTokenSecret()];
    const serviceEnv = {
      ...getProfilerEnv(),
      ARDA_LISTEN: '127.0.0.1:0',
      ARDA_REDIS_URL: redis.url,
      ARDA_ADMIN_TOKEN: adminToken,
      ARDA_SERVICE_TOKEN: serviceToken,
      ARDA_NAMING_ADDRESS: address,
      ARDA_DELIVERY_ADDRESS: address,
      ...env,
    };
    const replicas = SERVICE_NAMES.flatMap((name) =>
      createArray(replicaCount, (index) => ({
        name,
        label: `${name}-${index + 1}`,
        service: new TestService(name, serviceEnv),
      })),
    );
    await Promise.all(replicas.map(({ service }) => service.address));
    return new BenchMesh(
      { roster: address, naming: address, messaging: address, delivery: address },
      { adminToken, serviceToken },
      redis.url,
      Object.fromEntries(replicas.map(({ label, service }) => [label, service.process.pid])),
      [redis, router, ...replicas.map(({ service }) => service)],
    );
  }

  get servicePids(): number[] {
    return Object.values(this.servicePidsByName);
  }

  /** Returns the ids of this process, of the services and of Redis. */
  async getProcessIds(): Promise<ProcessIds> {
    return {
      node: { clients: process.pid, ...this.servicePidsByName },
      native: { Redis: [await this.getRedisInfo('process_id')] },
    };
  }

  getRedisInfo(field: string): Promise<number> {
    return getRedisInfoField(this.redis, field);
  }

  /** Creates a token that may send, and returns its secret once `NAME@api` resolves. */
  async createToolToken(name: string, owner?: string): Promise<string> {
    const { secret } = await this.admin.roster.createToken({ name, owner, scopes: [roster.Scope.SEND] });
    using naming = connect({ address: this.addressByService.naming, token: secret });
    await waitUntil(() => naming.naming.resolve({ address: `${name}@api` }));
    return secret;
  }

  async createTool(
    name: string,
    { serviceName = 'messaging', owner }: { serviceName?: ServiceName; owner?: string } = {},
  ): Promise<Client> {
    const secret = await this.createToolToken(name, owner);
    return this.addResource(new Client({ address: this.addressByService[serviceName], token: secret }));
  }

  /**
   * Creates a host that this process simulates over the API, with `agents` agents that confirm every
   * message.
   */
  async createScriptedHost(name: string, agents: number): Promise<ScriptedHost> {
    const host = this.addResource(await ScriptedHost.enrol(this, name));
    await addAgents(host, agents);
    return host;
  }

  /** Creates a host with a real daemon. */
  async createDaemonHost(name: string): Promise<TestHost> {
    const { invite } = await this.admin.roster.createInvite({ host: name });
    const host = this.addResource(
      new TestHost(await redeemInvite(invite), this.admin, {
        env: getProfilerEnv(),
      }),
    );
    await host.startDaemon();
    return host;
  }

  addResource<Part extends AsyncDisposable | Disposable>(resource: Part): Part {
    this.resources.push(resource);
    return resource;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.redis.disconnect();
    for (const resource of this.resources.reverse())
      await (Symbol.asyncDispose in resource ? resource[Symbol.asyncDispose]() : resource[Symbol.dispose]());
  }
}
