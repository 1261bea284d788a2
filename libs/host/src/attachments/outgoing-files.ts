import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { mkdir, open, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import {
  ArdaError,
  checkAttachmentNames,
  checkAttachmentSize,
  generateId,
  getErrorMessage,
  hasReason,
  quote,
  type AttachmentInfo,
} from '@arda/domain';
import type { HomePaths, Settings, StreamAttachmentRequest } from '@arda/home';
import { FileAppender, toFileError } from '@arda/sdk';
import type { Log } from '../log';
import type { SpooledAttachments } from '../outbox/spooled-message';
import { ClientStreams, type ClientStream } from './client-streams';
import { assertDiskSpace, syncPath } from './disk';

/** The connection of a client that runs a sending verb. */
interface AttachmentSource {
  request(method: string, params: unknown): Promise<unknown>;
}

/** Returns `error` with the name of the attachment that caused it. */
function addAttachmentName(error: unknown, name: string): unknown {
  if (!(error instanceof ArdaError)) return error;
  return new ArdaError(error.reason, `Cannot attach ${quote(name)}, so nothing was sent. ${error.message}`);
}

/** The spool's copies of attachments: one directory for each message, from its send to its final status. */
export class OutgoingFiles {
  readonly clientStreams = new ClientStreams();
  private readonly rootDirectory: string;

  constructor(
    paths: HomePaths,
    private readonly settings: Settings,
    private readonly log: Log,
  ) {
    this.rootDirectory = join(paths.transfersDirectory, 'outgoing');
  }

  /** Returns the path of the copy of `attachments.files[index]`. */
  getPath({ directory }: Pick<SpooledAttachments, 'directory'>, index: number): string {
    return join(this.rootDirectory, directory, String(index));
  }

  /** Returns whether the copies of `attachments` exist. An erasure deletes them before the final status. */
  has(attachments: SpooledAttachments | undefined): attachments is SpooledAttachments {
    return attachments !== undefined && existsSync(this.getPath(attachments, 0));
  }

  /**
   * Copies the files that `client` names by `paths` to disk. The daemon uses `paths` only for their last components.
   * @throws ArdaError FILE_REFUSED, INVALID_ATTACHMENT, ATTACHMENT_TOO_LARGE or DISK_FULL. No copy is then kept.
   */
  async copyFromClient(client: AttachmentSource, paths: readonly string[]): Promise<SpooledAttachments> {
    const names = paths.map((path) => basename(path));
    const directory = generateId();
    const directoryPath = join(this.rootDirectory, directory);
    // The client reports a path that it may not read first, which is the clearer error for "." or "a/".
    if (names.length > this.settings.attachment_count_limit)
      checkAttachmentNames(names, this.settings.attachment_count_limit);
    const clientResults: Promise<unknown>[] = [];
    const opened = await Promise.allSettled(
      names.map((_, index) =>
        this.clientStreams.open(async (token) => {
          await (clientResults[index] = client.request('streamAttachment', {
            index,
            token,
          } satisfies StreamAttachmentRequest));
          throw new ArdaError('USAGE', `The client sent no content for ${quote(paths[index] ?? '')}.`);
        }),
      ),
    );
    try {
      const streams = opened.map((result) => {
        if (result.status === 'rejected') throw result.reason;
        return result.value;
      });
      this.checkLimits(names, streams);
      await mkdir(directoryPath, { recursive: true, mode: 0o700 });
      assertDiskSpace(
        directoryPath,
        streams.reduce((sum, { size }) => sum + size, 0),
      );
      const files = await Promise.all(
        streams.map(async (stream, index): Promise<AttachmentInfo> => {
          const path = this.getPath({ directory }, index);
          const sha256 = await this.writeFile(stream, path, clientResults[index]);
          return { name: names[index] ?? '', size: stream.size, sha256 };
        }),
      );
      await Promise.all([directoryPath, this.rootDirectory].map(syncPath));
      return { directory, files };
    } catch (error) {
      for (const result of opened) if (result.status === 'fulfilled') result.value.socket.destroy();
      await this.delete({ directory });
      const cause = toFileError(error, this.rootDirectory);
      const isLocalError = cause !== error || hasReason(cause, 'DISK_FULL');
      throw isLocalError ? addAttachmentName(cause, names.join(', ')) : error;
    }
  }

  /** Deletes the copies of one message. A failure is logged, and the next start deletes them. */
  async delete(attachments: Pick<SpooledAttachments, 'directory'> | undefined): Promise<void> {
    if (!attachments) return;
    await rm(join(this.rootDirectory, attachments.directory), {
      recursive: true,
      force: true,
      maxRetries: 2,
    }).catch((error: unknown) =>
      this.log.warn(`Spooled attachments were not deleted: ${getErrorMessage(error)}`),
    );
  }

  /** Deletes every directory but `directoriesInUse`. Call it before the daemon accepts clients. */
  async deleteOrphans(directoriesInUse: ReadonlySet<string | undefined>): Promise<void> {
    mkdirSync(this.rootDirectory, { recursive: true, mode: 0o700 });
    for (const directory of readdirSync(this.rootDirectory))
      if (!directoriesInUse.has(directory)) await this.delete({ directory });
  }

  private checkLimits(names: readonly string[], streams: readonly ClientStream[]): void {
    checkAttachmentNames(names, this.settings.attachment_count_limit);
    for (const [index, { size }] of streams.entries()) {
      try {
        checkAttachmentSize(size, this.settings.attachment_size_limit);
      } catch (error) {
        throw addAttachmentName(error, names[index] ?? '');
      }
    }
  }

  /**
   * Writes the content of `stream` to the new read-only file `path`, and returns its SHA-256 once it is on disk.
   * @param clientResult - The client's response, whose error explains a stream that ended early.
   */
  private async writeFile(
    { socket, size }: ClientStream,
    path: string,
    clientResult: unknown,
  ): Promise<string> {
    const hash = createHash('sha256');
    const file = await open(path, 'wx', 0o400);
    const appender = new FileAppender(file, 0);
    let byteCount = 0;
    try {
      socket.write('\n');
      for await (const chunk of socket as AsyncIterable<Buffer>) {
        if ((byteCount += chunk.length) > size) break;
        await appender.append(chunk);
        hash.update(chunk);
      }
      await appender.flush();
    } finally {
      await file.close();
    }
    if (byteCount === size) return hash.digest('hex');
    await clientResult;
    throw new ArdaError(
      'USAGE',
      `The client announced an attachment of ${size} bytes, and sent ${byteCount}.`,
    );
  }
}
