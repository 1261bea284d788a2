import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { ensureCertificate } from '@arda/local-mesh';
import { ServerGroup, createEmptyEnvironment, waitUntil, findFreePort, startRedis } from '@arda/testing';
import { Store, defineTable } from '.';

let environment, files, tls;
beforeAll(async () => {
  environment = createEmptyEnvironment();
  files = Object.fromEntries(
    ['ca', 'caKey', 'certificate', 'key'].map((name) => [name, join(environment.directory, name)]),
  );
  await ensureCertificate(files, ['localhost']);
  tls = { ca: readFileSync(files.ca) };
});
afterAll(() => environment[Symbol.asyncDispose]());

async function expectWritable(url) {
  const store = await Store.open(url, {
    tls,
    onError: () => undefined,
    signal: AbortSignal.timeout(20_000),
  });
  try {
    await store.transact((tx) => tx.put(defineTable('{test}:rows'), 'id', 'row'));
    expect(await store.get(defineTable('{test}:rows'), 'id')).toBe('row');
  } finally {
    store.close();
  }
}

it('sends the host name as SNI', async () => {
  await using redis = await startRedis({ kind: 'local' });
  const router = createServer(
    { cert: readFileSync(files.certificate), key: readFileSync(files.key) },
    (client) => {
      client.on('error', () => undefined);
      if (client.servername !== 'localhost') return client.destroy();
      client.pipe(connect(redis.url.replace('unix://', '')).on('error', () => client.destroy())).pipe(client);
    },
  ).listen(0, '127.0.0.1');
  await once(router, 'listening');
  using _router = { [Symbol.dispose]: () => router.close() };

  await expectWritable(`rediss://localhost:${router.address().port}`);
});

describe('a Cluster that announces an IP address, with a certificate for its host name', () => {
  let group, port;
  beforeAll(async () => {
    // The fixture's own client checks the IP address, so this server is set up over a plain port.
    group = await ServerGroup.build({ durable: true }, async (built) => built);
    port = await findFreePort();
    const server = await group.startDataServer([
      'cluster-enabled yes',
      `cluster-port ${await findFreePort()}`,
      'cluster-announce-ip 127.0.0.1',
      `tls-port ${port}`,
      `tls-cert-file ${files.certificate}`,
      `tls-key-file ${files.key}`,
      `tls-ca-cert-file ${files.ca}`,
      'tls-auth-clients no',
      'tls-cluster yes',
    ]);
    await server.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16383);
    await waitUntil(async () => (await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));
  });
  afterAll(() => group[Symbol.asyncDispose]());

  it('is reached by that name', () =>
    expectWritable(`rediss+cluster://:${group.password}@localhost:${port}`));

  it('is not trusted by its address alone, and the first error reported says why', async () => {
    const [errors, stop] = [[], new AbortController()];
    const onError = (error) => (errors.push(error.message), stop.abort());
    const url = `rediss+cluster://:${group.password}@127.0.0.1:${port}`;

    await expect(Store.open(url, { tls, onError, signal: stop.signal })).rejects.toThrow(/aborted/);
    expect(errors[0]).toMatch(/127\.0\.0\.1.*does not match certificate/);
  });
});
