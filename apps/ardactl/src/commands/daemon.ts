import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { ArdaError, formatDuration } from '@arda/domain';
import { getHomePaths, loadSettings, requireEnrolment } from '@arda/home';
import { spawnParentBound } from '@arda/local-mesh';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { resolveInstalledPath, runBundle } from '../installed-path';
import { createBackgroundEnvironment } from '../machine/background';
import { startDaemon, stopDaemon } from '../machine/daemon-process';
import {
  HOST_REVOKED_MESSAGE,
  drainSpool,
  deleteHostState,
  isHostRevoked,
  joinMesh,
  revokeOwnHost,
  readValidEnrolment,
} from '../machine/membership';
import {
  addIdentityEnrolmentOptions,
  joinMeshAsWorkload,
  type IdentityEnrolmentOptions,
} from '../machine/identity-enrolment';
import { getWorkloadIdentity } from '../operator/identity-token';
import { START_MESH_ADVICE, isLocalMeshStopped } from '../machine/advice';
import { waitForStopSignal } from '../machine/stop-signal';
import { createReportAction, printProgress, type CommandReport } from '../terminal/report';
import { DEFAULT_READINESS_TIMEOUT_MS, waitForReadyDaemon } from '../machine/daemon-status';
import { parseDurationArgument } from '../operator/options';

/**
 * Runs the daemon as a child process. On a stop signal, drains the spool, stops the daemon and revokes the
 * host.
 * @throws ArdaError `UNAVAILABLE` if the spool still holds messages; the host then stays enrolled.
 */
async function runDaemonAndLeaveOnExit(env: NodeJS.ProcessEnv): Promise<void> {
  const enrolment = requireEnrolment(getHomePaths(env));
  const stopSignal = waitForStopSignal();
  const daemon = spawnParentBound([process.execPath, resolveInstalledPath('dist/daemon.cjs')], {
    env: createBackgroundEnvironment(env),
    signal: 'TERM',
  });
  daemon.stdout.pipe(process.stdout);
  daemon.stderr.pipe(process.stderr);
  const exited = once(daemon, 'close');
  if (typeof (await Promise.race([stopSignal, exited])) !== 'string') {
    process.exitCode = daemon.exitCode ?? 1;
    return;
  }
  const unsentCount = await drainSpool(env);
  daemon.kill();
  await exited;
  if (unsentCount > 0) {
    throw new ArdaError(
      'UNAVAILABLE',
      `${enrolment.host} has not left, because the mesh has not taken ${unsentCount} of its messages. Run the daemon again to send them.`,
    );
  }
  await revokeOwnHost(enrolment);
  deleteHostState(env);
  printProgress(`${enrolment.host} has left the mesh.`);
}

/** The daemon's exit code after its host was revoked or another daemon took over. */
const EXIT_FATAL_CONNECTION_ERROR = 3;

interface RunOptions extends IdentityEnrolmentOptions {
  readonly leaveOnExit?: boolean;
  /** Exit with 0 if a restart cannot succeed, because launchd restarts a job after every other exit code. */
  readonly launchd?: boolean;
}

async function runDaemonInForeground({ leaveOnExit, launchd, ...options }: RunOptions): Promise<void> {
  const { env } = process;
  const credential = env.ARDA_INVITE || getWorkloadIdentity(env);
  if (credential && !(await readValidEnrolment(env))) {
    const { host } = await (typeof credential === 'string'
      ? joinMesh(env, credential)
      : joinMeshAsWorkload(env, credential, options));
    printProgress(`Enrolled as ${host}.`);
  }
  if (launchd) {
    process.on('exit', (exitCode) => {
      if (exitCode === EXIT_FATAL_CONNECTION_ERROR || !existsSync(getHomePaths(env).enrolmentFile))
        process.exitCode = 0;
    });
  }
  if (leaveOnExit) return runDaemonAndLeaveOnExit(env);
  requireEnrolment(getHomePaths(env));
  runBundle('daemon');
}

