// Who may create a host, a token or an invite, and the record of who did.
import { hasAdminRights, tokenRecords, type Caller, type Creator } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import type { roster } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import * as keys from './store/keys';

/** A host, a token or an invite. */
export interface OwnedCredential {
  readonly owner: string;
  readonly createdBy?: Creator;
}

export function toCreator(creator: Creator | undefined): roster.Creator | undefined {
  return creator && { id: creator.id, name: creator.name, owner: creator.owner };
}

/** Returns whether `token` may have created credentials. The scopes of an issuer's token can change. */
export const mayHaveDescendants = (token: Caller): boolean =>
  hasAdminRights(token) || token.identity !== undefined;

/** Returns the owners whose offboarding revokes `credential`. */
export function listAccountableOwners({ owner, createdBy }: OwnedCredential): string[] {
  return [...new Set([owner, ...(createdBy?.ancestorOwners ?? [])])];
}

/**
 * Call in every transaction that creates `credential`. If an offboarding commits first, `tx` conflicts and runs
 * again; if `tx` commits first, the offboarding finds `credential`.
 * @throws ArdaError `OWNER_OFFBOARDED` if its owner, or the owner of one of its creators, is offboarded.
 */
export async function checkNotOffboarded(tx: Transaction, credential: OwnedCredential): Promise<void> {
  const owners = listAccountableOwners(credential);
  const records = await tx.getMany(keys.offboardedOwners, owners);
  const owner = owners.find((_, index) => records[index]);
  if (owner === undefined) return;
  throw new ArdaError(
    'OWNER_OFFBOARDED',
    `The owner "${owner}" has been offboarded. An admin can run \`ardactl owners reinstate ${owner}\`.`,
  );
}

/**
 * Returns `caller` as the creator of a new credential, and makes `tx` conflict with the revocation of `caller`.
 * @throws ArdaError `UNAUTHENTICATED` if `caller` has been revoked since the start of the call.
 */
export async function loadCreator(tx: Transaction, caller: Caller): Promise<Creator> {
  const { id, name, owner, tokenHash = '' } = caller;
  if (!(await tx.get(tokenRecords, tokenHash)))
    throw new ArdaError('UNAUTHENTICATED', `The token "${name}" has been revoked.`);
  return { id, name, owner, ancestorOwners: listAccountableOwners(caller) };
}
