// People's sign-in and renewal through gRPC, on two replicas of roster.
import { generateTokenSecret } from '@arda/domain';
import { roster } from '@arda/proto';
import { connect } from '@arda/sdk';
import { TestProvider, TestService, authorizeAtProvider, startTestMesh, waitUntil } from '@arda/testing';
import { Redis } from 'ioredis';

const { ADMIN, HOST, SEND } = roster.Scope;
const RULES = [
  { claims: { groups: 'admins' }, owner: '{email}', scopes: ['admin'] },
  { claims: { groups: 'developers' }, owner: '{email}', groups: ['{groups}'], scopes: ['host', 'send'] },
  { claims: { groups: 'nicknames' }, owner: '{preferred_username}', scopes: ['send'] },
  { claims: { groups: 'contractors' }, owner: 'contractors', scopes: ['host'] },
];
let provider, briefProvider, mesh, replica, firstReplica, secondReplica;

beforeAll(async () => {
  [provider, briefProvider] = await Promise.all([TestProvider.start(), TestProvider.start()]);
  const briefClient = { url: briefProvider.url, clientSecretFile: briefProvider.clientSecretFile };
  const ARDA_IDENTITY_FILE = provider.writeIdentityFile([
    { name: 'company', checkInterval: '1s', rules: RULES },
    { name: 'brief', ...briefClient, lifetime: '3s', checkInterval: '500ms', rules: RULES },
  ]);
  mesh = await startTestMesh({ env: { ARDA_IDENTITY_FILE, ARDA_LOG_LEVEL: 'debug' } });
  replica = new TestService('roster', mesh.services.roster.env);
  firstReplica = mesh.connect();
  secondReplica = connect({ address: await replica.address });
});
afterAll(async () => {
  secondReplica?.close();
  for (const resource of [replica, mesh, provider, briefProvider]) await resource?.[Symbol.asyncDispose]();
});

const authorize = (account) => authorizeAtProvider(firstReplica, provider, account, 'company');

/** Creates the account `sub` with `claims`, and signs it in. One replica starts the flow, and the other finishes it. */
async function signIn(sub, claims = {}, fields = {}) {
  await provider.setAccount(sub, claims);
  const request = { ...(await authorize(sub)), ...fields };
  const { token } = await secondReplica.roster.finishSignIn(request);
  const connection = mesh.connect(request.token);
  return {
    token,
    secret: request.token,
    getToken: async () => (await connection.roster.getCaller({})).token,
  };
}

const createRefusal = (cause) => ({ reason: 'IDENTITY_REFUSED', message: expect.stringContaining(cause) });
const waitForError = (session, reason) =>
  waitUntil(() => expect(session.getToken()).rejects.toMatchObject({ reason }));
const listAuditEvents = async (request) => (await mesh.admin.roster.listAuditEvents(request)).events;

