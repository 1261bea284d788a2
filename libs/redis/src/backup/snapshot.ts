import { ArdaError, SECOND, groupBy } from '@arda/domain';
import { readKeys, type KeyUpdate } from './key-updates';
import { changeMode, getScratchPrefix, type KeyGroup, type ModeChange } from './maintenance-mode';
import { parseKeyTag, readTopologyId, scanKeys } from './scan-keys';

/** If the reader crashes while commits are paused, they resume after this time. */
const MAX_PAUSE_MS = 2 * SECOND;
/** A snapshot ends if it is not renewed for this time. */
export const SNAPSHOT_LEASE_MS = 30 * SECOND;

const createInterruptedError = (cause: string): ArdaError =>
  new ArdaError('UNAVAILABLE', `The backup was interrupted, because ${cause}.`);

/** Yields the pairs of a hash, or the members of a set with empty values. */
async function* readPairs({ store }: KeyGroup, key: string): AsyncGenerator<[Buffer, Buffer][]> {
  for await (const { entries } of readKeys(store, [key]))
    yield Array.from(
      { length: entries.length / 2 },
      (_, index) => entries.slice(2 * index, 2 * index + 2) as never,
    );
}

/** Converts fields of commit.lua's undo hash, "TYPE KEY\0MEMBER", to one update for each key. */
function toUndoUpdates(pairs: readonly [Buffer, Buffer][]): KeyUpdate[] {
  const pairsByKey = groupBy(pairs, ([field]) => field.toString('utf8', 0, field.indexOf(0)));
  return [...pairsByKey].map(([typeAndKey, keyPairs]) => {
    const [entries, removedMembers]: [Buffer[], Buffer[]] = [[], []];
    for (const [field, value] of keyPairs) {
      const member = field.subarray(field.indexOf(0) + 1);
      if (value.length === 0) removedMembers.push(member);
      else entries.push(member, value.subarray(1));
    }
    const separatorIndex = typeAndKey.indexOf(' ');
    const [type, key] = [typeAndKey.slice(0, separatorIndex), typeAndKey.slice(separatorIndex + 1)];
    return { key, type, replaces: false, entries, removedMembers, expiresAtMs: 0 };
  });
}

/**
 * A point-in-time view of several hash tags, on any number of servers, while they take writes. It is copy-on-write:
 * each commit first saves what it overwrites, and those values correct a scan of the live keys. The caller deletes the
 * keys under `getScratchPrefix(id)` afterwards.
 */
export class Snapshot implements AsyncDisposable {
  private isCapturing = false;

  constructor(
    private readonly groups: readonly KeyGroup[],
    private readonly id: string,
  ) {}

  /**
   * Fixes the snapshot's point in time. All tags are paused before any resumes, so the snapshot never has a commit
   * without the earlier ones. The pause lasts two round trips.
   */
  async start(): Promise<void> {
    await this.changeMode({ to: 'paused', lifetimeMs: MAX_PAUSE_MS });
    this.isCapturing = true;
    await this.changeMode({ from: 'paused', to: 'capturing', lifetimeMs: SNAPSHOT_LEASE_MS });
  }

  /** Call this more often than every `SNAPSHOT_LEASE_MS`, between the updates of `read`. */
  async renew(): Promise<void> {
    if (this.isCapturing)
      await this.changeMode({ from: 'capturing', to: 'capturing', lifetimeMs: SNAPSHOT_LEASE_MS });
  }

  /**
   * Yields updates that, applied in order to an empty Redis, give the keys as they were at `start`.
   * @throws ArdaError `UNAVAILABLE` if the snapshot expired, or a server restarted or failed over.
   */
  async *read(): AsyncGenerator<KeyUpdate> {
    const groupsByStore = groupBy(this.groups, ({ store }) => store);
    const stores = [...groupsByStore.keys()];
    const initialTopologyId = await readTopologyId(stores);
    for (const [store, groups] of groupsByStore) {
      const isIncluded = (key: string): boolean => groups.some(({ tag }) => tag === parseKeyTag(key));
      for await (const keys of scanKeys(store, 'arda:{')) yield* readKeys(store, keys.filter(isIncluded));
    }
    this.isCapturing = false;
    await this.changeMode({ from: 'capturing' });

    const prefix = getScratchPrefix(this.id);
    for (const group of this.groups) {
      for await (const pairs of readPairs(group, `${prefix}copied:{${group.tag}}`)) {
        const keys = pairs.map(([key]) => key.toString());
        yield* readKeys(group.store, keys, `${prefix}copy:`);
      }
      for await (const pairs of readPairs(group, `${prefix}undo:{${group.tag}}`)) yield* toUndoUpdates(pairs);
    }
    if ((await readTopologyId(stores)) !== initialTopologyId)
      throw createInterruptedError('Redis restarted, failed over or was resharded');
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.isCapturing) await changeMode(this.groups, { operationId: this.id, from: 'capturing' });
  }

  private async changeMode(change: Omit<ModeChange, 'operationId'>): Promise<void> {
    if (!(await changeMode(this.groups, { ...change, operationId: this.id })))
      throw createInterruptedError('it stalled, and its snapshot expired');
  }
}
