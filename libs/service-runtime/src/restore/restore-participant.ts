import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND, sha256Hex } from '@arda/domain';
import {
  changeMode,
  createRestoreRunningError,
  getReplacedPrefix,
  swapInStagedKeys,
  type Store,
  type Table,
} from '@arda/redis';
import type { BackgroundJobs } from '../background';
import type { ServiceName } from '../config';
import { SERVICE_DATA } from '../service-data';
import type { Stores } from '../stores';
import {
  CURRENT_ROW,
  RESTORE_CHANNEL,
  getBackupIdsKey,
  isRestoreRunning,
  maintenanceLeases,
  restoreRecords,
  type RestoreRecord,
} from './maintenance-state';

const SWAP_POLL_MS = 50;

/** What a service needs to carry over what happened after the backup. */
export interface Reconciliation extends RestoreRecord {
  /** Returns whether the replaced keys with the hash tag of `key` hold all that happened after the backup. */
  isIntact(key: string): boolean;
  /** Returns `table` as it was just before the restore. */
  getReplacedTable<Row>(table: Table<Row>): Table<Row>;
}

/**
 * One start of a process's services, in the protocol of a restore. Roster stages the backup's keys and writes a
 * {@link RestoreRecord}. Every process then restarts its services: roster swaps the keys in, each service reconciles
 * its own, and clients are served again. Each step resumes after a crash.
 */
export class RestoreParticipant {
  private readonly serviceHeaderHashes: readonly string[];

  private constructor(
    private readonly stores: Stores,
    private readonly store: Store,
    private record: RestoreRecord | undefined,
    serviceTokens: readonly string[],
  ) {
    this.serviceHeaderHashes = serviceTokens.map((token) => sha256Hex(`Bearer ${token}`));
    stores.setRestoreId(record?.id ?? '');
  }

  /** Reads the latest restore. Call it before any service's keys are read. */
  static async join(stores: Stores, serviceTokens: readonly string[]): Promise<RestoreParticipant> {
    const store = await stores.connect('roster');
    return new RestoreParticipant(stores, store, await store.get(restoreRecords, CURRENT_ROW), serviceTokens);
  }

  /** Calls `onNewRestore` when a later restore starts. */
  watch(background: BackgroundJobs, onNewRestore: () => void): void {
    background.runPeriodically('watching for a restore', SECOND, async () => {
      const changes = this.store.notifications.subscribeWithPolling(
        RESTORE_CHANNEL,
        SECOND,
        background.signal,
      );
      while (!(await changes.next()).done) {
        const latest = await this.store
          .get(restoreRecords, CURRENT_ROW)
          .catch((error: unknown) => background.warn('watching for a restore', error));
        if (latest && latest.id !== this.record?.id) onNewRestore();
      }
    });
  }

  /** Resolves once the backup's keys are in place. With `isRoster`, this process puts them there. */
  async waitForSwap(isRoster: boolean): Promise<void> {
    while (this.record?.isSwapped === false) {
      if (isRoster) await this.swapKeys(this.record);
      else await sleep(SWAP_POLL_MS);
      await this.refreshRecord();
    }
  }

  /**
   * Runs `carryOver` if a restore waits for `service`. Call it before the service starts its jobs. Several replicas
   * may run `carryOver` at once, and a slow one may do so after the restore is complete.
   */
  async reconcile(
    service: ServiceName,
    carryOver: (restore: Reconciliation) => Promise<void>,
  ): Promise<void> {
    const { record } = this;
    if (!record?.pendingServices.includes(service)) return;
    await carryOver({
      ...record,
      isIntact: (key) => record.intactTags.some((tag) => key.includes(`{${tag}}`)),
      getReplacedTable: (table) => ({ ...table, key: getReplacedPrefix(record.id) + table.key }),
    });
    await this.updateRecord(({ pendingServices }) => ({
      pendingServices: pendingServices.filter((name) => name !== service),
    }));
  }

  /** @throws ArdaError `UNAVAILABLE` while the restore runs, unless the header `authorization` has a service token. */
  async checkAccess(authorization = ''): Promise<void> {
    if (!isRestoreRunning(this.record) || this.serviceHeaderHashes.includes(sha256Hex(authorization))) return;
    await this.refreshRecord();
    if (isRestoreRunning(this.record)) throw createRestoreRunningError();
  }

  /** Returns whether Redis holds both a backup's keys and those that they replace. */
  async hasTemporaryCopy(): Promise<boolean> {
    return (await this.store.get(maintenanceLeases, CURRENT_ROW))?.kind === 'restore';
  }

  private async swapKeys({ id, intactTags, trustsBackup }: RestoreRecord): Promise<void> {
    using storage = await this.stores.openMeshStorage();
    await changeMode(storage.groups, { operationId: id, to: 'fenced' });
    await Promise.all(
      storage.groups.map((group) => {
        const [isIntact, backupIdsKey] = [intactTags.includes(group.tag), getBackupIdsKey(group.tag)];
        const { keptKeys } = SERVICE_DATA[group.service];
        // Without `trustsBackup`, lost keys get no backup ids, so that a second restore can still trust the backup.
        const isKept = (key: string): boolean =>
          key === backupIdsKey ? isIntact || !trustsBackup : isIntact && keptKeys.test(key);
        return swapInStagedKeys(group, id, isKept);
      }),
    );
    await this.updateRecord(() => ({ isSwapped: true }));
  }

  private async refreshRecord(): Promise<void> {
    const latest = await this.store.get(restoreRecords, CURRENT_ROW);
    if (latest && latest.id !== this.record?.id) throw createRestoreRunningError();
    this.record = latest;
  }

  private updateRecord(getChanges: (record: RestoreRecord) => Partial<RestoreRecord>): Promise<void> {
    return this.store.transact(async (tx) => {
      const latest = await tx.get(restoreRecords, CURRENT_ROW);
      if (latest && latest.id === this.record?.id)
        tx.put(restoreRecords, CURRENT_ROW, { ...latest, ...getChanges(latest) });
    });
  }
}
