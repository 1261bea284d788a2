import { ARDA_VERSION, hasReason, getErrorMessage } from '@arda/domain';
import {
  type DaemonStatus,
  type Enrolment,
  type HealthCheck,
  loadSettings,
  getHomePaths,
  requireEnrolment,
} from '@arda/home';
import { getMeshFiles, readLocalMeshPlan } from '@arda/local-mesh';
import { fetchDaemonStatus } from '../../machine/daemon-status';
import { HOST_REVOKED_MESSAGE, probeMesh } from '../../machine/membership';
import { START_MESH_ADVICE, getDaemonStartAdvice, getUnreachableMeshAdvice } from '../../machine/advice';
import { stripRetryAdvice } from '../../terminal/error-text';
import { runCheck, createFailedCheck, createPassedCheck } from './check-result';
import { describeMeshProcess, findRunningMesh } from '../../machine/mesh-state';
import { getSavedEnvironmentFile, readSavedVariables } from '../../machine/saved-environment';
import { getLocalNetworkAdvice } from './local-network';
import { checkQuota } from './quota';

/** Checks the settings, enrolment, mesh, daemon and quota in dependency order, and stops at the first failure. */
export async function checkMembership(env: NodeJS.ProcessEnv): Promise<HealthCheck[]> {
  const paths = getHomePaths(env);
  let connectionError: unknown;
  const dependentChecks = {
    settings: () => (loadSettings(paths), []),
    variables: () => checkSavedVariables(env),
    async enrolment() {
      const enrolment = requireEnrolment(paths);
      connectionError = await probeMesh(enrolment);
      return [checkEnrolment(enrolment, connectionError)];
    },
    mesh: () => checkLocalMesh(env),
    daemon: () => checkDaemon(env, connectionError),
    quota: () => checkQuota(requireEnrolment(paths)),
  };
  const findings: HealthCheck[] = [];
  for (const [subject, check] of Object.entries(dependentChecks)) {
    if (findings.every(({ ok }) => ok)) findings.push(...(await runCheck(subject, check)));
  }
  return findings;
}

/** Fails if `connectionError`, the result of `probeMesh`, shows that the host was revoked or has lapsed. */
function checkEnrolment({ host, address }: Enrolment, connectionError: unknown): HealthCheck {
  if (hasReason(connectionError, 'UNAUTHENTICATED'))
    return createFailedCheck('enrolment', `This machine was ${host}.`, HOST_REVOKED_MESSAGE);
  if (hasReason(connectionError, 'ACCESS_LAPSED'))
    return createFailedCheck('enrolment', `This machine is ${host}.`, connectionError.message);
  return createPassedCheck('enrolment', `This machine is ${host} in the mesh at ${address}.`);
}

function checkSavedVariables(env: NodeJS.ProcessEnv): HealthCheck[] {
  const names = Object.keys(readSavedVariables(env));
  if (names.length === 0) return [];
  return [createPassedCheck('variables', `${getSavedEnvironmentFile(env).path} sets ${names.join(', ')}.`)];
}

function checkLocalMesh(env: NodeJS.ProcessEnv): HealthCheck[] {
  const paths = getHomePaths(env);
  const { log } = getMeshFiles(paths);
  if (!readLocalMeshPlan(paths)) return [];
  const runningMesh = findRunningMesh(env);
  if (runningMesh)
    return [
      createPassedCheck('mesh', `It runs on this machine (${describeMeshProcess(runningMesh)}, log ${log}).`),
    ];
  return [
    createFailedCheck('mesh', `This machine's mesh is not running (its log is ${log}).`, START_MESH_ADVICE),
  ];
}

async function checkDaemon(env: NodeJS.ProcessEnv, connectionError: unknown): Promise<HealthCheck[]> {
  const status = await fetchDaemonStatus(env);
  if (status)
    return [checkVersion(env, status), checkConnection(env, status, connectionError), ...checkHolds(status)];
  const cause = `It is not running (its log is ${getHomePaths(env).daemonLog}).`;
  return [createFailedCheck('daemon', cause, getDaemonStartAdvice(env))];
}

function checkVersion(env: NodeJS.ProcessEnv, { version, pid }: DaemonStatus): HealthCheck {
  if (version === ARDA_VERSION)
    return createPassedCheck('daemon', `It is running (pid ${pid}, log ${getHomePaths(env).daemonLog}).`);
  const cause = `It is version ${version}, and ${ARDA_VERSION} is installed.`;
  return createFailedCheck('daemon', cause, 'Run `ardactl daemon restart`.');
}

function checkConnection(
  env: NodeJS.ProcessEnv,
  { connected, trouble }: DaemonStatus,
  connectionError: unknown,
): HealthCheck {
  const remediation = getLocalNetworkAdvice(process.platform, trouble ?? '') ?? getUnreachableMeshAdvice(env);
  if (!connected) {
    const cause = stripRetryAdvice(trouble ?? 'It is still connecting.');
    return createFailedCheck(
      'connection',
      `Mail waits while the daemon tries to reach the mesh. ${cause}`,
      remediation,
    );
  }
  // The daemon detects an unresponsive mesh only after its keepalive timeout.
  if (connectionError === undefined)
    return createPassedCheck('connection', 'The daemon is connected, and the mesh answers.');
  const cause = hasReason(connectionError, 'TIMED_OUT')
    ? 'The mesh does not answer.'
    : stripRetryAdvice(getErrorMessage(connectionError));
  return createFailedCheck('connection', cause, remediation);
}

function checkHolds({ paused, agents }: DaemonStatus): HealthCheck[] {
  return [
    ...(paused
      ? [createFailedCheck('delivery', 'It is paused, so no agent here gets mail.', 'Run `ardactl resume`.')]
      : []),
    ...agents
      .filter(({ gated }) => gated > 0)
      .map(({ address, gated }) =>
        createFailedCheck(
          address,
          `Messages that wait for your approval: ${gated}.`,
          'Run `ardactl allow` to see them.',
        ),
      ),
  ];
}

/** Returns the daemon's health checks of its store and adapters, or none if the daemon is unreachable. */
export async function checkHealth(env: NodeJS.ProcessEnv): Promise<readonly HealthCheck[]> {
  return (await fetchDaemonStatus(env).catch(() => undefined))?.health ?? [];
}
