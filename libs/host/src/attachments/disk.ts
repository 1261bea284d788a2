import { statfsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { ArdaError } from '@arda/domain';

/** Attachments leave this much of the disk free, so that the daemon's store can still record other messages. */
const RESERVED_BYTES = 8 * 1024 * 1024;

/** @throws ArdaError DISK_FULL unless the disk of `directory` has space for `byteCount` more bytes. */
export function assertDiskSpace(directory: string, byteCount: number): void {
  const { bavail, bsize } = statfsSync(directory);
  const usableBytes = Math.max(0, bavail * bsize - RESERVED_BYTES);
  if (byteCount <= usableBytes) return;
  throw new ArdaError(
    'DISK_FULL',
    `The disk has no space for ${byteCount} bytes in ${directory}: ${usableBytes} bytes are free. Free some space.`,
  );
}

/** Resolves once the file or directory `path` is on disk. */
export async function syncPath(path: string): Promise<void> {
  const file = await open(path, 'r');
  try {
    await file.sync();
  } finally {
    await file.close();
  }
}
