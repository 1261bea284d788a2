import * as oidc from 'openid-client';
import { createIdentityRefusedError, type Claims } from './claim-rules';
import type { Issuer } from './issuer';
import { toIssuerOutageError } from './issuer-errors';

export interface PersonClaims {
  /** The claims of the ID token and of the UserInfo endpoint. */
  readonly claims: Claims;
  /** The claims that only the ID token has. They apply again if a refresh returns no ID token. */
  readonly idTokenClaims: Claims;
}

async function fetchUserInfo(issuer: Issuer, accessToken: string, sub: string): Promise<Claims> {
  const client = await issuer.getClient();
  if (client.serverMetadata().userinfo_endpoint === undefined) return { sub };
  return oidc.fetchUserInfo(client, accessToken, sub).catch((error: unknown) => {
    throw toIssuerOutageError(error, issuer.config);
  });
}

/**
 * Returns the claims of the person to whom `issuer` has issued `tokens`. Many issuers put the e-mail address and
 * the groups only in the UserInfo response.
 * @param previousClaims - The `idTokenClaims` of the last result, if `tokens` come from a refresh.
 * @throws ArdaError `IDENTITY_REFUSED` if the ID token is missing or invalid, or `UNAVAILABLE`.
 */
export async function fetchPersonClaims(
  issuer: Issuer,
  tokens: oidc.TokenEndpointResponse,
  previousClaims?: Claims,
): Promise<PersonClaims> {
  const tokenClaims = tokens.id_token ? await issuer.verifyToken(tokens.id_token) : previousClaims;
  if (!tokenClaims) throw createIdentityRefusedError(`The issuer ${issuer.config.url} returned no ID token.`);
  const { sub } = tokenClaims;
  if (sub !== (previousClaims?.sub ?? sub))
    throw createIdentityRefusedError('The issuer refreshed the sign-in with another subject.');
  const userInfo = await fetchUserInfo(issuer, tokens.access_token, sub);
  // "email_verified" describes only the address that it came with.
  const isReplaced = (name: string): boolean =>
    name in userInfo ||
    (name === 'email_verified' && (userInfo.email ?? tokenClaims.email) !== tokenClaims.email);
  const idTokenClaims = {
    ...Object.fromEntries(Object.entries(tokenClaims).filter(([name]) => !isReplaced(name))),
    sub,
  };
  return { claims: { ...idTokenClaims, ...userInfo }, idTokenClaims };
}
