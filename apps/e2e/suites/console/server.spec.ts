import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from '@playwright/test';
import { requestSignInLink } from '@arda/console-server';
import { generateTokenSecret } from '@arda/domain';
import { delivery, messaging, roster } from '@arda/proto';
import { TestMachine } from '@arda/testing';
import fc from 'fast-check';
import { spawnConsole, startConsoleProcess } from './support/console-process';
import { test } from './support/fixtures';

async function sendRequest(
  url,
  path,
  { body = undefined, headers = {}, method = 'POST', ca = undefined } = {},
) {
  const request = (ca ? https : http).request(url, {
    path,
    method,
    ca,
    servername: 'localhost',
    headers: Object.fromEntries(
      Object.entries({ origin: url, 'content-type': 'application/json', ...headers }).filter(
        ([, value]) => value,
      ),
    ),
  });
  request.end(method === 'GET' ? undefined : typeof body === 'string' ? body : JSON.stringify(body ?? {}));
  const [response] = await once(request, 'response');
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

/** Signs in at `url` with the credential in `body`, and returns the session's request headers. */
async function signIn(url, body) {
  const response = await sendRequest(url, '/api/sign-in', { body });
  expect(response.status).toBe(200);
  return {
    cookie: response.headers['set-cookie'][0].split(';')[0],
    'x-arda-page-key': JSON.parse(response.text).pageKey,
  };
}

const getCallStatus = async (url, headers, call = 'listHosts', body = {}) =>
  (await sendRequest(url, `/api/mesh/${call}`, { headers, body })).status;
const createLinkSecret = async (url, token) => new URL(await requestSignInLink({ url, token })).hash.slice(1);

test('a call requires the cookie and the page key, and a link replaces neither', async ({ site }) => {
  const { url } = site.console;
  const session = await signIn(url, { token: site.mesh.adminToken });
  const another = await signIn(url, { token: site.mesh.adminToken });
  const linkAsCookie = `${session.cookie.split('=')[0]}=${await createLinkSecret(url, site.mesh.adminToken)}`;

  expect(await getCallStatus(url, session)).toBe(200);
  for (const headers of [
    {},
    { cookie: session.cookie },
    { ...session, cookie: '' },
    { ...session, cookie: another.cookie },
    { ...session, cookie: session.cookie.slice(0, -2) },
    { ...session, cookie: linkAsCookie },
    { authorization: `Bearer ${site.mesh.adminToken}` },
  ]) {
    expect(await getCallStatus(url, headers)).toBe(401);
  }
});

test('forwards only the listed calls, and the mesh checks their scope', async ({ site }) => {
  const { url } = site.console;
  const admin = await signIn(url, { token: site.mesh.adminToken });
  const reader = await signIn(url, { token: await site.createToken('reader', roster.Scope.READ) });

  for (const call of ['offboardOwner', 'sendMessage', 'constructor'])
    expect(await getCallStatus(url, admin, call)).toBe(404);
  expect(await getCallStatus(url, reader, 'createInvite', { host: 'sneaky' })).toBe(403);
  for (const body of ['{', 'null', { pageSize: -1 }, { statuses: ['NO_SUCH'] }]) {
    expect(await getCallStatus(url, admin, 'listAgents', body)).toBe(400);
  }
  for (const token of [generateTokenSecret(), 'arda_é']) {
    await expect(requestSignInLink({ url, token })).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
  }
  await expect(requestSignInLink({ url, token: site.mesh.serviceToken })).rejects.toMatchObject({
    reason: 'WRONG_SCOPE',
  });
});

test('responds to any body, path and header with a result or a structured error', async ({ site }) => {
  const { url } = site.console;
  const session = await signIn(url, { token: site.mesh.adminToken });
  const { calls } = JSON.parse((await sendRequest(url, '/api/caller', { headers: session })).text);
  const methods = {
    ...roster.RosterServiceDefinition.methods,
    ...messaging.MessagingServiceDefinition.methods,
    ...delivery.DeliveryServiceDefinition.methods,
  };
  const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 7, numRuns });
  const value = fc.oneof(fc.jsonValue(), fc.constantFrom('', 'Ops!', '\0', '\ud800', -1, 0.5, 1e30, [[]]));
  const bodies = (fields) =>
    fc.oneof(
      fc.dictionary(fc.constantFrom(...fields, 'unknown'), value, { maxKeys: 3 }),
      fc.json(),
      fc.string(),
    );
  const pathSegments = [
    '/',
    '/assets/',
    '/api/',
    '..',
    '%2e%2e%2f',
    '%',
    '%00',
    '%ff',
    '\\',
    '?',
    'index.html',
    '.',
  ];
  const path = fc.array(fc.constantFrom(...pathSegments)).map((parts) => `/${parts.join('')}`);
  const names = ['cookie', 'host', 'origin', 'authorization', 'content-type', 'range', 'if-match'];
  const header = fc.oneof(fc.string(), fc.constantFrom('[', 'bytes=999999-', 'text/plain', 'a=%'));
  const headers = fc.dictionary(fc.constantFrom(...names), header, { maxKeys: 2 });

  const requests = [
    ...calls.flatMap((call) =>
      sample(bodies(Object.keys(methods[call].requestType.create())), 25).map((body) => [
        `/api/mesh/${call}`,
        { body, headers: session },
      ]),
    ),
    ...sample(bodies(['token', 'link']), 50).map((body) => ['/api/sign-in', { body }]),
    ...sample(path, 100).map((sampled) => [sampled, { method: 'GET' }]),
    ...sample(headers, 60).flatMap((sampled) => [
      ['/', { method: 'GET', headers: sampled }],
      ['/api/sign-in-links', { headers: sampled }],
      ['/api/caller', { headers: { ...session, ...sampled } }],
    ]),
  ];
  const unstructuredResponses = [];
  for (const [path, options] of requests) {
    const response = await sendRequest(url, path, options);
    const isStructured =
      response.status < 400 || (response.status < 500 && /^{"error":{"reason"/.test(response.text));
    if (!isStructured)
      unstructuredResponses.push([path, JSON.stringify(options.body ?? options.headers), response.text]);
  }
  expect(unstructuredResponses).toEqual([]);
});

test('rejects other origins and host names, but serves the health check for any host name', async ({
  site,
}) => {
  const { url } = site.console;
  const session = await signIn(url, { token: site.mesh.adminToken });
  const rebound = { host: 'rebound.example', origin: 'http://rebound.example' };

  for (const foreign of [
    { origin: 'https://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { origin: '' },
    rebound,
  ]) {
    expect(await getCallStatus(url, { ...session, ...foreign })).toBe(403);
    expect(
      (await sendRequest(url, '/api/sign-in', { headers: foreign, body: { token: site.mesh.adminToken } }))
        .status,
    ).toBe(403);
  }
  expect((await sendRequest(url, '/', { method: 'GET', headers: rebound })).status).toBe(403);
  expect((await sendRequest(url, '/healthz', { method: 'GET', headers: rebound })).status).toBe(200);
  const policy = (await sendRequest(url, '/', { method: 'GET' })).headers['content-security-policy'];
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|\*|data:|http/);
});

test('replicas share sessions, consume a link only once, and log no secret or body', async ({ site }) => {
  const { adminToken: token, address } = site.mesh;
  const env = { ARDA_MESH_ADDRESS: address, ARDA_CONSOLE_SECRET: generateTokenSecret() };
  await using first = await startConsoleProcess(env);
  const link = await createLinkSecret(first.url, token);
  const session = await signIn(first.url, { token });
  await using second = await startConsoleProcess(env);

  const attempts = [first, second, first, second].map(({ url }) =>
    sendRequest(url, '/api/sign-in', { body: { link } }),
  );
  expect((await Promise.all(attempts)).map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);
  expect(await getCallStatus(second.url, session)).toBe(200);
  expect(await getCallStatus(site.console.url, session)).toBe(401);

  await getCallStatus(first.url, session, 'postAsOperator', { room: 'nowhere', body: 'private words' });
  await getCallStatus(first.url, session, 'postAsOperator', `{"body": private words ${token}`);
  await sendRequest(first.url, `/assets/none.js?${token}`, { method: 'GET' });
  const { code, stdout, stderr } = await first.process.stop();
  expect(code).toBe(0);
  for (const secret of [token, link, 'private', env.ARDA_CONSOLE_SECRET, ...Object.values(session)]) {
    expect(stdout + stderr).not.toContain(secret);
  }
});

test('serves TLS behind a proxy under its public name, and expires a session', async ({ site }) => {
  await using machine = new TestMachine();
  const [certFile, keyFile] = [join(machine.home, 'cert.pem'), join(machine.home, 'key.pem')];
  const { stdout: ca } = await machine.sh(
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -subj /CN=test -addext subjectAltName=DNS:localhost,IP:127.0.0.1',
  );
  writeFileSync(certFile, ca);
  await using secured = await startConsoleProcess({
    ARDA_MESH_ADDRESS: site.mesh.address,
    ARDA_TLS_CERT_FILE: certFile,
    ARDA_TLS_KEY_FILE: keyFile,
    ARDA_CONSOLE_URL: 'https://arda.example',
    ARDA_CONSOLE_SESSION: '1s',
  });
  const { url } = secured;
  const token = site.mesh.adminToken;
  const proxied = { host: 'arda.example', origin: 'https://arda.example' };

  await expect(requestSignInLink({ url, token })).rejects.toThrow('self-signed');
  const link = new URL(await requestSignInLink({ url, token, ca })).hash.slice(1);
  const response = await sendRequest(url, '/api/sign-in', { ca, headers: proxied, body: { link } });

  const [cookie] = response.headers['set-cookie'];
  expect(cookie).toMatch(/; Secure/);
  const headers = {
    ...proxied,
    cookie: cookie.split(';')[0],
    'x-arda-page-key': JSON.parse(response.text).pageKey,
  };
  await expect.poll(async () => (await sendRequest(url, '/api/caller', { ca, headers })).status).toBe(401);
});

test('exits with code 1 and names the missing setting', async () => {
  const { code, stderr } = await spawnConsole({}).finished;

  expect([code, stderr]).toEqual([1, "error: Set ARDA_MESH_ADDRESS to the mesh's HOST:PORT.\n"]);
});
