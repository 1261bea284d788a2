import type { backup } from '@arda/proto';

export interface RestoreOptions {
  readonly yes?: boolean;
  readonly trustBackup?: boolean;
  readonly revoke?: string[];
}

/** By lost service, what a restore does by default, and with --trust-backup. */
const CONSEQUENCES: Readonly<Record<string, readonly [byDefault: string, ifTrusted: string]>> = {
  roster: [
    "The backup's hosts, tokens and invites are revoked, which ends their tasks and waiting messages. --trust-backup keeps them.",
    'A host, token or invite that was revoked after the backup works again, unless --revoke names it.',
  ],
  delivery: [
    'Approvals of other owners are withdrawn, and their waiting messages need a requeue and a new approval.',
    'A sender that was denied after the backup is no longer denied.',
  ],
};

/** Returns the lines that say what a restore cannot carry over from `lostServices`. */
export function describeRisks(lostServices: readonly string[], trustsBackup: boolean): string[] {
  if (lostServices.length === 0) return [];
  return [
    `This mesh has no record of what happened after the backup in: ${lostServices.join(', ')}.`,
    ...lostServices.flatMap((service) => CONSEQUENCES[service]?.[Number(trustsBackup)] ?? []),
    ...(lostServices.includes('messaging')
      ? ['A body or file that was erased after the backup is stored again, and must be erased again.']
      : []),
  ];
}

/** Returns the lines that report a completed restore. */
export function describeRestore(
  lostServices: readonly string[],
  trustsBackup: boolean,
  { revokedHosts, revokedTokens }: Pick<backup.GetRestoreResponse, 'revokedHosts' | 'revokedTokens'>,
): string[] {
  if (lostServices.length === 0) return ['Later revocations, denials and erasures still hold.'];
  return [
    ...describeRisks(lostServices, trustsBackup),
    ...(revokedHosts.length > 0 ? [`Revoked hosts: ${revokedHosts.join(', ')}.`] : []),
    ...(revokedTokens.length > 0 ? [`Revoked tokens: ${revokedTokens.join(', ')}.`] : []),
  ];
}
