import { Cluster } from 'ioredis';
import { listMasters } from '../client';
import type { Store } from '../store';

export const KEYS_PER_SCAN = 2000;

/** Yields pages of the keys that start with `prefix`, from every master. A key may be yielded twice. */
export async function* scanKeys(store: Store, prefix: string): AsyncGenerator<string[]> {
  for (const master of await store.read((redis) => Promise.resolve(listMasters(redis)))) {
    let cursor = '0';
    do {
      const page = await store.read(() => master.scan(cursor, 'MATCH', `${prefix}*`, 'COUNT', KEYS_PER_SCAN));
      cursor = page[0];
      if (page[1].length > 0) yield page[1];
    } while (cursor !== '0');
  }
}

/** Deletes every key that starts with `prefix`. Unlike UNLINK, DEL has freed the memory when it returns. */
export async function deleteKeys(store: Store, prefix: string): Promise<void> {
  for await (const keys of scanKeys(store, prefix))
    await store.read((redis) => Promise.all(keys.map((key) => redis.del(key))));
}

/** Returns a value that changes if a master restarts or is replaced, or a slot moves. Each invalidates a scan. */
export async function readTopologyId(stores: readonly Store[]): Promise<string> {
  const ids = stores.map(async (store) => {
    await store.refreshServerStatus();
    const clusterInfo = await store.read(async (redis) =>
      redis instanceof Cluster ? redis.cluster('INFO') : '',
    );
    return `${store.serverStatus.epoch}/${/cluster_current_epoch:(\d+)/.exec(clusterInfo)?.[1] ?? ''}`;
  });
  return (await Promise.all(ids)).join();
}

/** Returns the hash tag of a key of the form `arda:{TAG}:NAME`. */
export function parseKeyTag(key: string): string | undefined {
  return /^arda:\{([^}]+)\}:/.exec(key)?.[1];
}
