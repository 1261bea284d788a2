import { ArdaError, MINUTE, generateId, getErrorMessage, hasReason } from '@arda/domain';
import type { Transaction } from '@arda/redis';
import { retryCall } from '@arda/sdk';
import { refreshTokenGrant } from 'openid-client';
import * as keys from '../store/keys';
import type { RenewalRecord } from '../store/records';
import type { Claims } from './claim-rules';
import type { Issuer } from './issuer';
import { getOAuthErrorCode, toIssuerOutageError } from './issuer-errors';
import { mapIdentity } from './owner-bindings';
import { fetchPersonClaims } from './person-claims';
import { Sealer } from './sealer';
import type { OpenSession, SessionDependencies, Sessions } from './sessions';

/** What roster needs to ask an issuer whether a person may keep their access. */
export interface RefreshGrant {
  readonly refreshToken: string;
  readonly idTokenClaims: Claims;
}

const BATCH_SIZE = 20;
/** How long other replicas leave a renewal alone. Longer than all of its requests' timeouts together. */
const RENEWAL_LEASE_MS = 2 * MINUTE;
const MAX_RETRY_DELAY_MS = MINUTE;
/** The errors with which an issuer rejects the person. Any other error counts as an outage. */
const DENIAL_CODES = [
  'invalid_grant',
  'access_denied',
  'interaction_required',
  'login_required',
  'consent_required',
];

/**
 * Refreshes each person's sessions at the issuer, and applies the rules to the new claims. One replica at a time
 * uses a refresh token, because an issuer that rotates them revokes the sign-in if one is used twice.
 */
export class Renewals {
  private readonly sealer: Sealer<RefreshGrant>;

  constructor(
    private readonly context: SessionDependencies,
    private readonly sessions: Sessions,
    private readonly issuers: readonly Issuer[],
  ) {
    this.sealer = new Sealer(context.runtime.config.serviceTokens, 'refresh-token');
  }

  /** Stores `grant` for the session `secretHash`, in place of any earlier one. Without one, the session will lapse. */
  async storeGrant(
    tx: Transaction,
    secretHash: string,
    issuer: Issuer,
    grant: RefreshGrant | undefined,
  ): Promise<void> {
    if (!grant) return tx.remove(keys.renewals, secretHash);
    const { audience: clientId, checkIntervalMs } = issuer.config;
    const sealedGrant = await this.sealer.seal(grant);
    this.putRenewal(tx, secretHash, {
      id: generateId(),
      clientId,
      sealedGrant,
      dueAt: tx.now + checkIntervalMs,
    });
  }

  /** Encrypts every grant under each current service token, so that the others can then be removed. */
  async resealGrants(): Promise<void> {
    const { redis } = this.context.store;
    for (const secretHash of await redis.read((client) => client.hkeys(keys.renewals.key))) {
      await redis.transact(async (tx) => {
        const renewal = await tx.get(keys.renewals, secretHash);
        const grant = renewal && (await this.sealer.unseal(renewal.sealedGrant));
        if (grant)
          tx.put(keys.renewals, secretHash, { ...renewal, sealedGrant: await this.sealer.seal(grant) });
      });
    }
  }

  /** Renews or deletes one batch of due sessions, and returns "more" if others may be due. */
  async processDueSessions(): Promise<'more' | undefined> {
    const hashes = await this.sessions.dueQueue.listDue(BATCH_SIZE);
    await Promise.all(hashes.map((secretHash) => this.processSession(secretHash)));
    return hashes.length === BATCH_SIZE ? 'more' : undefined;
  }

  private async processSession(secretHash: string): Promise<void> {
    const leased = await this.context.store.redis.transact((tx) => this.leaseRenewal(tx, secretHash));
    if (!leased) return;
    const { issuer, renewal } = leased;
    const { checkIntervalMs } = issuer.config;
    await this.renewSession(secretHash, issuer, renewal).catch((error: unknown) => {
      const isRefused = hasReason(error, 'IDENTITY_REFUSED', 'OWNER_OFFBOARDED');
      if (!isRefused)
        this.context.runtime.background.warn(`renewing a session at ${issuer.config.name}`, error);
      return this.updateRenewal(secretHash, renewal, (tx, current, opened) => {
        // The grant stays, so that access returns by itself once the claims or the rules allow it.
        if (isRefused) this.sessions.lapse(tx, secretHash, opened, error.message);
        const delayMs = isRefused ? checkIntervalMs : Math.min(checkIntervalMs, MAX_RETRY_DELAY_MS);
        this.putRenewal(tx, secretHash, { ...current, dueAt: tx.now + delayMs });
      });
    });
  }

