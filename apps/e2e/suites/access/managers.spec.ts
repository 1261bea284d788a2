import { HOUR, DAY, generateTokenSecret } from '@arda/domain';
import { roster, toDuration } from '@arda/proto';
import { waitUntil } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';
import { createToken, expectRevoked, setGroups } from './credentials';

const { ADMIN, MANAGE, SEND } = roster.Scope;

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh();
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

it.each([
  ['admin', ADMIN],
  ['manage', MANAGE],
])('lets nothing that a token with the scope %s creates outlive it', async (name, scope) => {
  const lead = await createToken(mesh, mesh.admin, {
    name: `${name}-lead`,
    owner: 'expiring',
    scopes: [scope],
    lifetime: toDuration(HOUR),
  });
  const request = { owner: 'expiring', lifetime: toDuration(30 * DAY) };

  const invite = await lead.api.roster.createInvite({ ...request, host: 'pod', reusable: true });
  const longer = await createToken(mesh, lead.api, { ...request, name: `${name}-longer` });
  const unlimited = await createToken(mesh, lead.api, { name: `${name}-unlimited` });
  const shorter = await createToken(mesh, lead.api, {
    name: `${name}-shorter`,
    lifetime: toDuration(HOUR / 2),
  });

  for (const { expiresAt } of [invite, longer, unlimited]) expect(expiresAt).toEqual(lead.expiresAt);
  expect(shorter.expiresAt - shorter.createdAt).toBe(HOUR / 2);
});

it('revokes the tokens and invites that a revoked token created, and keeps the hosts', async () => {
  const lead = await createToken(mesh, mesh.admin, { name: 'lead', owner: 'team', scopes: [MANAGE] });
  const deputy = await createToken(mesh, lead.api, { name: 'deputy', scopes: [MANAGE] });
  const bot = await createToken(mesh, deputy.api, { name: 'bot' });
  const sibling = await createToken(mesh, mesh.admin, { name: 'sibling', owner: 'team' });
  const { code } = await deputy.api.roster.createInvite({ host: 'runner', reusable: true });
  const hostToken = generateTokenSecret();
  const { host } = await mesh.admin.roster.enroll({ code, token: hostToken });
  expect(host).toMatchObject({ owner: 'team', createdBy: { id: deputy.id, name: 'deputy', owner: 'team' } });

  expect(await mesh.admin.roster.revokeToken({ name: 'lead' })).toEqual({
    descendantTokens: ['bot', 'deputy'],
    withdrawnInvites: 1,
  });

  for (const { api } of [lead, deputy, bot]) await expectRevoked(api);
  await expect(mesh.admin.roster.enroll({ code, token: generateTokenSecret() })).rejects.toMatchObject({
    reason: 'INVITE_INVALID',
  });
  for (const api of [sibling.api, mesh.connect(hostToken)]) await api.roster.getCaller({});
});

it('leaves no token that was being created while its creator was revoked', async () => {
  const lead = await createToken(mesh, mesh.admin, { name: 'racer', owner: 'racing', scopes: [MANAGE] });
  let createdCount = 0;
  const loops = Array.from({ length: 8 }, async (_, loop) => {
    for (;;) await lead.api.roster.createToken({ name: `raced-${loop}-${++createdCount}`, scopes: [SEND] });
  });
  const failures = Promise.all(loops.map((loop) => loop.catch(({ reason }) => reason)));
  await waitUntil(() => createdCount > 16);

  await mesh.admin.roster.revokeToken({ name: 'racer' });

  expect(new Set(await failures)).toEqual(new Set(['UNAUTHENTICATED']));
  expect((await mesh.admin.roster.listTokens({ owner: 'racing' })).tokens).toEqual([]);
});

it.each([
  [{ scopes: [MANAGE] }, 'needs the owner or the group'],
  [{ scopes: [MANAGE, ADMIN], owner: 'team' }, 'manage or admin, but not both'],
  [{ scopes: [SEND], group: 'payments' }, 'group needs the scope manage; got the group "payments"'],
  [{ scopes: [MANAGE], group: 'No Group' }, '"No Group"'],
])('refuses the token %j with its cause', async (request, message) => {
  await expect(mesh.admin.roster.createToken({ name: 'refused', ...request })).rejects.toThrow(message);
});

