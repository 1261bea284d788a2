// Retention and eviction.
import { getIdleTimeoutMs } from './config';
import type { Context } from './context';
import type { DeletionCause } from './metrics';
import { checkReferences } from './references';
import { getQuotaBytes } from './store/blob-store';
import { blobs, getContentKey, getReferencesKey, type BlobRecord } from './store/keys';

const PAGE_SIZE = 50;

/** Deletes `record` and its content, unless it has changed since it was read. Returns whether it did. */
export async function deleteBlob(
  { store, storage, metrics }: Context,
  record: BlobRecord,
  cause: DeletionCause,
): Promise<boolean> {
  const isRemoved = await store.redis.transact(async (tx) => {
    if (!(await store.isCurrent(tx, record))) return false;
    await store.remove(tx, record);
    return true;
  });
  if (!isRemoved) return false;
  metrics.deletions.inc({ cause });
  await storage.delete(getContentKey(record));
  return true;
}

/** Deletes the blob `id` if it is idle and no message has it. Otherwise schedules its next check. */
async function checkRetention(context: Context, id: string): Promise<void> {
  const { store, config } = context;
  const record = await store.redis.get(blobs, id);
  if (!record) return;
  const idleTimeoutMs = getIdleTimeoutMs(config);
  const { isNeeded, staleMessageIds } = await checkReferences(context, record, false);
  if (!isNeeded && record.usedAt + idleTimeoutMs <= store.redis.now())
    return void (await deleteBlob(context, record, 'retention'));
  await store.redis.transact(async (tx) => {
    if (!(await store.isCurrent(tx, record))) return;
    for (const messageId of staleMessageIds) tx.write('ZREM', getReferencesKey(id), messageId);
    store.blobTimers.set(tx, id, (isNeeded ? tx.now : record.usedAt) + idleTimeoutMs);
  });
}

/** Checks the blobs whose timers are due, and returns whether there may be more. */
export async function deleteExpiredBlobs(context: Context): Promise<boolean> {
  const ids = await context.store.blobTimers.listDue(PAGE_SIZE);
  for (const id of ids) await checkRetention(context, id);
  return ids.length === PAGE_SIZE;
}

/**
 * Deletes content that has no record, which a crash during a deletion leaves. It waits for a retention period, so
 * that starting on the wrong Redis does not delete the files of current messages.
 */
export async function deleteOrphanedContent(
  { store, storage, config }: Context,
  signal: AbortSignal,
): Promise<void> {
  for await (const { key, modifiedAt } of storage.list()) {
    if (signal.aborted) return;
    if (modifiedAt > store.redis.now() - config.retentionMs) continue;
    const copies = await store.listCopies(key.slice(0, key.indexOf('.')));
    if (!copies.some((record) => getContentKey(record) === key)) await storage.delete(key);
  }
}

async function isEvictable(context: Context, record: BlobRecord): Promise<boolean> {
  const isIdle = record.usedAt + getIdleTimeoutMs(context.config) <= context.store.redis.now();
  return (isIdle || !record.awaitsDraft) && !(await checkReferences(context, record, true)).isNeeded;
}

/**
 * Evicts blobs of `senderId` whose messages have all ended, least recently used first.
 * @param targetBytes - How much of its quota, or of the disk, to free.
 * @returns The bytes that were freed.
 */
export async function evictBlobs(
  context: Context,
  senderId: string,
  targetBytes: number,
  cause: 'quota' | 'disk',
): Promise<number> {
  let [freedBytes, keptCount] = [0, 0];
  for (;;) {
    const records = await context.store.listSenderBlobs(senderId, keptCount, PAGE_SIZE);
    if (records.length === 0) return freedBytes;
    for (const record of records) {
      if ((await isEvictable(context, record)) && (await deleteBlob(context, record, cause)))
        freedBytes += cause === 'quota' ? getQuotaBytes(record) : record.size;
      else keptCount++;
      if (freedBytes >= targetBytes) return freedBytes;
    }
  }
}

/** Evicts blobs, from the largest senders first, until `size` more bytes fit on the disk. Returns whether they do. */
export async function freeDiskSpace(context: Context, size: number): Promise<boolean> {
  const { store, storage, config } = context;
  let missingBytes = size + config.minFreeBytes - (await storage.getFreeBytes());
  if (missingBytes <= 0) return true;
  const senders = await store.listUsage();
  // Eviction cannot help if other data has filled the disk.
  if (senders.reduce((sum, { usedBytes }) => sum + usedBytes, 0) < missingBytes) return false;
  for (const { senderId } of senders) {
    missingBytes -= await evictBlobs(context, senderId, missingBytes, 'disk');
    if (missingBytes <= 0) return true;
  }
  return false;
}
