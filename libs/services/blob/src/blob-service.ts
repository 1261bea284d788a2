import { ArdaError, checkSha256 } from '@arda/domain';
import type { blob } from '@arda/proto';
import type { Call } from '@arda/service-runtime';
import { exportContent, importContent } from './backup';
import type { Context } from './context';
import { download, listErased } from './downloads';
import { eraseContent } from './erasure';
import { retainAttachments } from './references';
import { copyAttachment, upload } from './uploads';

/** The transfers that one token may have open on one replica. Each holds a few MiB. */
const MAX_TRANSFERS_PER_TOKEN = 8;

export class BlobHandlers implements blob.BlobServiceImplementation<Call> {
  private readonly transferCounts = new Map<string, number>();

  constructor(private readonly context: Context) {}

  upload(requests: AsyncIterable<blob.UploadRequest>, call: Call): AsyncGenerator<blob.UploadResponse> {
    return this.runTransfer(call, upload(this.context, call.caller, requests));
  }

  download(request: blob.DownloadRequest, call: Call): AsyncGenerator<blob.DownloadResponse> {
    return this.runTransfer(call, download(this.context, call.caller, request));
  }

  copyAttachment(
    request: blob.CopyAttachmentRequest,
    call: Call,
  ): AsyncGenerator<blob.CopyAttachmentResponse> {
    return this.runTransfer(call, copyAttachment(this.context, call.caller, request));
  }

  exportContent(_: blob.ExportContentRequest, call: Call): AsyncGenerator<blob.ExportContentResponse> {
    return this.runTransfer(call, exportContent(this.context));
  }

  importContent(
    requests: AsyncIterable<blob.ImportContentRequest>,
    call: Call,
  ): AsyncGenerator<blob.ImportContentResponse> {
    return this.runTransfer(call, importContent(this.context, requests));
  }

  async checkErasures(
    request: blob.CheckErasuresRequest,
    { caller }: Call,
  ): Promise<blob.CheckErasuresResponse> {
    return { erased: await listErased(this.context, caller, request) };
  }

  async retain({ senderId, attachments }: blob.RetainRequest): Promise<blob.RetainResponse> {
    return { retained: await retainAttachments(this.context, senderId, attachments) };
  }

  async erase(request: blob.EraseRequest): Promise<blob.EraseResponse> {
    request.sha256s.forEach(checkSha256);
    await eraseContent(this.context, request).catch((error: unknown) => {
      throw this.toCallError(error);
    });
    return {};
  }

  /** Yields `responses` until `signal` is aborted, within the caller's limit of open transfers. */
  private async *runTransfer<Response>(
    { caller, signal }: Call,
    responses: AsyncIterable<Response>,
  ): AsyncGenerator<Response> {
    const { transferCounts } = this;
    const getCount = (): number => transferCounts.get(caller.id) ?? 0;
    if (getCount() >= MAX_TRANSFERS_PER_TOKEN)
      throw new ArdaError(
        'UNAVAILABLE',
        `A host or token may have ${MAX_TRANSFERS_PER_TOKEN} transfers open. Try again when one has ended.`,
      );
    transferCounts.set(caller.id, getCount() + 1);
    try {
      for await (const response of responses) {
        signal.throwIfAborted();
        yield response;
      }
    } catch (error) {
      signal.throwIfAborted();
      throw this.toCallError(error);
    } finally {
      transferCounts.set(caller.id, getCount() - 1);
      if (getCount() === 0) transferCounts.delete(caller.id);
    }
  }

  /** Logs a failure of the directory or bucket, and returns it as `UNAVAILABLE`, so that the client retries. */
  private toCallError(error: unknown): ArdaError {
    if (error instanceof ArdaError) return error;
    this.context.warn('using the storage for attachments', error);
    return new ArdaError(
      'UNAVAILABLE',
      "The mesh's storage for attachments is not working. The blob service's log has the cause.",
    );
  }
}
