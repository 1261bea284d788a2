import replaceModeScript from '../lua/replace-mode.lua';
import type { Store } from '../store';
import { getModeKey } from './mode-key';

/** The keys `arda:{TAG}:*` in `store`. */
export interface KeyGroup {
  readonly store: Store;
  readonly tag: string;
}

/**
 * What commit.lua does with the commits of a hash tag: make them wait, save what they overwrite, or refuse those of
 * processes that started before the restore.
 */
export type MaintenanceMode = 'paused' | 'capturing' | 'fenced';

export interface ModeChange {
  /** The backup or restore that owns both modes. */
  readonly operationId: string;
  /** If undefined, any mode of any operation is replaced. */
  readonly from?: MaintenanceMode;
  /** If undefined, commits are normal again. */
  readonly to?: MaintenanceMode;
  /** The lifetime of `to`, which is unlimited by default. */
  readonly lifetimeMs?: number;
}

/** Returns the prefix of the temporary keys of a backup or restore. commit.lua derives it too. */
export const getScratchPrefix = (operationId: string): string => `arda:scratch:${operationId}:`;

/** Applies `change` to each of `groups`, and returns whether all were in the mode `change.from`. */
export async function changeMode(
  groups: readonly KeyGroup[],
  { operationId, from, to, lifetimeMs = 0 }: ModeChange,
): Promise<boolean> {
  const args = [from ? `${from} ${operationId}` : '*', to ? `${to} ${operationId}` : '', lifetimeMs];
  const replies = await Promise.all(
    groups.map(({ store, tag }) => store.runScript(replaceModeScript, [getModeKey(`{${tag}}`)], args)),
  );
  return replies.every((reply) => reply === 1);
}
