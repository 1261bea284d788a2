import type { roster } from '@arda/proto';
import { defineTable, type Store } from '@arda/redis';
import type { Caller } from './caller';

/** Valid tokens by the SHA-256 of their secret. Roster writes the table, and every service reads it. */
export const tokenRecords = defineTable<Caller>('arda:{roster}:tokens');

/** A secret that acts as a host or API token for as long as an identity issuer vouches for its holder. */
export interface SessionRecord {
  /** The key of the token's row in `tokenRecords`, which is the hash of no secret. Revocation deletes that row. */
  readonly tokenHash: string;
  readonly scopes: readonly roster.Scope[];
  /** As in `Caller`. */
  readonly group?: string;
  /** When access lapses. A renewal can extend it, even afterwards. */
  readonly expiresAt: number;
  /** When the session is deleted. Undefined for a host's session, which lasts until the host is revoked. */
  readonly endsAt?: number;
}

/** Sessions by the SHA-256 of their secret. Roster writes the table, and every service reads it. */
export const sessionRecords = defineTable<SessionRecord>('arda:{roster}:sessions');

/** Returns the owner of every host and token, by its id. `store` is roster's. */
export async function readTokenOwners(store: Store): Promise<Map<string, string>> {
  return new Map([...(await store.getAll(tokenRecords)).values()].map(({ id, owner }) => [id, owner]));
}

export const REVOCATION_CHANNEL = 'arda:revoked';
