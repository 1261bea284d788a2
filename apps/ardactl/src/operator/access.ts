import { join } from 'node:path';
import { ArdaError } from '@arda/domain';
import { RecordFile, getHomePaths, readEnrolment, requireEnrolment } from '@arda/home';
import { getAdminCredentials, getDashboardUrl, getMeshFiles, readLocalMeshPlan } from '@arda/local-mesh';
import { connect, type Connection } from '@arda/sdk';
import * as z from 'zod/mini';
import { HOST_REVOKED_MESSAGE } from '../machine/membership';
import { CHECK_NETWORK_ADVICE, getLocalMeshAdvice, getUnreachableMeshAdvice } from '../machine/advice';
import { printIfMeshIsSlow } from '../terminal/report';
import { stripRetryAdvice } from '../terminal/error-text';
import { findRunningMesh } from '../machine/mesh-state';

const credentialsSchema = z.object({
  address: z.string(),
  token: z.string(),
  ca: z.optional(z.string()),
  dashboardUrl: z.optional(z.string()),
  /** Whether `token` is a session from single sign-on, which `ardactl logout` ends. */
  isSso: z.optional(z.boolean()),
});

export type MeshCredentials = z.infer<typeof credentialsSchema>;

export function getLoginFile(env: NodeJS.ProcessEnv): RecordFile<MeshCredentials> {
  const path = join(getHomePaths(env).stateDirectory, 'login.json');
  return new RecordFile(path, credentialsSchema, 'Run `ardactl login ADDRESS` again.');
}

/** The advice for an unreachable mesh and for a rejected token. */
export interface AccessAdvice {
  readonly unreachableAdvice: string;
  readonly unauthenticatedAdvice: string;
  readonly wrongScopeAdvice?: string;
}

type OperatorAccess = MeshCredentials & AccessAdvice;

const LOG_IN_ADVICE =
  'Run `ardactl login ADDRESS` with a token that may do this; `ardactl tokens create` on the mesh makes one.';

/** Returns the credentials of this machine's host, regardless of `ardactl login`. */
export function getHostAccess(env: NodeJS.ProcessEnv): OperatorAccess {
  return {
    ...requireEnrolment(getHomePaths(env)),
    unreachableAdvice: getUnreachableMeshAdvice(env),
    unauthenticatedAdvice: HOST_REVOKED_MESSAGE,
  };
}

/**
 * Returns the first credentials that exist: the login's, the local mesh's admin token, or the host's.
 * @throws ArdaError `NOT_ENROLLED` if none exist.
 */
export function getOperatorAccess(env: NodeJS.ProcessEnv): OperatorAccess {
  const paths = getHomePaths(env);
  const login = getLoginFile(env).read();
  if (login)
    return {
      ...login,
      unreachableAdvice: CHECK_NETWORK_ADVICE,
      unauthenticatedAdvice: `${LOG_IN_ADVICE} To stop using this one, run \`ardactl logout\`.`,
    };

  const files = getMeshFiles(paths);
  const plan = findRunningMesh(env) ? files.plan.read() : readLocalMeshPlan(paths);
  if (plan) {
    return {
      ...getAdminCredentials(files, plan),
      dashboardUrl: getDashboardUrl(plan),
      unreachableAdvice: getLocalMeshAdvice(env),
      unauthenticatedAdvice: LOG_IN_ADVICE,
    };
  }
  if (readEnrolment(paths)) return getHostAccess(env);
  throw new ArdaError(
    'NOT_ENROLLED',
    'There is no mesh to operate. Run `ardactl up` to start one here, or `ardactl login ADDRESS` for one elsewhere.',
  );
}

function getErrorAdvice({ reason, transient }: ArdaError, operator: AccessAdvice): string | undefined {
  if (reason === 'WRONG_SCOPE') return operator.wrongScopeAdvice ?? LOG_IN_ADVICE;
  if (reason === 'UNAUTHENTICATED') return operator.unauthenticatedAdvice;
  return transient ? operator.unreachableAdvice : undefined;
}

/** Returns `error`, with the advice of `operator` if it is an authentication or connection error. */
export function addAccessAdvice(error: unknown, operator: AccessAdvice): unknown {
  if (!(error instanceof ArdaError)) return error;
  const nextStep = getErrorAdvice(error, operator);
  return nextStep ? new ArdaError(error.reason, `${stripRetryAdvice(error.message)}\n${nextStep}`) : error;
}

/** Runs `action` on a connection as `operator`, and appends advice to authentication and connection errors. */
export async function runWithMesh<Result>(
  action: (mesh: Connection, operator: MeshCredentials) => Promise<Result>,
  operator: OperatorAccess = getOperatorAccess(process.env),
): Promise<Result> {
  using mesh = connect(operator);
  using _progress = printIfMeshIsSlow(operator.address);
  try {
    return await action(mesh, operator);
  } catch (error) {
    throw addAccessAdvice(error, operator);
  }
}
