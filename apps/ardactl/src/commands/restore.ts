import { ArdaError, MINUTE } from '@arda/domain';
import type { backup } from '@arda/proto';
import { retryCall, type Connection } from '@arda/sdk';
import type { Command } from 'commander';
import { importAttachments } from '../backup/attachments';
import { BackupFile } from '../backup/backup-file';
import { describeRestore, describeRisks, type RestoreOptions } from '../backup/restore-texts';
import { defineCommand } from '../define-command';
import { runWithMesh } from '../operator/access';
import { createYesOption } from '../operator/options';
import { requireConfirmation } from '../terminal/prompts';
import { createReportAction, printProgressIfSlow, type CommandReport } from '../terminal/report';

const MAX_RESTART_WAIT_MS = 20 * MINUTE;

/**
 * Sends the header of `file`, and with `commit` also its data.
 * @returns The last response.
 */
async function sendBackup(
  mesh: Connection,
  file: BackupFile,
  commit?: backup.RestoreCommit,
): Promise<backup.RestoreResponse> {
  async function* readRequests(): AsyncGenerator<backup.RestoreRequest> {
    yield { header: file.header };
    if (!commit) return;
    for await (const { data, content } of file.readRecords()) {
      // The attachments follow the keys.
      if (content) break;
      if (data) yield { data };
    }
    yield { commit };
  }
  for await (const response of mesh.roster.restore(readRequests()))
    if (!commit || response.restoreId) return response;
  throw new ArdaError('UNAVAILABLE', 'The mesh ended the restore without an answer.');
}

/** Resolves once each service that restarted answers again, with a result or a refusal. */
async function waitForServices(mesh: Connection, file: BackupFile): Promise<void> {
  const probes: (() => Promise<unknown>)[] = [
    () => mesh.naming.resolve({ address: 'admin@api' }),
    () => mesh.messaging.listRooms({ pageSize: 1 }),
    () => mesh.delivery.listDeliveries({ pageSize: 1 }),
    ...(file.hasAttachments ? [() => mesh.blob.checkErasures({})] : []),
  ];
  await Promise.allSettled(probes.map((probe) => retryCall(probe, { giveUpAfterMs: MINUTE })));
}

/** Uploads `file`, and returns the restore once it is complete. */
async function runRestore(
  mesh: Connection,
  file: BackupFile,
  commit: backup.RestoreCommit,
): Promise<backup.GetRestoreResponse> {
  await importAttachments(mesh, file);
  const previous = await mesh.roster.getRestore({});
  const failure = await sendBackup(mesh, file, commit).then(
    () => undefined,
    (error: unknown) => {
      // The mesh may have stored the commit although its response was lost.
      if (error instanceof ArdaError && error.transient) return error;
      throw error;
    },
  );
  const latest = await retryCall(() => mesh.roster.getRestore({}), { giveUpAfterMs: MAX_RESTART_WAIT_MS });
  if (failure && (latest.restoreId === previous.restoreId || latest.backupId !== file.header.id))
    throw new ArdaError(failure.reason, `The upload failed, and nothing was restored. ${failure.message}`);
  await waitForServices(mesh, file);
  return latest;
}

async function restoreMesh(path: string, options: RestoreOptions): Promise<CommandReport> {
  const { trustBackup = false, revoke: revokedNames = [] } = options;
  if (revokedNames.length > 0 && !trustBackup)
    throw new ArdaError('USAGE', '--revoke names exceptions to --trust-backup, which is not given.');
  await using file = await BackupFile.open(path);
  return await runWithMesh(async (mesh, { address }) => {
    const { lostServices } = await sendBackup(mesh, file);
    const takenAt = file.header.takenAt?.toISOString();
    const question = `Restore the mesh at ${address} to ${takenAt}? Later messages, tasks and rooms are deleted.`;
    await requireConfirmation([...describeRisks(lostServices, trustBackup), question].join('\n'), options);

    using _progress = printProgressIfSlow(
      'Restoring. Once the upload is complete, the mesh finishes by itself.',
    );
    const { revokedHosts, revokedTokens } = await runRestore(mesh, file, { trustBackup, revokedNames });
    return {
      json: {
        id: file.header.id,
        taken_at: takenAt,
        lost_services: lostServices,
        revoked_hosts: revokedHosts,
        revoked_tokens: revokedTokens,
      },
      text: [
        `Restored the mesh to ${takenAt}.`,
        ...describeRestore(lostServices, trustBackup, { revokedHosts, revokedTokens }),
      ],
    };
  });
}

export function registerCommand(program: Command): void {
  defineCommand(program, 'restore <file>', {
    summary: "Replace the running mesh's data with a backup.",
    details:
      'What was revoked, denied or erased after the backup stays so. If the mesh has lost that history, every host, token and invite of the backup is revoked.',
    examples: [
      'ardactl restore arda.backup',
      'ardactl restore arda.backup --trust-backup --revoke old-laptop',
    ],
  })
    .option(
      '--trust-backup',
      "if that history is lost, keep the backup's hosts, tokens, invites and approvals",
    )
    .option('--revoke <names...>', 'with --trust-backup, the hosts and tokens to revoke nevertheless')
    .addOption(createYesOption())
    .action(createReportAction(restoreMesh));
}
