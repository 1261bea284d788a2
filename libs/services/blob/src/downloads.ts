import { createHash } from 'node:crypto';
import type { Caller } from '@arda/auth';
import { ArdaError, LIMITS, checkSha256, hasReason } from '@arda/domain';
import type { Attachment, blob } from '@arda/proto';
import type { Context } from './context';
import { coversMessage } from './erasure';
import { blobs, erasures, getBlobId, getContentKey, type BlobRecord } from './store/keys';

type AttachmentRequest = Pick<blob.DownloadRequest, 'agent' | 'messageId' | 'sha256'>;

/**
 * Asks messaging whether `caller` may read the attachment, and returns the id of its message's sender.
 * @param isDownload - Whether the content will be read, which is audited for an admin.
 * @throws ArdaError `UNKNOWN_MESSAGE`, `UNKNOWN_ATTACHMENT` or `ATTACHMENT_ERASED`.
 */
async function authorize(
  { store, messaging, policy }: Context,
  caller: Caller,
  { agent, messageId, sha256 }: AttachmentRequest,
  isDownload: boolean,
): Promise<string> {
  const { id, name, owner, scopes, handle, group } = caller;
  const groupOwners = group === undefined ? [] : policy.snapshot.listGroupOwners(group);
  const { sender, sentAt } = await messaging.authorizeDownload({
    caller: { id, name, owner, scopes: [...scopes], handle, group, groupOwners },
    agent,
    messageId,
    sha256,
    isDownload,
  });
  if (coversMessage(await store.redis.get(erasures, sha256), sender?.owner ?? '', Number(sentAt)))
    throw new ArdaError('ATTACHMENT_ERASED', `An admin erased this attachment of message ${messageId}.`);
  return sender?.hostId ?? '';
}

/**
 * Returns the blob that has the content of an attachment that `caller` may read.
 * @throws ArdaError `ATTACHMENT_EVICTED`, and the errors of `authorize`.
 */
export async function findReadableBlob(
  context: Context,
  caller: Caller,
  request: AttachmentRequest,
): Promise<BlobRecord> {
  const { sha256, messageId } = request;
  checkSha256(sha256);
  const senderId = await authorize(context, caller, request, true);
  const record = await context.store.redis.get(blobs, getBlobId({ sha256, senderId }));
  if (record && record.state !== 'unfinished') return record;
  throw new ArdaError(
    'ATTACHMENT_EVICTED',
    `The mesh no longer has this attachment of message ${messageId}. It was evicted after delivery, to free space. Ask its sender to send it again.`,
  );
}

/**
 * Yields the content of `record` from `start`.
 * @param verifies - Whether to check its hash. `start` must then be 0.
 * @throws ArdaError `ATTACHMENT_CORRUPTED` after the last chunk, if bytes are missing or the hash differs.
 */
export async function* readBlob(
  context: Context,
  record: BlobRecord,
  start: number,
  verifies: boolean,
): AsyncGenerator<Buffer> {
  const { store, storage, metrics } = context;
  const key = getContentKey(record);
  const hash = verifies ? createHash('sha256') : undefined;
  let position = start;
  for await (const chunk of storage.read(key, start, record.size)) {
    hash?.update(chunk);
    position += chunk.length;
    yield chunk;
  }
  const isWhole = position === record.size;
  if (isWhole && (!hash || hash.digest('hex') === record.sha256)) return;

  const isUnchanged = await store.redis.transact(async (tx) => {
    const current = await store.reload(tx, record);
    if (current?.state !== record.state) return false;
    if (current.state === 'complete') store.update(tx, current, { state: 'damaged' });
    return true;
  });
  if (!isUnchanged)
    throw new ArdaError('UNAVAILABLE', 'The attachment was deleted or replaced during its download.');
  // Short content stays, because its volume may only be mounted wrongly.
  if (isWhole) await storage.delete(key);
  const error = new ArdaError(
    'ATTACHMENT_CORRUPTED',
    `The mesh's copy of the file with sha256 ${record.sha256} is ${isWhole ? 'damaged' : 'incomplete or missing'}. Ask its sender to send it again.`,
  );
  metrics.corruptions.inc();
  context.warn('reading a blob', error);
  throw error;
}

/** Yields the responses of a `Download` call. */
export async function* download(
  context: Context,
  caller: Caller,
  request: blob.DownloadRequest,
): AsyncGenerator<blob.DownloadResponse> {
  const { offset, verify } = request;
  const record = await findReadableBlob(context, caller, request);
  const maxOffset = verify ? 0 : record.size;
  if (offset > maxOffset)
    throw new ArdaError('INVALID_ARGUMENT', `offset must be at most ${maxOffset}; got ${offset}.`);
  for await (const data of readBlob(context, record, offset, verify)) {
    context.metrics.transferredBytes.inc({ direction: 'download' }, data.length);
    yield { data };
  }
}

/** Returns those of `attachments` that are erased, in messages that `caller` may read. */
export async function listErased(
  context: Context,
  caller: Caller,
  { agent, attachments }: blob.CheckErasuresRequest,
): Promise<Attachment[]> {
  if (attachments.length > LIMITS.batchMessages)
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `One call may check ${LIMITS.batchMessages} attachments; got ${attachments.length}. Split the list.`,
    );
  const [erasureRecords, { erasedIds }] = await Promise.all([
    context.store.redis.getMany(
      erasures,
      attachments.map(({ sha256 }) => sha256),
    ),
    context.messaging.inspectReferences({ messageIds: attachments.map(({ messageId = '' }) => messageId) }),
  ]);
  const candidates = attachments.filter(
    ({ messageId = '' }, index) => erasureRecords[index] ?? erasedIds.includes(messageId),
  );
  const erased: Attachment[] = [];
  for (const attachment of candidates) {
    const { messageId = '', sha256 } = attachment;
    await authorize(context, caller, { agent, messageId, sha256 }, false).catch((error: unknown) => {
      if (hasReason(error, 'ATTACHMENT_ERASED')) erased.push(attachment);
      else if (!hasReason(error, 'UNKNOWN_MESSAGE', 'UNKNOWN_ATTACHMENT')) throw error;
    });
  }
  return erased;
}
