import { ARDA_VERSION, LIMITS } from '@arda/domain';
import { addLengthPrefix, backup } from '@arda/proto';
import { Snapshot } from '@arda/redis';
import { getBackupIdsKey, type Call } from '@arda/service-runtime';
import type { RosterContext } from '../context';
import { MaintenanceLock } from './maintenance-lock';
import { readServiceFormats } from './service-formats';

/** Yields the bytes of `frames` in pieces of at most `chunkBytes`. */
function* splitIntoChunks(frames: readonly Buffer[], chunkBytes: number): Generator<backup.BackupResponse> {
  const bytes = Buffer.concat(frames);
  for (let offset = 0; offset < bytes.length; offset += chunkBytes)
    yield { data: bytes.subarray(offset, offset + chunkBytes) };
}

/** Yields a header, and then every service's keys as they were at one instant. The mesh keeps taking writes. */
export async function* takeBackup(
  { runtime, store }: RosterContext,
  { caller, signal }: Call,
): AsyncGenerator<backup.BackupResponse> {
  using storage = await runtime.openMeshStorage();
  const formats = await readServiceFormats(storage);
  await using lock = await MaintenanceLock.acquire(storage, 'backup');
  await store.audit.commit(caller, { action: 'mesh.backup', subject: lock.id });
  await Promise.all(
    storage.groups.map((group) =>
      group.store.transact((tx) => tx.write('SADD', getBackupIdsKey(group.tag), lock.id)),
    ),
  );
  await using snapshot = new Snapshot(storage.groups, lock.id);
  await snapshot.start();
  const services = [...formats].map(([name, format]) => ({
    name,
    format,
    redisBytes: storage.storeByService[name].serverStatus.usedBytes,
  }));
  yield {
    header: { id: lock.id, takenAt: new Date(store.redis.now()), meshVersion: ARDA_VERSION, services },
  };

  const frames: Buffer[] = [];
  let pendingBytes = 0;
  for await (const update of snapshot.read()) {
    signal.throwIfAborted();
    if (await lock.renewIfDue()) await snapshot.renew();
    const frame = addLengthPrefix(backup.KeyUpdate.encode(update).finish());
    frames.push(frame);
    if ((pendingBytes += frame.length) < LIMITS.batchBytes / 4) continue;
    yield* splitIntoChunks(frames.splice(0), LIMITS.batchBytes);
    pendingBytes = 0;
  }
  // Fails if the lock expired, since the snapshot's keys may then have been deleted before they were read.
  await lock.renew();
  yield* splitIntoChunks(frames, LIMITS.batchBytes);
}
