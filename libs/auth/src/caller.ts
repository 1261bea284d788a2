import { ArdaError, parseOwner } from '@arda/domain';
import { roster } from '@arda/proto';
import { createNotRegisteredError } from './token-errors';

/** The token that created a host, a token or an invite. */
export interface Creator {
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  /** `owner`, and the owners of the tokens that created this one, transitively. */
  readonly ancestorOwners: readonly string[];
}

/** The identity and scopes of an authenticated token. */
export interface Caller {
  /** The token's id. For a host's token, also the host's id. */
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly scopes: readonly roster.Scope[];
  readonly createdAt: number;
  readonly expiresAt?: number;
  /** Undefined for a static token and for a host from an invite. */
  readonly identity?: roster.Identity;
  /** Whether a session authenticated the caller. `expiresAt` is then the session's, and a renewal extends it. */
  readonly isSession?: boolean;
  /** A tool's handle. Undefined until naming has registered the token. */
  readonly handle?: string;
  /** With the scope manage: the group whose owners the token manages, in place of `owner`. */
  readonly group?: string;
  /** Undefined if no token created this one, or if 0.2.0 stored it. */
  readonly createdBy?: Creator;
  /** Returns whether `owner` is in `group` now. Set by `Authenticator`, and never stored. */
  readonly isGroupMember?: (owner: string) => boolean;
  /** The key of the token in `tokenRecords`. Set by `Authenticator`, and never stored. */
  readonly tokenHash?: string;
}

const { ADMIN, HOST, MANAGE, READ, SEND, SERVICE } = roster.Scope;

export const SERVICE_CALLER: Caller = {
  id: 'service',
  name: 'service',
  owner: '',
  scopes: [SERVICE],
  createdAt: 0,
};

export const isAdmin = ({ scopes }: Pick<Caller, 'scopes'>): boolean => scopes.includes(ADMIN);

export const isManager = ({ scopes }: Pick<Caller, 'scopes'>): boolean => scopes.includes(MANAGE);

/**
 * Returns whether `caller` has an admin's rights over the objects of `owner`.
 * @param owner - The empty string for an object of the whole mesh, which only an admin manages.
 */
export function canManage(caller: Caller, owner: string): boolean {
  if (isAdmin(caller)) return true;
  if (!isManager(caller)) return false;
  return caller.group === undefined ? owner === caller.owner : (caller.isGroupMember?.(owner) ?? false);
}

/** Returns whether `caller` is an admin of the mesh, of an owner or of a group. */
export const hasAdminRights = (caller: Caller): boolean => isAdmin(caller) || isManager(caller);

/** Returns the owners of a token with the scope manage, as a phrase for an error message. */
export const describeManagedOwners = ({ owner, group }: Caller): string =>
  group === undefined ? `the owner "${owner}"` : `the owners in the group "${group}"`;

/**
 * Returns the `owner` of a request that creates or changes an object. An empty `owner` is the shared owner, or a manager's own.
 * @throws ArdaError `INVALID_NAME`, or `WRONG_SCOPE` if `caller` does not manage that owner.
 */
export function parseManagedOwner(caller: Caller, owner: string): string {
  const managedOwner = owner === '' && !isAdmin(caller) ? caller.owner : parseOwner(owner);
  if (canManage(caller, managedOwner)) return managedOwner;
  throw new ArdaError(
    'WRONG_SCOPE',
    `This token manages only ${describeManagedOwners(caller)}; got the owner "${managedOwner}".`,
  );
}

/** Returns whether the agents and rooms of `owner` are listed for `caller`. Every scope but manage lists all. */
export const canListOwner = (caller: Caller, owner: string): boolean =>
  canListAllOwners(caller) || canManage(caller, owner);

export const canListAllOwners = ({ scopes }: Caller): boolean => scopes.some((scope) => scope !== MANAGE);

export const hasSameRights = (a: Pick<Caller, 'scopes' | 'group'>, b: typeof a): boolean =>
  String(a.scopes) === String(b.scopes) && a.group === b.group;

export const isHost = (caller: Caller): boolean => caller.scopes.includes(HOST);

/** Returns whether `caller` sends and receives messages as NAME@api. */
export const isTool = (caller: Caller): boolean => caller.scopes.includes(SEND) || isAdmin(caller);

/** Returns whether `caller` may read the whole roster and all delivery records. Bodies need separate access. */
export const canReadAll = (caller: Caller): boolean => caller.scopes.includes(READ) || isAdmin(caller);

/** Returns whether `caller` may see all records of `owner`: its hosts, tasks and deliveries, without bodies. */
export const canReadOwner = (caller: Caller, owner: string): boolean =>
  canReadAll(caller) || canManage(caller, owner);

/**
 * Returns the caller's `handle`.
 * @throws ArdaError `UNAVAILABLE` if naming has not registered the token yet.
 */
export function getToolHandle({ handle }: Caller): string {
  if (handle === undefined) throw createNotRegisteredError();
  return handle;
}
