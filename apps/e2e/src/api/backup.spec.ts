// Backup and restore with each service in its own process. The machine suite covers a local mesh and bad files.
import { DeliveryStatus, MessageType, messaging, roster } from '@arda/proto';
import { Store, parseKeyTag, scanKeys } from '@arda/redis';
import { SERVICE_DATA } from '@arda/service-runtime';
import { ScriptedHost, TestMachine, startTestMesh, waitUntil } from '@arda/testing';

const { DELIVERED, NOT_DELIVERED, QUEUED, RECALLED } = DeliveryStatus;
const LARGE_BODY = `${'é'.repeat(500_000)}\u{1F600}`;

let mesh, admin, operator, store;
let planner, reviewer, guest, leaver;
let keptToken, revokedToken, invite;
const ids: Record<string, string> = {};
const hosts: ScriptedHost[] = [];

async function joinAgent(name, owner = '') {
  hosts.push(await ScriptedHost.enrol(mesh, `${name}-host`, owner));
  return hosts.at(-1).join(name);
}
const getMessage = (id) => admin.messaging.getMessage({ id, withBody: true });
const getStatus = async (id) =>
  (await admin.delivery.getDelivery({ messageId: id })).deliveries[0].state.status;
const waitForStatus = (id, status) => waitUntil(async () => expect(await getStatus(id)).toBe(status));
const getCallerError = (token) =>
  mesh
    .connect(token)
    .roster.getCaller({})
    .then(
      () => 'none',
      ({ reason }) => reason,
    );
async function listKeys(prefix) {
  const keys = [];
  for await (const page of scanKeys(store, prefix)) keys.push(...page);
  return keys;
}

beforeAll(async () => {
  mesh = await startTestMesh();
  ({ admin } = mesh);
  operator = new TestMachine();
  store = await Store.open(mesh.redis.url, { onError: () => undefined });
  await operator.run(['ardactl', 'login', mesh.address], { env: { ARDA_TOKEN: mesh.adminToken } });
  [planner, reviewer, leaver, guest] = [
    await joinAgent('planner'),
    await joinAgent('reviewer'),
    await joinAgent('leaver'),
    await joinAgent('guest', 'visitors'),
  ];
  const createToken = async (name) =>
    (await admin.roster.createToken({ name, scopes: [roster.Scope.ADMIN] })).secret;
  [keptToken, revokedToken] = [await createToken('kept'), await createToken('revoked')];
  invite = await admin.roster.createInvite({ host: 'unwanted' });
  for (const room of ['team', 'deleted']) await admin.messaging.createRoom({ room, asOperator: true });
  for (const { address } of [planner, reviewer])
    await admin.messaging.addRoomMember({ room: 'team', address });

  for (const name of ['open', 'answered', 'ofLeaver'])
    ids[name] = (await planner.sendTask((name === 'ofLeaver' ? leaver : reviewer).address, name)).id;
  ids.erasedAfterDelivery = (await planner.send(reviewer.address, 'a secret')).id;
  ids.large = (await planner.send(reviewer.address, LARGE_BODY)).id;
  await waitForStatus(ids.large, DELIVERED);
  await Promise.all([reviewer.pause(), planner.pause()]);
  ids.denied = (await guest.send(reviewer.address, 'denied')).id;
  ids.deliveredLater = (await reviewer.send(planner.address, 'delivered later')).id;
  for (const name of ['queued', 'recalled', 'erased'])
    ids[name] = (await planner.send(reviewer.address, name)).id;
  ids.cancelled = (await planner.sendTask(reviewer.address, 'cancelled')).id;
  for (const id of [ids.denied, ids.deliveredLater, ids.cancelled]) await waitForStatus(id, QUEUED);
  await admin.delivery.release({ messageId: ids.denied, always: true });

  await operator.ardactlJson('backup', 'arda.backup');
});
afterAll(async () => {
  for (const host of hosts) host[Symbol.dispose]();
  store?.close();
  await Promise.all([operator?.[Symbol.asyncDispose](), mesh?.[Symbol.asyncDispose]()]);
});

it('covers every hash tag that the services use', async () => {
  const declaredTags = Object.values(SERVICE_DATA).flatMap(({ hashTags }) => hashTags);
  const usedTags = new Set((await listKeys('arda:{')).map(parseKeyTag));

  expect(
    [...usedTags].filter((tag) => ![...declaredTags, 'aof-rewrite', 'maintenance'].includes(tag)),
  ).toEqual([]);
});