describe('a sign-in', () => {
  it('maps the claims to an owner, groups and scopes, and records the subject', async () => {
    const session = await signIn('ana', { groups: ['developers', 'Payments'] });

    const identity = { issuer: provider.url, subject: 'ana' };
    expect(await session.getToken()).toMatchObject({ owner: 'ana@example.com', scopes: [SEND], identity });
    expect(session.token.expiresAt - Date.now()).toBeLessThanOrEqual(24 * 3_600_000 + 1000);
    expect(await listAuditEvents({ owner: 'ana@example.com' })).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ action: 'session.start', details: expect.objectContaining(identity) }),
        expect.objectContaining({ action: 'owner.set_groups', details: { groups: 'developers,payments' } }),
      ]),
    );
  });

  it("gives a person's sessions one address, and ends them one by one or by revocation", async () => {
    const [first, second] = [await signIn('bo'), await signIn('bo')];
    expect(second.token.id).toBe(first.token.id);

    await firstReplica.roster.signOut({ token: first.secret });
    await waitForError(first, 'UNAUTHENTICATED');
    expect(await second.getToken()).toMatchObject({ name: first.token.name });

    await mesh.admin.roster.revokeToken({ name: first.token.name });
    await waitForError(second, 'UNAUTHENTICATED');
  });

  it("enrols hosts under free names, and keeps another identity from taking over a host's secret", async () => {
    await mesh.admin.roster.createInvite({ host: 'invited' });
    const laptop = await signIn('cy', {}, { host: 'laptop' });
    const others = [await signIn('di', {}, { host: 'laptop' }), await signIn('di', {}, { host: 'invited' })];

    expect(await laptop.getToken()).toMatchObject({ name: 'laptop', scopes: [HOST] });
    expect(others.map(({ token }) => token.name).join()).toMatch(/^laptop-\w{6},invited-\w{6}$/);
    await expect(signIn('di', {}, { token: laptop.secret })).rejects.toMatchObject(
      createRefusal('another identity'),
    );
    await expect(signIn('di', {}, { token: mesh.adminToken })).rejects.toMatchObject({
      reason: 'INVALID_ARGUMENT',
    });
  });

  it.each([
    ['matches no rule', { groups: ['visitors'] }, {}, 'No rule of this mesh matches'],
    ['has an unverified e-mail address', { email_verified: false }, {}, '"email_verified" is not true'],
    ['may not enrol a host', { groups: ['admins'] }, { host: 'server' }, 'no scope "host"'],
    ['may only enrol a host', { groups: ['contractors'] }, {}, 'only the scope "host"'],
  ])('gives nothing to an identity that %s', async (_, claims, fields, cause) => {
    const token = generateTokenSecret();

    await expect(signIn('eve', claims, { ...fields, token })).rejects.toMatchObject(createRefusal(cause));

    await expect(mesh.connect(token).roster.getCaller({})).rejects.toMatchObject({
      reason: 'UNAUTHENTICATED',
    });
    await waitUntil(async () =>
      expect(
        (await listAuditEvents({ actionPrefix: 'auth.fail' })).map(({ details }) => details),
      ).toContainEqual(expect.objectContaining({ reason: 'IDENTITY_REFUSED' })),
    );
  });

  it('never gives two identities one owner, unless a rule names it', async () => {
    await signIn('fay');
    await mesh.admin.roster.createToken({ name: 'deploy', owner: 'production', scopes: [SEND] });
    const taken = createRefusal('belongs to another identity');

    await expect(signIn('fay-2', { email: 'Fay@example.com' })).rejects.toMatchObject(taken);
    for (const preferred_username of ['production', 'contractors', 'fay@example.com'])
      await expect(signIn('gil', { groups: ['nicknames'], preferred_username })).rejects.toMatchObject(taken);
    for (const sub of ['hal', 'ida'])
      expect((await signIn(sub, { groups: ['contractors'] }, { host: sub })).token.owner).toBe('contractors');
  });

  it('refuses a replayed state, and repeats its answer only to the secret that finished it', async () => {
    await provider.setAccount('jo');
    const request = await authorize('jo');
    const { token } = await firstReplica.roster.finishSignIn(request);

    await expect(
      secondReplica.roster.finishSignIn({ ...request, token: generateTokenSecret() }),
    ).rejects.toMatchObject(createRefusal('"state" of this sign-in has been used'));
    await expect(
      secondReplica.roster.finishSignIn({ ...(await authorize('jo')), callbackQuery: request.callbackQuery }),
    ).rejects.toMatchObject(createRefusal('"state" of the response belongs to another sign-in'));
    await expect(secondReplica.roster.finishSignIn({ ...request, flow: 'x' })).rejects.toMatchObject(
      createRefusal('unknown or has expired'),
    );
    expect((await secondReplica.roster.finishSignIn(request)).token.id).toBe(token.id);
  });

  it.each([
    ['nonce', '"nonce" claim'],
    ['code_challenge', 'invalid_grant'],
  ])('refuses the %s of an earlier sign-in', async (parameter, cause) => {
    await provider.setAccount('kim');
    const start = () =>
      firstReplica.roster.startSignIn({ issuer: 'company', redirectUri: provider.redirectUri });
    const [earlier, current] = [await start(), await start()];
    const url = new URL(current.url);
    url.searchParams.set(parameter, new URL(earlier.url).searchParams.get(parameter));
    const callbackQuery = await provider.logIn(url.href, 'kim');

    await expect(
      firstReplica.roster.finishSignIn({ flow: current.flow, callbackQuery, token: generateTokenSecret() }),
    ).rejects.toMatchObject(createRefusal(cause));
  });

  it('refuses an offboarded person, even under a new address, until an admin reinstates the owner', async () => {
    const sessions = [await signIn('lu'), await signIn('lu', {}, { host: 'lu' })];

    await mesh.admin.roster.offboardOwner({ owner: 'lu@example.com' });

    for (const session of sessions) await waitForError(session, 'UNAUTHENTICATED');
    for (const claims of [{}, { email: 'lu.new@example.com' }])
      await expect(signIn('lu', claims)).rejects.toMatchObject({ reason: 'OWNER_OFFBOARDED' });
    await mesh.admin.roster.reinstateOwner({ owner: 'lu@example.com' });
    expect((await signIn('new-lu', { email: 'lu@example.com' })).token.owner).toBe('lu@example.com');
  });
});

