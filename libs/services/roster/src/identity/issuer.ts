import { readFileSync } from 'node:fs';
import { SECOND } from '@arda/domain';
import { createRemoteJWKSet, customFetch as jwksFetch, jwtVerify } from 'jose';
import * as oidc from 'openid-client';
import { createIdentityRefusedError, type Claims } from './claim-rules';
import type { IssuerConfig } from './identity-config';
import { toIssuerOutageError, toVerificationError } from './issuer-errors';
import { createIssuerFetch, type IssuerFetch } from './issuer-fetch';

type KeySet = ReturnType<typeof createRemoteJWKSet>;

const REQUEST_TIMEOUT_SECONDS = 10;
const CLOCK_TOLERANCE_SECONDS = 30;
/** The minimum interval between downloads of the keys, for tokens that name an unknown key. */
const KEY_RELOAD_COOLDOWN_MS = 2 * SECOND;
const SIGNATURE_ALGORITHMS = ['RS', 'PS', 'ES']
  .flatMap((family) => [256, 384, 512].map((bitCount) => `${family}${bitCount}`))
  .concat('EdDSA', 'Ed25519');

/** Returns a function that shares one successful result of `load`. After a failure, the next call loads again. */
function cacheResult<Result>(load: () => Promise<Result>): () => Promise<Result> {
  let result: Promise<Result> | undefined;
  return () =>
    (result ??= load().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}

/** Returns the client's authentication, which reads `secretFile` for each request so that it can be rotated. */
function createClientAuthentication(secretFile: string | undefined): oidc.ClientAuth {
  if (secretFile === undefined) return oidc.None();
  return (server, ...request) => {
    const supportsPost = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    const secret = readFileSync(secretFile, 'utf8').trim();
    return (supportsPost ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(secret)(server, ...request);
  };
}

/** One issuer's metadata and keys. Both are fetched at first use, and stay usable during an outage. */
export class Issuer {
  /**
   * Returns the client for the issuer's endpoints.
   * @throws ArdaError `UNAVAILABLE` if discovery fails.
   */
  readonly getClient = cacheResult(() => this.discover());
  private readonly getKeySet = cacheResult(() => this.createKeySet());
  private readonly fetch: IssuerFetch;

  constructor(readonly config: IssuerConfig) {
    this.fetch = createIssuerFetch(config);
  }

  /**
   * Verifies the signature, issuer, audience and validity period of `jwt`, and returns its claims.
   * @throws ArdaError `IDENTITY_REFUSED` with the cause, or `UNAVAILABLE` if the keys cannot be fetched.
   */
  async verifyToken(jwt: string): Promise<Claims> {
    const { payload } = await jwtVerify(jwt, async (...token) => (await this.getKeySet())(...token), {
      issuer: this.config.url,
      audience: this.config.audience,
      algorithms: SIGNATURE_ALGORITHMS,
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    }).catch((error: unknown) => {
      throw toVerificationError(error, jwt, this.config);
    });
    if (typeof payload.sub !== 'string' || payload.sub === '')
      throw createIdentityRefusedError('The identity token has a missing or invalid claim "sub".');
    return { ...payload, sub: payload.sub };
  }

  /**
   * Replaces the cached keys, so that a withdrawn key stops working.
   * @throws ArdaError `UNAVAILABLE` if the request fails. The cached keys then stay in use.
   */
  async reloadKeys(): Promise<void> {
    await (await this.getKeySet()).reload().catch((error: unknown) => {
      throw toIssuerOutageError(error, this.config);
    });
  }

  private async discover(): Promise<oidc.Configuration> {
    const { url, audience, clientSecretFile } = this.config;
    const authentication = createClientAuthentication(clientSecretFile);
    return oidc
      .discovery(new URL(url), audience, undefined, authentication, {
        [oidc.customFetch]: this.fetch,
        timeout: REQUEST_TIMEOUT_SECONDS,
        // The configuration allows http:// only on loopback.
        execute: url.startsWith('http:') ? [oidc.allowInsecureRequests] : [],
      })
      .catch((error: unknown) => {
        throw toIssuerOutageError(error, this.config);
      });
  }

  private async createKeySet(): Promise<KeySet> {
    const url = this.config.jwksUrl ?? (await this.getClient()).serverMetadata().jwks_uri;
    return createRemoteJWKSet(new URL(url ?? ''), {
      [jwksFetch]: this.fetch,
      timeoutDuration: REQUEST_TIMEOUT_SECONDS * SECOND,
      cooldownDuration: KEY_RELOAD_COOLDOWN_MS,
      // jose fails every verification if it cannot replace expired keys. `reloadKeys` replaces them instead.
      cacheMaxAge: Infinity,
    });
  }
}
