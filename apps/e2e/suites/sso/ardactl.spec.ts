// The device flow of `ardactl`, on the mesh of `ardactl up --identity`.
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect as connectTcp } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { generateTokenSecret } from '@arda/domain';
import { readEnrolment } from '@arda/home';
import { ensureCertificate, getAdminCredentials, getMeshFiles } from '@arda/local-mesh';
import { roster } from '@arda/proto';
import { Client, connect } from '@arda/sdk';
import {
  SigningKey,
  SocketAgent,
  TestMachine,
  TestProvider,
  getRedisServerPath,
  runDeviceFlow,
  waitUntil,
} from '@arda/testing';

const RULES = [{ claims: { groups: 'developers' }, owner: '{email}', scopes: ['host', 'send'] }];
const key = new SigningKey();
const tunnelTargets = [];
const servers = [];
let provider, server, address, admin, caArguments;

async function listen(created) {
  servers.push(created);
  await once(created.listen(0, '127.0.0.1'), 'listening');
  return created.address().port;
}

/** Starts a server of `key` as keys.test, with its own CA, and a proxy that tunnels every request to it. */
async function startKeyServer(machine) {
  const tls = Object.fromEntries(
    ['ca', 'caKey', 'certificate', 'key'].map((name) => [name, join(machine.home, 'tls', name)]),
  );
  mkdirSync(dirname(tls.ca));
  await ensureCertificate(tls, ['keys.test']);
  const credentials = { cert: readFileSync(tls.certificate), key: readFileSync(tls.key) };
  const port = await listen(
    https.createServer(credentials, (_, response) =>
      response.end(JSON.stringify({ keys: [key.toJwk('publicKey')] })),
    ),
  );
  const proxy = http.createServer().on('connect', ({ url }, socket) => {
    tunnelTargets.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connectTcp(port, '127.0.0.1'), socket, () => undefined);
  });
  return { caFile: tls.ca, proxyUrl: `http://127.0.0.1:${await listen(proxy)}` };
}

beforeAll(async () => {
  provider = await TestProvider.start();
  server = new TestMachine({ ARDA_REDIS_SERVER: await getRedisServerPath() });
  const { caFile, proxyUrl } = await startKeyServer(server);
  const rules = [{ claims: { sub: 'job' }, owner: 'ci', scopes: ['send'] }];
  const remoteIssuer = { url: 'https://keys.test', jwksUrl: 'https://keys.test/jwks', rules };
  const identityFile = provider.writeIdentityFile([
    { name: 'company', checkInterval: '300ms', rules: RULES },
    { name: 'trusted', audience: 'trusted', ...remoteIssuer, caFile },
    { name: 'untrusted', audience: 'untrusted', ...remoteIssuer },
  ]);
  server.env.HTTPS_PROXY = proxyUrl;
  const status = await server.ardactlJson(
    'up',
    '--detach',
    '--listen',
    'https://127.0.0.1:0',
    '--identity',
    identityFile,
  );
  const files = getMeshFiles(server.paths);
  admin = connect(getAdminCredentials(files, files.plan.read()));
  [address, caArguments] = [status.address, ['--ca-fingerprint', status.ca_fingerprint]];
});
afterAll(async () => {
  admin?.close();
  for (const resource of [server, provider]) await resource?.[Symbol.asyncDispose]();
  for (const each of servers) each.close();
});

const runAs = (machine, account, ...args) =>
  runDeviceFlow(machine, args, (url) => provider.logIn(url, account));

it('keeps the host and its messages, in both directions, when its person signs in again after a lapse', async () => {
  await using laptop = new TestMachine();
  await provider.setAccount('ana');
  await provider.setAccount('bo');
  expect(
    await runAs(laptop, 'ana', 'enroll', '--sso', address, '--host', 'laptop', ...caArguments),
  ).toMatchObject({ code: 0 });
  const enrolment = readEnrolment(laptop.paths);
  const agent = await SocketAgent.join(laptop, 'planner');
  const { secret } = await admin.roster.createToken({
    name: 'bot',
    owner: 'ana@example.com',
    scopes: [roster.Scope.SEND],
  });
  using bot = new Client({ address, ca: enrolment.ca, token: secret });
  await waitUntil(() => admin.naming.resolve({ address: 'planner@laptop' }));

  await provider.disableAccount('ana');
  await waitUntil(async () =>
    expect((await laptop.ardactlJson('status')).trouble).toContain('ardactl enroll --sso'),
  );
  await bot.send('planner@laptop', 'Sent to a lapsed host.');
  await agent.send('bot@api', 'Sent by a lapsed host.');
  expect((await laptop.run(['ardactl', 'doctor'])).stdout).toContain('access has lapsed');
  expect((await runAs(laptop, 'bo', 'enroll', '--sso')).stderr).toContain(
    '"laptop" belongs to another identity',
  );
  await provider.setAccount('ana');
  expect(await runAs(laptop, 'ana', 'enroll', '--sso')).toMatchObject({ code: 0 });

  expect(readEnrolment(laptop.paths)).toEqual(enrolment);
  await waitUntil(async () => (await agent.pullBodies()).includes('Sent to a lapsed host.'));
  expect((await bot.inbox().next()).value.message.body).toBe('Sent by a lapsed host.');

  await provider.disableAccount('ana');
  await waitUntil(async () => !(await laptop.ardactlJson('status')).connected);
  expect(await laptop.ardactlJson('leave', '--yes')).toMatchObject({ revoked: true });
  expect((await admin.roster.listHosts({})).hosts.map(({ name }) => name)).not.toContain('laptop');
});

it('logs in by single sign-on, and ends the session at logout', async () => {
  await using laptop = new TestMachine();
  await provider.setAccount('cy');

  const refused = await runAs(laptop, 'nobody', 'login', '--sso', address, ...caArguments);
  const { stdout } = await runAs(laptop, 'cy', 'login', '--sso', address, '--json', ...caArguments);

  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('access_denied') });
  expect(JSON.parse(stdout)).toMatchObject({ owner: 'cy@example.com', scopes: ['send'] });
  expect(await laptop.run(['ardactl', 'agents'])).toMatchObject({ code: 0 });
  using session = connect(JSON.parse(readFileSync(join(laptop.paths.stateDirectory, 'login.json'), 'utf8')));
  await laptop.ardactlJson('logout');
  await waitUntil(() =>
    expect(session.roster.getCaller({})).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' }),
  );
});

it('reaches an issuer through the proxy, and only with a certificate that it trusts', async () => {
  const exchangeToken = (aud) =>
    admin.roster.exchangeToken({
      identityToken: key.signJwt({ iss: 'https://keys.test', sub: 'job', aud }),
      token: generateTokenSecret(),
    });

  expect((await exchangeToken('trusted')).token.owner).toBe('ci');
  await expect(exchangeToken('untrusted')).rejects.toThrow(/through the proxy .*certificate/);
  expect(new Set(tunnelTargets)).toEqual(new Set(['keys.test:443']));
});

it('refuses to start a mesh whose identity file has a mistake, and names the field', async () => {
  await using machine = new TestMachine({ ARDA_REDIS_SERVER: await getRedisServerPath() });
  const issuer = {
    name: 'company',
    url: provider.url,
    clientId: 'arda',
    rules: [{ ...RULES[0], scopes: ['root'] }],
  };
  writeFileSync(join(machine.home, 'identity.yaml'), JSON.stringify({ issuers: [issuer] }));

  expect(
    await machine.run(['ardactl', 'up', '-d', '--listen', '127.0.0.1:0', '--identity', 'identity.yaml']),
  ).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('issuers[0].rules[0].scopes[0]: '),
  });
});
