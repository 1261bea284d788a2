import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, DAY, SECOND, getBackoffDelayMs, getErrorMessage, hasReason, quote } from '@arda/domain';
import { uploadContent, type Connection } from '@arda/sdk';
import type { Log } from '../log';
import type { PendingSend } from '../outbox/pending-send';
import type { OutgoingFiles } from './outgoing-files';
import type { TransferLimiter } from './transfer-limiter';

/** An upload that makes no progress for this long is reported in the send's status, and then repeated. */
const STALL_TIMEOUT_MS = 2 * SECOND;
const RETRY_BACKOFF = { initialDelayMs: 250, maxDelayMs: 5 * SECOND };

/** Uploads the attachments of spooled sends, each after the mesh has refused its draft for the lack of them. */
export class Uploader {
  private readonly uploadCounts = new WeakMap<PendingSend, number>();

  constructor(
    private readonly connection: Connection,
    private readonly limiter: TransferLimiter,
    private readonly files: OutgoingFiles,
    private readonly log: Log,
  ) {}

  /**
   * Uploads the attachments of `send`, which is marked as uploading until its draft may be submitted again.
   * @returns The error with which to refuse `send`, if the upload failed while its sender waited for a reply.
   */
  async upload(send: PendingSend): Promise<ArdaError | undefined> {
    const uploadCount = this.uploadCounts.get(send) ?? 0;
    this.uploadCounts.set(send, uploadCount + 1);
    const controller = new AbortController();
    send.markUploadStarted();
    void send.waitUntil(() => !send.isSpooled || !send.isUploading, DAY).then(() => controller.abort());
    try {
      if (uploadCount > 0)
        await sleep(getBackoffDelayMs(uploadCount - 1, RETRY_BACKOFF), undefined, { ref: false });
      await this.uploadFiles(send, controller.signal);
      send.markUploadEnded();
    } catch (cause) {
      const error = cause instanceof ArdaError ? cause : new ArdaError('INTERNAL', getErrorMessage(cause));
      if (!send.isSpooled) return undefined;
      if (!error.transient && !send.isDetached) return error;
      const isPermanent = hasReason(error, 'ATTACHMENT_TOO_LARGE', 'ATTACHMENT_CORRUPTED', 'FILE_REFUSED');
      if (isPermanent || uploadCount === 0) this.log.warn({ id: send.message.id }, error.message);
      send.markUploadEnded({ reason: error.message, isPermanent });
    }
    return undefined;
  }

  private async uploadFiles({ message: { attachments } }: PendingSend, signal: AbortSignal): Promise<void> {
    if (!attachments) return;
    await this.limiter.transferAll(attachments.files, async (file, index) => {
      const path = this.files.getPath(attachments, index);
      try {
        await uploadContent(this.connection, path, file, { signal, giveUpAfterMs: STALL_TIMEOUT_MS });
      } catch (error) {
        if (!(error instanceof ArdaError)) throw error;
        throw new ArdaError(error.reason, `The upload of ${quote(file.name)} failed. ${error.message}`);
      }
    });
  }
}
