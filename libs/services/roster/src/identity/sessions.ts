import { randomBytes } from 'node:crypto';
import {
  REVOCATION_CHANNEL,
  hasSameRights,
  isHost,
  sessionRecords,
  tokenRecords,
  type Caller,
  type SessionRecord,
} from '@arda/auth';
import { ArdaError, DAY, TOKEN_SECRET, checkHostName, generateId, quote, sha256Hex } from '@arda/domain';
import { getEnumName, parseEnumName, roster } from '@arda/proto';
import { DueQueue, type Transaction } from '@arda/redis';
import type { RosterContext } from '../context';
import * as keys from '../store/keys';
import { createIdentityRefusedError } from './claim-rules';
import type { MappedIdentity, OwnerBindings } from './owner-bindings';

export interface SessionRequest {
  /** The hash of the secret that the client chose. */
  readonly secretHash: string;
  /** The requested name of a host. Empty for an API token. */
  readonly host: string;
  /** For an API token, how long the session lasts at most. */
  readonly maxAgeMs: number;
  /** Whether to refuse a secret that has no session, in place of creating one. */
  readonly renewOnly?: boolean;
}

/** A session, with the host or API token as which it acts. */
export interface OpenSession {
  readonly session: SessionRecord;
  readonly token: Caller;
}

export type SessionDependencies = Pick<RosterContext, 'runtime' | 'store' | 'enrolment' | 'tokens' | 'jobs'>;

const TOKEN_NAME_PREFIX_LENGTH = 21;
const TOKEN_NAME_HASH_LENGTH = 10;

/**
 * Returns the hash of the client's `secret`, and checks the requested `host` name.
 * @throws ArdaError `INVALID_ARGUMENT`, `INVALID_NAME` or `RESERVED_NAME`.
 */
export function parseSessionRequest({ token, host }: { token: string; host: string }): {
  secretHash: string;
  host: string;
} {
  if (!TOKEN_SECRET.test(token))
    throw new ArdaError(
      'INVALID_ARGUMENT',
      'token must be "arda_" followed by 43 random URL-safe characters.',
    );
  if (host !== '') checkHostName(host);
  return { secretHash: sha256Hex(token), host };
}

/** Returns the name of the API token of `identity`, which all of its sessions share. */
function getTokenName({ issuer, subject, owner }: MappedIdentity): string {
  const prefix = /[a-z][a-z0-9-]*/.exec(owner.replace(/[._]/g, '-'))?.[0] ?? issuer.name;
  const digest = sha256Hex(JSON.stringify([issuer.url, subject, owner]));
  return `${prefix.slice(0, TOKEN_NAME_PREFIX_LENGTH)}-${digest.slice(0, TOKEN_NAME_HASH_LENGTH)}`;
}

/** Returns a key for `tokenRecords` that is the hash of no known secret. */
const generateTokenHash = (): string => randomBytes(32).toString('hex');

const belongsTo = ({ identity, owner }: Caller, mapped: MappedIdentity): boolean =>
  identity?.issuer === mapped.issuer.url && identity.subject === mapped.subject && owner === mapped.owner;

/**
 * Returns the scopes of a session of `identity` for a host, or else for an API token.
 * @throws ArdaError `IDENTITY_REFUSED` if its rule gives none.
 */
function selectScopes({ scopes, subject }: MappedIdentity, isForHost: boolean): roster.Scope[] {
  const names = new Set(scopes.filter((name) => (name === 'host') === isForHost));
  if (names.size > 0) return [...names].flatMap((name) => parseEnumName(roster.Scope, name) ?? []);
  throw createIdentityRefusedError(
    `The rule that matches the subject ${quote(subject)} gives ${isForHost ? 'no scope "host"' : 'only the scope "host"'}.`,
  );
}

/** Creates, extends, lapses and deletes sessions, with their hosts and API tokens. */
export class Sessions {
  /** The hash of each session's secret, by the time of its next renewal or check. */
  readonly dueQueue: DueQueue;

