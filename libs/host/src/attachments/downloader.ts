import { existsSync } from 'node:fs';
import { ArdaError, SECOND, getErrorMessage, getOrCreate, hasReason, quote } from '@arda/domain';
import type { Message } from '@arda/proto';
import { downloadAttachment, toFileError, type Connection } from '@arda/sdk';
import { assertDiskSpace } from './disk';
import type { ReceivedFiles } from './received-files';
import type { TransferLimiter } from './transfer-limiter';

/** A download that makes no progress for this long fails. The next one resumes it. */
const STALL_TIMEOUT_MS = 2 * SECOND;

/** How long a verb waits for a download, which continues afterwards. */
export const DOWNLOAD_WAIT_MS = 15 * SECOND;

/** Downloads and verifies the attachments of received messages. */
export class Downloader {
  private readonly downloadsById = new Map<string, Promise<void>>();

  constructor(
    private readonly connection: Connection,
    private readonly limiter: TransferLimiter,
    private readonly files: ReceivedFiles,
  ) {}

  /**
   * Resolves once every attachment of `message` is on this host. Concurrent calls for one message share a download.
   * @param handle - The receiver for which the host acts.
   * @throws ArdaError DISK_FULL, ATTACHMENT_CORRUPTED, or the mesh's refusal. The message names the attachment.
   */
  async download(message: Message, handle: string): Promise<void> {
    if (!this.files.needsDownload(message)) return;
    await getOrCreate(this.downloadsById, message.id, () =>
      this.downloadFiles(message, handle).finally(() => this.downloadsById.delete(message.id)),
    );
  }

  private async downloadFiles(message: Message, handle: string): Promise<void> {
    const { id, attachments } = message;
    let failedName = attachments[0]?.name ?? '';
    try {
      const stagingDirectory = this.files.createStagingDirectory(message);
      const paths = this.files.listPaths(message, stagingDirectory);
      await this.limiter.transferAll(attachments, async (attachment, index) => {
        const path = paths[index] ?? '';
        if (existsSync(path)) return;
        try {
          assertDiskSpace(stagingDirectory, attachment.size);
          const options = { agent: handle, mode: 0o400, giveUpAfterMs: STALL_TIMEOUT_MS };
          await downloadAttachment(this.connection, { ...attachment, messageId: id }, path, options);
        } catch (error) {
          failedName = attachment.name;
          throw error;
        }
      });
      this.files.publish(id);
    } catch (cause) {
      const error = toFileError(cause, 'the attachments directory');
      // Partial files are kept only for a download that can resume.
      if (!(error instanceof ArdaError && error.transient)) this.files.delete(id);
      // The sender reads this text, so it names no path of this host.
      const detail = hasReason(error, 'DISK_FULL')
        ? "The receiver's disk is full."
        : hasReason(error, 'FILE_REFUSED')
          ? `The receiver's daemon cannot write to its disk (${(error.cause as NodeJS.ErrnoException | undefined)?.code}).`
          : getErrorMessage(error);
      throw new ArdaError(
        error instanceof ArdaError ? error.reason : 'INTERNAL',
        `attachment ${quote(failedName)} could not be downloaded. ${detail}`,
        { cause: error },
      );
    }
  }
}
