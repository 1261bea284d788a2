import { ArdaError } from '@arda/domain';
import type { backup } from '@arda/proto';
import { createRestoreRunningError } from '@arda/redis';
import {
  CURRENT_ROW,
  RESTORE_CHANNEL,
  SERVICE_DATA,
  SERVICE_NAMES,
  getBackupIdsKey,
  isRestoreRunning,
  restoreRecords,
  type Call,
  type MeshStorage,
} from '@arda/service-runtime';
import type { RosterContext } from '../context';
import * as keys from '../store/keys';
import { MaintenanceLock } from './maintenance-lock';
import { readServiceFormats } from './service-formats';
import { checkHeader, stageKeys } from './stage-backup';

/** Returns the hash tags whose keys descend from the backup `backupId`. */
async function listIntactTags({ groups }: MeshStorage, backupId: string): Promise<string[]> {
  const replies = await Promise.all(
    groups.map(({ store, tag }) => store.read((redis) => redis.sismember(getBackupIdsKey(tag), backupId))),
  );
  return groups.filter((_, index) => replies[index] === 1).map(({ tag }) => tag);
}

/** Stages the backup in `requests`. If they end with a commit, it starts the restore, which survives this process. */
export async function* restoreBackup(
  { runtime }: RosterContext,
  requests: AsyncIterable<backup.RestoreRequest>,
  { caller }: Call,
): AsyncGenerator<backup.RestoreResponse> {
  const iterator = requests[Symbol.asyncIterator]();
  const first = await iterator.next();
  if (first.done) return;
  const { header } = first.value;
  if (!header) throw new ArdaError('INVALID_ARGUMENT', 'The first request must have `header`.');

  using storage = await runtime.openMeshStorage();
  await readServiceFormats(storage);
  checkHeader(storage, header);
  const intactTags = await listIntactTags(storage, header.id);
  const lostServices = SERVICE_NAMES.filter((service) =>
    SERVICE_DATA[service].hashTags.some((tag) => !intactTags.includes(tag)),
  );
  yield { lostServices, restoreId: '' };

  let next = await iterator.next();
  if (next.done) return;
  async function* readChunks(): AsyncGenerator<Buffer> {
    for (; !next.done && next.value.data; next = await iterator.next()) yield next.value.data;
  }
  await using lock = await MaintenanceLock.acquire(storage, 'restore');
  const stagedTags = await stageKeys(storage, lock, readChunks());
  const commit = next.value?.commit;
  if (!commit)
    throw new ArdaError('INVALID_ARGUMENT', 'The last request must have `commit`. Nothing was changed.');
  // A backup adds its id to every tag, so no tag is empty in it.
  const missingGroup = storage.groups.find(
    ({ service, tag }) => !stagedTags.has(tag) && header.services.some(({ name }) => name === service),
  );
  if (missingGroup)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `data has no key with the hash tag ${missingGroup.tag}. Nothing was changed.`,
    );

  await storage.storeByService.roster.transact(async (tx) => {
    await lock.setExpiry(tx, 0);
    tx.put(restoreRecords, CURRENT_ROW, {
      id: lock.id,
      backupId: header.id,
      actor: caller,
      startedAt: tx.now,
      trustsBackup: commit.trustBackup,
      revokedNames: commit.revokedNames,
      intactTags,
      isSwapped: false,
      pendingServices: SERVICE_NAMES.filter((service) => SERVICE_DATA[service].reconcilesRestore),
    });
    tx.publish(RESTORE_CHANNEL);
  });
  yield { lostServices, restoreId: lock.id };
}

/** @throws ArdaError `UNAVAILABLE` while a restore runs. */
export async function getRestore({ store }: RosterContext): Promise<backup.GetRestoreResponse> {
  const record = await store.redis.get(restoreRecords, CURRENT_ROW);
  if (isRestoreRunning(record)) throw createRestoreRunningError();
  const { id: restoreId = '', backupId = '' } = record ?? {};
  const revocations = await store.redis.get(keys.restoreRevocations, restoreId);
  return { restoreId, backupId, revokedHosts: [], revokedTokens: [], ...revocations };
}
