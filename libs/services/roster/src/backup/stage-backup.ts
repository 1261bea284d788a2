import { ArdaError, LIMITS, getErrorMessage, quote } from '@arda/domain';
import { backup, readLengthPrefixed } from '@arda/proto';
import { applyKeyUpdate, getStagedPrefix, parseKeyTag, readTopologyId } from '@arda/redis';
import { SERVICE_DATA, SERVICE_NAMES, type MeshStorage } from '@arda/service-runtime';
import bytes from 'bytes';
import type { MaintenanceLock } from './maintenance-lock';

/** Updates are sent without waiting up to this many bytes, so that they share round trips and disk syncs. */
const MAX_UNCONFIRMED_BYTES = LIMITS.batchBytes;

/**
 * @throws ArdaError `NEWER_FORMAT` if a later release took the backup; `MESH_FULL` if a Redis cannot hold the backup
 *   beside its current keys.
 */
export function checkHeader({ storeByService }: MeshStorage, header: backup.BackupHeader): void {
  if (!/^[0-9a-f]{16}$/.test(header.id) || header.services.length === 0)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `header must be one that Backup returned; got the id ${quote(header.id)}.`,
    );
  for (const { name, format, redisBytes } of header.services) {
    const service = SERVICE_NAMES.find((each) => each === name);
    if (!service || format > SERVICE_DATA[service].format.version)
      throw new ArdaError(
        'NEWER_FORMAT',
        `The backup is from Arda ${quote(header.meshVersion)}, and has the keys of ${quote(name)} in format ${format}, which this mesh does not read. Upgrade the mesh.`,
      );
    const { usedBytes, maxBytes } = storeByService[service].serverStatus;
    if (usedBytes + redisBytes > maxBytes)
      throw new ArdaError(
        'MESH_FULL',
        `The Redis of ${service} must hold the backup's ${bytes(redisBytes)} beside its current ${bytes(usedBytes)}, and its maxmemory is ${bytes(maxBytes)}. Raise that for the restore.`,
      );
  }
}

function decodeKeyUpdate(frame: Buffer): backup.KeyUpdate {
  try {
    return backup.KeyUpdate.decode(frame);
  } catch (error) {
    throw new ArdaError('INVALID_ARGUMENT', `data holds no valid KeyUpdate: ${getErrorMessage(error)}.`);
  }
}

/**
 * Writes the keys in `chunks` beside the live ones, which it does not touch.
 * @returns The hash tags of those keys.
 * @throws ArdaError `INVALID_ARGUMENT` if `chunks` is malformed; `UNAVAILABLE` if Redis may have lost a write.
 */
export async function stageKeys(
  storage: MeshStorage,
  lock: MaintenanceLock,
  chunks: AsyncIterable<Buffer>,
): Promise<Set<string>> {
  const groupsByTag = new Map(storage.groups.map((group) => [group.tag, group]));
  const initialTopologyId = await readTopologyId(storage.stores);
  const stagedTags = new Set<string>();
  const writes: Promise<void>[] = [];
  let unconfirmedBytes = 0;
  try {
    for await (const frame of readLengthPrefixed(chunks)) {
      const update = decodeKeyUpdate(frame);
      const group = groupsByTag.get(parseKeyTag(update.key) ?? '');
      if (!group)
        throw new ArdaError(
          'INVALID_ARGUMENT',
          `data has the key ${quote(update.key)}, which is no service's.`,
        );
      stagedTags.add(group.tag);
      const write = applyKeyUpdate(group.store, update, getStagedPrefix(lock.id));
      // The error is thrown when `writes` is awaited.
      write.catch(() => undefined);
      writes.push(write);
      await lock.renewIfDue();
      if ((unconfirmedBytes += frame.length) < MAX_UNCONFIRMED_BYTES) continue;
      await Promise.all(writes);
      writes.length = unconfirmedBytes = 0;
    }
    await Promise.all(writes);
  } finally {
    await Promise.allSettled(writes);
  }
  if ((await readTopologyId(storage.stores)) !== initialTopologyId)
    throw new ArdaError('UNAVAILABLE', 'Redis restarted, failed over or was resharded during the upload.');
  return stagedTags;
}
