import { isAdmin, isManager, type Caller } from '@arda/auth';
import { generateId } from '@arda/domain';
import { Log, type Store, type Transaction } from '@arda/redis';
import type { Logger } from 'pino';

/** A `Caller`, a host that enrols, or a part of the mesh, such as `{ name: 'arda' }`. */
export type AuditActor = Pick<Caller, 'name'> & Partial<Pick<Caller, 'id' | 'owner' | 'scopes'>>;

/** Each category has its own stream and length limit, so that events of one cannot displace those of another. */
const CATEGORIES = {
  admin: { keySuffix: '', maxLength: 100_000 },
  manager: { keySuffix: ':managers', maxLength: 100_000 },
  read: { keySuffix: ':reads', maxLength: 100_000 },
  machine: { keySuffix: ':machines', maxLength: 50_000 },
  failure: { keySuffix: ':failures', maxLength: 50_000 },
} as const;

export type AuditCategory = keyof typeof CATEGORIES;

export interface AuditEventInput {
  /** "NOUN.VERB", such as "host.revoke". */
  readonly action: string;
  readonly subject: string;
  /** The owner of `subject`, whose managers may read the event. Omit it for a subject of the whole mesh. */
  readonly owner?: string;
  /** Never a secret or a body. An undefined or empty value is omitted. */
  readonly details?: Readonly<Record<string, string | number | boolean | undefined>>;
  /** By default "admin" or "manager" for an actor with that scope, and "machine" for any other. */
  readonly category?: AuditCategory;
}

/** An audit event in Redis. Events that 0.2.0 stored have only the required fields. */
export interface StoredAuditEvent {
  readonly id?: string;
  readonly actor: string;
  readonly actorId?: string;
  readonly actorOwner?: string;
  readonly action: string;
  readonly subject: string;
  readonly owner?: string;
  readonly details?: Record<string, string>;
}

function getDefaultCategory({ scopes = [] }: AuditActor): AuditCategory {
  return isAdmin({ scopes }) ? 'admin' : isManager({ scopes }) ? 'manager' : 'machine';
}

/** The audit events under one hash tag. `listAuditEvents` reads them. */
export class AuditLog {
  readonly streams: Readonly<Record<AuditCategory, Log<StoredAuditEvent>>>;
  private readonly logger: Logger;

  /** @param key - The key of the "admin" stream, and the prefix of the other streams' keys. */
  constructor(
    private readonly store: Store,
    readonly key: string,
    logger: Logger,
  ) {
    const streams = Object.entries(CATEGORIES).map(([category, { keySuffix, maxLength }]) => [
      category,
      new Log(store, key + keySuffix, { maxLength }),
    ]);
    this.streams = Object.fromEntries(streams) as AuditLog['streams'];
    this.logger = logger.level === 'silent' ? logger : logger.child({}, { level: 'info' });
  }

  /** Adds `event` to `tx`, whose keys must have this log's hash tag, and writes a log line once `tx` commits. */
  record(tx: Transaction, actor: AuditActor, event: AuditEventInput): void {
    const { action, subject, owner, details = {}, category = getDefaultCategory(actor) } = event;
    const stored: StoredAuditEvent = {
      id: generateId(),
      actor: actor.name,
      actorId: actor.id,
      actorOwner: actor.owner,
      action,
      subject,
      owner,
      details: Object.fromEntries(
        Object.entries(details).flatMap(([name, value = '']) => (value === '' ? [] : [[name, `${value}`]])),
      ),
    };
    this.streams[category].append(tx, stored);
    tx.afterCommit(() => this.logger.info({ audit: stored }, 'audit'));
  }

  /** Records `events` in a transaction of their own. Use `record` for an event that accompanies a write. */
  commit(actor: AuditActor, ...events: AuditEventInput[]): Promise<void> {
    return this.store.transact((tx) => events.forEach((event) => this.record(tx, actor, event)));
  }
}
