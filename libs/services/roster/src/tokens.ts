import { REVOCATION_CHANNEL, canManage, isTool, tokenRecords, type Caller } from '@arda/auth';
import {
  ArdaError,
  checkExpectedId,
  SHARED_OWNER,
  checkClaimedName,
  generateId,
  generateTokenSecret,
  parseOwnerFilter,
  splitIntoBatches,
  quote,
  sha256Hex,
} from '@arda/domain';
import { getEnumName, roster } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import { getPage, getPageSize, type AuditActor, type Page } from '@arda/service-runtime';
import { getGrantedExpiryTime, hasAllRightsOf, parseTokenRights } from './grants';
import { checkNotOffboarded, loadCreator, mayHaveDescendants, toCreator } from './provenance';
import * as keys from './store/keys';
import { TAKEOVER_DELAY_MS, type RosterStore } from './store/roster-store';
import { putToolRecord } from './tool-records';

const MIN_READ_BATCH_SIZE = 200;
const FIRST_ADMIN = 'admin';

export function toToken(token: Caller): roster.Token {
  const { id, name, owner, scopes, createdAt, expiresAt, group, createdBy, identity } = token;
  return {
    identity,
    id,
    name,
    owner,
    scopes: [...scopes],
    createdAt: new Date(createdAt),
    expiresAt: expiresAt === undefined ? undefined : new Date(expiresAt),
    group,
    createdBy: toCreator(createdBy),
  };
}

/** Manages API tokens. `HostEnrolment` manages hosts' tokens. */
export class Tokens {
  constructor(
    private readonly store: RosterStore,
    private readonly firstAdminSecret: string | undefined,
  ) {}

  /** Creates or updates the token "admin". A new `firstAdminSecret` keeps the token's id, address and tasks. */
  async ensureFirstAdmin(): Promise<void> {
    if (this.firstAdminSecret === undefined) return;
    const hash = sha256Hex(this.firstAdminSecret);
    await this.store.redis.transact(async (tx) => {
      const oldHash = await tx.get(keys.tokenHashesByName, FIRST_ADMIN);
      if (oldHash === hash) return;
      const old = oldHash === undefined ? undefined : await tx.get(tokenRecords, oldHash);
      if (oldHash !== undefined) tx.remove(tokenRecords, oldHash);
      this.add(tx, hash, {
        id: old?.id ?? generateId(),
        name: FIRST_ADMIN,
        owner: SHARED_OWNER,
        scopes: [roster.Scope.ADMIN],
        createdAt: tx.now,
      });
      this.store.audit.record(
        tx,
        { name: 'arda' },
        { action: 'token.create', subject: FIRST_ADMIN, owner: SHARED_OWNER, category: 'admin' },
      );
    });
  }

  /** @throws ArdaError `WRONG_SCOPE` if the token would have a right that `caller` lacks, or `NAME_TAKEN`. */
  create(caller: Caller, request: roster.CreateTokenRequest): Promise<{ token: Caller; secret: string }> {
    const { name, lifetime } = request;
    checkClaimedName(name);
    const rights = parseTokenRights(caller, request);
    const secret = generateTokenSecret();
    return this.store.redis.transact(async (tx) => {
      const existingHash = await tx.get(keys.tokenHashesByName, name);
      if (existingHash !== undefined && !(await this.removeIfExpired(tx, existingHash))) {
        throw new ArdaError(
          'NAME_TAKEN',
          `A token is already named "${name}". Choose another name, or run \`ardactl tokens revoke ${name}\` first.`,
        );
      }
      const token = {
        id: generateId(),
        name,
        ...rights,
        createdAt: tx.now,
        expiresAt: lifetime ? getGrantedExpiryTime(caller, lifetime, tx.now) : caller.expiresAt,
        createdBy: await loadCreator(tx, caller),
      };
      await checkNotOffboarded(tx, token);
      this.add(tx, sha256Hex(secret), token);
      const details = {
        token_id: token.id,
        scopes: token.scopes.map((scope) => getEnumName(roster.Scope, scope)).join(),
        group: token.group,
        expires_at: toToken(token).expiresAt?.toISOString(),
      };
      this.store.audit.record(tx, caller, {
        action: 'token.create',
        subject: name,
        owner: token.owner,
        details,
      });
      return { token, secret };
    });
  }

