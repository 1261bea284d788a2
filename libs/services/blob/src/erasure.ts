import type { blob } from '@arda/proto';
import type { Context } from './context';
import { blobs, erasures, getBlobId, getContentKey, type ErasureRecord } from './store/keys';

const EXPIRY_BATCH_SIZE = 1000;

/** Returns whether `erasure` covers a message that an agent or tool of `owner` sent at `sentAt`. */
export function coversMessage(erasure: ErasureRecord | undefined, owner: string, sentAt: number): boolean {
  if (!erasure) return false;
  return sentAt <= Math.max(erasure.erasedAt, new Map(erasure.ownerErasures).get(owner) ?? 0);
}

/** Deletes the copies that `request` names. The records go last, so a call that fails halfway can be repeated. */
export async function eraseContent(
  { store, storage, metrics, config }: Context,
  { sha256s, owners }: blob.EraseRequest,
): Promise<void> {
  const isMeshWide = owners.length === 0;
  for (const sha256 of sha256s) {
    await store.redis.transact(async (tx) => {
      const { erasedAt = 0, ownerErasures = [] } = (await tx.get(erasures, sha256)) ?? {};
      const ownerTimes = new Map([...ownerErasures, ...owners.map((owner) => [owner, tx.now] as const)]);
      tx.put(erasures, sha256, { erasedAt: isMeshWide ? tx.now : erasedAt, ownerErasures: [...ownerTimes] });
      store.erasureTimers.set(tx, sha256, tx.now + 2 * config.retentionMs);
    });
    const copies = (await store.listCopies(sha256)).filter(
      ({ owner }) => isMeshWide || owners.includes(owner),
    );
    // Deleting by hash also covers content whose record a crash has removed.
    for (const keyOrHash of isMeshWide ? [sha256] : copies.map(getContentKey))
      await storage.delete(keyOrHash);
    for (const copy of copies) {
      await store.redis.transact(async (tx) => {
        const current = await tx.get(blobs, getBlobId(copy));
        if (current?.uploadId === copy.uploadId) await store.remove(tx, current);
      });
      metrics.deletions.inc({ cause: 'erasure' });
    }
  }
}

export async function deleteExpiredErasures({ store }: Context): Promise<void> {
  await store.redis.transact(async (tx) => {
    const hashes = await store.erasureTimers.listDue(EXPIRY_BATCH_SIZE);
    for (const sha256 of hashes) {
      tx.remove(erasures, sha256);
      store.erasureTimers.set(tx, sha256, undefined);
    }
  });
}