async function restartDaemon(): Promise<CommandReport> {
  // Invalid settings would prevent the start, so they are rejected while the daemon still runs.
  loadSettings(getHomePaths(process.env));
  await stopDaemon(process.env);
  return startDaemonInBackground();
}

async function waitForDaemon({ timeout }: { timeout: number }): Promise<CommandReport> {
  const { host, address, pid } = await waitForReadyDaemon(process.env, timeout);
  return {
    json: { host, address, daemon_pid: pid },
    text: `${host} is connected to the mesh at ${address}.`,
  };
}

async function startDaemonInBackground(): Promise<CommandReport> {
  const { env } = process;
  const enrolment = requireEnrolment(getHomePaths(env));
  const assertNotRevoked = async (): Promise<void> => {
    if (await isHostRevoked(enrolment)) throw new ArdaError('UNAUTHENTICATED', HOST_REVOKED_MESSAGE);
  };
  // A revoked host's daemon exits, either before or after `startDaemon` has connected to it.
  const { pid, started } = await startDaemon(env).catch(async (error: unknown) => {
    await assertNotRevoked();
    throw error;
  });
  if (started) await assertNotRevoked();
  return {
    json: { daemon_pid: pid, started },
    text: [
      `The daemon ${started ? 'has started' : 'runs already'}, as pid ${pid}.`,
      isLocalMeshStopped(env)
        ? `This machine's mesh is not running, so mail waits. ${START_MESH_ADVICE}`
        : undefined,
    ],
  };
}

export function registerCommand(program: Command): void {
  const daemon = defineCommand(program, 'daemon', {
    summary: "Run, start, stop or wait for this machine's daemon.",
    examples: ['ardactl daemon start'],
  });
  const run = defineCommand(daemon, 'run', {
    summary: 'Run the daemon in the foreground.',
    details:
      'A machine that is not enrolled first enrols with ARDA_INVITE, or with ARDA_ADDRESS and ARDA_IDENTITY_TOKEN_FILE. It exits with 3 if its host was revoked or another daemon took over.',
    examples: ['ardactl daemon run', 'ARDA_INVITE=INVITE ardactl daemon run --leave-on-exit'],
  });
  addIdentityEnrolmentOptions(run)
    .option('--leave-on-exit', 'leave the mesh on SIGTERM, as a pod or a CI runner should')
    .addOption(new Option('--launchd', 'exit with 0 if a restart cannot succeed').hideHelp())
    .action(runDaemonInForeground);
  defineCommand(daemon, 'wait', {
    summary: 'Wait until this machine is enrolled and its daemon is connected to the mesh.',
    details: 'It exits with 1 if the timeout elapses first.',
    examples: ['ardactl daemon wait --timeout 2m'],
  })
    .addOption(
      new Option('--timeout <duration>', 'how long to wait')
        .argParser(parseDurationArgument)
        .default(DEFAULT_READINESS_TIMEOUT_MS, formatDuration(DEFAULT_READINESS_TIMEOUT_MS)),
    )
    .action(createReportAction(waitForDaemon));
  defineCommand(daemon, 'start', {
    summary: 'Start the daemon in the background, unless it runs already.',
    details: 'It is restarted if it crashes.',
    examples: ['ardactl daemon start'],
  }).action(createReportAction(startDaemonInBackground));
  defineCommand(daemon, 'restart', {
    summary: 'Stop the daemon and start it again, as after an upgrade or a change of its settings.',
    examples: ['ardactl daemon restart'],
  }).action(createReportAction(restartDaemon));
  defineCommand(daemon, 'stop', {
    summary: 'Stop the daemon.',
    details: 'Its agents show as offline, and their mail waits.',
    examples: ['ardactl daemon stop'],
  }).action(
    createReportAction(async () => {
      const stopped = await stopDaemon(process.env);
      return { json: { stopped }, text: stopped ? 'The daemon has stopped.' : 'The daemon was not running.' };
    }),
  );
}
