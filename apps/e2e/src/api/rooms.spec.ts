import { DeliveryStatus, MessageType, messaging } from '@arda/proto';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh({
    env: { ARDA_ROOM_MEMBERS: '8', ARDA_OUTAGE_GRACE: '0', ARDA_ABSENCE_LIMIT: '1s' },
  });
});
afterAll(() => mesh[Symbol.asyncDispose]());

const as = (agent: ScriptedAgent) => agent.host.api.messaging;
const join = (agent: ScriptedAgent, room: string, mentionsOnly = false) =>
  as(agent).joinRoom({ agent: agent.handle, room, mentionsOnly });
const listMembers = async (room: string) =>
  (await mesh.admin.messaging.getRoom({ room })).members.map(({ party }) => party?.handle).sort();

async function createRoom(room: string, members: ScriptedAgent[]) {
  await mesh.admin.messaging.createRoom({ room, asOperator: true });
  await Promise.all(members.map((member) => join(member, room)));
}

it('shows every member the same numbered order when all post at once', async () => {
  const members = await mesh.agents('a', 'b', 'c', 'd');
  await createRoom('busy', members);
  await Promise.all(
    members.map(async (member) => {
      for (let turn = 0; turn < 5; turn++) await member.send('#busy', `${member.handle} ${turn}`);
    }),
  );

  const { posts } = await as(members[0]).readRoom({ agent: members[0].handle, room: '#busy' });
  expect(posts.map(({ roomSequence }) => roomSequence)).toEqual(
    Array.from({ length: 20 }, (_, index) => index + 1),
  );
  for (const member of members) {
    await waitUntil(() =>
      expect(member.bodies).toEqual(
        posts.filter(({ from }) => from?.handle !== member.handle).map(({ body }) => body),
      ),
    );
  }
  const page = await mesh.admin.messaging.readRoom({ room: 'busy', afterSequence: 3, pageSize: 2 });
  expect(page).toMatchObject({ lastSequence: 20, posts: [{ roomSequence: 4 }, { roomSequence: 5 }] });
});

it('gives each member a post once when its fan-out is cut short by a crash', async () => {
  const [poster, ...others] = await mesh.agents('a', 'b', 'c', 'd', 'e');
  await createRoom('crash', [poster, ...others]);
  await others[0].pause();
  const lost = mesh.internalFaults.loseNextReply({ method: 'Enqueue' });
  const { id } = await poster.send('#crash', 'once');
  await lost;
  await mesh.services.messaging.restart();
  await poster.send('#crash', 'end');

  await waitUntil(async () =>
    expect((await poster.getStatus(id)).state).toMatchObject({
      status: DeliveryStatus.QUEUED,
      reason: expect.stringContaining('3 of 4'),
    }),
  );
  await others[0].resume();
  for (const member of others) await waitUntil(() => expect(member.bodies).toEqual(['once', 'end']));
});

it('lets only members post and read, and only the invited into a room that needs it', async () => {
  const [founder, outsider] = await mesh.agents('founder', 'outsider');
  await as(founder).createRoom({ agent: founder.handle, room: 'inner', policy: messaging.RoomPolicy.INVITE });
  const { id } = await founder.send('#inner', 'secret');

  await expect(outsider.send('#inner', 'hi')).rejects.toMatchObject({ reason: 'NOT_A_MEMBER' });
  await expect(as(outsider).readRoom({ agent: outsider.handle, room: 'inner' })).rejects.toMatchObject({
    reason: 'NOT_A_MEMBER',
  });
  await expect(outsider.getStatus(id)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
  await expect(join(outsider, 'inner')).rejects.toMatchObject({ reason: 'NOT_INVITED' });
  await expect(founder.send('#inner', 'do it', { type: MessageType.TASK_REQUEST })).rejects.toMatchObject({
    reason: 'INVALID_ARGUMENT',
  });
  await expect(founder.send('#nowhere', 'hi')).rejects.toMatchObject({ reason: 'UNKNOWN_ROOM' });

  await as(founder).inviteToRoom({ agent: founder.handle, room: 'inner', address: outsider.address });
  await join(outsider, 'inner');
  expect((await outsider.getStatus(id)).message?.body).toBe('secret');
});

it('wakes a member who chose mentions only by any form of its present address, and by nothing like it', async () => {
  const [poster, quiet] = await mesh.agents('poster', 'before');
  await createRoom('quiet', [poster]);
  await join(quiet, 'quiet', true);
  quiet.reported.name = 'rev';
  await quiet.host.report();

  const mentions = ['@rev, look', 'ask @REV.', `(${quiet.address})`, `@before.${quiet.handle}!`];
  for (const body of ['nobody', '@reviewer', '@before', 'rev', '@rev@elsewhere', 'mail@rev', ...mentions])
    await poster.send('#quiet', body);
  await waitUntil(() => expect(quiet.bodies).toEqual(mentions));
});

it("posts as the operator once for a key, to another owner's member too", async () => {
  const member = await (await mesh.host('theirs', 'other-team')).join('member');
  await createRoom('ops', []);
  await mesh.admin.messaging.addRoomMember({ room: 'ops', address: member.address });
  const post = () =>
    mesh.admin.messaging.postAsOperator({ room: 'ops', body: 'freeze', idempotencyKey: 'k' });
  expect([(await post()).acceptance?.duplicate, (await post()).acceptance?.duplicate]).toEqual([false, true]);
  await waitUntil(() =>
    expect(member.messages).toMatchObject([
      { body: 'freeze', from: { address: 'operator@transit' }, to: { address: '#ops' } },
    ]),
  );
});

it('drops members that were revoked or have long been gone, and refuses one too many', async () => {
  const [stays, leaves, revoked] = await mesh.agents('stays', 'leaves', 'revoked');
  await createRoom('thin', [stays, leaves, revoked]);
  await leaves.leave();
  await mesh.admin.roster.revokeHost({ host: revoked.host.name });
  await waitUntil(async () => (await mesh.admin.messaging.getRoom({ room: 'thin' })).room?.memberCount === 1);
  expect(await listMembers('thin')).toEqual([stays.handle]);

  for (let index = 0; index < 7; index++) await join(await stays.host.join(`more-${index}`), 'thin');
  await expect(join(await stays.host.join('too-many'), 'thin')).rejects.toMatchObject({
    reason: 'LIMIT_EXCEEDED',
  });
});

it('deletes a room only if it has the expected id', async () => {
  const { messaging: api } = mesh.admin;
  const create = async () => (await api.createRoom({ room: 'reused', asOperator: true })).room!.id;
  const firstId = await create();
  await api.deleteRoom({ room: 'reused', expectedId: firstId });
  const secondId = await create();

  await expect(api.deleteRoom({ room: 'reused', expectedId: firstId })).rejects.toMatchObject({
    reason: 'TOO_LATE',
  });
  expect((await api.getRoom({ room: 'reused' })).room?.id).toBe(secondId);
});

it('keeps mentions_only when an operator adds a member again, unless every_post is set', async () => {
  const [{ address }] = await mesh.agents('quiet');
  await createRoom('again', []);
  const add = async (request) =>
    (await mesh.admin.messaging.addRoomMember({ room: 'again', address, ...request })).member?.mentionsOnly;

  expect([await add({}), await add({ mentionsOnly: true }), await add({})]).toEqual([false, true, true]);
  expect(await add({ everyPost: true })).toBe(false);
  await expect(add({ mentionsOnly: true, everyPost: true })).rejects.toThrow('must not both be true');
});
