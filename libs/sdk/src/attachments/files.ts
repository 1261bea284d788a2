import { createHash, type Hash } from 'node:crypto';
import { constants } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { ArdaError, LIMITS, getErrorMessage } from '@arda/domain';

/** The size in bytes and the SHA-256 of a file's content. */
export interface ContentDigest {
  readonly size: number;
  readonly sha256: string;
}

/** Returns whether `error` is a file system's error for a full disk or an exhausted disk quota. */
export const isDiskFullError = (error: unknown): boolean =>
  ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');

/** Converts a file system's `error` at `path` to `DISK_FULL` or `FILE_REFUSED`. Returns any other error unchanged. */
export function toFileError(error: unknown, path: string): unknown {
  if ((error as NodeJS.ErrnoException | undefined)?.syscall === undefined) return error;
  return isDiskFullError(error)
    ? new ArdaError('DISK_FULL', `The disk has no space for ${path}. Free some space.`, { cause: error })
    : new ArdaError('FILE_REFUSED', `Cannot use ${path}: ${getErrorMessage(error)}.`, { cause: error });
}

/**
 * Opens `path` for reading, without blocking on a named pipe.
 * @throws ArdaError `FILE_REFUSED` if `path` is not a readable regular file.
 */
export async function openRegularFile(path: string): Promise<FileHandle> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    throw toFileError(error, path);
  });
  if ((await file.stat()).isFile()) return file;
  await file.close();
  throw new ArdaError('FILE_REFUSED', `${path} is not a regular file.`);
}

/**
 * Yields the bytes of `file` from `start` to `end` or to its end, and reads one chunk ahead.
 * @param getBuffer - Returns the buffer for the next read. A new one by default.
 */
export async function* readFileChunks(
  file: FileHandle,
  start: number,
  end: number,
  getBuffer = (): Buffer => Buffer.allocUnsafe(Math.min(LIMITS.transferChunkBytes, end - start)),
): AsyncGenerator<Buffer> {
  const read = async (position: number): Promise<Buffer> => {
    const buffer = getBuffer();
    const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, end - position), position);
    return buffer.subarray(0, bytesRead);
  };
  let position = start;
  for (let chunk = await read(position); chunk.length > 0;) {
    const next = read((position += chunk.length));
    // Its error is thrown below, unless the consumer stops first.
    next.catch(() => undefined);
    yield chunk;
    chunk = await next;
  }
}

/** Adds the first `maxBytes` of `file` to `hash`, through two alternating buffers, and returns their number. */
export async function hashFileStart(file: FileHandle, hash: Hash, maxBytes: number): Promise<number> {
  const buffers = [0, 1].map(() => Buffer.allocUnsafe(Math.min(LIMITS.transferChunkBytes, maxBytes)));
  let size = 0;
  for await (const chunk of readFileChunks(file, 0, maxBytes, () => buffers.reverse()[0] as Buffer)) {
    hash.update(chunk);
    size += chunk.length;
  }
  return size;
}

/** A sync starts after this many bytes, so that the last one has little left to write. */
const SYNC_INTERVAL_BYTES = 16 * 1024 * 1024;

/** Appends chunks to `file` from `position`. One write is in flight while the caller produces the next chunk. */
export class FileAppender {
  private writing = Promise.resolve();
  private syncing = Promise.resolve();
  private unsyncedBytes = 0;

  constructor(
    private readonly file: FileHandle,
    private position: number,
  ) {}

  /** Starts to write `chunk`, which must not change afterwards. Throws the error of the previous write. */
  async append(chunk: Buffer): Promise<void> {
    await this.writing;
    this.writing = this.write(chunk);
    this.writing.catch(() => undefined);
  }

  /** Resolves once every appended chunk is on disk. */
  async flush(): Promise<void> {
    await this.writing;
    this.startSync();
    await this.syncing;
  }

  /** A failed sync fails every later one, because the kernel reports a write error only once. */
  private startSync(): void {
    this.unsyncedBytes = 0;
    this.syncing = this.syncing.then(() => this.file.datasync());
    this.syncing.catch(() => undefined);
  }

  private async write(chunk: Buffer): Promise<void> {
    for (let offset = 0; offset < chunk.length;) {
      const { bytesWritten } = await this.file.write(chunk, offset, chunk.length - offset, this.position);
      offset += bytesWritten;
      this.position += bytesWritten;
    }
    if ((this.unsyncedBytes += chunk.length) >= SYNC_INTERVAL_BYTES) this.startSync();
  }
}

/**
 * Returns the size and hash of the file at `path`, in constant memory.
 * @throws ArdaError `FILE_REFUSED` if `path` is not a readable regular file.
 */
export async function digestFile(path: string): Promise<ContentDigest> {
  const file = await openRegularFile(path);
  try {
    const hash = createHash('sha256');
    const size = await hashFileStart(file, hash, Infinity);
    return { size, sha256: hash.digest('hex') };
  } catch (error) {
    throw toFileError(error, path);
  } finally {
    await file.close();
  }
}
