// The content of attachments, which the blob service keeps outside Redis.
import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { backup, blob } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import type { BackupFile } from './backup-file';

/** Returns whether the mesh that took the backup runs the blob service. */
export const hasBlobService = ({ services }: backup.BackupHeader): boolean =>
  services.some(({ name }) => name === 'blob');

export interface AttachmentCounts {
  total: number;
  /** Those of which the mesh has fewer bytes than their size. */
  incomplete: number;
}

/** Yields the records of every attachment, and updates `counts`. */
export async function* exportAttachments(
  mesh: Connection,
  counts: AttachmentCounts,
  signal: AbortSignal,
): AsyncGenerator<backup.BackupRecord> {
  let missingBytes = 0;
  for await (const { part } of mesh.blob.exportContent({}, { signal })) {
    if (part?.header) {
      counts.total++;
      if (missingBytes > 0) counts.incomplete++;
      missingBytes = part.header.size;
    }
    missingBytes -= part?.data?.length ?? 0;
    yield { content: part };
  }
  if (missingBytes > 0) counts.incomplete++;
}

/** Uploads the attachments in `file`. No message has them until its keys are restored. */
export async function importAttachments(mesh: Connection, file: BackupFile): Promise<void> {
  async function* readRequests(): AsyncGenerator<blob.ImportContentRequest> {
    for await (const { content } of file.readRecords()) if (content) yield { part: content };
  }
  if (file.hasAttachments) await finished(Readable.from(mesh.blob.importContent(readRequests())).resume());
}
