import { ArdaError, SECOND, generateId } from '@arda/domain';
import {
  SNAPSHOT_LEASE_MS,
  changeMode,
  createRestoreRunningError,
  deleteKeys,
  getScratchPrefix,
  withAofRewrite,
  type Store,
  type Transaction,
} from '@arda/redis';
import {
  CURRENT_ROW,
  isRestoreRunning,
  maintenanceLeases,
  restoreRecords,
  type MaintenanceLease,
  type MeshStorage,
  type Runtime,
} from '@arda/service-runtime';

const RENEWAL_INTERVAL_MS = 2 * SECOND;

/** Returns the lease of a backup or restore that has ended or stalled, and whose temporary keys remain. */
function findExpiredLease(store: Store): Promise<MaintenanceLease | undefined> {
  return store.transact(async (tx) => {
    const lease = await tx.get(maintenanceLeases, CURRENT_ROW);
    if (!lease || lease.expiresAt > tx.now || isRestoreRunning(await tx.get(restoreRecords, CURRENT_ROW)))
      return undefined;
    // The holder cannot renew or commit after this.
    tx.put(maintenanceLeases, CURRENT_ROW, { ...lease, expiresAt: 0 });
    return lease;
  });
}

async function deleteTemporaryKeys(storage: MeshStorage, { id, kind }: MaintenanceLease): Promise<void> {
  await changeMode(storage.groups, { operationId: id, from: kind === 'backup' ? 'capturing' : 'fenced' });
  // These keys may hold bodies that have been erased.
  for (const store of storage.stores)
    await withAofRewrite(store, () => deleteKeys(store, getScratchPrefix(id)));
  await storage.storeByService.roster.transact(async (tx) => {
    if ((await tx.get(maintenanceLeases, CURRENT_ROW))?.id === id) tx.remove(maintenanceLeases, CURRENT_ROW);
  });
}

/** Deletes the temporary keys of a backup or restore that has ended or stalled. Call it periodically. */
export async function cleanUpMaintenance(runtime: Runtime): Promise<void> {
  const lease =
    (await runtime.store.get(maintenanceLeases, CURRENT_ROW)) && (await findExpiredLease(runtime.store));
  if (!lease) return;
  using storage = await runtime.openMeshStorage();
  await deleteTemporaryKeys(storage, lease);
}

/** Allows one backup or restore at a time. It expires unless its holder makes progress. */
export class MaintenanceLock implements AsyncDisposable {
  readonly id = generateId();
  private renewedAt = performance.now();

  private constructor(private readonly storage: MeshStorage) {}

  /** @throws ArdaError `MAINTENANCE_RUNNING` if another backup or restore holds the lock. */
  static async acquire(storage: MeshStorage, kind: MaintenanceLease['kind']): Promise<MaintenanceLock> {
    const lock = new MaintenanceLock(storage);
    await lock.cleanUp();
    await storage.storeByService.roster.transact(async (tx) => {
      if (isRestoreRunning(await tx.get(restoreRecords, CURRENT_ROW))) throw createRestoreRunningError();
      const other = await tx.get(maintenanceLeases, CURRENT_ROW);
      if (other)
        throw new ArdaError(
          'MAINTENANCE_RUNNING',
          `A ${other.kind} is running. Wait until it ends, or for ${SNAPSHOT_LEASE_MS / SECOND} seconds if it was killed.`,
        );
      tx.put(maintenanceLeases, CURRENT_ROW, { id: lock.id, kind, expiresAt: tx.now + SNAPSHOT_LEASE_MS });
    });
    return lock;
  }

  /** Renews the lock unless that was done recently, and returns whether it did. */
  async renewIfDue(): Promise<boolean> {
    if (performance.now() - this.renewedAt < RENEWAL_INTERVAL_MS) return false;
    await this.renew();
    return true;
  }

  /** @throws ArdaError `UNAVAILABLE` if the lock has been lost. */
  renew(): Promise<void> {
    this.renewedAt = performance.now();
    return this.storage.storeByService.roster.transact((tx) =>
      this.setExpiry(tx, tx.now + SNAPSHOT_LEASE_MS),
    );
  }

  /** @throws ArdaError `UNAVAILABLE` if the lock has been lost. */
  async setExpiry(tx: Transaction, expiresAt: number): Promise<void> {
    const lease = await tx.get(maintenanceLeases, CURRENT_ROW);
    if (lease?.id !== this.id || lease.expiresAt === 0)
      throw new ArdaError(
        'UNAVAILABLE',
        `The transfer stalled for over ${SNAPSHOT_LEASE_MS / SECOND} seconds.`,
      );
    tx.put(maintenanceLeases, CURRENT_ROW, { ...lease, expiresAt });
  }

  /** Releases the lock. If that fails, `cleanUpMaintenance` does it once the lock has expired. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.storage.storeByService.roster
      .transact((tx) => this.setExpiry(tx, 0))
      .then(() => this.cleanUp())
      .catch(() => undefined);
  }

  private async cleanUp(): Promise<void> {
    const lease = await findExpiredLease(this.storage.storeByService.roster);
    if (lease) await deleteTemporaryKeys(this.storage, lease);
  }
}
