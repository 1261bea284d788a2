import { generateTokenSecret } from '@arda/domain';
import { messaging, roster } from '@arda/proto';
import { Store } from '@arda/redis';
import { TestMachine, waitUntil } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';
import { createToken, expectRevoked } from './credentials';

const { ADMIN, MANAGE, READ } = roster.Scope;
const JOBS_KEY = 'arda:{roster}:chores';

let mesh: ScriptedMesh;
let operator: TestMachine;
beforeAll(async () => {
  mesh = await startScriptedMesh();
  operator = new TestMachine();
  await operator.run(['ardactl', 'login', mesh.address], { input: mesh.adminToken });
});
afterAll(() => Promise.all([operator?.[Symbol.asyncDispose](), mesh?.[Symbol.asyncDispose]()]));

const enrol = async (code) => {
  const token = generateTokenSecret();
  await mesh.admin.roster.enroll({ code, token });
  return mesh.connect(token);
};
const expectInvalidInvite = (code) => expect(enrol(code)).rejects.toMatchObject({ reason: 'INVITE_INVALID' });

it('shows, and then revokes, all that an owner has or created, and nothing else', async () => {
  const agent = await (await mesh.host('laptop', 'ana')).join('agent');
  const colleague = await (await mesh.host('desktop', 'bo')).join('agent');
  const ana = await createToken(mesh, mesh.admin, { name: 'ana', owner: 'ana', scopes: [ADMIN] });
  const child = await createToken(mesh, ana.api, { name: 'child', owner: 'bo', scopes: [MANAGE] });
  const grandchild = await createToken(mesh, child.api, { name: 'grandchild' });
  const { code } = await child.api.roster.createInvite({ host: 'pod', reusable: true });
  const pod = await enrol(code);
  // This host's creator is gone before the offboarding.
  const gone = await createToken(mesh, ana.api, { name: 'gone', owner: 'cy', scopes: [MANAGE] });
  const orphan = await enrol((await gone.api.roster.createInvite({ host: 'orphan' })).code);
  await mesh.admin.roster.revokeToken({ name: 'gone' });
  const { id: taskId } = await colleague.sendTask(agent.address, 'never answered');
  const stream = grandchild.api.roster.watchAgents({})[Symbol.asyncIterator]();
  await stream.next();
  const streamEnd = waitUntil(
    async () => {
      await expect(stream.next()).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
    },
    { timeoutMs: 50_000 },
  );

  const unconfirmed = await operator.ardactl('owners', 'offboard', 'ana');
  expect(unconfirmed.code).toBe(2);
  expect(unconfirmed.stderr).toMatch(
    /token +grandchild +bo +child\n[^]*3 hosts, 3 tokens and 1 invite[^]*--yes/,
  );
  const plan = await operator.ardactlJson('owners', 'offboard', 'ana', '--dry-run');
  expect(plan.credentials.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    `host ${agent.host.name}`,
    'host orphan',
    expect.stringMatching(/^host pod-/),
    'token ana',
    'token child',
    'token grandchild',
    'invite pod',
  ]);
  await ana.api.roster.getCaller({});

  expect(await operator.ardactlJson('owners', 'offboard', 'ana', '--yes')).toEqual({
    ...plan,
    offboarded: true,
  });

  for (const api of [agent.host.api, ana.api, child.api, grandchild.api, pod, orphan])
    await expectRevoked(api);
  await expectInvalidInvite(code);
  await streamEnd;
  await waitUntil(() => expect(agent.host.failure).toMatchObject({ reason: 'UNAUTHENTICATED' }));
  await waitUntil(async () => (await colleague.getStatus(taskId)).task.state === messaging.TaskState.FAILED);
  expect(await operator.ardactl('owners', 'offboard', 'ana', '--yes')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Revoked 0 hosts, 0 tokens and 0 invites.'),
  });
  expect((await operator.ardactlJson('owners')).owners).toMatchObject([
    { name: 'ana', hosts: 0, offboarded_at: expect.any(String) },
    { name: 'bo', hosts: 1, tokens: 0, invites: 0, offboarded_at: null },
    { name: 'default' },
  ]);
});

