import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateTokenSecret } from '@arda/domain';
import { MessageType, messaging } from '@arda/proto';
import { Client, connect } from '@arda/sdk';
import {
  ScriptedHost,
  SigningKey,
  TestMachine,
  TestProvider,
  encodeJwt,
  startTestMesh,
  waitUntil,
} from '@arda/testing';

const JOB = { aud: 'arda', sub: 'repo:acme/app:ref:refs/heads/main', repository: 'acme/app' };
const POD = { aud: 'arda-brief', sub: 'system:serviceaccount:arda:workers' };
let provider, mesh, host, reviewer;

beforeAll(async () => {
  provider = await TestProvider.start();
  const ciRules = [
    { claims: { repository: 'acme/*' }, owner: 'ci', scopes: ['send'] },
    { claims: { email: '*@acme.test' }, owner: 'ci', scopes: ['send'] },
  ];
  const podRules = [{ claims: { sub: POD.sub }, owner: 'pods', scopes: ['host', 'send'] }];
  const ARDA_IDENTITY_FILE = provider.writeIdentityFile([
    { name: 'ci', audience: JOB.aud, rules: ciRules },
    { name: 'pods', audience: POD.aud, lifetime: '3s', checkInterval: '300ms', rules: podRules },
  ]);
  mesh = await startTestMesh({ env: { ARDA_IDENTITY_FILE } });
  host = await ScriptedHost.enrol(mesh, 'titan', 'ci');
  reviewer = host.add('reviewer');
  await host.connect();
});
afterAll(async () => {
  host?.[Symbol.dispose]();
  for (const resource of [mesh, provider]) await resource?.[Symbol.asyncDispose]();
});

const exchangeToken = (identityToken, fields = {}) =>
  mesh.connect().roster.exchangeToken({ identityToken, token: generateTokenSecret(), ...fields });
const signJob = (claims) => provider.signWorkloadToken({ ...JOB, ...claims });
const waitForMessage = (body) =>
  waitUntil(() => reviewer.messages.find((message) => message.body === body) ?? false);

describe("a CI job's token", () => {
  it('hands a task over through the SDK, and records its subject', async () => {
    using arda = new Client({ address: mesh.address, identityToken: signJob() });

    const { id } = await arda.handOver('reviewer@titan', 'Review this.');
    const { from } = await waitForMessage('Review this.');
    await reviewer.answer(MessageType.RESULT, id, 'Looks good.');

    expect((await arda.result(id)).task.state).toBe(messaging.TaskState.DONE);
    expect(from).toMatchObject({ owner: 'ci', address: expect.stringMatching(/^ci-\w{10}@api$/) });
    expect((await mesh.admin.roster.listTokens({})).tokens).toContainEqual(
      expect.objectContaining({ id: from.hostId, identity: { issuer: provider.url, subject: JOB.sub } }),
    );
  });

  it('hands a task over with ardactl in one step, and waits for it in another', async () => {
    await using job = new TestMachine({ ARDA_ADDRESS: mesh.address });
    const runStep = (...args) => job.run(['ardactl', ...args], { env: { ARDA_IDENTITY_TOKEN: signJob() } });

    expect(await runStep('task', 'reviewer@titan', '--', 'Test this.')).toMatchObject({ code: 0 });
    const { id } = await waitForMessage('Test this.');
    await reviewer.answer(MessageType.RESULT, id, 'All pass.');

    expect(await runStep('wait', id)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('All pass.'),
    });
  });

  const signWithAlgorithm = (alg, createSignature) =>
    encodeJwt(
      { alg, kid: provider.key.id },
      { ...JOB, iss: provider.url, exp: Date.now() / 1000 + 600 },
      createSignature,
    );
  const signWithPublicKey = (input) =>
    createHmac('sha256', provider.key.publicKey.export({ type: 'spki', format: 'pem' }))
      .update(input)
      .digest();

  it.each([
    ['a wrong issuer', () => signJob({ iss: `${provider.url}/other` }), 'which this mesh does not trust'],
    ['a wrong audience', () => signJob({ aud: 'vault' }), 'has the audience "vault", and must have "arda"'],
    [
      'a wrong signature',
      () => new SigningKey(provider.key.id).signJwt({ ...JOB, iss: provider.url }),
      'signature',
    ],
    ['an unknown key', () => new SigningKey().signJwt({ ...JOB, iss: provider.url }), 'signature'],
    ['the algorithm none', () => signWithAlgorithm('none', () => Buffer.of()), 'the algorithm "none"'],
    ['a symmetric algorithm', () => signWithAlgorithm('HS256', signWithPublicKey), 'the algorithm "HS256"'],
    ['a past expiry', () => signJob({ exp: Date.now() / 1000 - 120 }), 'has expired'],
    ['no expiry', () => signJob({ exp: undefined }), 'claim "exp"'],
    ['a future start', () => signJob({ nbf: Date.now() / 1000 + 300 }), 'claim "nbf"'],
    ['no subject', () => signJob({ sub: undefined }), 'claim "sub"'],
    [
      'an unverified e-mail claim',
      () => signJob({ repository: '', email: 'a@acme.test' }),
      '"email_verified"',
    ],
    ['claims that match no rule', () => signJob({ repository: 'other/acme/app' }), 'No rule'],
    ['text that is no JWT', () => 'a.b.c', 'not a valid JWT'],
  ])('is refused for %s, with that cause', async (_, createToken, cause) => {
    await expect(exchangeToken(createToken())).rejects.toMatchObject({
      reason: 'IDENTITY_REFUSED',
      message: expect.stringContaining(cause),
    });
  });

  it('is exchanged by many jobs at once, for one address', async () => {
    const identityToken = signJob({ sub: 'repo:acme/app:pull_request' });

    const responses = await Promise.all(Array.from({ length: 30 }, () => exchangeToken(identityToken)));

    expect(new Set(responses.map(({ token }) => token.id)).size).toBe(1);
  });
});

