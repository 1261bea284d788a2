import { createHash } from 'node:crypto';
import type { Caller } from '@arda/auth';
import { ArdaError, hasReason } from '@arda/domain';
import { blob } from '@arda/proto';
import { isDiskFullError, type ContentDigest } from '@arda/sdk';
import { deleteBlob, freeDiskSpace } from './cleanup';
import { getIdleTimeoutMs } from './config';
import type { Context } from './context';
import { findReadableBlob, readBlob } from './downloads';
import { reserveUpload } from './reservation';
import { getContentKey, type BlobRecord } from './store/keys';

/** Yields a content from `start` to exactly its end, or throws. */
type ChunkSource = (start: number) => AsyncIterable<Buffer>;
type Progress = AsyncGenerator<blob.UploadResponse>;

/** A response for every chunk would cost as much as the chunk's own frame. */
const PROGRESS_INTERVAL_MS = 100;

export const createDiskFullError = (size: number): ArdaError =>
  new ArdaError(
    'MESH_FULL',
    `The mesh's disk for attachments has no space for ${size} bytes. Tell its operator, and try again later.`,
  );

/**
 * Marks the upload of `record` as in use, and sets its `state` if that is given.
 * @throws ArdaError `UNAVAILABLE` if it was deleted meanwhile.
 */
function updateUpload(
  { store }: Context,
  record: BlobRecord,
  state?: BlobRecord['state'],
): Promise<BlobRecord> {
  return store.redis.transact(async (tx) => {
    const current = await store.reload(tx, record);
    if (!current)
      throw new ArdaError('UNAVAILABLE', 'The upload was deleted before it was complete. Start it again.');
    return store.update(tx, current, state ? { state } : {});
  });
}

/** Appends the bytes of `source` from `start` to the content of `record`, verifies the whole, and completes it. */
async function* writeContent(
  context: Context,
  record: BlobRecord,
  start: number,
  source: ChunkSource,
): Progress {
  const { store, storage, config } = context;
  const key = getContentKey(record);
  if (!(await freeDiskSpace(context, record.size - start))) throw createDiskFullError(record.size);
  yield { offset: start, complete: false };
  const hash = createHash('sha256');
  if (start > 0) for await (const chunk of storage.read(key, 0, start)) hash.update(chunk);
  const writer = await storage.openWriter(key, start);
  try {
    let [offset, { usedAt }, reportedAt] = [start, record, -Infinity];
    for await (const chunk of source(start)) {
      await writer.append(chunk);
      hash.update(chunk);
      offset += chunk.length;
      if (store.redis.now() - usedAt > getIdleTimeoutMs(config) / 4)
        ({ usedAt } = await updateUpload(context, record));
      if (performance.now() - reportedAt < PROGRESS_INTERVAL_MS) continue;
      reportedAt = performance.now();
      yield { offset, complete: false };
    }
    const actualSha256 = hash.digest('hex');
    if (actualSha256 !== record.sha256)
      throw new ArdaError(
        'ATTACHMENT_CORRUPTED',
        `The uploaded data has the sha256 ${actualSha256}, and not ${record.sha256}. The file may have changed during its upload. Send it again.`,
      );
    await writer.finish();
  } finally {
    await writer.close();
  }
  await updateUpload(context, record, 'complete');
}

/**
 * Cleans up after a failed upload of `record`.
 * @param isResumable - Whether the stored bytes are kept for a later call.
 */
async function cleanUpUpload(context: Context, record: BlobRecord, isResumable: boolean): Promise<void> {
  const { store, storage } = context;
  const current = await store.redis.transact((tx) => store.reload(tx, record));
  // A concurrent call may have completed the upload. If it was deleted instead, this call may have written since.
  if (current && (isResumable || current.state === 'complete')) return;
  if (current?.state === 'unfinished') await deleteBlob(context, current, 'failed_upload');
  else await storage.delete(getContentKey(record));
}

/** Stores the content `digest` for `caller`, from where an earlier call stopped, and yields its progress. */
async function* storeContent(
  context: Context,
  caller: Caller,
  digest: ContentDigest,
  source: ChunkSource,
): Progress {
  const { size } = digest;
  let record = await reserveUpload(context, caller, digest);
  const start = Math.min(size, await context.storage.getStoredSize(getContentKey(record)));
  if (record.state === 'complete' && start < size) record = await updateUpload(context, record, 'damaged');
  try {
    if (record.state !== 'complete') yield* writeContent(context, record, start, source);
  } catch (thrown) {
    const error = isDiskFullError(thrown) ? createDiskFullError(size) : thrown;
    await cleanUpUpload(context, record, !hasReason(error, 'ATTACHMENT_CORRUPTED', 'MESH_FULL'));
    if (start > 0 && hasReason(error, 'ATTACHMENT_CORRUPTED'))
      throw new ArdaError(
        'UNAVAILABLE',
        'The resumed upload did not match its sha256, and was discarded. Start it again.',
      );
    throw error;
  }
  yield { offset: size, complete: true };
}

/** Yields the data of `first` and of the later `requests` that lies between `start` and `first.size`. */
async function* readRequestData(
  first: blob.UploadRequest,
  requests: AsyncIterator<blob.UploadRequest>,
  start: number,
): AsyncGenerator<Buffer> {
  const { size } = first;
  let position = start;
  for (let { offset, data } = first; ;) {
    const end = offset + data.length;
    if (data.length > 0 && (offset > position || end > size))
      throw new ArdaError(
        'INVALID_ARGUMENT',
        `data must start at or before offset ${position}, and end within the size ${size}; got offsets ${offset} to ${end}.`,
      );
    if (data.length > 0 && end > position) {
      yield data.subarray(position - offset);
      position = end;
    }
    if (position === size) return;
    const next = await requests.next();
    if (next.done)
      throw new ArdaError(
        'INVALID_ARGUMENT',
        `The upload ended after ${position} of ${size} bytes. Repeat it to resume.`,
      );
    ({ offset, data } = next.value);
  }
}

/** Yields the responses of an `Upload` call. */
export async function* upload(
  context: Context,
  caller: Caller,
  requests: AsyncIterable<blob.UploadRequest>,
): Progress {
  const iterator = requests[Symbol.asyncIterator]();
  const next = await iterator.next();
  const first = next.done ? blob.UploadRequest.create() : next.value;
  yield* storeContent(context, caller, first, async function* (start) {
    for await (const chunk of readRequestData(first, iterator, start)) {
      context.metrics.transferredBytes.inc({ direction: 'upload' }, chunk.length);
      yield chunk;
    }
  });
}

/** Yields the responses of a `CopyAttachment` call. */
export async function* copyAttachment(
  context: Context,
  caller: Caller,
  request: blob.CopyAttachmentRequest,
): Progress {
  const original = await findReadableBlob(context, caller, request);
  yield* storeContent(context, caller, original, (start) => readBlob(context, original, start, start === 0));
}
