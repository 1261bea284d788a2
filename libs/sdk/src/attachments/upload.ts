import { ArdaError, LIMITS } from '@arda/domain';
import type { Attachment, blob } from '@arda/proto';
import type { Connection } from '../connect';
import { withIdleTimeout } from '../duplex';
import { retryCall, type RetryOptions } from '../reconnect';
import { openRegularFile, readFileChunks, toFileError, type ContentDigest } from './files';

type UploadRequest = Partial<blob.UploadRequest>;

/** Yields the bytes of `content`, a path or the bytes themselves, from `start` to `end`. */
async function* readContent(
  content: string | Uint8Array,
  start: number,
  end: number,
): AsyncGenerator<Buffer> {
  if (typeof content !== 'string') {
    const bytes = Buffer.from(content.buffer, content.byteOffset, content.byteLength).subarray(0, end);
    for (let offset = start; offset < bytes.length; offset += LIMITS.transferChunkBytes)
      yield bytes.subarray(offset, offset + LIMITS.transferChunkBytes);
    return;
  }
  const file = await openRegularFile(content);
  try {
    yield* readFileChunks(file, start, end);
  } catch (error) {
    throw toFileError(error, content);
  } finally {
    await file.close();
  }
}

/** Yields the header, and then the data from the offset that `firstResponse` gives. */
async function* createUploadRequests(
  content: string | Uint8Array,
  { size, sha256 }: ContentDigest,
  firstResponse: Promise<blob.UploadResponse>,
): AsyncGenerator<UploadRequest> {
  yield { sha256, size };
  let { offset } = await firstResponse;
  if (offset === size) return;
  for await (const data of readContent(content, offset, size)) {
    yield { offset, data };
    offset += data.length;
  }
  if (offset < size)
    throw new ArdaError(
      'ATTACHMENT_CORRUPTED',
      `The file shrank from ${size} to ${offset} bytes during its upload. Send it again.`,
    );
}

/** Repeats the call that `open` makes until a response has `complete`. Only new progress resets the retry timeout. */
function retryUntilComplete(
  connection: Connection,
  open: (signal: AbortSignal) => AsyncIterable<blob.UploadResponse>,
  options: RetryOptions,
): Promise<void> {
  let maxOffset = 0;
  const timeout = { signal: options.signal, idleTimeoutMs: connection.keepaliveMs * 2 };
  return retryCall(async (onHealthy) => {
    let isComplete = false;
    for await (const { offset, complete } of withIdleTimeout(open, timeout)) {
      if (offset > maxOffset) onHealthy();
      maxOffset = Math.max(maxOffset, offset);
      isComplete = complete;
    }
    if (!isComplete) throw new ArdaError('UNAVAILABLE', 'The mesh closed the upload before it was complete.');
  }, options);
}

/**
 * Stores `content` in the mesh, in constant memory, so that a draft of the same token can attach it. It resumes
 * after a transient error, and after an earlier call that did not finish. Content that is stored is not sent again.
 * @param content - A file's path, or the bytes themselves.
 * @param digest - The size and hash of `content`, as `digestFile` returns them.
 * @throws ArdaError `ATTACHMENT_TOO_LARGE`, `QUOTA_EXCEEDED` or `MESH_FULL`; `ATTACHMENT_CORRUPTED` if `content` does
 *   not match `digest`; `FILE_REFUSED` if the file cannot be read.
 */
export function uploadContent(
  connection: Connection,
  content: string | Uint8Array,
  digest: ContentDigest,
  options: RetryOptions = {},
): Promise<void> {
  async function* upload(signal: AbortSignal): AsyncGenerator<blob.UploadResponse> {
    let onResponse!: (response: blob.UploadResponse) => void;
    const firstResponse = new Promise<blob.UploadResponse>((resolve) => (onResponse = resolve));
    for await (const response of connection.blob.upload(
      createUploadRequests(content, digest, firstResponse),
      { signal },
    )) {
      onResponse(response);
      yield response;
    }
  }
  return retryUntilComplete(connection, upload, options);
}

/**
 * Stores the received `attachment` as an upload of this token, with no transfer.
 * @param options - `agent` is the handle for which a host acts.
 * @throws ArdaError The reasons of `downloadAttachment` and `uploadContent` that the mesh gives.
 */
export function copyAttachment(
  connection: Connection,
  { messageId, sha256 }: Attachment,
  options: RetryOptions & { readonly agent?: string } = {},
): Promise<void> {
  const request = { agent: options.agent, messageId, sha256 };
  return retryUntilComplete(
    connection,
    (signal) => connection.blob.copyAttachment(request, { signal }),
    options,
  );
}