describe('a restore onto the mesh that took the backup, with roster killed as it starts', () => {
  beforeAll(async () => {
    await admin.roster.revokeToken({ name: 'revoked' });
    await admin.roster.withdrawInvites({ host: 'unwanted' });
    await admin.roster.revokeHost({ host: leaver.host.name });
    await admin.delivery.purge({ messageId: ids.denied, always: true });
    for (const id of [ids.erased, ids.erasedAfterDelivery]) await admin.messaging.eraseMessage({ id });
    for (const id of [ids.recalled, ids.cancelled]) await planner.cancel(id);
    await admin.messaging.removeRoomMember({ room: 'team', address: reviewer.address });
    await admin.messaging.deleteRoom({ room: 'deleted' });
    await admin.messaging.createRoom({ room: 'later' });
    await planner.resume();
    await waitForStatus(ids.deliveredLater, DELIVERED);
    await planner.pause();
    await reviewer.answer(MessageType.RESULT, ids.answered, 'the answer');
    ids.later = (await planner.send(reviewer.address, 'later')).id;

    const restoring = operator.ardactlJson('restore', 'arda.backup', '--yes');
    await waitUntil(async () => (await listKeys('arda:swap-progress:')).length > 0);
    await mesh.services.roster.restart();
    expect(await restoring).toMatchObject({ lost_services: [], revoked_hosts: [], revoked_tokens: [] });
  });

  it('brings back what the backup had, and drops what was created later', async () => {
    expect((await getMessage(ids.large)).message.body).toBe(LARGE_BODY);
    expect((await admin.messaging.listRooms({})).rooms.map(({ name }) => name)).toEqual(['deleted', 'team']);
    await expect(getMessage(ids.later)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
  });

  it('keeps later revocations and removals', async () => {
    const errors = await Promise.all([keptToken, revokedToken, leaver.host.token].map(getCallerError));

    expect(errors).toEqual(['none', 'UNAUTHENTICATED', 'UNAUTHENTICATED']);
    await expect(admin.roster.enroll({ code: invite.code, token: revokedToken })).rejects.toMatchObject({
      reason: 'INVITE_INVALID',
    });
    expect((await admin.messaging.getRoom({ room: 'team' })).members).toMatchObject([
      { party: { name: 'planner' } },
    ]);
    await waitUntil(async () =>
      expect((await getMessage(ids.ofLeaver)).task.state).toBe(messaging.TaskState.FAILED),
    );
  });

  it('keeps later erasures, and the audit log', async () => {
    for (const id of [ids.erased, ids.erasedAfterDelivery])
      expect((await getMessage(id)).message).toMatchObject({ body: '', bodyErased: true });
    expect((await admin.messaging.listAuditEvents({ actionPrefix: 'room.delete' })).events).toHaveLength(1);
    expect((await admin.roster.listAuditEvents({ actionPrefix: 'mesh.' })).events).toMatchObject([
      { action: 'mesh.restore', actor: 'admin' },
      { action: 'mesh.backup', actor: 'admin' },
    ]);
  });

  it("takes no message's status and no task's ending back", async () => {
    const statuses = ['queued', 'deliveredLater', 'recalled', 'erased', 'denied'].map((name) =>
      getStatus(ids[name]),
    );
    const states = ['open', 'answered', 'cancelled'].map(
      async (name) => (await getMessage(ids[name])).task.state,
    );

    expect(await Promise.all(statuses)).toEqual([QUEUED, DELIVERED, RECALLED, NOT_DELIVERED, NOT_DELIVERED]);
    const { OPEN, DONE, CANCELLED } = messaging.TaskState;
    expect(await Promise.all(states)).toEqual([OPEN, DONE, CANCELLED]);
  });

  it('delivers what still waits, and nothing of a sender that was denied later', async () => {
    for (const agent of [planner, reviewer, guest]) {
      await agent.host.connect();
      agent.messages.length = 0;
      await agent.resume();
    }

    await waitForStatus((await guest.send(reviewer.address, 'again')).id, NOT_DELIVERED);
    await planner.send(reviewer.address, 'the last');
    await waitUntil(() => expect(reviewer.bodies).toEqual(['queued', 'the last']));
    await waitUntil(() => expect(planner.bodies).toContain('the answer'));
    expect(planner.bodies).not.toContain('delivered later');
  });

  it('leaves no temporary key', async () => {
    await waitUntil(async () =>
      expect([await listKeys('arda:scratch:'), await listKeys('arda:mode:')]).toEqual([[], []]),
    );
  });
});

describe("a restore after the loss of delivery's keys alone", () => {
  it("withdraws other owners' approvals, and revokes no credential", async () => {
    await store.read(async (redis) =>
      Promise.all((await listKeys('arda:{delivery-')).map((key) => redis.del(key))),
    );

    const report = await operator.ardactlJson('restore', 'arda.backup', '--yes');

    expect(report).toMatchObject({ lost_services: ['delivery'], revoked_hosts: [], revoked_tokens: [] });
    expect((await admin.delivery.listSenderDecisions({})).decisions).toEqual([]);
    expect(await Promise.all([ids.queued, ids.denied, ids.erased].map(getStatus))).toEqual([
      QUEUED,
      NOT_DELIVERED,
      NOT_DELIVERED,
    ]);
  });
});
