import { ArdaError, quote, toSafeLine } from '@arda/domain';
import { decodeJwt, decodeProtectedHeader, errors } from 'jose';
import { AuthorizationResponseError, ClientError, ResponseBodyError } from 'openid-client';
import { createIdentityRefusedError } from './claim-rules';
import type { IssuerConfig } from './identity-config';

// The libraries' errors carry tokens and claims. No error from this file has one of them as its cause, so none is logged.

const MAX_CAUSE_CHARACTERS = 300;
const VALIDATION_ERROR_CODES = [
  'OAUTH_INVALID_RESPONSE',
  'OAUTH_JWT_CLAIM_COMPARISON_FAILED',
  'OAUTH_JWT_TIMESTAMP_CHECK_FAILED',
  'OAUTH_JSON_ATTRIBUTE_COMPARISON_FAILED',
];

/** Returns the OAuth error code with which the issuer refused a request, or undefined for any other failure. */
export function getOAuthErrorCode(error: unknown): string | undefined {
  const isResponse = error instanceof ResponseBodyError || error instanceof AuthorizationResponseError;
  return isResponse && !['server_error', 'temporarily_unavailable'].includes(error.error)
    ? error.error
    : undefined;
}

/** Returns the message of the innermost error of `error`, or the issuer's own error code and description. */
function describeCause(error: unknown): string {
  if (error instanceof ResponseBodyError || error instanceof AuthorizationResponseError)
    return [error.error, error.error_description].filter(Boolean).join(': ');
  if (!(error instanceof Error)) return 'unknown error';
  if (error.cause instanceof Response) return `${error.message}: HTTP ${error.cause.status}`;
  // A SyntaxError quotes the response body.
  const hasUsefulCause = error.cause instanceof Error && !(error.cause instanceof SyntaxError);
  return error instanceof ClientError && hasUsefulCause ? describeCause(error.cause) : error.message;
}

/** Returns `UNAVAILABLE` for a failed request to `issuer`. */
export function toIssuerOutageError(error: unknown, { url }: IssuerConfig): ArdaError {
  if (error instanceof ArdaError) return error;
  const cause = toSafeLine(describeCause(error), MAX_CAUSE_CHARACTERS);
  return new ArdaError('UNAVAILABLE', `A request from the mesh to the issuer ${url} failed (${cause}).`);
}

/** Returns `IDENTITY_REFUSED` if `issuer` refused a sign-in or its response is invalid, and otherwise `UNAVAILABLE`. */
export function toSignInError(error: unknown, issuer: IssuerConfig): ArdaError {
  const cause = toSafeLine(describeCause(error), MAX_CAUSE_CHARACTERS);
  if (getOAuthErrorCode(error) !== undefined)
    return createIdentityRefusedError(`The issuer ${issuer.url} refused the sign-in (${cause}).`);
  if (error instanceof ClientError && VALIDATION_ERROR_CODES.includes(error.code ?? ''))
    return createIdentityRefusedError(`The response of the issuer ${issuer.url} is not valid (${cause}).`);
  return toIssuerOutageError(error, issuer);
}

/** Returns the error for `jwt`, which failed verification with `error`. */
export function toVerificationError(error: unknown, jwt: string, issuer: IssuerConfig): ArdaError {
  const refuse = (cause: string): ArdaError => createIdentityRefusedError(`The identity token ${cause}.`);
  if (error instanceof errors.JWTExpired) return refuse('has expired');
  if (error instanceof errors.JWTClaimValidationFailed) {
    return error.claim === 'aud'
      ? refuse(
          `has the audience ${quote(String(decodeJwt(jwt).aud))}, and must have ${quote(issuer.audience)}`,
        )
      : refuse(`has a missing or invalid claim "${error.claim}"`);
  }
  if (error instanceof errors.JOSEAlgNotAllowed)
    return refuse(
      `uses the algorithm ${quote(String(decodeProtectedHeader(jwt).alg))}, and must use an asymmetric one`,
    );
  if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed)
    return refuse(`has a signature that no current key of ${issuer.url} verifies`);
  if (error instanceof errors.JWKSMultipleMatchingKeys)
    return refuse('does not name its signing key in "kid"');
  if (
    error instanceof errors.JWSInvalid ||
    error instanceof errors.JWTInvalid ||
    error instanceof errors.JOSENotSupported
  )
    return refuse('is not a valid JWT');
  return toIssuerOutageError(error, issuer);
}
