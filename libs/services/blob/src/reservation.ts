import type { Caller } from '@arda/auth';
import { ArdaError, checkAttachmentSize, checkSha256, generateId } from '@arda/domain';
import type { ContentDigest } from '@arda/sdk';
import bytes from 'bytes';
import { evictBlobs } from './cleanup';
import { getIdleTimeoutMs } from './config';
import type { Context } from './context';
import { getQuotaBytes } from './store/blob-store';
import { blobs, getBlobId, usage, type BlobRecord } from './store/keys';

/** Returns the caller's record for `digest`, which it adds if there is none, or else the bytes that its quota lacks. */
function tryReserve(
  { store, config }: Context,
  caller: Caller,
  { sha256, size }: ContentDigest,
): Promise<BlobRecord | number> {
  const senderId = caller.id;
  return store.redis.transact(async (tx) => {
    const existing = await tx.get(blobs, getBlobId({ sha256, senderId }));
    if (existing?.size === size) return store.update(tx, existing, { awaitsDraft: true });
    if (existing && existing.state !== 'unfinished')
      throw new ArdaError(
        'INVALID_ATTACHMENT',
        `The file with sha256 ${sha256} has ${existing.size} bytes; got size ${size}.`,
      );
    if (store.redis.memoryUsageRatio > config.refuseAbove)
      throw new ArdaError(
        'MESH_FULL',
        "The mesh's store is nearly full. Tell its operator, and try again later.",
      );
    const usedBytes = ((await tx.get(usage, senderId)) ?? 0) - (existing ? getQuotaBytes(existing) : 0);
    const missingBytes = usedBytes + getQuotaBytes({ size }) - config.quotaBytes;
    if (missingBytes > 0) return missingBytes;
    if (existing) await store.remove(tx, existing);
    const record: BlobRecord = {
      sha256,
      senderId,
      owner: caller.owner,
      size,
      // The content of a replaced upload is continued, so that it is not left behind.
      uploadId: existing?.uploadId ?? generateId(),
      state: 'unfinished',
      awaitsDraft: true,
      usedAt: tx.now,
      version: (existing?.version ?? 0) + 1,
    };
    await store.add(tx, record, tx.now + getIdleTimeoutMs(config));
    return record;
  });
}

/**
 * Returns the record of the caller's upload of `digest`. A new upload takes its whole size from the quota at once.
 * @throws ArdaError `INVALID_ATTACHMENT`, `ATTACHMENT_TOO_LARGE`, `QUOTA_EXCEEDED` or `MESH_FULL`.
 */
export async function reserveUpload(
  context: Context,
  caller: Caller,
  digest: ContentDigest,
): Promise<BlobRecord> {
  const { maxFileBytes, quotaBytes } = context.config;
  checkSha256(digest.sha256);
  checkAttachmentSize(digest.size, Math.min(maxFileBytes, quotaBytes));
  for (;;) {
    const outcome = await tryReserve(context, caller, digest);
    if (typeof outcome !== 'number') return outcome;
    if ((await evictBlobs(context, caller.id, outcome, 'quota')) === 0)
      throw new ArdaError(
        'QUOTA_EXCEEDED',
        `The attachments of this host's or token's waiting messages, open tasks and recent uploads would take more than its ${bytes.format(quotaBytes)} in the mesh. Space comes back as they end, or an operator can raise ARDA_BLOB_QUOTA.`,
      );
  }
}