describe('a session', () => {
  const waitForRenewal = async (session) => {
    const { expiresAt } = await session.getToken();
    await waitUntil(async () => (await session.getToken()).expiresAt > expiresAt);
  };

  it('follows the claims at each renewal', async () => {
    const session = await signIn('max', { groups: ['admins'] });
    expect(session.token.scopes).toEqual([ADMIN]);

    await provider.setAccount('max', { groups: ['developers'] });
    await waitUntil(async () => expect((await session.getToken()).scopes).toEqual([SEND]));
    await provider.setAccount('max', { groups: [] });
    await waitForError(session, 'ACCESS_LAPSED');
    await provider.setAccount('max');
    await waitUntil(session.getToken);
  });

  it('is renewed across a rotation of keys, and across outages of each endpoint', async () => {
    const session = await signIn('ned');
    await provider.rotateKey();
    await waitForRenewal(session);

    for (const path of ['/', '/me']) {
      const { outageRequestCount } = await provider.getStats();
      await provider.setOutage([path]);
      await waitUntil(async () => (await provider.getStats()).outageRequestCount > outageRequestCount + 25);
      expect(await session.getToken()).toMatchObject({ owner: 'ned@example.com' });
    }
    await provider.setOutage([]);

    await waitForRenewal(session);
    expect(await listAuditEvents({ owner: 'ned@example.com', actionPrefix: 'session.lapse' })).toEqual([]);
  });

  it('lapses after its lifetime if the issuer stays down, and returns with the issuer', async () => {
    await briefProvider.setAccount('oz');
    const request = await authorizeAtProvider(firstReplica, briefProvider, 'oz', 'brief');
    await firstReplica.roster.finishSignIn(request);
    const connection = mesh.connect(request.token);
    const session = { getToken: () => connection.roster.getCaller({}) };

    await briefProvider.setOutage(['/']);
    await waitForError(session, 'ACCESS_LAPSED');
    await briefProvider.setOutage([]);
    await waitUntil(session.getToken);
  });

  it("uses each refresh token once, and leaves none of the issuer's secrets in Redis or in a log", async () => {
    await waitForRenewal(await signIn('pia'));
    const { reuseCount, secrets } = await provider.getStats();
    const redis = new Redis(mesh.redis.url);
    const renewals = await redis.hvals('arda:{roster}:renewals').finally(() => redis.disconnect());
    const decodedParts = renewals
      .flatMap((row) => row.split(/[^\w-]/))
      .map((part) => Buffer.from(part, 'base64url'));
    const auditEvents = await listAuditEvents({ pageSize: 1000 });
    const text = [
      renewals,
      decodedParts,
      mesh.getLogs(),
      replica.process.log,
      JSON.stringify(auditEvents),
    ].join();

    expect(reuseCount).toBe(0);
    expect(renewals).not.toEqual([]);
    expect([provider.clientSecret, ...secrets].filter((secret) => text.includes(secret))).toEqual([]);
  });

  it('outlasts the rotation of the service token that encrypts its refresh token', async () => {
    const session = await signIn('quin');
    const { env } = mesh.services.roster;
    const newToken = generateTokenSecret();
    // No renewal stores the refresh token again during the rotation.
    await provider.setOutage(['/']);
    await replica.process.stop();

    for (const ARDA_SERVICE_TOKEN of [`${mesh.serviceToken},${newToken}`, newToken]) {
      await mesh.services.roster.process.stop();
      Object.assign(env, { ARDA_SERVICE_TOKEN });
      await mesh.services.roster.restart();
    }
    await provider.setOutage([]);

    await waitForRenewal(session);
  });
});
