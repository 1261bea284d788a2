import { join } from 'node:path';
import { RecordFile, readEnrolment, readTextIfPresent, getSocketPath, type HomePaths } from '@arda/home';
import * as z from 'zod/mini';
import { RecordedProcess } from './recorded-process';

const planSchema = z.object({
  /** The listen address. All addresses are in the SDK's `connect` format, with a nonzero port. */
  listen: z.string(),
  /** The value of --advertise. Absent if `advertise` is derived from `listen`. */
  chosenAdvertise: z.optional(z.string()),
  advertise: z.string(),
  /** The address to which the local daemon and commands connect. */
  localAddress: z.string(),
  /** Every host name that was ever advertised with TLS. Empty without TLS. */
  certificateNames: z.array(z.string()),
  dashboardPort: z.number(),
  host: z.string(),
  /** The host id of this machine's latest enrolment in the mesh. */
  hostId: z.optional(z.string()),
  adminToken: z.string(),
  serviceToken: z.string(),
  consoleSecret: z.string(),
});

/** The addresses, host name and secrets that `ardactl up` stores in mesh.json and reuses. */
export type MeshPlan = Readonly<z.infer<typeof planSchema>>;

/** The files of a local mesh. */
export interface MeshFiles {
  readonly plan: RecordFile<MeshPlan>;
  readonly process: RecordedProcess;
  /** The path of the lock that the mesh process holds. */
  readonly lock: string;
  readonly log: string;
  /** The directory for the content of attachments. */
  readonly blobs: string;
  readonly redis: { readonly directory: string; readonly socket: string };
  readonly tls: Readonly<Record<'ca' | 'caKey' | 'certificate' | 'key', string>>;
}

export function getMeshFiles({ stateDirectory }: HomePaths): MeshFiles {
  const resolveMeshPath = (name: string): string => join(stateDirectory, 'mesh', name);
  return {
    plan: new RecordFile(
      resolveMeshPath('mesh.json'),
      planSchema,
      "Restore it from a backup: it holds the mesh's admin token.",
    ),
    process: new RecordedProcess(resolveMeshPath('process.json')),
    lock: resolveMeshPath('lock'),
    log: resolveMeshPath('mesh.log'),
    blobs: resolveMeshPath('blobs'),
    redis: { directory: resolveMeshPath('redis'), socket: getSocketPath(stateDirectory, 'redis.sock') },
    tls: {
      ca: resolveMeshPath('ca.pem'),
      caKey: resolveMeshPath('ca.key'),
      certificate: resolveMeshPath('server.pem'),
      key: resolveMeshPath('server.key'),
    },
  };
}

/** Returns the local mesh's plan, or undefined if none exists or the machine is enrolled in another mesh. */
export function readLocalMeshPlan(paths: HomePaths): MeshPlan | undefined {
  const [plan, enrolment] = [getMeshFiles(paths).plan.read(), readEnrolment(paths)];
  return !enrolment || enrolment.hostId === plan?.hostId ? plan : undefined;
}

export function usesTls(plan: MeshPlan): boolean {
  return plan.certificateNames.length > 0;
}

export function getDashboardUrl(plan: MeshPlan): string {
  return `http://127.0.0.1:${plan.dashboardPort}`;
}

/** Returns the SDK's `connect` options for the admin of the local mesh. */
export function getAdminCredentials(
  files: MeshFiles,
  plan: MeshPlan,
): { address: string; token: string; ca: string | undefined } {
  const ca = usesTls(plan) ? readTextIfPresent(files.tls.ca) : undefined;
  return { address: plan.localAddress, token: plan.adminToken, ca };
}
