import { ArdaError, TOKEN_SECRET, hasReason } from '@arda/domain';
import { parseEndpoint, type ConnectOptions } from '@arda/sdk';
import { getOperatorAccess, type AccessAdvice } from '../operator/access';
import { getWorkloadIdentity } from '../operator/identity-token';
import { getCaOptions, resolveTrustedCa } from '../operator/mesh-ca';

const TOKEN_ADVICE =
  'Set ARDA_ADDRESS, and ARDA_TOKEN to a token from `ardactl tokens create NAME --scope send`. An agent uses `arda` instead.';

/**
 * Returns ARDA_ADDRESS with ARDA_TOKEN or else the workload's identity token, or the credentials of the other
 * commands if `env` has none of these.
 * @throws ArdaError `BAD_CONFIG` if only one is set, so that a missing CI secret selects no other identity.
 */
export async function getToolAccess(env: NodeJS.ProcessEnv): Promise<ConnectOptions & AccessAdvice> {
  const { ARDA_ADDRESS: address, ARDA_TOKEN: tokenText } = env;
  const advice = { wrongScopeAdvice: TOKEN_ADVICE };
  const workload = tokenText ? undefined : getWorkloadIdentity(env);
  if (address === undefined && tokenText === undefined && !workload) {
    try {
      return { ...getOperatorAccess(env), ...advice };
    } catch (error) {
      throw hasReason(error, 'NOT_ENROLLED')
        ? new ArdaError('NOT_ENROLLED', `There is no mesh to use. ${TOKEN_ADVICE}`)
        : error;
    }
  }
  const token = tokenText?.trim() ?? '';
  if (!address) throw new ArdaError('BAD_CONFIG', `ARDA_ADDRESS is empty or not set.\n${TOKEN_ADVICE}`);
  if (!workload && !TOKEN_SECRET.test(token))
    throw new ArdaError(
      'BAD_CONFIG',
      `ARDA_TOKEN is ${token ? 'malformed' : 'empty or not set'} (${token.length} characters).\n${TOKEN_ADVICE}`,
    );
  parseEndpoint(address);
  return {
    address,
    ...(workload ? { identityToken: workload.identityToken } : { token }),
    ca: await resolveTrustedCa(address, getCaOptions(env)),
    unreachableAdvice: `Check ARDA_ADDRESS. A mesh with its own CA needs ARDA_CA_FILE or ARDA_CA_FINGERPRINT.`,
    unauthenticatedAdvice: TOKEN_ADVICE,
    ...advice,
  };
}