it('creates nothing for an offboarded owner until it is reinstated, which revives nothing', async () => {
  const old = await createToken(mesh, mesh.admin, { name: 'old', owner: 'dee' });
  await mesh.admin.roster.offboardOwner({ owner: 'dee' });

  for (const command of ['tokens create new --scope send', 'hosts invite new']) {
    expect(await operator.ardactlJson(...command.split(' '), '--owner', 'dee')).toMatchObject({
      error: { reason: 'OWNER_OFFBOARDED', message: expect.stringContaining('ardactl owners reinstate dee') },
    });
  }
  expect(await operator.ardactlJson('owners', 'reinstate', 'dee')).toEqual({
    owner: 'dee',
    was_offboarded: true,
  });

  await (await createToken(mesh, mesh.admin, { name: 'new', owner: 'dee' })).api.roster.getCaller({});
  await expectRevoked(old.api);
});

it('leaves nothing that was being created or enrolled meanwhile', async () => {
  const eve = await createToken(mesh, mesh.admin, { name: 'eve', owner: 'eve', scopes: [ADMIN] });
  const { code } = await eve.api.roster.createInvite({ host: 'raced', owner: 'accomplice', reusable: true });
  let callCount = 0;
  const creations = [
    () => mesh.admin.roster.enroll({ code, token: generateTokenSecret() }),
    () => eve.api.roster.createToken({ name: `raced-${callCount}`, owner: 'accomplice', scopes: [ADMIN] }),
    () => eve.api.roster.createInvite({ host: `raced-${callCount}`, owner: 'accomplice' }),
    () => mesh.admin.roster.createToken({ name: `raced-${callCount}`, owner: 'eve', scopes: [READ] }),
  ];
  const loops = [...creations, ...creations].map(async (create) => {
    for (;;) {
      callCount++;
      await create();
    }
  });
  const failures = Promise.all(loops.map((loop) => loop.catch(({ reason }) => reason)));
  await waitUntil(() => callCount > 40);

  await mesh.admin.roster.offboardOwner({ owner: 'eve' });

  for (const reason of await failures)
    expect(reason).toMatch(/^(OWNER_OFFBOARDED|UNAUTHENTICATED|INVITE_INVALID)$/);
  const { owners } = await mesh.admin.roster.listOwners({});
  expect(owners.filter(({ name }) => ['eve', 'accomplice'].includes(name))).toMatchObject([
    { name: 'eve', hostCount: 0, tokenCount: 0, inviteCount: 0 },
  ]);
});

it('completes an offboarding whose replica crashed after its first commit', async () => {
  const token = await createToken(mesh, mesh.admin, { name: 'interrupted', owner: 'fay' });
  const store = await Store.open(mesh.redis.url, { onError: () => undefined });

  await store.transact((tx) => {
    tx.write('HSET', 'arda:{roster}:offboarded-owners', 'fay', JSON.stringify({ offboardedAt: tx.now }));
    tx.write('ZADD', JOBS_KEY, tx.now, 'offboard-owner:fay');
  });
  store.close();

  await expectRevoked(token.api);
});

it('lets a manager offboard its owner, unless that has created what the manager may not revoke', async () => {
  const manager = await createToken(mesh, mesh.admin, { name: 'manager', owner: 'gus', scopes: [MANAGE] });
  const former = await createToken(mesh, mesh.admin, { name: 'former', owner: 'gus', scopes: [ADMIN] });
  await enrol((await former.api.roster.createInvite({ host: 'foreign', owner: 'hal' })).code);
  await mesh.admin.roster.revokeToken({ name: 'former' });

  await expect(manager.api.roster.offboardOwner({ owner: 'gus' })).rejects.toMatchObject({
    reason: 'WRONG_SCOPE',
  });
  await mesh.admin.roster.revokeHost({ host: 'foreign' });
  await manager.api.roster.offboardOwner({ owner: 'gus' });

  await expectRevoked(manager.api);
});

it.each([
  ['', 'INVALID_ARGUMENT'],
  ['default', 'INVALID_ARGUMENT'],
  ['Ana', 'INVALID_NAME'],
])('refuses to offboard "%s"', async (owner, reason) => {
  await expect(mesh.admin.roster.offboardOwner({ owner })).rejects.toMatchObject({ reason });
});

it('lists by --owner, with the creator of each host, token and invite', async () => {
  const [listed] = await Promise.all(
    ['listed', 'unlisted'].map(async (owner) => {
      const agent = await (await mesh.host(owner, owner)).join('agent');
      await createToken(mesh, mesh.admin, { name: owner, owner });
      await mesh.admin.roster.createInvite({ host: owner, owner });
      await mesh.admin.messaging.createRoom({ room: owner, asOperator: true, owner });
      const { id } = await agent.sendTask(`${owner}@api`, owner);
      await waitUntil(() => mesh.admin.delivery.getDelivery({ messageId: id }));
      return { agent, id };
    }),
  );
  const credential = { owner: 'listed', created_by: { name: 'admin', owner: 'default' } };
  const expectedByList = {
    hosts: credential,
    tokens: credential,
    invites: { ...credential, host: 'listed', reusable: false },
    agents: { address: listed.agent.address },
    rooms: { name: 'listed' },
    tasks: { id: listed.id },
    deliveries: { id: listed.id },
  };

  for (const [list, expected] of Object.entries(expectedByList))
    expect(await operator.ardactlJson(list, 'list', '--owner', 'listed')).toMatchObject({
      [list]: [expected],
    });
});

