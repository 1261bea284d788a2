// A backup file is one line that names its format, and then a gzip stream of length-prefixed BackupRecords.
// gzip's checksum and length reveal any corruption or truncation.
import { createWriteStream } from 'node:fs';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { ArdaError, generateId, getErrorMessage } from '@arda/domain';
import { addLengthPrefix, backup, readLengthPrefixed } from '@arda/proto';

const FILE_FORMAT = 1;
const FORMAT_LINE_PATTERN = /^arda-backup (\d+)\n/;
const MAX_FORMAT_LINE_BYTES = 32;
const GZIP_OPTIONS = { level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 };

const isSystemError = (error: unknown): boolean => error instanceof Error && 'syscall' in error;

/**
 * Writes `records` to `path` with mode 0600. The file appears, or is replaced, only once it is complete and synced.
 * @throws ArdaError `FILE_REFUSED` if it cannot be written; or the error of `records`.
 */
export async function writeBackupFile(
  path: string,
  records: AsyncIterable<backup.BackupRecord>,
): Promise<void> {
  const partialPath = `${path}.${generateId()}.part`;
  async function* encodeRecords(): AsyncGenerator<Buffer> {
    for await (const record of records) yield addLengthPrefix(backup.BackupRecord.encode(record).finish());
  }
  async function* addFormatLine(compressed: AsyncIterable<Buffer>): AsyncGenerator<Buffer | string> {
    yield `arda-backup ${FILE_FORMAT}\n`;
    yield* compressed;
  }
  try {
    const output = createWriteStream(partialPath, { flags: 'wx', mode: 0o600, flush: true });
    await pipeline(encodeRecords, createGzip(GZIP_OPTIONS), addFormatLine, output);
    await rename(partialPath, path);
  } catch (error) {
    await rm(partialPath, { force: true }).catch(() => undefined);
    if (!isSystemError(error)) throw error;
    throw new ArdaError('FILE_REFUSED', `Cannot write ${path}: ${getErrorMessage(error)}`);
  }
}

/** A backup file that has been read to its end and found whole. */
export class BackupFile implements AsyncDisposable {
  header = backup.BackupHeader.create();
  hasAttachments = false;

  private constructor(
    private readonly path: string,
    private readonly file: FileHandle,
  ) {}

  /**
   * @throws ArdaError `INVALID_BACKUP` if `path` is unreadable, no backup, truncated or corrupt; `NEWER_FORMAT` if a
   *   later release wrote it.
   */
  static async open(path: string): Promise<BackupFile> {
    const file = await open(path).catch((error: unknown) => {
      throw new ArdaError('INVALID_BACKUP', `Cannot read ${path}: ${getErrorMessage(error)}`);
    });
    const backupFile = new BackupFile(path, file);
    try {
      for await (const { header, content } of backupFile.readRecords()) {
        if (header) backupFile.header = header;
        if (content) backupFile.hasAttachments = true;
      }
      if (backupFile.header.id === '') throw new ArdaError('INVALID_BACKUP', `${path} has no header.`);
      return backupFile;
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  async *readRecords(): AsyncGenerator<backup.BackupRecord> {
    const start = await this.readFormatLine();
    try {
      const bytes = createGunzip(GZIP_OPTIONS);
      // An error also destroys `bytes`, whose reader throws it.
      pipeline(this.readBytes(start), bytes).catch(() => undefined);
      for await (const frame of readLengthPrefixed(bytes)) yield backup.BackupRecord.decode(frame);
    } catch (error) {
      throw new ArdaError(
        'INVALID_BACKUP',
        `${this.path} is truncated or corrupt: ${getErrorMessage(error)}`,
      );
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.file.close();
  }

  private async *readBytes(start: number): AsyncGenerator<Buffer> {
    for (let position = start; ;) {
      const { buffer, bytesRead } = await this.file.read({
        buffer: Buffer.alloc(GZIP_OPTIONS.chunkSize),
        position,
      });
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  /** Returns the offset of the gzip stream. */
  private async readFormatLine(): Promise<number> {
    const { buffer } = await this.file
      .read({ buffer: Buffer.alloc(MAX_FORMAT_LINE_BYTES), position: 0 })
      .catch((error: unknown) => {
        throw new ArdaError('INVALID_BACKUP', `Cannot read ${this.path}: ${getErrorMessage(error)}`);
      });
    const [line, format] = FORMAT_LINE_PATTERN.exec(buffer.toString('latin1')) ?? [];
    if (!line || Number(format) < FILE_FORMAT)
      throw new ArdaError('INVALID_BACKUP', `${this.path} is not a file that \`ardactl backup\` wrote.`);
    if (Number(format) > FILE_FORMAT)
      throw new ArdaError(
        'NEWER_FORMAT',
        `${this.path} is a backup in format ${format}, and this release reads format ${FILE_FORMAT}. Upgrade Arda.`,
      );
    return line.length;
  }
}
