import { ArdaError } from '@arda/domain';
import * as z from 'zod/mini';
import type { HomePaths } from './paths';
import { RecordFile } from './record-file';
import { readTextIfPresent } from './text-file';

const enrolmentSchema = z.object({
  /** `address`, `ca` and `token` have the format of the SDK's `connect` options. */
  address: z.string(),
  ca: z.optional(z.string()),
  token: z.string(),
  hostId: z.string(),
  host: z.string(),
  owner: z.string(),
  /** Whether a person enrolled the host by single sign-on, and can sign in again. */
  isSso: z.optional(z.boolean()),
  /** The workload's identity token, with which the daemon renews `token`. */
  identityTokenFile: z.optional(z.string()),
});

/** The mesh address, credentials and host identity that `ardactl enroll` stores. */
export type Enrolment = Readonly<z.infer<typeof enrolmentSchema>>;

function getEnrolmentFile({ enrolmentFile }: HomePaths): RecordFile<Enrolment> {
  return new RecordFile(
    enrolmentFile,
    enrolmentSchema,
    'Delete it, and run `ardactl enroll` with a new invite.',
  );
}

/** Returns the stored enrolment, or undefined if there is none. */
export function readEnrolment(paths: HomePaths): Enrolment | undefined {
  return getEnrolmentFile(paths).read();
}

/**
 * Returns the stored enrolment.
 * @throws ArdaError NOT_ENROLLED if there is none.
 */
export function requireEnrolment(paths: HomePaths): Enrolment {
  const enrolment = readEnrolment(paths);
  if (enrolment) return enrolment;
  throw new ArdaError(
    'NOT_ENROLLED',
    'This machine is not in a mesh. Run `ardactl up` to start one here, or `ardactl enroll INVITE` to join one.',
  );
}

/** Writes `enrolment` atomically. The daemon reads the file only at startup. */
export function writeEnrolment(paths: HomePaths, enrolment: Enrolment): void {
  getEnrolmentFile(paths).write(enrolment);
}

export function removeEnrolment(paths: HomePaths): void {
  getEnrolmentFile(paths).remove();
}

/**
 * Returns the workload's identity token in the file at `path`.
 * @throws ArdaError BAD_CONFIG if the file is missing or empty.
 */
export function readIdentityTokenFile(path: string): string {
  const token = readTextIfPresent(path)?.trim();
  if (token) return token;
  throw new ArdaError('BAD_CONFIG', `${path}, which ARDA_IDENTITY_TOKEN_FILE names, is missing or empty.`);
}
