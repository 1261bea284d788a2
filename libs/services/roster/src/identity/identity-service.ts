import { ArdaError, DAY, SECOND, quote } from '@arda/domain';
import { toDuration, type roster } from '@arda/proto';
import { decodeJwt, type JWTPayload } from 'jose';
import { getExpiryTime } from '../lifetime';
import { getTicketKey } from '../store/keys';
import { toToken } from '../tokens';
import { createIdentityRefusedError } from './claim-rules';
import { readIdentityConfig } from './identity-config';
import { Issuer } from './issuer';
import { OwnerBindings, mapIdentity } from './owner-bindings';
import { fetchPersonClaims } from './person-claims';
import { Renewals } from './renewals';
import { Sealer } from './sealer';
import { Sessions, parseSessionRequest, type OpenSession, type SessionDependencies } from './sessions';
import { redeemFlow, startFlow, type SignInFlow } from './sign-in-flows';

const MAX_SESSION_AGE_MS = 30 * DAY;

function decodeUnverifiedClaims(jwt: string): JWTPayload {
  try {
    return decodeJwt(jwt);
  } catch {
    throw createIdentityRefusedError('The identity token is not a valid JWT.');
  }
}

/** The handlers of single sign-on and workload identity. Roster loads this module only if it has an identity file. */
export class IdentityService {
  private readonly personIssuers: readonly Issuer[];
  private readonly workloadIssuers: readonly Issuer[];
  private readonly sessions: Sessions;
  private readonly renewals: Renewals;
  private readonly flowSealer: Sealer<SignInFlow>;

  /** @throws ArdaError `BAD_CONFIG` if the file at `configPath` is invalid. */
  constructor(
    private readonly context: SessionDependencies,
    configPath: string,
  ) {
    const configs = readIdentityConfig(configPath, context.runtime.env);
    const issuers = configs.map((config) => new Issuer(config));
    this.personIssuers = issuers.filter(({ config }) => config.clientId !== undefined);
    this.workloadIssuers = issuers.filter(({ config }) => config.clientId === undefined);
    this.sessions = new Sessions(context, new OwnerBindings(context.store, configs));
    this.renewals = new Renewals(context, this.sessions, this.personIssuers);
    this.flowSealer = new Sealer(context.runtime.config.serviceTokens, 'sign-in-flow');
  }

  /** Starts the background jobs. Waits for no issuer. */
  async start(): Promise<void> {
    const { background, config } = this.context.runtime;
    if (config.serviceTokens.length > 1) await this.renewals.resealGrants();
    background.runPeriodically('renewing sessions', SECOND / 2, () => this.renewals.processDueSessions());
    for (const issuer of [...this.personIssuers, ...this.workloadIssuers]) {
      const { name, checkIntervalMs } = issuer.config;
      background.runPeriodically(`loading the keys of ${name}`, checkIntervalMs, () => issuer.reloadKeys());
    }
  }

  listIssuerNames(): string[] {
    return this.personIssuers.map(({ config }) => config.name);
  }

  async startSignIn({ issuer, redirectUri }: roster.StartSignInRequest): Promise<roster.StartSignInResponse> {
    const now = this.context.store.redis.now();
    const { flow, ...response } = await startFlow(this.getPersonIssuer(issuer), redirectUri, now);
    return { ...response, flow: await this.flowSealer.seal(flow) };
  }

  async finishSignIn(request: roster.FinishSignInRequest): Promise<roster.FinishSignInResponse> {
    const { redis } = this.context.store;
    const { secretHash, host } = parseSessionRequest(request);
    const maxAgeMs = Math.min(
      request.lifetime ? getExpiryTime(request.lifetime, 0) : Infinity,
      MAX_SESSION_AGE_MS,
    );
    const flow = await this.flowSealer.unseal(request.flow);
    if (!flow || flow.expiresAt <= redis.now())
      throw createIdentityRefusedError('This sign-in is unknown or has expired. Start again.');
    const toResponse = async (opened: OpenSession): Promise<roster.FinishSignInResponse> => ({
      token: toToken(await this.sessions.activateToken(opened)),
      slowDown: false,
    });

    const ticketKey = getTicketKey('sign-in', flow.state);
    const finishedBy = await redis.read((client) => client.get(ticketKey));
    if (finishedBy !== null) {
      const opened =
        finishedBy === secretHash && (await redis.transact((tx) => this.sessions.load(tx, secretHash)));
      if (opened) return toResponse(opened);
      throw createIdentityRefusedError('The "state" of this sign-in has been used already. Start again.');
    }

    const issuer = this.getPersonIssuer(flow.issuerName);
    const tokens = await redeemFlow(issuer, flow, request.callbackQuery);
    if (typeof tokens === 'string') return { token: undefined, slowDown: tokens === 'slow_down' };
    const { claims, idTokenClaims } = await fetchPersonClaims(issuer, tokens);
    const identity = mapIdentity(issuer.config, claims);
    const grant = tokens.refresh_token ? { refreshToken: tokens.refresh_token, idTokenClaims } : undefined;
    return toResponse(
      await redis.transact(async (tx) => {
        const opened = await this.sessions.open(tx, identity, { secretHash, host, maxAgeMs });
        await this.renewals.storeGrant(tx, secretHash, issuer, grant);
        tx.write('SET', ticketKey, secretHash, 'PXAT', Math.ceil(flow.expiresAt));
        return opened;
      }),
    );
  }

  async exchangeToken(request: roster.ExchangeTokenRequest): Promise<roster.ExchangeTokenResponse> {
    const { identityToken, renewOnly } = request;
    const sessionRequest = parseSessionRequest(request);
    const issuer = this.getWorkloadIssuer(decodeUnverifiedClaims(identityToken));
    const identity = mapIdentity(issuer.config, await issuer.verifyToken(identityToken));
    const { lifetimeMs } = issuer.config;
    const opened = await this.context.store.redis.transact((tx) =>
      this.sessions.open(tx, identity, { ...sessionRequest, maxAgeMs: lifetimeMs, renewOnly }),
    );
    return { token: toToken(await this.sessions.activateToken(opened)), lifetime: toDuration(lifetimeMs) };
  }

  signOut({ token }: roster.SignOutRequest): Promise<void> {
    return this.sessions.signOut(parseSessionRequest({ token, host: '' }).secretHash);
  }

  /** @param name - May be empty if only one issuer signs people in. */
  private getPersonIssuer(name: string): Issuer {
    const choices = this.listIssuerNames();
    const issuer = this.personIssuers[name === '' && choices.length === 1 ? 0 : choices.indexOf(name)];
    if (issuer) return issuer;
    if (choices.length === 0)
      throw new ArdaError(
        'BAD_CONFIG',
        "No issuer of this mesh signs people in. Ask the mesh's admin for an invite or a token.",
      );
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `issuer must be one of ${choices.join(', ')}; got ${quote(name)}.`,
      { choices },
    );
  }

  /** Returns the configured issuer that must verify a token with the unverified claims `iss` and `aud`. */
  private getWorkloadIssuer({ iss, aud }: JWTPayload): Issuer {
    const candidates = this.workloadIssuers.filter(({ config }) => config.url === iss);
    const issuer = candidates.find(({ config }) => [aud].flat().includes(config.audience)) ?? candidates[0];
    if (issuer) return issuer;
    throw createIdentityRefusedError(
      `The identity token has the issuer ${quote(typeof iss === 'string' ? iss : '')}, which this mesh does not trust for workloads.`,
    );
  }
}
