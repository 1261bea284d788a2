import { ArdaError, quote } from '@arda/domain';
import { getHomePaths, readEnrolment, readTextIfPresent } from '@arda/home';
import { fetchPinnedCa } from '@arda/local-mesh';
import { Option, type Command } from 'commander';
import { stripRetryAdvice } from '../terminal/error-text';

export interface CaOptions {
  readonly caFile?: string;
  readonly caFingerprint?: string;
}

/** Returns the options that ARDA_CA_FILE and ARDA_CA_FINGERPRINT stand for. */
export function getCaOptions(env: NodeJS.ProcessEnv): CaOptions {
  return { caFile: env.ARDA_CA_FILE || undefined, caFingerprint: env.ARDA_CA_FINGERPRINT || undefined };
}

export function addCaOptions(command: Command): Command {
  return command
    .option(
      '--ca-fingerprint <sha256>',
      "trust the mesh's own CA, which `ardactl status` names on its machine",
    )
    .addOption(new Option('--ca-file <path>', 'trust the CA in this PEM file').conflicts('caFingerprint'));
}

function parseFingerprint(text: string): string {
  const digits = text.replaceAll(':', '').toLowerCase();
  if (/^[0-9a-f]{64}$/.test(digits)) return digits;
  throw new ArdaError(
    'USAGE',
    `--ca-fingerprint must be the 64 hex digits that \`ardactl status\` shows on the mesh's machine; got ${quote(text)}.`,
  );
}

/** Returns the CA that `options` name, or else that of this machine's enrolment if it has the same `address`. */
export async function resolveTrustedCa(
  address: string,
  { caFile, caFingerprint }: CaOptions,
): Promise<string | undefined> {
  if (caFingerprint !== undefined) return fetchPinnedCa(address, parseFingerprint(caFingerprint));
  if (caFile !== undefined) {
    const pem = readTextIfPresent(caFile);
    if (pem?.includes('-----BEGIN CERTIFICATE-----')) return pem;
    throw new ArdaError(
      'BAD_CONFIG',
      `${caFile} is missing, or holds no PEM certificate. Give --ca-file the mesh's ca.pem.`,
    );
  }
  const enrolment = readEnrolment(getHomePaths(process.env));
  return enrolment?.address === address ? enrolment.ca : undefined;
}

/** Rethrows the `error` of the first call to a mesh, with advice if the mesh was unreachable. */
export function rethrowWithCaAdvice(error: unknown): never {
  if (!(error instanceof ArdaError && error.transient)) throw error;
  const nextStep =
    "Check the address. A mesh with its own CA needs --ca-fingerprint, which `ardactl status` shows on the mesh's machine.";
  throw new ArdaError(error.reason, `${stripRetryAdvice(error.message)}\n${nextStep}`);
}
