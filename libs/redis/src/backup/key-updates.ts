import { splitIntoBatches } from '@arda/domain';
import readKeyPageScript from '../lua/read-key-page.lua';
import writeKeyPageScript from '../lua/write-key-page.lua';
import type { Store } from '../store';

/** A change to one key, in a form that does not depend on the version of Redis. */
export interface KeyUpdate {
  readonly key: string;
  /** What Redis's TYPE returns. */
  readonly type: string;
  /** Whether the key is deleted first. */
  readonly replaces: boolean;
  /** Members, each followed by its value. */
  readonly entries: Buffer[];
  readonly removedMembers: Buffer[];
  /** 0 leaves the expiry time as it is. */
  readonly expiresAtMs: number;
}

type PageReply = [type: Buffer, expiresAtMs: number, cursor: Buffer, entries: Buffer[]];

const PAGE_BYTES = 512 * 1024;
/** The first pages of this many keys are read together, because most keys are small. */
const CONCURRENT_KEY_COUNT = 16;
const FIRST_PAGE_BYTES = 16 * 1024;

function readPage(store: Store, key: string, cursor: string): Promise<PageReply> {
  const maxBytes = cursor === '0' ? FIRST_PAGE_BYTES : PAGE_BYTES;
  return store.read((redis) =>
    redis.callBuffer('eval', readKeyPageScript, 1, key, cursor, maxBytes),
  ) as Promise<PageReply>;
}

/**
 * Yields updates that recreate each of `keys`, or delete one that does not exist. A member that changes meanwhile
 * may be missing, or have either value.
 * @param sourcePrefix - The prefix under which the keys are read.
 */
export async function* readKeys(
  store: Store,
  keys: readonly string[],
  sourcePrefix = '',
): AsyncGenerator<KeyUpdate> {
  for (const batch of splitIntoBatches(keys, { count: CONCURRENT_KEY_COUNT })) {
    const firstPages = await Promise.all(batch.map((key) => readPage(store, sourcePrefix + key, '0')));
    for (const [index, key] of batch.entries()) {
      let page = firstPages[index] as PageReply;
      for (let replaces = true; ; replaces = false) {
        const [type, expiresAtMs, cursor, entries] = page;
        yield {
          key,
          type: type.toString(),
          replaces,
          entries,
          removedMembers: [],
          expiresAtMs: Math.max(0, expiresAtMs),
        };
        if (cursor.toString() === '0') break;
        page = await readPage(store, sourcePrefix + key, cursor.toString());
      }
    }
  }
}

/** Applies `update` to the key `targetPrefix + update.key`. Calls for one key take effect in their order. */
export async function applyKeyUpdate(store: Store, update: KeyUpdate, targetPrefix: string): Promise<void> {
  const { key, type, replaces, entries, removedMembers, expiresAtMs } = update;
  const args = [type, Number(replaces), expiresAtMs, removedMembers.length, ...removedMembers, ...entries];
  await store.read((redis) => redis.call('eval', [writeKeyPageScript, 1, targetPrefix + key, ...args]));
}
