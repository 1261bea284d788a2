// The policy's rows in roster's Redis. Roster writes them, and every service reads them.
import { generateId } from '@arda/domain';
import { defineTable, type Store, type Transaction } from '@arda/redis';
import { checkGroupName, type PolicyDefinition } from './rules';

export interface StoredPolicy extends PolicyDefinition {
  /** The file as it was applied, with its comments. */
  readonly text: string;
  /** A digest of `text`. */
  readonly revision: string;
  readonly appliedAt: number;
  readonly appliedBy: string;
}

export const POLICY_CHANNEL = 'arda:policy';

const ROW_ID = 'current';
const policyTable = defineTable<StoredPolicy>('arda:{roster}:policy');
/** Changes with the policy and with any owner's groups. It is random, so no value recurs after a restore. */
const versionTable = defineTable<string>('arda:{roster}:policy-version');
/** By owner, the groups that an identity provider has asserted. */
const claimedGroupsTable = defineTable<string[]>('arda:{roster}:owner-groups');

function publishChange(tx: Transaction): void {
  tx.put(versionTable, ROW_ID, generateId());
  tx.publish(POLICY_CHANNEL);
}

export const readPolicyVersion = (store: Store): Promise<string | undefined> =>
  store.get(versionTable, ROW_ID);

export const readStoredPolicy = (reader: Store | Transaction): Promise<StoredPolicy | undefined> =>
  reader.get(policyTable, ROW_ID);

export const readClaimedGroups = (store: Store): Promise<Map<string, string[]>> =>
  store.getAll(claimedGroupsTable);

/** Replaces the policy when `tx`, a transaction in roster's Redis, commits. */
export function writeStoredPolicy(tx: Transaction, policy: StoredPolicy): void {
  tx.put(policyTable, ROW_ID, policy);
  publishChange(tx);
}

/**
 * Replaces the groups that verified claims give `owner`, when `tx`, a transaction in roster's Redis, commits. An
 * empty list deletes them. Memberships in the policy file's `groups` are unaffected.
 * @returns Whether the groups changed.
 * @throws ArdaError `INVALID_NAME` if a name in `groups` is malformed.
 */
export async function setOwnerGroups(
  tx: Transaction,
  owner: string,
  groups: readonly string[],
): Promise<boolean> {
  groups.forEach(checkGroupName);
  const names = [...new Set(groups)].sort();
  const storedNames = (await tx.get(claimedGroupsTable, owner)) ?? [];
  if (names.join() === storedNames.join()) return false;
  tx.put(claimedGroupsTable, owner, names.length > 0 ? names : undefined);
  publishChange(tx);
  return true;
}
