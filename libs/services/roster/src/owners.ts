import { canManage, parseManagedOwner, type Caller } from '@arda/auth';
import { ArdaError, LIMITS, SHARED_OWNER, getOrCreate, parseOwner } from '@arda/domain';
import { setOwnerGroups } from '@arda/policy';
import { roster } from '@arda/proto';
import { compareByKey, getPage, type AuditActor } from '@arda/service-runtime';
import type { BulkRevocation, CredentialSet } from './bulk-revocation';
import { hasAllRightsOf } from './grants';
import { listAccountableOwners, toCreator, type OwnedCredential } from './provenance';
import * as keys from './store/keys';
import { TAKEOVER_DELAY_MS, type RosterStore } from './store/roster-store';

const { HOST, TOKEN, INVITE } = roster.CredentialKind;

/** @throws ArdaError `INVALID_NAME`, or `INVALID_ARGUMENT` if `owner` is empty or the shared owner. */
function checkOffboardableOwner(owner: string): void {
  if (parseOwner(owner) !== SHARED_OWNER) return;
  throw new ArdaError(
    'INVALID_ARGUMENT',
    `owner must name an owner other than "${SHARED_OWNER}", which is shared by everything that was created without one; got "${owner}".`,
  );
}

function toOffboardResponse({ hosts, tokens, invites }: CredentialSet): roster.OffboardOwnerResponse {
  const toCredential = (
    kind: roster.CredentialKind,
    name: string,
    row: OwnedCredential,
  ): roster.Credential => ({
    kind,
    name,
    owner: row.owner,
    createdBy: toCreator(row.createdBy),
  });
  const credentials = [
    hosts.map(([, host]) => toCredential(HOST, host.name, host)),
    tokens.map(([, token]) => toCredential(TOKEN, token.name, token)),
    invites.map(([, invite]) => toCredential(INVITE, invite.host, invite)),
  ].flatMap((list) => list.sort(compareByKey(({ name }) => name)).slice(0, LIMITS.pageSize));
  return { credentials, hostCount: hosts.length, tokenCount: tokens.length, inviteCount: invites.length };
}

/** Lists, offboards and reinstates owners. */
export class Owners {
  constructor(
    private readonly store: RosterStore,
    private readonly revocation: BulkRevocation,
  ) {}

  /** Returns one page of the owners that `caller` manages and that have a credential or are offboarded. */
  async list(caller: Caller, request: roster.ListOwnersRequest): Promise<roster.ListOwnersResponse> {
    const [{ hosts, tokens, invites }, offboardings] = await Promise.all([
      this.revocation.findCredentials(() => true),
      this.store.redis.getAll(keys.offboardedOwners),
    ]);
    const ownersByName = new Map<string, roster.Owner>();
    const getOwner = (name: string): roster.Owner =>
      getOrCreate(ownersByName, name, () => roster.Owner.create({ name }));
    for (const [, { owner }] of hosts) getOwner(owner).hostCount++;
    for (const [, { owner }] of tokens) getOwner(owner).tokenCount++;
    for (const [, { owner }] of invites) getOwner(owner).inviteCount++;
    for (const [owner, { offboardedAt }] of offboardings)
      getOwner(owner).offboardedAt = new Date(offboardedAt);
    const names = [...ownersByName.keys()].filter((name) => canManage(caller, name)).sort();
    const { items, nextPageToken } = getPage(names, String, request);
    return { owners: items.map(getOwner), nextPageToken };
  }

  /**
   * Revokes all that `owner` has or created, or with `dryRun` only returns it. The owner is first marked as
   * offboarded, after which `checkNotOffboarded` refuses every creation, so the search that follows misses nothing.
   * @throws ArdaError `WRONG_SCOPE` if `caller` does not manage `owner`, or may not revoke one of its credentials.
   */
  async offboard(
    caller: Caller,
    { owner, dryRun }: roster.OffboardOwnerRequest,
  ): Promise<roster.OffboardOwnerResponse> {
    checkOffboardableOwner(owner);
    parseManagedOwner(caller, owner);
    const plan = await this.findCredentials(owner);
    const isPermitted =
      plan.tokens.every(([, token]) => hasAllRightsOf(caller, token)) &&
      [...plan.hosts, ...plan.invites].every(([, credential]) => canManage(caller, credential.owner));
    if (!isPermitted) {
      throw new ArdaError(
        'WRONG_SCOPE',
        `The owner "${owner}" has or created a host, token or invite that this token may not revoke. Ask an admin to offboard it.`,
      );
    }
    if (dryRun) return toOffboardResponse(plan);

    await this.store.redis.transact(async (tx) => {
      if (!(await tx.get(keys.offboardedOwners, owner)))
        tx.put(keys.offboardedOwners, owner, { offboardedAt: tx.now });
      this.store.scheduleJob(tx, 'offboard-owner', owner, tx.now + TAKEOVER_DELAY_MS);
      this.store.audit.record(tx, caller, { action: 'owner.offboard', subject: owner, owner });
    });
    return toOffboardResponse(await this.completeOffboarding(owner, caller));
  }

  /** Revokes and returns the remaining credentials of `owner`, unless it is not offboarded. Idempotent. */
  async completeOffboarding(owner: string, actor: AuditActor): Promise<CredentialSet> {
    const { redis } = this.store;
    const credentials = (await redis.get(keys.offboardedOwners, owner))
      ? await this.findCredentials(owner)
      : { hosts: [], tokens: [], invites: [] };
    await this.revocation.revokeCredentials(credentials, actor);
    await redis.transact((tx) => this.store.scheduleJob(tx, 'offboard-owner', owner, undefined));
    return credentials;
  }

  /** Lets `owner` get new credentials, and returns whether it was offboarded. Nothing revoked works again. */
  async reinstate(caller: Caller, owner: string): Promise<boolean> {
    checkOffboardableOwner(owner);
    await this.completeOffboarding(owner, caller);
    return this.store.redis.transact(async (tx) => {
      if (!(await tx.get(keys.offboardedOwners, owner))) return false;
      tx.remove(keys.offboardedOwners, owner);
      tx.remove(keys.ownerBindings, owner);
      // The claimed groups stay until now, so that a group's manager can repeat the offboarding.
      await setOwnerGroups(tx, owner, []);
      this.store.audit.record(tx, caller, { action: 'owner.reinstate', subject: owner, owner });
      return true;
    });
  }

  private findCredentials(owner: string): Promise<CredentialSet> {
    return this.revocation.findCredentials((credential) => listAccountableOwners(credential).includes(owner));
  }
}
