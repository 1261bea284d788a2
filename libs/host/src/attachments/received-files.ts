import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { ArdaError, MESSAGE_ID, getErrorMessage, quote } from '@arda/domain';
import { removeReadOnlyDirectory, type HomePaths } from '@arda/home';
import type { Message } from '@arda/proto';
import { isExactInPrompt } from '../inbox/envelope';
import type { Log } from '../log';
import type { Spool } from '../outbox/spool';
import type { MessageWithPaths } from './attachment-format';
import { listFileNames } from './file-names';
import type { OutgoingFiles } from './outgoing-files';

/** What the daemon knows of a message whose files it has, or is downloading. */
export interface StoredCopy {
  readonly messageId: string;
  readonly sha256s: readonly string[];
  readonly storedAt: number;
}

const BODY_DIRECTORY_SUFFIX = '-body';
const BODY_FILE_NAME = 'body.txt';

/**
 * The files of received messages. Each message has one read-only directory, which appears with all of its files
 * verified. A private manifest precedes it, so that retention and erasure also find what a crash leaves.
 */
export class ReceivedFiles {
  private readonly copies = new Map<string, StoredCopy>();
  private readonly manifestsDirectory: string;

  constructor(
    private readonly paths: HomePaths,
    private readonly spool: Spool,
    private readonly outgoingFiles: OutgoingFiles,
    private readonly log: Log,
  ) {
    this.manifestsDirectory = join(paths.transfersDirectory, 'manifests');
    for (const directory of [paths.attachmentsDirectory, this.manifestsDirectory])
      mkdirSync(directory, { recursive: true, mode: 0o700 });
    for (const messageId of readdirSync(this.manifestsDirectory).filter((name) => MESSAGE_ID.test(name))) {
      const manifest = join(this.manifestsDirectory, messageId);
      const sha256s = readFileSync(manifest, 'utf8').match(/[0-9a-f]{64}/g) ?? [];
      this.copies.set(messageId, { messageId, sha256s, storedAt: statSync(manifest).mtimeMs });
    }
  }

  listCopies(): StoredCopy[] {
    return [...this.copies.values()];
  }

  /** Returns whether `message` has attachments that are neither in its directory nor in this host's spool. */
  needsDownload({ id, attachments }: Message): boolean {
    return (
      attachments.length > 0 &&
      !this.hasDirectory(id) &&
      !this.outgoingFiles.has(this.spool.getPending(id)?.message.attachments)
    );
  }

  /** Returns `message` with the paths of its attachments, if they are on this host. */
  addPaths(message: Message): MessageWithPaths {
    if (message.attachments.length === 0 || !this.hasDirectory(message.id)) return message;
    return { ...message, attachmentPaths: this.listPaths(message, this.getDirectory(message.id)) };
  }

  /**
   * Returns `message` with the paths of its attachments, which it takes from this host's spool if necessary.
   * @throws Error if `message` needs a download, or if its directory cannot be created.
   */
  provideAttachments(message: Message): MessageWithPaths {
    if (message.attachments.length === 0 || this.hasDirectory(message.id)) return this.addPaths(message);
    const spooled = this.spool.getPending(message.id)?.message.attachments;
    if (!this.outgoingFiles.has(spooled))
      throw new Error(`The attachments of ${message.id} are no longer on this host.`);
    const stagingDirectory = this.createStagingDirectory(message);
    for (const [index, path] of this.listPaths(message, stagingDirectory).entries()) {
      rmSync(path, { force: true });
      linkSync(this.outgoingFiles.getPath(spooled, index), path);
    }
    this.publish(message.id);
    return this.addPaths(message);
  }

  /**
   * Returns `message` with the path of a file that has its exact body, if a prompt would cut or alter the body.
   * If that file cannot be written, `arda read` remains, so the failure is only logged.
   * @param pageBytes - The size at which the prompt cuts the body, if it is not the default.
   */
  provideBody(message: MessageWithPaths, pageBytes?: number): MessageWithPaths {
    if (isExactInPrompt(message.body, pageBytes)) return message;
    try {
      const directoryName = message.id + BODY_DIRECTORY_SUFFIX;
      const stagingDirectory = this.createStagingDirectory(message, directoryName);
      writeFileSync(join(stagingDirectory, BODY_FILE_NAME), message.body);
      chmodSync(join(stagingDirectory, BODY_FILE_NAME), 0o400);
      removeReadOnlyDirectory(this.getDirectory(directoryName));
      this.publish(directoryName);
      return { ...message, bodyPath: join(this.getDirectory(directoryName), BODY_FILE_NAME) };
    } catch (error) {
      this.log.warn({ id: message.id }, `The body was not written to a file: ${getErrorMessage(error)}`);
      return message;
    }
  }

  /** Returns the path of each attachment of `message` in `directory`. */
  listPaths({ attachments }: Message, directory: string): string[] {
    return listFileNames(attachments.map(({ name }) => name)).map((fileName) => join(directory, fileName));
  }

  /**
   * Returns the private directory in which files of `message` are assembled for `publish`. It keeps its content.
   * @throws ArdaError INVALID_ARGUMENT if the id of `message` is not a message id.
   */
  createStagingDirectory({ id, attachments }: Message, directoryName = id): string {
    if (!MESSAGE_ID.test(id)) throw new ArdaError('INVALID_ARGUMENT', `${quote(id)} is not a message id.`);
    const sha256s = attachments.map(({ sha256 }) => sha256);
    const stagingDirectory = this.getStagingDirectory(directoryName);
    for (const directory of [this.manifestsDirectory, this.paths.attachmentsDirectory])
      mkdirSync(directory, { recursive: true, mode: 0o700 });
    writeFileSync(join(this.manifestsDirectory, id), sha256s.join('\n'), { mode: 0o600 });
    this.copies.set(id, { messageId: id, sha256s, storedAt: Date.now() });
    mkdirSync(stagingDirectory, { recursive: true, mode: 0o700 });
    return stagingDirectory;
  }

  /** Moves the staging directory `directoryName` to where agents read it, and makes it read-only. */
  publish(directoryName: string): void {
    renameSync(this.getStagingDirectory(directoryName), this.getDirectory(directoryName));
    chmodSync(this.getDirectory(directoryName), 0o500);
  }

  /** Deletes every file of message `id`, if there is any. A failure is logged, and leaves the copy listed. */
  delete(id: string): void {
    if (!this.copies.has(id)) return;
    try {
      for (const directoryName of [id, id + BODY_DIRECTORY_SUFFIX]) {
        removeReadOnlyDirectory(this.getDirectory(directoryName));
        removeReadOnlyDirectory(this.getStagingDirectory(directoryName));
      }
      rmSync(join(this.manifestsDirectory, id), { force: true });
      this.copies.delete(id);
    } catch (error) {
      this.log.warn({ id }, `Received files were not deleted: ${getErrorMessage(error)}`);
    }
  }

  private hasDirectory(id: string): boolean {
    return this.copies.has(id) && existsSync(this.getDirectory(id));
  }

  private getDirectory(directoryName: string): string {
    return join(this.paths.attachmentsDirectory, directoryName);
  }

  private getStagingDirectory(directoryName: string): string {
    return join(this.paths.transfersDirectory, 'incoming', directoryName);
  }
}
