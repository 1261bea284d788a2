import { resolve } from 'node:path';
import { readIdentityTokenFile } from '@arda/home';

/** The OpenID Connect token of the pod or CI job in which this process runs. */
export interface WorkloadIdentity {
  /** Returns the current token. */
  readonly identityToken: () => string;
  /** The absolute path of the token, unless ARDA_IDENTITY_TOKEN has it. */
  readonly identityTokenFile?: string;
}

/** Returns the identity that ARDA_IDENTITY_TOKEN_FILE or else ARDA_IDENTITY_TOKEN gives, or undefined. */
export function getWorkloadIdentity(env: NodeJS.ProcessEnv): WorkloadIdentity | undefined {
  const { ARDA_IDENTITY_TOKEN_FILE: path, ARDA_IDENTITY_TOKEN: token } = env;
  if (!path) return token ? { identityToken: () => token.trim() } : undefined;
  const identityTokenFile = resolve(path);
  return { identityToken: () => readIdentityTokenFile(identityTokenFile), identityTokenFile };
}
