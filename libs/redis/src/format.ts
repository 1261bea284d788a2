import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, SECOND } from '@arda/domain';
import fenceKeysScript from './lua/fence-keys.lua';
import type { Store } from './store';
import { defineTable, type Table } from './table';
import type { Transaction } from './transaction';

export interface StoredFormat {
  readonly version: number;
  /** Keys of an earlier format must be converted, by `migrateFormat`, before they are used. */
  readonly needsMigration: boolean;
}

/**
 * One part of a migration. It converts one page in `tx`.
 * @param cursor - What its last committed call returned, or the empty string at first.
 * @returns The cursor of the next page, or undefined after the last.
 */
export type MigrationStep =
  | ((tx: Transaction, cursor: string) => Promise<string | undefined>)
  | ((tx: Transaction, cursor: string) => void);

export interface MigrationListener {
  /** Also called when a migration resumes. */
  onStart(migration: { service: string; fromFormat: number }): void;
  onFinish(migration: { service: string; durationMs: number }): void;
}

interface MigrationProgress {
  readonly stepIndex: number;
  readonly cursor: string;
  readonly pageCount: number;
}

const PROGRESS_POLL_MS = 100;
/** A replica takes a migration over if no other has committed a page for this long. */
const TAKEOVER_TIMEOUT_MS = 3 * SECOND;

const getFormatKey = (service: string): string => `arda:{${service}}:format`;
/** Exists from when the format is raised until the keys of the earlier one are converted. */
const getPendingMigrationKey = (service: string): string => `arda:{${service}}:pending-migration`;

/** Returns the format of the keys of `service`, or undefined if it has never started on `store`. */
export async function readFormat(store: Store, service: string): Promise<number | undefined> {
  const stored = await store.read((redis) => redis.get(getFormatKey(service)));
  return stored === null ? undefined : Number(stored);
}

/**
 * Records `format` as that of the keys of `service`, after which no earlier release starts on them.
 * @throws ArdaError `NEWER_FORMAT` if a later release has written them.
 */
export async function checkFormat(
  store: Store,
  service: string,
  { version, needsMigration }: StoredFormat,
): Promise<void> {
  const stored = await store.read((redis) => redis.get(getFormatKey(service)));
  if (Number(stored) === version) return;
  if (!(Number(stored) < version)) {
    throw new ArdaError(
      'NEWER_FORMAT',
      `This Redis holds Arda's data in format ${stored}, and this release reads format ${version}. Upgrade Arda.`,
    );
  }
  await store.transact((tx) => {
    tx.write('SET', getFormatKey(service), version);
    if (needsMigration && stored !== null) tx.write('SET', getPendingMigrationKey(service), stored);
  });
}

/** Calls `migrate` if `checkFormat` found keys of an earlier format for `service` and no call has completed since. */
export async function migrateFormat(
  store: Store,
  service: string,
  listener: MigrationListener,
  migrate: () => Promise<void>,
): Promise<void> {
  const pendingKey = getPendingMigrationKey(service);
  const storedFormat = await store.read((redis) => redis.get(pendingKey));
  if (storedFormat === null) return;
  const startedAt = performance.now();
  listener.onStart({ service, fromFormat: Number(storedFormat) });
  await migrate();
  await store.transact((tx) => tx.write('UNLINK', pendingKey));
  listener.onFinish({ service, durationMs: Math.round(performance.now() - startedAt) });
}

/**
 * Atomically makes the hashes `keys`, which must share a hash tag, unusable for running replicas of an earlier release.
 * @returns For each of `keys`, the key under which its data is from then on.
 */
export async function fenceKeys<const Keys extends readonly string[]>(
  store: Store,
  keys: Keys,
): Promise<{ [Index in keyof Keys]: string }> {
  const getNewKey = (key: string): string => `${key}:migrating`;
  await store.runScript(
    fenceKeysScript,
    keys.flatMap((key) => [key, getNewKey(key)]),
    [],
  );
  return keys.map(getNewKey) as { [Index in keyof Keys]: string };
}

/** Resolves once `stepCount` steps are complete, or no page has been committed for `TAKEOVER_TIMEOUT_MS`. */
async function waitForOtherReplica(
  store: Store,
  progressTable: Table<MigrationProgress>,
  stepCount: number,
): Promise<void> {
  let [pageCount, advancedAt] = [0, performance.now()];
  while (performance.now() - advancedAt < TAKEOVER_TIMEOUT_MS) {
    const progress = await store.get(progressTable, 'progress');
    if (!progress || progress.stepIndex >= stepCount) return;
    if (progress.pageCount !== pageCount) [pageCount, advancedAt] = [progress.pageCount, performance.now()];
    await sleep(PROGRESS_POLL_MS);
  }
}

/**
 * Runs `steps` to their end, in order. Their progress is a guarded row of the hash `progressKey`, committed with
 * each page. So they resume after a crash, and if several replicas run them, each page is still applied once.
 * A replica whose commit conflicts waits for the other, so that the work is not done twice.
 */
export async function runMigrationSteps(
  store: Store,
  progressKey: string,
  steps: readonly MigrationStep[],
): Promise<void> {
  const progressTable = defineTable<MigrationProgress>(progressKey);
  for (;;) {
    const outcome = await store.transact(async (tx) => {
      if (!tx.firstAttempt) return 'conflict';
      const { stepIndex = 0, cursor = '', pageCount = 0 } = (await tx.get(progressTable, 'progress')) ?? {};
      const step = steps[stepIndex];
      if (!step) return 'done';
      const nextCursor = (await step(tx, cursor)) ?? undefined;
      const position =
        nextCursor === undefined
          ? { stepIndex: stepIndex + 1, cursor: '' }
          : { stepIndex, cursor: nextCursor };
      tx.put(progressTable, 'progress', { ...position, pageCount: pageCount + 1 });
      return 'committed';
    });
    if (outcome === 'done') return;
    if (outcome === 'conflict') await waitForOtherReplica(store, progressTable, steps.length);
  }
}

/** Reads fields that an earlier format stored as bytes. Returns null for each of `ids` that does not exist. */
export async function readBinaryFields(
  store: Store,
  key: string,
  ids: readonly string[],
): Promise<(Buffer | null)[]> {
  return ids.length === 0 ? [] : store.read((redis) => redis.hmgetBuffer(key, ...ids));
}
