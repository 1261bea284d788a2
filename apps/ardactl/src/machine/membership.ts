import { rmSync } from 'node:fs';
import { ArdaError, SECOND, hasReason, parseInvite } from '@arda/domain';
import {
  loadSettings,
  getHomePaths,
  readEnrolment,
  removeEnrolment,
  removeReadOnlyDirectory,
  requireEnrolment,
  writeEnrolment,
  type Enrolment,
} from '@arda/home';
import { redeemInvite } from '@arda/local-mesh';
import { connect, type ConnectOptions } from '@arda/sdk';
import { printIfMeshIsSlow, printProgressIfSlow } from '../terminal/report';
import { stripRetryAdvice } from '../terminal/error-text';
import { startDaemon, stopDaemon } from './daemon-process';
import { waitForDaemonStatus } from './daemon-status';
import { saveEnvironment } from './saved-environment';

const SPOOL_DRAIN_TIMEOUT_MS = 5 * SECOND;

/** Calls GetCaller with `access`, and returns the error, or undefined on success. */
export async function probeMesh(access: ConnectOptions): Promise<unknown> {
  using mesh = connect({ ...access, timeoutMs: 5 * SECOND });
  using _progress = printIfMeshIsSlow(access.address);
  return await mesh.roster.getCaller({}).then(
    () => undefined,
    (error: unknown) => error,
  );
}

/** Returns whether the mesh rejects the token of `enrolment`. An unreachable mesh gives false. */
export async function isHostRevoked(enrolment: Enrolment): Promise<boolean> {
  return hasReason(await probeMesh(enrolment), 'UNAUTHENTICATED');
}

/** Returns the machine's enrolment, or undefined if none exists or its host is revoked. */
export async function readValidEnrolment(env: NodeJS.ProcessEnv): Promise<Enrolment | undefined> {
  const enrolment = readEnrolment(getHomePaths(env));
  return enrolment && !(await isHostRevoked(enrolment)) ? enrolment : undefined;
}

export const HOST_REVOKED_MESSAGE =
  'The mesh has revoked this host. To return, run `ardactl enroll` with a new invite; to forget the mesh, `ardactl leave`.';

export function createAlreadyEnrolledError({ host, address }: Enrolment): ArdaError {
  return new ArdaError(
    'BAD_CONFIG',
    `This machine is already ${host} in the mesh at ${address}. Run \`ardactl leave\` first, or set ARDA_HOME to keep a second host apart.`,
  );
}

/**
 * Redeems `invite` and stores the enrolment. Local checks run first, because an invite may be single-use.
 * @throws ArdaError `BAD_CONFIG` if the machine is already enrolled or its settings are invalid.
 */
export async function joinMesh(env: NodeJS.ProcessEnv, invite: string): Promise<Enrolment> {
  const paths = getHomePaths(env);
  const { address } = parseInvite(invite);
  loadSettings(paths);
  const currentEnrolment = await readValidEnrolment(env);
  if (currentEnrolment) throw createAlreadyEnrolledError(currentEnrolment);
  await stopDaemon(env);
  using _progress = printIfMeshIsSlow(address);
  const enrolment = await redeemInvite(invite);
  writeEnrolment(paths, enrolment);
  saveEnvironment(env);
  return enrolment;
}

/** Waits up to `SPOOL_DRAIN_TIMEOUT_MS` for an empty spool, and returns the number of unsent messages. */
export async function drainSpool(env: NodeJS.ProcessEnv): Promise<number> {
  using _progress = printProgressIfSlow("Waiting for the mesh to take this host's mail.");
  return (
    (await waitForDaemonStatus(env, ({ spooled }) => spooled === 0, SPOOL_DRAIN_TIMEOUT_MS))?.spooled ?? 0
  );
}

/** Revokes the host of `enrolment`. An already revoked host is not an error. */
export async function revokeOwnHost(enrolment: Enrolment): Promise<void> {
  using mesh = connect(enrolment);
  using _progress = printIfMeshIsSlow(enrolment.address);
  await mesh.roster.revokeHost({}).catch(async (error: unknown) => {
    if (hasReason(error, 'ACCESS_LAPSED')) await mesh.roster.signOut({ token: enrolment.token });
    else if (!hasReason(error, 'UNAUTHENTICATED')) throw error;
  });
}

/** Deletes the enrolment and the daemon's store and attachments, which contain copies of messages. */
export function deleteHostState(env: NodeJS.ProcessEnv): void {
  const paths = getHomePaths(env);
  removeEnrolment(paths);
  for (const suffix of ['', '-wal', '-shm']) rmSync(paths.daemonStore + suffix, { force: true });
  for (const directory of [paths.attachmentsDirectory, paths.transfersDirectory])
    removeReadOnlyDirectory(directory);
}

async function assertSpoolEmpty(env: NodeJS.ProcessEnv): Promise<void> {
  // Only the daemon can read and send the spooled messages.
  await startDaemon(env);
  const unsentCount = await drainSpool(env);
  if (unsentCount === 0) return;
  throw new ArdaError(
    'UNAVAILABLE',
    `The mesh has not taken ${unsentCount} of this host's messages yet, and leaving would lose them. Try again when \`ardactl status\` shows it connected, or add --force.`,
  );
}

/**
 * Revokes this host, stops its daemon and deletes its state.
 * @returns Whether the mesh confirmed the revocation, which only `force` makes optional.
 * @throws ArdaError `UNAVAILABLE`, unless `force` is set, if messages are unsent or the mesh is unreachable.
 */
export async function leaveMesh(env: NodeJS.ProcessEnv, { force = false }): Promise<boolean> {
  const enrolment = requireEnrolment(getHomePaths(env));
  if (!force && !(await isHostRevoked(enrolment))) await assertSpoolEmpty(env);
  const revoked = await revokeOwnHost(enrolment).then(
    () => true,
    (error: unknown) => {
      if (!(error instanceof ArdaError && error.transient)) throw error;
      if (force) return false;
      throw new ArdaError(
        error.reason,
        `${stripRetryAdvice(error.message)}\nTry again later, or add --force to leave without telling it.`,
      );
    },
  );
  await stopDaemon(env);
  deleteHostState(env);
  return revoked;
}
