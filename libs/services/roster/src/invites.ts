import { randomBytes } from 'node:crypto';
import { canManage, parseManagedOwner, type Caller } from '@arda/auth';
import { MINUTE, checkHostName, parseOwnerFilter, sha256Hex } from '@arda/domain';
import { toDuration, type roster } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import { compareByKey, getPage, type AuditActor } from '@arda/service-runtime';
import { createHostNameTakenError } from './enrolment';
import { getGrantedExpiryTime } from './grants';
import { checkNotOffboarded, loadCreator, toCreator } from './provenance';
import * as keys from './store/keys';
import { getInviteId, type InviteRecord } from './store/records';
import type { RosterStore } from './store/roster-store';

const DEFAULT_LIFETIME = toDuration(15 * MINUTE);

function toInvite([codeHash, invite]: [string, InviteRecord]): roster.Invite {
  const { host, owner, reusable, createdAt, expiresAt, createdBy } = invite;
  return {
    id: getInviteId(codeHash),
    host,
    owner,
    reusable,
    createdAt: createdAt === undefined ? undefined : new Date(createdAt),
    expiresAt: new Date(expiresAt),
    createdBy: toCreator(createdBy),
  };
}

/** Creates, lists and withdraws invites. `HostEnrolment` redeems them. */
export class Invites {
  constructor(private readonly store: RosterStore) {}

  /** @throws ArdaError `WRONG_SCOPE`, `OWNER_OFFBOARDED`, or `NAME_TAKEN` if a host has the name `request.host`. */
  create(caller: Caller, request: roster.CreateInviteRequest): Promise<{ code: string; expiresAt: Date }> {
    const { host, reusable, lifetime = DEFAULT_LIFETIME } = request;
    checkHostName(host);
    const owner = parseManagedOwner(caller, request.owner);
    const code = randomBytes(16).toString('hex');
    const codeHash = sha256Hex(code);
    return this.store.redis.transact(async (tx) => {
      if (!reusable && (await tx.get(keys.hostIdsByName, host))) throw createHostNameTakenError(host);
      const expiresAt = getGrantedExpiryTime(caller, lifetime, tx.now);
      const createdBy = await loadCreator(tx, caller);
      const invite = { host, owner, reusable, createdAt: tx.now, expiresAt, createdBy };
      await checkNotOffboarded(tx, invite);
      tx.put(keys.invites, codeHash, invite);
      this.store.scheduleJob(tx, 'expire-invite', codeHash, expiresAt);
      this.store.audit.record(tx, caller, {
        action: reusable ? 'host.invite_many' : 'host.invite',
        subject: host,
        owner,
        details: { invite_id: getInviteId(codeHash), expires_at: new Date(expiresAt).toISOString() },
      });
      return { code, expiresAt: new Date(expiresAt) };
    });
  }

  /** Returns one page of the open invites that `caller` manages, sorted by host name and id. */
  async list(caller: Caller, request: roster.ListInvitesRequest): Promise<roster.ListInvitesResponse> {
    const ownerFilter = parseOwnerFilter(request.owner);
    const getSortKey = ([codeHash, { host }]: [string, InviteRecord]): string =>
      `${host} ${getInviteId(codeHash)}`;
    const invites = (await this.readManaged(caller))
      .filter(([, { owner }]) => (ownerFilter ?? owner) === owner)
      .sort(compareByKey(getSortKey));
    const { items, nextPageToken } = getPage(invites, getSortKey, request);
    return { invites: items.map(toInvite), nextPageToken };
  }

  /** Withdraws the invites for `host` that `caller` manages, or only the one with `id`, and returns their number. */
  async withdraw(caller: Caller, { host, id }: roster.WithdrawInvitesRequest): Promise<number> {
    checkHostName(host);
    const codeHashes = (await this.readManaged(caller))
      .filter(([codeHash, invite]) => invite.host === host && (!id || id === getInviteId(codeHash)))
      .map(([codeHash]) => codeHash);
    return this.store.redis.transact(async (tx) => {
      const invites = await tx.getMany(keys.invites, codeHashes);
      invites.forEach(
        (invite, index) => invite && this.remove(tx, codeHashes[index] as string, invite, caller),
      );
      return invites.filter(Boolean).length;
    });
  }

  remove(tx: Transaction, codeHash: string, { host, owner }: InviteRecord, actor: AuditActor): void {
    tx.remove(keys.invites, codeHash);
    this.store.scheduleJob(tx, 'expire-invite', codeHash, undefined);
    this.store.audit.record(tx, actor, {
      action: 'host.withdraw_invites',
      subject: host,
      owner,
      details: { invite_id: getInviteId(codeHash) },
    });
  }

  private async readManaged(caller: Caller): Promise<[codeHash: string, InviteRecord][]> {
    const { redis } = this.store;
    const invites = [...(await redis.getAll(keys.invites))];
    return invites.filter(([, { owner, expiresAt }]) => canManage(caller, owner) && expiresAt > redis.now());
  }
}
