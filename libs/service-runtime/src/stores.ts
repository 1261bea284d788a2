import { readFileSync } from 'node:fs';
import { TLS_RELOAD_INTERVAL_MS } from '@arda/auth';
import { ArdaError, SECOND } from '@arda/domain';
import { Store, checkFormat, recordRecentReplica, runDueAofRewrite, type RedisTls } from '@arda/redis';
import { getTrustedCas } from '@arda/sdk';
import type { Logger } from 'pino';
import type { BackgroundJobs } from './background';
import type { ServiceName, SharedConfig } from './config';
import { MeshStorage } from './restore/mesh-storage';
import { SERVICE_DATA } from './service-data';

const MAINTENANCE_CONNECT_TIMEOUT_MS = 10 * SECOND;

/** The Redis connections of one process. Services with the same URL share one. */
export class Stores {
  private readonly byUrl = new Map<string, Store>();
  private restoreId = '';
  private tlsOptions: RedisTls | undefined;

  constructor(
    private readonly config: SharedConfig,
    private readonly background: BackgroundJobs,
    private readonly log: Logger,
  ) {}

  /** Returns the connection of `service`, after checking the format of its keys. */
  async getStore(service: ServiceName): Promise<Store> {
    const store = await this.connect(service);
    await checkFormat(store, service, SERVICE_DATA[service].format);
    return store;
  }

  /** Returns the connection of `service`, without reading its keys. */
  async connect(service: ServiceName): Promise<Store> {
    const url = this.getUrl(service);
    return this.byUrl.get(url) ?? this.open(url);
  }

  /** Opens connections of their own to every service's Redis, so that a backup delays no other command. */
  openMeshStorage(): Promise<MeshStorage> {
    return MeshStorage.open(
      (service) => this.getUrl(service),
      async (url) => {
        const signal = AbortSignal.timeout(MAINTENANCE_CONNECT_TIMEOUT_MS);
        return this.createStore(url, signal).catch((error: unknown) => {
          if (!signal.aborted) throw error;
          throw new ArdaError(
            'UNAVAILABLE',
            "Roster cannot reach every service's Redis. Its log has the cause.",
          );
        });
      },
    );
  }

  /** Sets `Store.restoreId` on all present and future connections. */
  setRestoreId(restoreId: string): void {
    this.restoreId = restoreId;
    for (const store of this.all) store.restoreId = restoreId;
  }

  get all(): Store[] {
    return [...this.byUrl.values()];
  }

  get areUp(): boolean {
    return this.all.every((store) => store.uptime.isHealthyFor(0));
  }

  /** Returns TLS options whose `ca` is reloaded from `redisCaFile`. ioredis reads `ca` at each connection. */
  private createTlsOptions(): RedisTls {
    const { redisCaFile } = this.config;
    if (!redisCaFile)
      return {
        get ca() {
          return getTrustedCas();
        },
      };
    const tls = { ca: readFileSync(redisCaFile) };
    this.background.runPeriodically(
      "reloading Redis's CAs",
      TLS_RELOAD_INTERVAL_MS,
      () => (tls.ca = readFileSync(redisCaFile)),
    );
    return tls;
  }

  private getUrl(service: ServiceName): string {
    const { redisUrl, [`${service}RedisUrl` as const]: url = redisUrl } = this.config;
    if (url === undefined)
      throw new ArdaError(
        'BAD_CONFIG',
        `ARDA_REDIS_URL must be set, to say where ${service} keeps its data.`,
      );
    return url;
  }

  private async createStore(url: string, signal?: AbortSignal): Promise<Store> {
    const store = await Store.open(url, {
      tls: (this.tlsOptions ??= this.createTlsOptions()),
      onError: (error) => this.background.warn('the connection to Redis', error),
      signal,
    });
    store.restoreId = this.restoreId;
    return store;
  }

  private async open(url: string): Promise<Store> {
    const store = await this.createStore(url);
    this.byUrl.set(url, store);
    const { durabilityProblem } = store.serverStatus;
    if (durabilityProblem)
      this.log.warn(
        `This Redis has ${durabilityProblem}. Until its replica returns, a crash loses accepted messages.`,
      );
    this.background.runPeriodically("recording Redis's replicas", 10 * SECOND, () =>
      store.read((redis) => recordRecentReplica(redis, store.serverStatus)),
    );
    // Every service does this, so that a rewrite does not depend on the process that erased.
    this.background.runPeriodically("rewriting Redis's append-only file", 2 * SECOND, () =>
      runDueAofRewrite(store, this.background.signal),
    );
    return store;
  }
}
