import { ArdaError, sha256Hex } from '@arda/domain';
import type { Store } from '@arda/redis';
import { SERVICE_CALLER, hasSameRights, isHost, type Caller } from './caller';
import { sessionRecords, tokenRecords } from './token-records';

interface CachedToken {
  caller: Caller;
  readonly openCalls: Set<AbortController>;
}

/** Returns the error for a token that is unknown, or whose holder `expiredCaller` has expired. */
function createInvalidTokenError(expiredCaller: Caller | undefined): ArdaError {
  if (!expiredCaller?.isSession) {
    return new ArdaError(
      'UNAUTHENTICATED',
      "This token is unknown, revoked or expired. Ask the mesh's admin for a new token or invite.",
    );
  }
  return new ArdaError(
    'ACCESS_LAPSED',
    isHost(expiredCaller)
      ? "This host's access has lapsed, because its identity issuer has not renewed it. Its messages wait. Sign in again with `ardactl enroll --sso`, or check the workload's identity token."
      : 'This session has lapsed, because its identity issuer has not renewed it. Sign in again.',
  );
}

/** Authenticates bearer tokens, and aborts the open calls of a token that is revoked or expires. */
export class Authenticator {
  private readonly cachedTokens = new Map<string, CachedToken>();
  private readonly serviceHashes: readonly string[];

  /** @param isGroupMember - Returns whether `owner` is in `group` now. */
  constructor(
    private readonly store: Store,
    serviceTokens: readonly string[],
    private readonly isGroupMember: (group: string, owner: string) => boolean,
  ) {
    this.serviceHashes = serviceTokens.map(sha256Hex);
  }

  /**
   * Returns the holder of the bearer token in the header value `authorization`.
   * @param call - Is aborted if the token is revoked or expires while `call` is open.
   * @throws ArdaError `UNAUTHENTICATED` if the token is missing, unknown, revoked or expired, or
   *   `ACCESS_LAPSED` if it belongs to a session that was not renewed.
   */
  async authenticate(authorization: string | undefined, call?: AbortController): Promise<Caller> {
    const secret = /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
    if (secret === undefined) {
      throw new ArdaError(
        'UNAUTHENTICATED',
        'This call needs a token. Send it as "authorization: Bearer TOKEN".',
      );
    }
    const hash = sha256Hex(secret);
    if (this.serviceHashes.includes(hash)) return SERVICE_CALLER;

    const caller = this.cachedTokens.get(hash)?.caller ?? (await this.loadCallers([hash]))[0];
    if (!this.isValid(caller)) throw createInvalidTokenError(caller);
    call?.signal.throwIfAborted();
    const known = this.cachedTokens.get(hash) ?? { caller, openCalls: new Set() };
    this.cachedTokens.set(hash, known);
    if (call) {
      known.openCalls.add(call);
      call.signal.addEventListener('abort', () => known.openCalls.delete(call));
    }
    return caller;
  }

  /** Reloads the cached tokens, and aborts the calls of invalid ones. Call periodically and after each revocation. */
  async revalidateTokens(): Promise<void> {
    for (const [hash, { openCalls }] of this.cachedTokens)
      if (openCalls.size === 0) this.cachedTokens.delete(hash);
    const hashes = [...this.cachedTokens.keys()];
    const callers = await this.loadCallers(hashes);
    hashes.forEach((hash, index) => {
      const [known, caller] = [this.cachedTokens.get(hash), callers[index]];
      const isValid = this.isValid(caller);
      if (known && isValid && hasSameRights(caller, known.caller)) return void (known.caller = caller);
      const error = isValid
        ? new ArdaError('UNAVAILABLE', "This token's scopes have changed. Connect again.")
        : createInvalidTokenError(caller);
      for (const call of known?.openCalls ?? []) call.abort(error);
      this.cachedTokens.delete(hash);
    });
  }

  /** Returns the holder of each secret in `hashes`, which is a token's own secret or that of a session. */
  private async loadCallers(hashes: readonly string[]): Promise<(Caller | undefined)[]> {
    const tokens = await this.store.getMany(tokenRecords, hashes);
    return Promise.all(
      hashes.map(async (hash, index) => {
        const token = tokens[index];
        return token ? this.toCaller(token, hash) : this.loadSessionCaller(hash);
      }),
    );
  }

  private async loadSessionCaller(hash: string): Promise<Caller | undefined> {
    const session = await this.store.get(sessionRecords, hash);
    if (!session) return undefined;
    const { tokenHash, scopes, group, expiresAt } = session;
    const token = await this.store.get(tokenRecords, tokenHash);
    return token && this.toCaller({ ...token, scopes, group, expiresAt, isSession: true }, tokenHash);
  }

  /** Adds the fields that are not stored to `token`, the row `tokenHash` of `tokenRecords`. */
  private toCaller(token: Caller, tokenHash: string): Caller {
    const { group } = token;
    const isGroupMember =
      group === undefined ? undefined : (owner: string) => this.isGroupMember(group, owner);
    return { ...token, tokenHash, isGroupMember };
  }

  private isValid(caller: Caller | undefined): caller is Caller {
    return caller !== undefined && (caller.expiresAt ?? Infinity) > this.store.now();
  }
}
