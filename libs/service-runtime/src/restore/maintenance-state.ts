// The state of backups and restores. It is in roster's Redis, and is no part of a backup.
import type { Caller } from '@arda/auth';
import { defineTable } from '@arda/redis';
import type { ServiceName } from '../config';

/** The mesh's latest restore. Every process restarts its services when `id` changes. */
export interface RestoreRecord {
  readonly id: string;
  readonly backupId: string;
  readonly actor: Caller;
  readonly startedAt: number;
  readonly trustsBackup: boolean;
  readonly revokedNames: readonly string[];
  /** The hash tags whose replaced keys descend from the backup, and so hold all that happened after it. */
  readonly intactTags: readonly string[];
  /** Whether the backup's keys have replaced the live ones. */
  readonly isSwapped: boolean;
  /** The services that have yet to reconcile. Clients are refused until there are none. */
  readonly pendingServices: readonly ServiceName[];
}

/** The backup or restore whose temporary keys exist. */
export interface MaintenanceLease {
  readonly id: string;
  readonly kind: 'backup' | 'restore';
  readonly expiresAt: number;
}

/** Each of the two tables has only the row `CURRENT_ROW`. */
export const restoreRecords = defineTable<RestoreRecord>('arda:{maintenance}:restore');
export const maintenanceLeases = defineTable<MaintenanceLease>('arda:{maintenance}:lease');
export const CURRENT_ROW = 'current';

export const RESTORE_CHANNEL = 'arda:restore';

/** Set of the ids of the backups from which the keys of `tag` descend. */
export const getBackupIdsKey = (tag: string): string => `arda:{${tag}}:backup-ids`;

export const isRestoreRunning = (record: RestoreRecord | undefined): boolean =>
  record !== undefined && record.pendingServices.length > 0;