  /** Returns the renewal of `secretHash` if it is due, and postpones it. Deletes a session that has ended. */
  private async leaseRenewal(
    tx: Transaction,
    secretHash: string,
  ): Promise<{ issuer: Issuer; renewal: RenewalRecord } | undefined> {
    const opened = await this.sessions.load(tx, secretHash);
    const renewal = await tx.get(keys.renewals, secretHash);
    if (!opened || !renewal || renewal.dueAt > tx.now) {
      if (!opened) this.sessions.remove(tx, secretHash);
      else if (renewal) this.sessions.dueQueue.set(tx, secretHash, renewal.dueAt);
      else this.sessions.scheduleCheck(tx, secretHash, opened.session);
      return undefined;
    }

    this.putRenewal(tx, secretHash, { ...renewal, dueAt: tx.now + RENEWAL_LEASE_MS });
    const issuer = this.issuers.find(
      ({ config }) => config.url === opened.token.identity?.issuer && config.clientId === renewal.clientId,
    );
    // During a rollout, another replica may have the issuer. If none has, the session lapses when it expires.
    return issuer && { issuer, renewal };
  }

  private async renewSession(secretHash: string, issuer: Issuer, renewal: RenewalRecord): Promise<void> {
    const grant = await this.sealer.unseal(renewal.sealedGrant);
    if (!grant) throw new ArdaError('BAD_CONFIG', 'No current ARDA_SERVICE_TOKEN decrypts a refresh token.');
    const tokens = await refreshTokenGrant(await issuer.getClient(), grant.refreshToken).catch(
      (error: unknown) => {
        const code = getOAuthErrorCode(error) ?? '';
        if (!DENIAL_CODES.includes(code)) throw toIssuerOutageError(error, issuer.config);
        return code;
      },
    );
    if (typeof tokens === 'string') {
      return this.updateRenewal(secretHash, renewal, (tx, _current, opened) => {
        this.sessions.lapse(tx, secretHash, opened, `The issuer refused the refresh token (${tokens}).`);
        tx.remove(keys.renewals, secretHash);
      });
    }

    // The old refresh token may be invalid now, so the new one is stored before anything else can fail.
    const refreshToken = tokens.refresh_token ?? grant.refreshToken;
    const rotatedGrant = await this.sealer.seal({ ...grant, refreshToken });
    await retryCall(
      () =>
        this.updateRenewal(secretHash, renewal, (tx, current) =>
          tx.put(keys.renewals, secretHash, { ...current, sealedGrant: rotatedGrant }),
        ),
      { giveUpAfterMs: RENEWAL_LEASE_MS / 2 },
    );
    const { claims, idTokenClaims } = await fetchPersonClaims(issuer, tokens, grant.idTokenClaims).catch(
      (error: unknown) => {
        // An invalid response says nothing about the person, so it renews nothing and ends nothing.
        throw new ArdaError('UNAVAILABLE', getErrorMessage(error));
      },
    );
    const identity = mapIdentity(issuer.config, claims);
    await this.updateRenewal(
      secretHash,
      renewal,
      async (tx, _current, { session: { endsAt = Infinity } }) => {
        await this.sessions.open(tx, identity, {
          secretHash,
          host: '',
          maxAgeMs: endsAt - tx.now,
          renewOnly: true,
        });
        await this.storeGrant(tx, secretHash, issuer, { refreshToken, idTokenClaims });
      },
    );
  }

  /** Runs `update` in a transaction, unless the session has ended or a new sign-in has replaced `renewal`. */
  private updateRenewal(
    secretHash: string,
    renewal: RenewalRecord,
    update: (tx: Transaction, current: RenewalRecord, opened: OpenSession) => void | Promise<void>,
  ): Promise<void> {
    return this.context.store.redis.transact(async (tx) => {
      const [current, opened] = [
        await tx.get(keys.renewals, secretHash),
        await this.sessions.load(tx, secretHash),
      ];
      if (opened && current?.id === renewal.id) await update(tx, current, opened);
    });
  }

  private putRenewal(tx: Transaction, secretHash: string, renewal: RenewalRecord): void {
    tx.put(keys.renewals, secretHash, renewal);
    this.sessions.dueQueue.set(tx, secretHash, renewal.dueAt);
  }
}
