import { hostname } from 'node:os';
import { ArdaError, MINUTE, checkHostName, generateTokenSecret } from '@arda/domain';
import { getHomePaths, loadSettings, readEnrolment, writeEnrolment, type Enrolment } from '@arda/home';
import { toHostName } from '@arda/local-mesh';
import { roster } from '@arda/proto';
import { connect, parseEndpoint, retryCall } from '@arda/sdk';
import type { Command } from 'commander';
import { signInByDevice, type SsoOptions } from '../operator/device-sign-in';
import type { WorkloadIdentity } from '../operator/identity-token';
import {
  addCaOptions,
  getCaOptions,
  resolveTrustedCa,
  rethrowWithCaAdvice,
  type CaOptions,
} from '../operator/mesh-ca';
import { stopDaemon } from './daemon-process';
import { createAlreadyEnrolledError, readValidEnrolment } from './membership';
import { saveEnvironment } from './saved-environment';

export interface IdentityEnrolmentOptions extends CaOptions {
  readonly host?: string;
}

export function addIdentityEnrolmentOptions(command: Command): Command {
  return addCaOptions(
    command.option(
      '--host <name>',
      "without an invite, this machine's name in the mesh (default: its host name)",
    ),
  );
}

function selectHostName({
  host = toHostName(hostname().split('.')[0] ?? ''),
}: IdentityEnrolmentOptions): string {
  checkHostName(host);
  return host;
}

/** Stores the enrolment as `host`. A daemon of an earlier enrolment is stopped, since it reads the file only once. */
async function storeEnrolment(
  env: NodeJS.ProcessEnv,
  access: Omit<Enrolment, 'hostId' | 'host' | 'owner'>,
  { id, name, owner }: roster.Token,
): Promise<Enrolment> {
  const enrolment = { ...access, hostId: id, host: name, owner };
  await stopDaemon(env);
  writeEnrolment(getHomePaths(env), enrolment);
  saveEnvironment(env);
  return enrolment;
}

/**
 * Enrols this machine by single sign-on. A machine that was enrolled that way keeps its host and its messages.
 * @param requestedAddress - If empty, the address of the machine's enrolment.
 * @throws ArdaError `BAD_CONFIG` if the machine is in another mesh or has an invite's host, or `IDENTITY_REFUSED`.
 */
export async function joinMeshBySso(
  env: NodeJS.ProcessEnv,
  requestedAddress: string,
  options: IdentityEnrolmentOptions & SsoOptions,
): Promise<void> {
  const paths = getHomePaths(env);
  const address = requestedAddress || readEnrolment(paths)?.address;
  if (!address)
    throw new ArdaError(
      'USAGE',
      "Give the mesh's address, as in `ardactl enroll --sso https://arda.example.com`.",
    );
  const { target } = parseEndpoint(address);
  const host = selectHostName(options);
  loadSettings(paths);
  const current = await readValidEnrolment(env);
  if (current && !(current.isSso && parseEndpoint(current.address).target === target))
    throw createAlreadyEnrolledError(current);

  const ca = (await resolveTrustedCa(address, options)) ?? current?.ca;
  const token = current?.token ?? generateTokenSecret();
  const enrolled = await signInByDevice({ address, ca }, { token, host, issuer: options.issuer });
  if (enrolled.id !== current?.hostId || ca !== current.ca)
    await storeEnrolment(env, { address, ca, token, isSso: true }, enrolled);
}

/**
 * Enrols this machine at ARDA_ADDRESS as a short-lived host of the workload `identity`.
 * @throws ArdaError `BAD_CONFIG` if the machine is already enrolled, or `IDENTITY_REFUSED` with the cause.
 */
export async function joinMeshAsWorkload(
  env: NodeJS.ProcessEnv,
  { identityToken, identityTokenFile }: WorkloadIdentity,
  options: IdentityEnrolmentOptions,
): Promise<Enrolment> {
  const address = env.ARDA_ADDRESS;
  if (!address)
    throw new ArdaError('USAGE', "An identity token is set, so set ARDA_ADDRESS to the mesh's address.");
  const host = selectHostName(options);
  loadSettings(getHomePaths(env));
  const current = await readValidEnrolment(env);
  if (current) throw createAlreadyEnrolledError(current);

  const caOptions = (options.caFile ?? options.caFingerprint) ? options : getCaOptions(env);
  const [ca, token] = [await resolveTrustedCa(address, caOptions), generateTokenSecret()];
  using mesh = connect({ address, ca });
  await mesh.roster.listIssuers({}).catch(rethrowWithCaAdvice);
  const { token: enrolled = roster.Token.create() } = await retryCall(
    () => mesh.roster.exchangeToken({ identityToken: identityToken(), token, host }),
    { giveUpAfterMs: MINUTE },
  );
  return storeEnrolment(env, { address, ca, token, identityTokenFile }, enrolled);
}
