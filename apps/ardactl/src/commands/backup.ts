import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ArdaError } from '@arda/domain';
import type { backup } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import bytes from 'bytes';
import type { Command } from 'commander';
import { exportAttachments, hasBlobService } from '../backup/attachments';
import { writeBackupFile } from '../backup/backup-file';
import { defineCommand } from '../define-command';
import { waitForStopSignal } from '../machine/stop-signal';
import { createMeshAction } from '../operator/mesh-action';
import type { CommandReport } from '../terminal/report';

async function backUpMesh(mesh: Connection, file: string): Promise<CommandReport> {
  const path = resolve(file);
  if (file === '-' || statSync(path, { throwIfNoEntry: false })?.isFile() === false)
    throw new ArdaError(
      'FILE_REFUSED',
      `${file} is not a regular file. Name the file to write, such as arda.backup.`,
    );
  // Cancelling the call deletes the partial file.
  const stop = new AbortController();
  void waitForStopSignal().then(() => stop.abort());
  let header: backup.BackupHeader | undefined;
  const attachments = { total: 0, incomplete: 0 };
  async function* readRecords(): AsyncGenerator<backup.BackupRecord> {
    for await (const response of mesh.roster.backup({}, { signal: stop.signal })) {
      header ??= response.header;
      yield response;
    }
    if (header && hasBlobService(header)) yield* exportAttachments(mesh, attachments, stop.signal);
  }
  await writeBackupFile(path, readRecords());
  const { size } = statSync(path);
  return {
    json: {
      file: path,
      id: header?.id,
      taken_at: header?.takenAt,
      size,
      attachments: attachments.total,
      incomplete_attachments: attachments.incomplete,
    },
    text: [
      `Wrote ${path} (${bytes(size)}). It contains message bodies, so store it as a secret.`,
      attachments.incomplete > 0
        ? `warning: ${attachments.incomplete} of ${attachments.total} attachments are missing, because the mesh has lost or has just deleted their content.`
        : undefined,
    ],
  };
}

export function registerCommand(program: Command): void {
  defineCommand(program, 'backup <file>', {
    summary: "Write the mesh's data to a file, while the mesh keeps running.",
    details: 'The file has mode 0600, and replaces an existing one only when it is complete.',
    examples: ['ardactl backup arda.backup'],
  }).action(createMeshAction(backUpMesh));
}
