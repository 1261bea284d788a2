import { ArdaError } from './arda-error';
import { quote } from './text';

export const RESERVED_NAMES: readonly string[] = ['operator', 'transit', 'arda'];
/** The host part of every tool's address, as in `ci@api`. */
export const API_HOST = 'api';
export const SHARED_OWNER = 'default';
export const SYSTEM_ADDRESS = '@arda';
export const OPERATOR_ADDRESS = 'operator@transit';

/** Matches any agent name. Includes `_`, because Herdr allows it and Herdr's names are adopted unchanged. */
export const AGENT_NAME = /^[a-z][a-z0-9_-]{0,31}$/;
export const HOST_NAME = /^[a-z0-9][a-z0-9-]{0,31}$/;
export const SESSION_NAME = /^[A-Za-z0-9._-]{1,64}$/;
export const PANE_ID = /^[A-Za-z0-9_-]{1,32}:[A-Za-z0-9_:-]{1,32}$/;
const CLAIMED_NAME = /^[a-z][a-z0-9-]{0,31}$/;
export const OWNER_NAME = /^[a-z0-9][a-z0-9@._-]{0,63}$/;

function checkNotReserved(name: string, reserved: readonly string[]): void {
  if (reserved.includes(name))
    throw new ArdaError('RESERVED_NAME', `"${name}" is reserved. Choose another name.`);
}

/**
 * Validates the `name` of a room or token, or one that an agent claims.
 * @throws ArdaError `INVALID_NAME` or `RESERVED_NAME`.
 */
export function checkClaimedName(name: string): void {
  if (!CLAIMED_NAME.test(name)) {
    throw new ArdaError(
      'INVALID_NAME',
      `${quote(name)} is not a valid name. Use at most 32 lowercase letters, digits and hyphens, starting with a letter.`,
    );
  }
  checkNotReserved(name, RESERVED_NAMES);
}

export function checkHostName(name: string): void {
  if (!HOST_NAME.test(name)) {
    throw new ArdaError(
      'INVALID_NAME',
      `${quote(name)} is not a valid host name. Use at most 32 lowercase letters, digits and hyphens, not starting with a hyphen.`,
    );
  }
  checkNotReserved(name, [...RESERVED_NAMES, API_HOST]);
}

/**
 * Returns `owner`, or `SHARED_OWNER` if `owner` is empty.
 * @throws ArdaError `INVALID_NAME` if `owner` is malformed.
 */
export function parseOwner(owner: string): string {
  if (owner === '') return SHARED_OWNER;
  if (OWNER_NAME.test(owner)) return owner;
  throw new ArdaError(
    'INVALID_NAME',
    `${quote(owner)} is not a valid owner. Use at most 64 lowercase letters, digits and "@._-".`,
  );
}

/**
 * Returns the `owner` filter of a list request, or undefined if `owner` is unset or empty.
 * @throws ArdaError `INVALID_NAME` if `owner` is malformed.
 */
export function parseOwnerFilter(owner: string | undefined): string | undefined {
  return owner ? parseOwner(owner) : undefined;
}

export function parseRoomName(room: string): string {
  const name = room.replace(/^#/, '').toLowerCase();
  checkClaimedName(name);
  return name;
}

/** Converts the harness `kind`, which is arbitrary text from Herdr's hooks, to a valid name prefix. */
export function toKindLabel(kind: string): string {
  const words = kind.toLowerCase().match(/[a-z][a-z0-9]*/g) ?? ['agent'];
  const label = words.join('-').slice(0, 24).replace(/-$/, '');
  return RESERVED_NAMES.includes(label) ? 'agent' : label;
}
