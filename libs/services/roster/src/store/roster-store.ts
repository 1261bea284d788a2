import { SECOND } from '@arda/domain';
import { DueQueue, Log, type Store, type Transaction } from '@arda/redis';
import { AuditLog, ROSTER_AUDIT_KEY } from '@arda/service-runtime';
import type { Logger } from 'pino';
import * as keys from './keys';
import type { RosterChange } from './records';

/** The kinds of persistent scheduled job. The comment on each kind describes the job's id. */
export type JobKind =
  | 'expire-invite' // the hash of the invite's code
  | 'expire-token' // the hash of the token's secret
  | 'register-tool' // the hash of the token's secret
  | 'drop-host' // the id of a short-lived host
  | 'revoke-descendants' // the id of a revoked token
  | 'offboard-owner' // the owner's name
  | 'retire'; // the id of a revoked host or token

/** The delay of a job that its handler runs itself. It becomes due only if that replica fails or is slow. */
export const TAKEOVER_DELAY_MS = 5 * SECOND;

/** Roster's Redis connection, with its change log, audit log and job queue. */
export class RosterStore {
  readonly changes: Log<RosterChange>;
  readonly audit: AuditLog;
  private readonly jobs: DueQueue;

  constructor(
    readonly redis: Store,
    log: Logger,
  ) {
    this.changes = new Log(redis, keys.changesKey, { maxLength: 5000, channel: keys.changesChannel });
    this.audit = new AuditLog(redis, ROSTER_AUDIT_KEY, log);
    this.jobs = new DueQueue(redis, keys.jobsKey);
  }

  scheduleJob(tx: Transaction, kind: JobKind, id: string, dueAt: number | undefined): void {
    this.jobs.set(tx, `${kind}:${id}`, dueAt);
  }

  async listDueJobs(limit: number): Promise<[kind: JobKind, id: string][]> {
    return (await this.jobs.listDue(limit)).map((job) => job.split(':') as [JobKind, string]);
  }
}
