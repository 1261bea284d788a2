import { constants } from 'node:fs';
import { access, mkdir, open, readdir, rm, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { ArdaError, getErrorMessage } from '@arda/domain';
import { FileAppender, readFileChunks } from '@arda/sdk';
import { CONTENT_KEY, type ContentStorage, type ContentWriter, type StoredContent } from './content-storage';

/** Returns the result of `operation`, or undefined if its file does not exist. */
function ignoreMissingFile<Result>(operation: Promise<Result>): Promise<Result | undefined> {
  return operation.catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return undefined;
  });
}

async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}

/** Stores each content as one file, in a subdirectory named by the first two digits of its hash. */
export class DirectoryStorage implements ContentStorage {
  private constructor(private readonly root: string) {}

  /** @throws ArdaError `BAD_CONFIG` if `root` cannot be created or written. */
  static async open(root: string): Promise<DirectoryStorage> {
    try {
      await mkdir(root, { recursive: true, mode: 0o700 });
      await access(root, constants.W_OK);
    } catch (error) {
      throw new ArdaError('BAD_CONFIG', `ARDA_BLOB_DIRECTORY must be writable: ${getErrorMessage(error)}`);
    }
    return new DirectoryStorage(root);
  }

  async getStoredSize(key: string): Promise<number> {
    return (await ignoreMissingFile(stat(this.getPath(key))))?.size ?? 0;
  }

  async *read(key: string, start: number, end: number): AsyncGenerator<Buffer> {
    const file = await ignoreMissingFile(open(this.getPath(key), 'r'));
    if (!file) return;
    try {
      yield* readFileChunks(file, start, end);
    } finally {
      await file.close();
    }
  }

  async openWriter(key: string, start: number): Promise<ContentWriter> {
    const subdirectory = this.getSubdirectory(key);
    await mkdir(subdirectory, { recursive: true, mode: 0o700 });
    const file = await open(this.getPath(key), constants.O_WRONLY | constants.O_CREAT, 0o600);
    const appender = new FileAppender(file, start);
    return {
      append: (chunk) => appender.append(chunk),
      finish: async () =>
        void (await Promise.all([appender.flush(), ...[subdirectory, this.root].map(syncDirectory)])),
      close: () => file.close().catch(() => undefined),
    };
  }

  async delete(keyOrHash: string): Promise<void> {
    const keys = CONTENT_KEY.test(keyOrHash) ? [keyOrHash] : await this.listKeys(keyOrHash);
    for (const key of keys) await rm(this.getPath(key), { force: true });
  }

  async *list(): AsyncGenerator<StoredContent> {
    for (const prefix of (await readdir(this.root)).filter((name) => /^[0-9a-f]{2}$/.test(name))) {
      for (const key of await this.listKeys(prefix)) {
        const stats = await ignoreMissingFile(stat(this.getPath(key)));
        if (stats) yield { key, modifiedAt: stats.mtimeMs };
      }
    }
  }

  async getFreeBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.root);
    return bavail * bsize;
  }

  private async listKeys(prefix: string): Promise<string[]> {
    const names = (await ignoreMissingFile(readdir(this.getSubdirectory(prefix)))) ?? [];
    return names.filter((name) => name.startsWith(prefix) && CONTENT_KEY.test(name));
  }

  private getSubdirectory(key: string): string {
    return join(this.root, key.slice(0, 2));
  }

  private getPath(key: string): string {
    return join(this.getSubdirectory(key), key);
  }
}
