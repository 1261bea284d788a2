import { isHost, tokenRecords } from '@arda/auth';
import { LIMITS } from '@arda/domain';
import type { Transaction } from '@arda/redis';
import type { Reconciliation } from '@arda/service-runtime';
import type { RosterContext } from '../context';
import { listAccountableOwners, type OwnedCredential } from '../provenance';
import * as keys from '../store/keys';
import type { RestoreRevocations } from '../store/records';

/**
 * Revokes the backup's credentials that the replaced roster did not have, unless the backup is trusted, and adds the
 * hosts and tokens that only the replaced roster had. Those win if both have a name. Its offboardings stay in force.
 */
async function mergeCredentials(
  { store, enrolment, tokens }: RosterContext,
  tx: Transaction,
  restore: Reconciliation,
): Promise<RestoreRevocations> {
  const { redis } = store;
  const [restored, replaced, replacedHosts, offboardings] = await Promise.all([
    redis.getAll(tokenRecords),
    redis.getAll(restore.getReplacedTable(tokenRecords)),
    redis.getAll(restore.getReplacedTable(keys.hosts)),
    redis.getAll(restore.getReplacedTable(keys.offboardedOwners)),
  ]);
  for (const [owner, offboarding] of offboardings) tx.put(keys.offboardedOwners, owner, offboarding);
  const isOffboarded = (credential: OwnedCredential): boolean =>
    listAccountableOwners(credential).some((owner) => offboardings.has(owner));
  const replacedNames = new Set([...replaced.values()].map((token) => `${isHost(token)} ${token.name}`));
  const [revokedHosts, revokedTokens]: [string[], string[]] = [[], []];
  const restoredHosts = await redis.getAll(keys.hosts);
  for (const [hash, token] of restored) {
    const host = restoredHosts.get(token.id);
    const isTrusted =
      restore.trustsBackup &&
      !isOffboarded(host ?? token) &&
      !restore.revokedNames.includes(token.name) &&
      !replacedNames.has(`${isHost(token)} ${token.name}`);
    if (isTrusted || replaced.has(hash)) continue;
    if (host) await enrolment.remove(tx, host, restore.actor);
    else tokens.revokeInTransaction(tx, hash, token, restore.actor);
    (host ? revokedHosts : revokedTokens).push(token.name);
  }
  for (const [codeHash, invite] of await redis.getAll(keys.invites))
    if (!restore.trustsBackup || isOffboarded(invite)) tx.remove(keys.invites, codeHash);

  for (const [hash, token] of replaced) {
    if (restored.has(hash)) continue;
    const host = replacedHosts.get(token.id);
    if (host) enrolment.put(tx, { ...host, offlineSince: tx.now }, token);
    else tokens.add(tx, hash, token);
  }
  return {
    revokedHosts: revokedHosts.sort().slice(0, LIMITS.pageSize),
    revokedTokens: revokedTokens.sort().slice(0, LIMITS.pageSize),
  };
}

/** Roster's part of a restore. An intact roster is not rolled back, so only a lost one has credentials to revoke. */
export function reconcileCredentials(context: RosterContext, restore: Reconciliation): Promise<void> {
  const { redis, audit } = context.store;
  return redis.transact(async (tx) => {
    if (await tx.get(keys.restoreRevocations, restore.id)) return;
    const revocations = restore.isIntact(tokenRecords.key)
      ? { revokedHosts: [], revokedTokens: [] }
      : await mergeCredentials(context, tx, restore);
    tx.put(keys.restoreRevocations, restore.id, revocations);
    const details = { trust_backup: restore.trustsBackup };
    audit.record(tx, restore.actor, { action: 'mesh.restore', subject: restore.backupId, details });
  });
}