  /** Returns one page of the tokens that `caller` manages, sorted by name. Reads records only until it is full. */
  async list(caller: Caller, request: roster.ListTokensRequest): Promise<Page<Caller>> {
    const { redis } = this.store;
    const ownerFilter = parseOwnerFilter(request.owner);
    const pageSize = getPageSize(request);
    const allNames = await redis.read((client) => client.hkeys(keys.tokenHashesByName.key));
    const names = allNames.filter((name) => name > request.pageToken).sort();
    const tokens: Caller[] = [];
    for (const batch of splitIntoBatches(names, { count: Math.max(pageSize + 1, MIN_READ_BATCH_SIZE) })) {
      const hashes = (await redis.getMany(keys.tokenHashesByName, batch)).filter(
        (hash) => hash !== undefined,
      );
      for (const token of await redis.getMany(tokenRecords, hashes))
        if (token && canManage(caller, token.owner) && (ownerFilter ?? token.owner) === token.owner)
          tokens.push(token);
      if (tokens.length > pageSize) break;
    }
    return getPage(tokens, ({ name }) => name, request);
  }

  /** Revokes the token `name`, and returns it. Scheduled jobs deregister it from naming, and revoke what it created. */
  revoke(caller: Caller, name: string, expectedId: string): Promise<Caller> {
    return this.store.redis.transact(async (tx) => {
      const hash = (await tx.get(keys.tokenHashesByName, name)) ?? '';
      const token = await tx.get(tokenRecords, hash);
      if (!token || !canManage(caller, token.owner))
        throw new ArdaError(
          'UNKNOWN_TOKEN',
          `No token is named ${quote(name)}. Run \`ardactl tokens list\` to see them.`,
        );
      if (!hasAllRightsOf(caller, token))
        throw new ArdaError(
          'WRONG_SCOPE',
          `The token "${name}" has a right that this token lacks. Ask an admin to revoke it.`,
        );
      if (this.isConfiguredAdmin(name)) {
        throw new ArdaError(
          'INVALID_ARGUMENT',
          'The token "admin" comes from ARDA_ADMIN_TOKEN. To replace it, change that and restart roster.',
        );
      }
      checkExpectedId('token', token, expectedId);
      this.revokeInTransaction(tx, hash, token, caller);
      return token;
    });
  }

  revokeInTransaction(tx: Transaction, hash: string, token: Caller, actor: AuditActor): void {
    this.remove(tx, hash, token);
    if (mayHaveDescendants(token))
      this.store.scheduleJob(tx, 'revoke-descendants', token.id, tx.now + TAKEOVER_DELAY_MS);
    this.store.audit.record(tx, actor, {
      action: 'token.revoke',
      subject: token.name,
      owner: token.owner,
      details: { token_id: token.id },
    });
  }

  isConfiguredAdmin(name: string): boolean {
    return name === FIRST_ADMIN && this.firstAdminSecret !== undefined;
  }

  async removeIfExpired(tx: Transaction, hash: string): Promise<boolean> {
    const token = await tx.get(tokenRecords, hash);
    if (token && (token.expiresAt ?? Infinity) > tx.now) return false;
    if (token) this.remove(tx, hash, token);
    this.store.scheduleJob(tx, 'expire-token', hash, undefined);
    return true;
  }

  add(tx: Transaction, hash: string, token: Caller): void {
    tx.put(tokenRecords, hash, token);
    tx.put(keys.tokenHashesByName, token.name, hash);
    this.store.scheduleJob(tx, 'expire-token', hash, token.expiresAt);
    if (isTool(token)) this.store.scheduleJob(tx, 'register-tool', hash, tx.now);
  }

  private remove(tx: Transaction, hash: string, token: Caller): void {
    tx.remove(tokenRecords, hash);
    tx.remove(keys.tokenHashesByName, token.name);
    putToolRecord(this.store, tx, token.name);
    tx.publish(REVOCATION_CHANNEL);
    this.store.scheduleJob(tx, 'expire-token', hash, undefined);
    this.store.scheduleJob(tx, 'retire', token.id, tx.now);
  }
}
