import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, MINUTE, SECOND } from '@arda/domain';
import { toMilliseconds, type roster } from '@arda/proto';
import { connect, retryCall, type ConnectOptions } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { printProgress } from '../terminal/report';
import { rethrowWithCaAdvice } from './mesh-ca';

export interface SsoOptions {
  readonly sso?: boolean;
  readonly issuer?: string;
}

/** The increment of RFC 8628. */
const SLOW_DOWN_MS = 5 * SECOND;

export function addSsoOptions(command: Command): Command {
  return command
    .option('--sso', "sign in through the mesh's identity issuer, in a browser on any machine")
    .addOption(new Option('--issuer <name>', 'the issuer, if the mesh has several').implies({ sso: true }));
}

/**
 * Runs the device flow through `mesh`: prints the issuer's page and code, and waits for the person's approval.
 * @param request - `token` is the secret that gains access, and `host` names a host to enrol.
 * @returns The host or API token as which the secret acts.
 * @throws ArdaError `IDENTITY_REFUSED` with the cause, or `UNAVAILABLE`.
 */
export async function signInByDevice(
  mesh: Pick<ConnectOptions, 'address' | 'ca'>,
  { issuer, ...request }: { token: string; host?: string; issuer?: string },
): Promise<roster.Token> {
  // One call may wait for several of the mesh's requests to the issuer.
  using connection = connect({ ...mesh, timeoutMs: MINUTE });
  const { names } = await connection.roster.listIssuers({}).catch(rethrowWithCaAdvice);
  if (issuer === undefined && names.length > 1)
    throw new ArdaError('USAGE', `This mesh has several issuers. Give --issuer one of ${names.join(', ')}.`);
  const { flow, url, userCode, pollInterval } = await connection.roster.startSignIn({ issuer });
  printProgress(`To sign in, open this page and confirm the code ${userCode}:\n  ${url}`);

  for (let intervalMs = pollInterval ? toMilliseconds(pollInterval) : SLOW_DOWN_MS; ;) {
    await sleep(intervalMs);
    const { token, slowDown } = await retryCall(() => connection.roster.finishSignIn({ ...request, flow }), {
      giveUpAfterMs: MINUTE,
    });
    if (token) return token;
    if (slowDown) intervalMs += SLOW_DOWN_MS;
  }
}
