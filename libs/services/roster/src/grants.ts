// What a token may give to a token or an invite that it creates: no more rights, and no more time, than it has.
import { canManage, describeManagedOwners, isAdmin, parseManagedOwner, type Caller } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import { checkGroupName } from '@arda/policy';
import { roster, type Duration } from '@arda/proto';
import { getExpiryTime } from './lifetime';

const { ADMIN, MANAGE, READ, SEND } = roster.Scope;

type TokenRights = Pick<Caller, 'owner' | 'scopes' | 'group'>;

/** Returns when `lifetime` from `now` ends, or when `caller` expires if that is earlier. */
export function getGrantedExpiryTime(caller: Caller, lifetime: Duration, now: number): number {
  return Math.min(getExpiryTime(lifetime, now), caller.expiresAt ?? Infinity);
}

/** Returns whether `caller` has every right of `token`, which it needs to create or revoke `token`. */
export function hasAllRightsOf(caller: Caller, token: TokenRights): boolean {
  if (isAdmin(caller)) return true;
  // A manager can enrol a host for its owners, so the scope send gives it no further right.
  const hasScopes = token.scopes.every((scope) => scope === SEND || caller.scopes.includes(scope));
  const hasGroup = token.group === undefined || token.group === caller.group;
  return canManage(caller, token.owner) && hasScopes && hasGroup;
}

/**
 * Returns the rights of the token that `caller` requests.
 * @throws ArdaError `INVALID_ARGUMENT` or `INVALID_NAME` for a bad field; `WRONG_SCOPE` for a right that `caller` lacks.
 */
export function parseTokenRights(
  caller: Caller,
  { scopes, owner, group }: roster.CreateTokenRequest,
): TokenRights {
  if (scopes.length === 0 || !scopes.every((scope) => [READ, SEND, MANAGE, ADMIN].includes(scope))) {
    throw new ArdaError(
      'INVALID_ARGUMENT',
      'A token needs one or more of the scopes read, send, manage and admin. A host gets its token from an invite.',
    );
  }
  if (group !== undefined) checkGroupName(group);
  if (group !== undefined && !scopes.includes(MANAGE))
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `group needs the scope manage; got the group "${group}" without it.`,
    );
  if (scopes.includes(MANAGE) && scopes.includes(ADMIN))
    throw new ArdaError(
      'INVALID_ARGUMENT',
      'scopes may have manage or admin, but not both: admin covers the whole mesh.',
    );
  if (scopes.includes(MANAGE) && isAdmin(caller) && owner === '' && group === undefined)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      'The scope manage needs the owner or the group that the token manages.',
    );

  const rights = { owner: parseManagedOwner(caller, owner), scopes: [...new Set(scopes)], group };
  if (hasAllRightsOf(caller, rights)) return rights;
  throw new ArdaError(
    'WRONG_SCOPE',
    `This token manages only ${describeManagedOwners(caller)}, so it may not create a token with a wider scope or for another group.`,
  );
}
