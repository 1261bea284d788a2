import { getKeyMaster } from '../client';
import { runMigrationSteps, type MigrationStep } from '../format';
import { getScratchPrefix, type KeyGroup } from './maintenance-mode';
import { KEYS_PER_SCAN, readTopologyId } from './scan-keys';

/** Returns the prefix under which a restore stores a backup's keys until it swaps them in. */
export const getStagedPrefix = (restoreId: string): string => `${getScratchPrefix(restoreId)}staged:`;

/** Returns the prefix under which the replaced keys stay until a restore is complete. */
export const getReplacedPrefix = (restoreId: string): string => `${getScratchPrefix(restoreId)}replaced:`;

/** Returns a step that renames each key of `group` from `fromPrefix + key` to `toPrefix + key`, unless `isKept`. */
function createRenameStep(
  { store, tag }: KeyGroup,
  [fromPrefix, toPrefix]: [string, string],
  isKept: (key: string) => boolean,
): MigrationStep {
  const keyPrefix = `${fromPrefix}arda:{${tag}}:`;
  return async (tx, storedCursor): Promise<string | undefined> => {
    const [cursor = '', cursorTopologyId] = storedCursor.split(' ');
    const [nextCursor, storedKeys] = await store.read((redis) =>
      getKeyMaster(redis, keyPrefix).scan(cursor || '0', 'MATCH', `${keyPrefix}*`, 'COUNT', KEYS_PER_SCAN),
    );
    for (const storedKey of storedKeys) {
      const key = storedKey.slice(fromPrefix.length);
      if (!isKept(key)) tx.write('RENAME', storedKey, toPrefix + key);
    }
    const topologyId = await readTopologyId([store]);
    // A cursor means nothing to another server, so the scan starts again.
    if (cursor !== '' && topologyId !== cursorTopologyId) return '';
    return nextCursor === '0' ? undefined : `${nextCursor} ${topologyId}`;
  };
}

/**
 * Replaces the keys of `group` with the staged keys of the restore `restoreId`, except those for which `isKept` is
 * true. It resumes after a crash, and any number of processes may run it at once.
 */
export function swapInStagedKeys(
  group: KeyGroup,
  restoreId: string,
  isKept: (key: string) => boolean,
): Promise<void> {
  // The progress is permanent, so that a process that was suspended cannot swap again.
  return runMigrationSteps(group.store, `arda:swap-progress:{${group.tag}}:${restoreId}`, [
    createRenameStep(group, ['', getReplacedPrefix(restoreId)], isKept),
    createRenameStep(group, [getStagedPrefix(restoreId), ''], isKept),
  ]);
}
