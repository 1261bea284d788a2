import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, SECOND, getOrCreate } from '@arda/domain';
import { getModeKey } from './backup/mode-key';
import { createRestoreRunningError } from './backup/restore-error';
import { awaitReply, combineWrites, createClient, type RedisClient, type RedisTls } from './client';
import { FieldReader } from './field-reader';
import commitScript from './lua/commit.lua';
import { waitForReplicas } from './replicas';
import { checkRequirements } from './requirements';
import { Notifications } from './notifications';
import { UptimeTracker } from './uptime-tracker';
import type { Table } from './table';
import { Transaction, type Commit } from './transaction';
import { readServerStatus, type RedisServerStatus } from './server-status';

const MAX_ATTEMPTS = 50;
/** How often a commit is retried while the start of a backup pauses commits. */
const PAUSE_POLL_MS = 2;

type ScriptCommand = (
  keyCount: number,
  keys: readonly string[],
  args: readonly (string | number)[],
) => Promise<unknown>;

export interface StoreOptions {
  readonly tls?: RedisTls;
  readonly onError: (error: unknown) => void;
  /** Aborts the wait for the first connection. */
  readonly signal?: AbortSignal;
}

/**
 * A Redis connection with reads, transactions, notifications and the server's clock. Failed commands throw
 * `UNAVAILABLE`.
 */
export class Store {
  readonly notifications: Notifications;
  readonly uptime = new UptimeTracker();
  /** The latest restore that this process knows. During any other, its commits are refused. */
  restoreId = '';
  private bytesSinceRefresh = 0;
  private readonly refreshTimer: NodeJS.Timeout;
  private readonly fields: FieldReader;
  private readonly scriptNames = new Map<string, string>();

  private constructor(
    private readonly client: RedisClient,
    private readonly subscriber: RedisClient,
    public serverStatus: RedisServerStatus,
  ) {
    this.fields = new FieldReader(client);
    this.notifications = new Notifications(subscriber);
    this.refreshTimer = setInterval(() => void this.refreshServerStatus().catch(() => undefined), SECOND);
  }

  /**
   * Connects to `url`, and waits until Redis is ready.
   * @throws ArdaError `BAD_CONFIG` if `url` is malformed or the server fails `checkRequirements`.
   */
  static async open(url: string, { tls, onError, signal }: StoreOptions): Promise<Store> {
    const clients = [createClient(url, tls), createClient(url, tls)] as const;
    try {
      await Promise.all(
        clients.map(async (client) => {
          client.on('error', onError);
          client.connect().catch(() => undefined);
          while (client.status !== 'ready') await sleep(5, undefined, { signal });
        }),
      );
      return new Store(...clients, await checkRequirements(clients[0], url));
    } catch (error) {
      for (const client of clients) client.disconnect();
      throw error;
    }
  }

  /** Redis's time in milliseconds, so that no process's clock matters. */
  now(): number {
    return Math.round(performance.now() + this.serverStatus.clockOffset);
  }

  /** The fraction of maxmemory in use, including this process's writes since the last status refresh. */
  get memoryUsageRatio(): number {
    return (this.serverStatus.usedBytes + this.bytesSinceRefresh) / this.serverStatus.maxBytes;
  }

  async refreshServerStatus(): Promise<void> {
    const counted = this.bytesSinceRefresh;
    this.serverStatus = await readServerStatus(this.client, this.serverStatus);
    this.bytesSinceRefresh = Math.max(0, this.bytesSinceRefresh - counted);
    this.uptime.recordSuccess();
  }

  read<Reply>(command: (redis: RedisClient) => Promise<Reply>): Promise<Reply> {
    return awaitReply(command(this.client));
  }

  /** Runs the Lua script `source` on `keys`, which must share a hash slot, and returns its reply. */
  runScript<Reply>(
    source: string,
    keys: readonly string[],
    args: readonly (string | number)[],
  ): Promise<Reply> {
    const name = getOrCreate(this.scriptNames, source, () => {
      const newName = `ardaScript${this.scriptNames.size}`;
      this.client.defineCommand(newName, { lua: source });
      return newName;
    });
    combineWrites(this.client);
    const command = Reflect.get(this.client, name) as ScriptCommand;
    return awaitReply(command.call(this.client, keys.length, keys, args)) as Promise<Reply>;
  }

  async getMany<Row>(table: Table<Row>, ids: readonly string[]): Promise<(Row | undefined)[]> {
    const found = await this.fields.read(table.key, ids);
    return ids.map((id, index) => {
      const stored = found[index];
      return stored ? table.decode(stored, id) : undefined;
    });
  }

  async get<Row>(table: Table<Row>, id: string): Promise<Row | undefined> {
    return (await this.getMany(table, [id]))[0];
  }

  /** Returns all rows of `table` by id. Use only for a table of bounded size. */
  async getAll<Row>(table: Table<Row>): Promise<Map<string, Row>> {
    const found = await this.read((redis) => redis.hgetall(table.key));
    return new Map(Object.entries(found).map(([id, stored]) => [id, table.decode(stored, id)]));
  }

  /**
   * Runs `body` and commits its writes, retrying if a row that `body` read has changed. `body` must have no other side
   * effects. An error from `body` is rethrown only if its reads are still valid.
   */
  async transact<Result>(body: (tx: Transaction) => Result | Promise<Result>): Promise<Result> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      if (attempt > 1) await sleep(Math.random() * attempt * 2);
      const tx = new Transaction((key, ids) => this.fields.read(key, ids), this.now(), attempt === 0);
      let result: Result;
      try {
        result = await body(tx);
      } catch (error) {
        if ((error instanceof ArdaError && error.transient) || (await this.commit(tx.toCommit(false))))
          throw error;
        continue;
      }
      if (!(await this.commit(tx.toCommit(true)))) continue;
      tx.notifyCommitListeners();
      return result;
    }
    throw new ArdaError('UNAVAILABLE', 'Too many callers are changing the same thing at once. Try again.');
  }

  close(): void {
    clearInterval(this.refreshTimer);
    this.client.disconnect();
    this.subscriber.disconnect();
  }

  private async commit({ keys, args }: Commit): Promise<boolean> {
    if (keys.length === 0) return true;
    for (const argument of args) this.bytesSinceRefresh += typeof argument === 'number' ? 0 : argument.length;
    keys.push(getModeKey(keys[0] as string));
    args.push(this.restoreId);
    let reply: string;
    while ((reply = await this.runScript<string>(commitScript, keys, args)) === 'paused')
      await sleep(PAUSE_POLL_MS);
    if (reply === 'fenced') throw createRestoreRunningError();
    if (reply !== 'committed') return false;
    await awaitReply(waitForReplicas(this.client, keys[0] as string, this.serverStatus));
    return true;
  }
}