it('withdraws one of several invites for a name', async () => {
  const request = { host: 'twice', owner: 'twice', reusable: true };
  const leaked = await mesh.admin.roster.createInvite(request);
  const [{ id }] = (await mesh.admin.roster.listInvites({ owner: 'twice' })).invites;
  const kept = await mesh.admin.roster.createInvite(request);

  await operator.ardactl('hosts', 'withdraw', 'twice', '--id', id);

  await expectInvalidInvite(leaked.code);
  await enrol(kept.code);
});

it('says that an admin token with --owner is mesh-wide', async () => {
  const create = (scope) =>
    operator.ardactl('tokens', 'create', `new-${scope}`, '--scope', scope, '--owner', 'team');

  expect((await create('admin')).stderr).toMatch(/mesh-wide.*--scope manage/);
  expect(await create('manage')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('mesh-wide') });
});

it('holds after the restore of an earlier backup', async () => {
  const host = await mesh.host('restored', 'ivy');
  const ivy = await createToken(mesh, mesh.admin, { name: 'ivy', owner: 'ivy', scopes: [ADMIN] });
  const created = await createToken(mesh, ivy.api, { name: 'created', owner: 'jo' });
  const { code } = await ivy.api.roster.createInvite({ host: 'ivy-pod', owner: 'jo', reusable: true });
  const bystander = await createToken(mesh, mesh.admin, { name: 'bystander', owner: 'jo' });
  expect(await operator.ardactl('backup', 'before.backup')).toMatchObject({ code: 0 });
  await mesh.admin.roster.offboardOwner({ owner: 'ivy' });

  expect(await operator.ardactl('restore', 'before.backup', '--yes')).toMatchObject({ code: 0 });

  await waitUntil(() => bystander.api.messaging.listTasks({}));
  for (const api of [host.api, ivy.api, created.api]) await expectRevoked(api);
  await expectInvalidInvite(code);
  await expect(mesh.admin.roster.createInvite({ host: 'again', owner: 'ivy' })).rejects.toMatchObject({
    reason: 'OWNER_OFFBOARDED',
  });
  expect((await operator.ardactlJson('audit', '--owner', 'ivy', '--action', 'owner.')).events).toHaveLength(
    1,
  );
});

it("holds on a new mesh that then trusts a lost mesh's backup, whose other tokens survive their admin", async () => {
  const [leaver, kept] = [
    await createToken(mesh, mesh.admin, { name: 'kim', owner: 'kim' }),
    await createToken(mesh, mesh.admin, { name: 'kept', owner: 'lee' }),
  ];
  await mesh.admin.roster.createInvite({ host: 'kim-pod', owner: 'kim' });
  const { file } = await operator.ardactlJson('backup', 'lost.backup');
  await using newMesh = await startScriptedMesh();
  await using newOperator = new TestMachine();
  await newOperator.run(['ardactl', 'login', newMesh.address], { input: newMesh.adminToken });
  await newMesh.admin.roster.offboardOwner({ owner: 'kim' });

  const report = await newOperator.ardactlJson('restore', file, '--yes', '--trust-backup');

  // A revoked token's descendants are revoked by a job, so the outcome is final once none is pending.
  const store = await Store.open(newMesh.redis.url, { onError: () => undefined });
  await waitUntil(async () =>
    expect(String(await store.read((redis) => redis.zrange(JOBS_KEY, 0, -1)))).not.toContain(
      'revoke-descendants',
    ),
  ).finally(() => store.close());
  await newMesh.connect(kept.secret).roster.getCaller({});
  expect(report.revoked_tokens).toContain('kim');
  await expectRevoked(newMesh.connect(leaver.secret));
  expect((await newMesh.admin.roster.listInvites({ owner: 'kim' })).invites).toEqual([]);
  await expect(newMesh.admin.roster.createInvite({ host: 'again', owner: 'kim' })).rejects.toMatchObject({
    reason: 'OWNER_OFFBOARDED',
  });
}, 120_000);