describe("an issuer's keys", () => {
  it('stay in use while the issuer is down', async () => {
    await exchangeToken(provider.signWorkloadToken(POD));
    await provider.setOutage(['/']);
    await waitUntil(async () => (await provider.getStats()).outageRequestCount > 2);

    const exchanged = exchangeToken(provider.signWorkloadToken(POD)).finally(() => provider.setOutage([]));

    expect((await exchanged).token.owner).toBe('pods');
  });

  it('are reloaded for an unknown key, and periodically so that a withdrawn key stops working', async () => {
    const oldPodToken = provider.signWorkloadToken(POD);

    await provider.rotateKey();

    await waitUntil(() => exchangeToken(signJob()));
    await waitUntil(() => expect(exchangeToken(oldPodToken)).rejects.toThrow('signature'));
  });
});

describe('short-lived access', () => {
  it('ends after its lifetime, unless the SDK renews it', async () => {
    const token = generateTokenSecret();
    using renewing = connect({ address: mesh.address, identityToken: () => provider.signWorkloadToken(POD) });
    const getExpiry = async () => (await renewing.roster.getCaller({})).token.expiresAt;
    const firstExpiry = await waitUntil(getExpiry);
    await exchangeToken(provider.signWorkloadToken(POD), { token });

    await waitUntil(() => expect(mesh.connect(token).roster.getCaller({})).rejects.toThrow(/lapsed|expired/));

    await waitUntil(async () => (await getExpiry()) > firstExpiry);
  });

  it("is renewed by a pod's daemon from its token file, but never after the host's revocation", async () => {
    await using pod = new TestMachine({ ARDA_ADDRESS: mesh.address });
    const tokenFile = join(pod.home, 'token');
    writeFileSync(tokenFile, provider.signWorkloadToken(POD));
    const daemon = pod.spawn(['ardactl', 'daemon', 'run', '--host', 'workers'], {
      env: { ARDA_IDENTITY_TOKEN_FILE: tokenFile },
    });
    const listPodHosts = async () =>
      (await mesh.admin.roster.listHosts({})).hosts.filter(({ owner }) => owner === 'pods');
    const waitForHost = (expected) =>
      daemon.waitUntil(async () => expect(await listPodHosts()).toMatchObject([expected]));
    await waitForHost({ connected: true, shortLived: true, identity: { subject: POD.sub } });
    const [{ id, name }] = await listPodHosts();

    writeFileSync(tokenFile, provider.signWorkloadToken({ ...POD, exp: 1 }));
    await daemon.waitForOutput(/The identity token has expired/);
    await waitForHost({ connected: false });
    writeFileSync(tokenFile, provider.signWorkloadToken(POD));
    await waitForHost({ id, connected: true });

    await mesh.admin.roster.revokeHost({ host: name });
    expect((await daemon.finished).code).toBe(3);
    expect(await listPodHosts()).toEqual([]);
  });

  it('is not given to an offboarded owner', async () => {
    await mesh.admin.roster.offboardOwner({ owner: 'pods' });

    await expect(exchangeToken(provider.signWorkloadToken(POD))).rejects.toMatchObject({
      reason: 'OWNER_OFFBOARDED',
    });
  });
});