  constructor(
    private readonly context: SessionDependencies,
    private readonly bindings: OwnerBindings,
  ) {
    this.dueQueue = new DueQueue(context.store.redis, keys.dueSessionsKey);
  }

  /** Returns the session of `secretHash`, or undefined if it or its host or token does not exist. */
  async load(tx: Transaction, secretHash: string): Promise<OpenSession | undefined> {
    const session = await tx.get(sessionRecords, secretHash);
    const token = session && (await tx.get(tokenRecords, session.tokenHash));
    return token && (session.endsAt ?? Infinity) > tx.now ? { session, token } : undefined;
  }

  /**
   * Gives the secret of `request` access as `identity`, for the issuer's `lifetime`. A secret that has a session
   * keeps its host or token.
   * @throws ArdaError `IDENTITY_REFUSED`, `OWNER_OFFBOARDED`, or `UNAUTHENTICATED` for `renewOnly`.
   */
  async open(tx: Transaction, identity: MappedIdentity, request: SessionRequest): Promise<OpenSession> {
    const { secretHash, host, maxAgeMs, renewOnly } = request;
    const existing = await this.load(tx, secretHash);
    if (!existing && renewOnly)
      throw new ArdaError('UNAUTHENTICATED', 'The host or token of this secret has been revoked.');
    if (existing && !belongsTo(existing.token, identity)) {
      throw createIdentityRefusedError(
        `"${existing.token.name}" belongs to another identity, or to another owner than "${identity.owner}".`,
      );
    }
    if (await tx.get(tokenRecords, secretHash))
      throw new ArdaError('INVALID_ARGUMENT', 'token must be a new secret, or that of an earlier sign-in.');
    const isForHost = existing ? isHost(existing.token) : host !== '';
    const scopes = selectScopes(identity, isForHost);
    await this.bindings.admitIdentity(tx, identity);

    const endsAt = isForHost ? undefined : tx.now + maxAgeMs;
    const tokenHash =
      endsAt === undefined
        ? (existing?.session.tokenHash ?? (await this.addHost(tx, identity, host)))
        : await this.putToken(tx, identity, scopes, endsAt);
    const expiresAt = Math.min(tx.now + identity.issuer.lifetimeMs, endsAt ?? Infinity);
    const session = {
      tokenHash,
      scopes,
      group: isForHost ? undefined : identity.managedGroup,
      expiresAt,
      endsAt,
    };
    tx.put(sessionRecords, secretHash, session);
    this.scheduleCheck(tx, secretHash, session);
    const token = (await tx.get(tokenRecords, tokenHash)) as Caller;
    const isPerson = identity.issuer.clientId !== undefined;
    if (!existing || (isPerson && !renewOnly)) this.recordEvent(tx, token, 'session.start', isPerson);
    return { session, token };
  }

  /** Registers the address of the session's token with naming, and returns the token with the session's rights. */
  async activateToken({ session, token }: OpenSession): Promise<Caller> {
    if (!isHost(token) && token.handle === undefined)
      await this.context.jobs.tryRunJob('register-tool', session.tokenHash);
    return { ...token, scopes: session.scopes, group: session.group, expiresAt: session.expiresAt };
  }

  /** Ends the access of a person's session now. The session stays, so that a renewal or a sign-in restores it. */
  lapse(tx: Transaction, secretHash: string, { session, token }: OpenSession, cause: string): void {
    if (session.expiresAt <= tx.now) return;
    // Replicas' estimates of Redis's time differ slightly.
    tx.put(sessionRecords, secretHash, { ...session, expiresAt: 0 });
    tx.publish(REVOCATION_CHANNEL);
    this.recordEvent(tx, token, 'session.lapse', true, cause);
  }

