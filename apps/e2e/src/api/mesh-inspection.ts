import { findFreePort, TestService, type TestMesh } from '@arda/testing';
import { withRedis } from '../stored-data/redis-dump';

/** Starts another replica of messaging, which serves metrics. `readMetric` returns the sample of one series. */
export async function startMeteredReplica(
  mesh: TestMesh,
): Promise<TestService & { readMetric(series: string): Promise<number> }> {
  const metricsAddress = `127.0.0.1:${await findFreePort()}`;
  const replica = new TestService('messaging', {
    ...mesh.services.messaging.env,
    ARDA_METRICS_LISTEN: metricsAddress,
  });
  await replica.address;
  return Object.assign(replica, {
    async readMetric(series: string): Promise<number> {
      const lines = (await (await fetch(`http://${metricsAddress}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
    },
  });
}

export function readUsedMemory({ redis }: Pick<TestMesh, 'redis'>): Promise<number> {
  return withRedis(redis.url, async (client) => {
    const info = await client.info('memory');
    const readField = (name: string): number => Number(new RegExp(`${name}:(\\d+)`).exec(info)?.[1]);
    return readField('used_memory') - readField('mem_not_counted_for_evict');
  });
}

const LENGTH_COMMANDS = { hash: 'HLEN', zset: 'ZCARD', set: 'SCARD', stream: 'XLEN', string: 'STRLEN' };

/** Returns the number of entries of each key. */
export function readKeyLengths({ redis }: TestMesh): Promise<Record<string, number>> {
  return withRedis(redis.url, async (client) => {
    const entries = (await client.keys('*')).map(async (key): Promise<[string, number]> => [
      key,
      Number(
        await client.call(LENGTH_COMMANDS[(await client.type(key)) as keyof typeof LENGTH_COMMANDS], key),
      ),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  });
}