it("counts only a manager's own agents, hosts and open tasks, and pages past other owners' objects", async () => {
  const [own, ownPeer, other] = await Promise.all(
    ['counted', 'counted', 'uncounted'].map(async (owner) => (await mesh.host('count', owner)).join('agent')),
  );
  await own.sendTask(ownPeer.address, 'within the owner');
  await other.sendTask(own.address, 'from another owner');
  await other.sendTask((await other.host.join('peer')).address, 'within another owner');
  const { api } = await createToken(mesh, mesh.admin, {
    name: 'a-counter',
    owner: 'counted',
    scopes: [MANAGE],
  });
  await createToken(mesh, api, { name: 'z-counted' });

  expect(await api.roster.listAgents({})).toMatchObject({ total: 2, counts: [{ count: 2 }] });
  expect(await api.roster.listHosts({})).toMatchObject({ total: 2, connected: 2 });
  expect(await api.messaging.listTasks({})).toMatchObject({ openTotal: 2, tasks: [{}, {}] });
  await expect(api.roster.listAgents({ host: other.host.name })).rejects.toMatchObject({
    reason: 'UNKNOWN_HOST',
  });
  const first = await api.roster.listTokens({ pageSize: 1 });
  const second = await api.roster.listTokens({ pageSize: 1, pageToken: first.nextPageToken });
  expect([first, second]).toMatchObject([
    { tokens: [{ name: 'a-counter' }] },
    { tokens: [{ name: 'z-counted' }], nextPageToken: '' },
  ]);
});

it("follows the owners of a manager's group, also on an open stream", async () => {
  const agent = await (await mesh.host('grouped', 'member')).join('agent');
  await setGroups(mesh, 'member', ['payments']);
  const head = await createToken(mesh, mesh.admin, { name: 'head', scopes: [MANAGE], group: 'payments' });
  const listOwnerNames = async () => (await head.api.roster.listOwners({})).owners.map(({ name }) => name);
  await waitUntil(async () => expect(await listOwnerNames()).toEqual(['member']));
  // The token's own owner is the shared one, which is not in the group.
  await expect(head.api.roster.createInvite({ host: 'shared' })).rejects.toThrow(
    'manages only the owners in the group "payments"; got the owner "default"',
  );
  const updates = head.api.roster.watchAgents({})[Symbol.asyncIterator]();
  expect((await updates.next()).value.changed).toMatchObject([{ handle: agent.handle }]);

  await setGroups(mesh, 'member', []);
  await setGroups(mesh, 'successor', ['payments']);
  const successor = await mesh.host('grouped', 'successor');
  await waitUntil(async () => expect(await listOwnerNames()).toEqual(['successor']));
  await agent.host.join('hidden');
  await successor.join('shown');

  const names = [];
  while (!names.includes('shown'))
    names.push(...(await updates.next()).value.changed.map(({ name }) => name));
  await updates.return();
  expect(names).not.toContain('hidden');
});

it("opens a manager's room only to its owner", async () => {
  const { api } = await createToken(mesh, mesh.admin, {
    name: 'room-lead',
    owner: 'roomy',
    scopes: [MANAGE],
  });
  const [member, outsider] = [await mesh.tool('member', { owner: 'roomy' }), await mesh.tool('outsider')];

  const { room } = await api.messaging.createRoom({ room: 'team-room', asOperator: true });

  expect(room.owner).toBe('roomy');
  await member.mesh.messaging.joinRoom({ room: 'team-room' });
  await expect(outsider.mesh.messaging.joinRoom({ room: 'team-room' })).rejects.toMatchObject({
    reason: 'NOT_INVITED',
  });
  const { acceptance } = await api.messaging.postAsOperator({ room: 'team-room', body: 'posted in error' });
  await api.messaging.eraseMessage({ id: acceptance.id });
  expect((await api.messaging.readRoom({ room: 'team-room' })).posts).toMatchObject([{ bodyErased: true }]);
});
