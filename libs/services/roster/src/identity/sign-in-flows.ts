import { ArdaError, MINUTE, SECOND, quote } from '@arda/domain';
import { toDuration, type roster } from '@arda/proto';
import * as oidc from 'openid-client';
import { createIdentityRefusedError } from './claim-rules';
import type { Issuer } from './issuer';
import { getOAuthErrorCode, toSignInError } from './issuer-errors';

/** The state of one sign-in. The client holds it sealed, so that a sign-in that never finishes stores nothing. */
export interface SignInFlow {
  readonly issuerName: string;
  readonly expiresAt: number;
  /** Random. The code flow sends it as "state". */
  readonly state: string;
  readonly codeVerifier: string;
  readonly grant: { readonly redirectUri: string; readonly nonce: string } | { readonly deviceCode: string };
}

export type StartedFlow = Omit<roster.StartSignInResponse, 'flow'> & { readonly flow: SignInFlow };

const CODE_FLOW_LIFETIME_MS = 10 * MINUTE;
const MAX_DEVICE_FLOW_LIFETIME_MS = 30 * MINUTE;
/** The default of RFC 8628. */
const DEFAULT_POLL_INTERVAL_SECONDS = 5;
const DEVICE_CODE_GRANT = 'urn:ietf:params:oauth:grant-type:device_code';

/**
 * Starts the code flow that returns to `redirectUri`, or the device flow if `redirectUri` is empty. Both use PKCE.
 * @throws ArdaError `IDENTITY_REFUSED` if the issuer refuses, or `UNAVAILABLE`.
 */
export async function startFlow(issuer: Issuer, redirectUri: string, now: number): Promise<StartedFlow> {
  const { name: issuerName, url, requestScopes, requestParameters } = issuer.config;
  const parsedUri = URL.parse(redirectUri);
  if (redirectUri !== '' && (!parsedUri || parsedUri.search + parsedUri.hash !== '')) {
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `redirect_uri must be a URL without a query or a fragment; got ${quote(redirectUri)}.`,
    );
  }
  const client = await issuer.getClient();
  const common = { issuerName, state: oidc.randomState(), codeVerifier: oidc.randomPKCECodeVerifier() };
  const parameters = {
    // OpenID Connect grants offline_access only with consent.
    ...(requestScopes.includes('offline_access') && { prompt: 'consent' }),
    ...requestParameters,
    scope: requestScopes.join(' '),
    code_challenge: await oidc.calculatePKCECodeChallenge(common.codeVerifier),
    code_challenge_method: 'S256',
  };

  if (parsedUri) {
    const grant = { redirectUri: parsedUri.href, nonce: oidc.randomNonce() };
    const request = {
      ...parameters,
      redirect_uri: grant.redirectUri,
      state: common.state,
      nonce: grant.nonce,
    };
    return {
      flow: { ...common, grant, expiresAt: now + CODE_FLOW_LIFETIME_MS },
      url: oidc.buildAuthorizationUrl(client, request).href,
      userCode: '',
      pollInterval: undefined,
    };
  }
  if (client.serverMetadata().device_authorization_endpoint === undefined)
    throw new ArdaError('BAD_CONFIG', `The issuer ${url} does not offer the device flow.`);
  const device = await oidc.initiateDeviceAuthorization(client, parameters).catch((error: unknown) => {
    throw toSignInError(error, issuer.config);
  });
  const expiresAt = now + Math.min(device.expires_in * SECOND, MAX_DEVICE_FLOW_LIFETIME_MS);
  return {
    flow: { ...common, grant: { deviceCode: device.device_code }, expiresAt },
    url: device.verification_uri_complete ?? device.verification_uri,
    userCode: device.user_code,
    pollInterval: toDuration((device.interval ?? DEFAULT_POLL_INTERVAL_SECONDS) * SECOND),
  };
}

/**
 * Requests the tokens of `flow` from `issuer`.
 * @param callbackQuery - For the code flow, the query with which the issuer redirected the browser.
 * @returns The tokens, or the state of a device flow that the person has not finished.
 * @throws ArdaError `IDENTITY_REFUSED` with the cause, or `UNAVAILABLE`.
 */
export async function redeemFlow(
  issuer: Issuer,
  { state, codeVerifier, grant }: SignInFlow,
  callbackQuery: string,
): Promise<oidc.TokenEndpointResponse | 'authorization_pending' | 'slow_down'> {
  const client = await issuer.getClient();
  try {
    if ('deviceCode' in grant) {
      const parameters = { device_code: grant.deviceCode, code_verifier: codeVerifier };
      return await oidc.genericGrantRequest(client, DEVICE_CODE_GRANT, parameters);
    }
    const callbackUrl = Object.assign(new URL(grant.redirectUri), { search: callbackQuery });
    if (callbackUrl.searchParams.get('state') !== state)
      throw createIdentityRefusedError(
        'The "state" of the response belongs to another sign-in. Start again.',
      );
    return await oidc.authorizationCodeGrant(client, callbackUrl, {
      pkceCodeVerifier: codeVerifier,
      expectedState: state,
      expectedNonce: grant.nonce,
    });
  } catch (error) {
    const code = getOAuthErrorCode(error);
    if (code === 'authorization_pending' || code === 'slow_down') return code;
    throw toSignInError(error, issuer.config);
  }
}
