import { generateId } from '@arda/domain';
import { startRedis, type TestRedis } from '@arda/testing';
import fc from 'fast-check';
import { Store } from '../store';
import { applyKeyUpdate } from './key-updates';
import { changeMode } from './maintenance-mode';
import { scanKeys } from './scan-keys';
import { Snapshot } from './snapshot';
import { getReplacedPrefix, getStagedPrefix, swapInStagedKeys } from './swap-keys';

let redis: TestRedis;
let store: Store, writer: Store;
beforeAll(async () => {
  redis = await startRedis();
  const open = () => Store.open(redis.url, { onError: () => undefined });
  [store, writer] = await Promise.all([open(), open()]);
});
afterAll(async () => {
  for (const each of [store, writer]) each.close();
  await redis[Symbol.asyncDispose]();
});

/** Returns the keys `prefix + "arda:{TAG}:*"` without `prefix`, read with plain commands. */
async function dumpKeys(tag: string, prefix = '') {
  const dump = {};
  for await (const keys of scanKeys(store, `${prefix}arda:{${tag}}:`)) {
    for (const key of keys)
      dump[key.slice(prefix.length)] = await store.read(async (client) => ({
        expiresAt: await client.pexpiretime(key),
        value: await {
          hash: () => client.hgetall(key),
          zset: () => client.zrange(key, '0', '-1', 'WITHSCORES'),
          set: async () => (await client.smembers(key)).sort(),
          stream: () => client.xrange(key, '-', '+'),
          string: () => client.get(key),
        }[await client.type(key)](),
      }));
  }
  return dump;
}

const member = fc.constantFrom('a', 'b', 'c d', '', 'é\0😀');
const value = fc.constantFrom('', '0', 'text', 'é\0"\\\n😀', 'x'.repeat(20_000));
const createWrite = (command, name, ...args) => fc.tuple(fc.constant(command), fc.constant(name), ...args);
const write = fc.oneof(
  createWrite('HSET', 'hash', member, value, member, value),
  createWrite('HDEL', 'hash', member, member),
  createWrite('HINCRBY', 'counts', member, fc.integer({ min: -1, max: 1 })),
  createWrite('ZADD', 'zset', fc.constantFrom(0, 1.5, 2 ** 52), member),
  createWrite('ZREM', 'zset', member),
  createWrite('ZAPPEND', 'zset', member, member),
  createWrite('SADD', 'set', member, member),
  createWrite('SREM', 'set', member),
  createWrite('SET', 'string', value),
  createWrite('XADD', 'stream', fc.constant('*'), fc.constant('entry'), value),
  createWrite('XTRIM', 'stream', fc.constant('MAXLEN'), fc.constant(1)),
  fc.tuple(fc.constant('UNLINK'), fc.constantFrom('hash', 'zset', 'set', 'stream', 'string')),
  createWrite('PEXPIRE', 'string', fc.integer({ min: 600_000, max: 700_000 })),
);
const commit = (tag, writes) =>
  writer.transact((tx) => {
    for (const [command, name, ...args] of writes) tx.write(command, `arda:{${tag}}:${name}`, ...args);
  });

it('reads the keys as they were at its start, whatever is written between its pages', async () => {
  const commits = fc.array(fc.array(write, { maxLength: 4 }), { minLength: 1, maxLength: 8 });
  await fc.assert(
    fc.asyncProperty(fc.array(write, { maxLength: 30, size: 'max' }), commits, async (before, during) => {
      const [tag, id] = [generateId(), generateId()];
      await commit(tag, before);
      const expected = await dumpKeys(tag);

      await using snapshot = new Snapshot([{ store, tag }], id);
      await snapshot.start();
      const [first, ...rest] = during;
      await commit(tag, first);
      for await (const update of snapshot.read()) {
        await applyKeyUpdate(store, update, 'arda:copy:');
        await commit(tag, rest.shift() ?? []);
      }

      expect(await dumpKeys(tag, 'arda:copy:')).toEqual(expected);
    }),
    { seed: 16, numRuns: 60 },
  );
});

it('has no commit of one hash tag without an earlier commit of another', async () => {
  const tags = [generateId(), generateId(), generateId()];
  let isWriting = true;
  const writing = (async () => {
    for (let count = 1; isWriting; count++)
      for (const tag of tags) await commit(tag, [['SET', 'count', count]]);
  })();

  for (let round = 0; round < 10; round++) {
    await using snapshot = new Snapshot(
      tags.map((tag) => ({ store, tag })),
      generateId(),
    );
    await snapshot.start();
    const counts = new Map();
    for await (const { key, entries } of snapshot.read()) counts.set(key, Number(entries[1] ?? 0));
    const [first, second, third] = tags.map((tag) => counts.get(`arda:{${tag}}:count`) ?? 0);

    expect(['0,0', '1,1', '0,1']).toContain(`${first - second},${first - third}`);
  }
  isWriting = false;
  await writing;
});

it('fails if it has expired before its end', async () => {
  const [groups, operationId] = [[{ store, tag: generateId() }], generateId()];
  await using snapshot = new Snapshot(groups, operationId);
  await snapshot.start();

  await changeMode(groups, { operationId, from: 'capturing' });

  await expect(snapshot.read().next()).rejects.toThrow('its snapshot expired');
});

it('swaps staged keys in once, however many processes do it, and refuses the commits of an earlier process', async () => {
  const [tag, operationId] = [generateId(), generateId()];
  const group = { store, tag };
  await commit(
    tag,
    ['kept', 'replaced', 'dropped'].map((name) => ['SET', name, 'live']),
  );
  for (const name of ['kept', 'replaced', 'added'])
    await store.read((client) =>
      client.set(`${getStagedPrefix(operationId)}arda:{${tag}}:${name}`, 'staged'),
    );
  const swap = () => swapInStagedKeys(group, operationId, (key) => key.endsWith('kept'));
  const readValues = async (prefix?) =>
    Object.entries<{ value: string }>(await dumpKeys(tag, prefix))
      .map(([key, { value }]) => `${key.split(':')[2]} ${value}`)
      .sort();

  store.restoreId = operationId;
  await changeMode([group], { operationId, to: 'fenced' });
  await Promise.all([swap(), swap()]);
  await swap();

  await expect(commit(tag, [['SET', 'added', 'stale']])).rejects.toThrow('is being restored');
  expect(await readValues()).toEqual(['added staged', 'kept live', 'replaced staged']);
  expect(await readValues(getReplacedPrefix(operationId))).toEqual(['dropped live', 'replaced live']);
});