  /** Deletes the session of `secretHash`, even if it has lapsed, and revokes its host if it has one. */
  async signOut(secretHash: string): Promise<void> {
    const { store, enrolment, jobs } = this.context;
    const hostId = await store.redis.transact(async (tx) => {
      const opened = await this.load(tx, secretHash);
      if (!opened) return undefined;
      const { token } = opened;
      const host = isHost(token) ? await tx.get(keys.hosts, token.id) : undefined;
      if (host) await enrolment.remove(tx, host, token);
      else this.recordEvent(tx, token, 'session.end', false);
      this.remove(tx, secretHash);
      tx.publish(REVOCATION_CHANNEL);
      return host?.id;
    });
    if (hostId !== undefined) await jobs.tryRunJob('retire', hostId);
  }

  remove(tx: Transaction, secretHash: string): void {
    tx.remove(sessionRecords, secretHash);
    tx.remove(keys.renewals, secretHash);
    this.dueQueue.set(tx, secretHash, undefined);
  }

  /** Schedules the check that deletes `session` once it has ended, or once its host or token is revoked. */
  scheduleCheck(tx: Transaction, secretHash: string, { endsAt = Infinity }: SessionRecord): void {
    this.dueQueue.set(tx, secretHash, Math.min(endsAt, tx.now + DAY));
  }

  /** Enrols a host for `identity`, and returns its key in `tokenRecords`. */
  private async addHost(
    tx: Transaction,
    { issuer, subject, owner }: MappedIdentity,
    name: string,
  ): Promise<string> {
    const { store, enrolment } = this.context;
    const shortLived = issuer.clientId === undefined;
    const needsSuffix =
      shortLived ||
      (await tx.get(keys.hostIdsByName, name)) !== undefined ||
      [...(await store.redis.getAll(keys.invites)).values()].some(({ host }) => host === name);
    const tokenHash = generateTokenHash();
    const identity = { issuer: issuer.url, subject };
    await enrolment.add(tx, { name, owner, tokenHash, shortLived, identity }, needsSuffix);
    return tokenHash;
  }

  /**
   * Creates or extends the API token of `mapped`, and returns its key in `tokenRecords`. The token outlives its
   * last session by the retention period, so that its tasks and their results do too.
   */
  private async putToken(
    tx: Transaction,
    mapped: MappedIdentity,
    scopes: readonly roster.Scope[],
    endsAt: number,
  ): Promise<string> {
    const { runtime, store, tokens } = this.context;
    const { owner, managedGroup: group } = mapped;
    const name = getTokenName(mapped);
    const storedHash = await tx.get(keys.tokenHashesByName, name);
    const stored = storedHash === undefined ? undefined : await tx.get(tokenRecords, storedHash);
    if (stored && !belongsTo(stored, mapped))
      throw new ArdaError(
        'NAME_TAKEN',
        `Another token is named "${name}". Ask the mesh's admin to revoke it.`,
      );
    const expiresAt = endsAt + runtime.config.retentionMs;
    const hash = storedHash ?? generateTokenHash();
    // Concurrent jobs of one identity would otherwise all conflict on the row.
    if (
      stored &&
      hasSameRights(stored, { scopes, group }) &&
      (stored.expiresAt ?? 0) > (endsAt + expiresAt) / 2
    )
      return hash;

    const identity = { issuer: mapped.issuer.url, subject: mapped.subject };
    const token = stored ?? { id: generateId(), name, owner, identity, createdAt: tx.now };
    tokens.add(tx, hash, { ...token, scopes, group, expiresAt: Math.max(expiresAt, stored?.expiresAt ?? 0) });
    if (!stored)
      store.audit.record(tx, token, { action: 'token.create', subject: name, owner, details: identity });
    return hash;
  }

  private recordEvent(
    tx: Transaction,
    token: Caller,
    action: string,
    isPerson: boolean,
    cause?: string,
  ): void {
    const { name, owner, identity, scopes } = token;
    this.context.store.audit.record(tx, token, {
      action,
      subject: name,
      owner,
      details: { ...identity, scopes: scopes.map((scope) => getEnumName(roster.Scope, scope)).join(), cause },
      // Workloads' events must not displace people's.
      category: isPerson ? 'manager' : 'machine',
    });
  }
}
