import { Store } from '@arda/redis';
import { startRedis, waitUntil, type TestRedis } from '@arda/testing';
import { PolicyCache } from './policy-cache';
import { POLICY_CHANNEL, setOwnerGroups } from './policy-store';

const POLICY_KEY = 'arda:{roster}:policy';
const VERSION_KEY = 'arda:{roster}:policy-version';

let redis: TestRedis;
let store: Store;
const { signal } = new AbortController();
beforeAll(async () => {
  redis = await startRedis();
  store = await Store.open(redis.url, { onError: () => undefined });
});
afterAll(async () => {
  store.close();
  await redis[Symbol.asyncDispose]();
});

describe('PolicyCache', () => {
  it('gets a new snapshot only when the groups of an owner differ', async () => {
    const cache = await PolicyCache.open(store, signal);
    const setGroups = (...groups) => store.transact((tx) => setOwnerGroups(tx, 'alice', groups));

    expect(await setGroups('b', 'a')).toBe(true);
    await waitUntil(() => expect(cache.snapshot.listOwnerGroups('alice')).toEqual(['a', 'b']));
    const { snapshot } = cache;
    expect(await setGroups('a', 'b', 'a')).toBe(false);
    await cache.refresh();
    expect(cache.snapshot).toBe(snapshot);
    await expect(setGroups('group/a')).rejects.toMatchObject({ reason: 'INVALID_NAME' });
  });

  it('fails while a change cannot be loaded, and then loads it with no further notification', async () => {
    const cache = await PolicyCache.open(store, signal);
    await store.read((client) => client.hset(POLICY_KEY, 'current', 'unreadable'));
    await store.read((client) => client.hset(VERSION_KEY, 'current', '"next"'));
    await store.read((client) => client.publish(POLICY_CHANNEL, ''));

    await waitUntil(() => expect(cache.isStale).toBe(true));
    await expect(cache.getCurrent()).rejects.toThrow('JSON');
    await expect(PolicyCache.open(store, signal)).rejects.toThrow('JSON');

    const policy = { rules: [{ from: 'a', to: 'b', action: 'deny' }], groups: [] };
    await store.read((client) => client.hset(POLICY_KEY, 'current', JSON.stringify(policy)));
    expect((await cache.getCurrent()).evaluate('a', 'b').action).toBe('deny');
  });
});
