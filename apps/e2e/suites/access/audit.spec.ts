import { ArdaError, generateTokenSecret } from '@arda/domain';
import { roster } from '@arda/proto';
import { Store } from '@arda/redis';
import { AuditLog, AuthenticationFailures, ROSTER_AUDIT_KEY } from '@arda/service-runtime';
import { TestMachine, waitUntil } from '@arda/testing';
import { pino } from 'pino';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';
import { createToken } from './credentials';

const { ADMIN, MANAGE } = roster.Scope;

let mesh: ScriptedMesh;
let store: Store;
let operator: TestMachine;
beforeAll(async () => {
  mesh = await startScriptedMesh();
  store = await Store.open(mesh.redis.url, { onError: () => undefined });
  operator = new TestMachine();
  await operator.run(['ardactl', 'login', mesh.address], { input: mesh.adminToken });
});
afterAll(async () => {
  store?.close();
  await Promise.all([operator?.[Symbol.asyncDispose](), mesh?.[Symbol.asyncDispose]()]);
});

const listEvents = async (service, request) => (await mesh.admin[service].listAuditEvents(request)).events;
const parseJsonLines = (text) => text.match(/^\{.*\}$/gm)?.map((line) => JSON.parse(line)) ?? [];
const openRosterLog = () => new AuditLog(store, ROSTER_AUDIT_KEY, pino({ level: 'silent' }));

it('records who did what to whose object, and logs it once as JSON, without the secret', async () => {
  const lead = await createToken(mesh, mesh.admin, { name: 'lead', owner: 'team', scopes: [MANAGE] });
  const bot = await createToken(mesh, lead.api, { name: 'bot' });
  await expect(createToken(mesh, lead.api, { name: 'bot' })).rejects.toMatchObject({ reason: 'NAME_TAKEN' });

  const [{ at, ...event }] = await listEvents('roster', { owner: 'team' });

  expect(event).toEqual({
    id: expect.stringMatching(/^[0-9a-f]{16}$/),
    actor: 'lead',
    actorId: lead.id,
    actorOwner: 'team',
    action: 'token.create',
    subject: 'bot',
    owner: 'team',
    details: { token_id: bot.id, scopes: 'send' },
  });
  await waitUntil(() =>
    expect(parseJsonLines(mesh.getLogs()).filter(({ audit }) => audit?.subject === 'bot')).toMatchObject([
      { level: 'info', msg: 'audit', audit: event },
    ]),
  );
  expect(mesh.getLogs()).not.toContain(bot.secret);
});

describe("an admin's reading of a body", () => {
  const readFirst = async (stream) => {
    for await (const response of stream) return response;
  };
  let requester, assignee;
  beforeAll(async () => {
    requester = await (await mesh.host('reads', 'watched')).join('requester');
    assignee = await requester.host.join('assignee');
    await requester.host.api.messaging.createRoom({ agent: requester.handle, room: 'watched' });
  });

  it.each([
    ['GetMessage', (api, { noteId }) => api.getMessage({ id: noteId, withBody: true }), 'noteId'],
    ['ListThread', (api, { taskId }) => api.listThread({ id: taskId }), 'noteId'],
    ['WatchTask', (api, { taskId }) => readFirst(api.watchTask({ id: taskId })), 'noteId'],
    [
      'WatchTasks',
      (api, { taskId }) =>
        readFirst(
          api.watchTasks(
            (async function* () {
              yield { add: [{ id: taskId }] };
            })(),
          ),
        ),
      'noteId',
    ],
    ['ReadRoom', (api) => api.readRoom({ room: 'watched' }), 'postId'],
  ])('through %s is recorded once for each reader', async (method, read, idName) => {
    const { id: taskId } = await requester.sendTask(assignee.address, 'the task');
    const { id: noteId } = await requester.send(assignee.address, 'confidential', { re: taskId });
    const { id: postId } = await requester.send('#watched', 'confidential');
    const ids = { taskId, noteId, postId };
    await waitUntil(() => assignee.messages.some(({ id }) => id === noteId));
    const name = method.toLowerCase();
    const manager = await createToken(mesh, mesh.admin, { name, owner: 'watched', scopes: [MANAGE] });

    for (const api of [mesh.admin, mesh.admin, manager.api, manager.api]) await read(api.messaging, ids);

    const events = await listEvents('messaging', { actionPrefix: 'message.read' });
    const reads = events.filter(({ subject }) => subject === ids[idName]);
    expect(reads.map(({ actor }) => actor).sort()).toEqual(['admin', name].sort());
    expect(reads[0]).toMatchObject({ owner: 'watched', details: { from: requester.address } });
    expect(JSON.stringify(events) + mesh.getLogs()).not.toContain('confidential');
  });

  it("covers tasks' summaries, and neither a header nor the reader's own messages", async () => {
    const reader = await mesh.tool('reader', { scopes: [ADMIN], owner: 'watched' });
    const { id: ownId } = await reader.send(assignee.address, 'my own');
    const { id: otherId } = await requester.send(assignee.address, 'not mine');
    await requester.sendTask(assignee.address, 'summary');

    await reader.mesh.messaging.getMessage({ id: ownId, withBody: true });
    await reader.mesh.messaging.getMessage({ id: otherId });
    await reader.mesh.messaging.listTasks({});

    expect((await listEvents('messaging', {})).filter(({ actor }) => actor === 'reader')).toMatchObject([
      { action: 'task.read_summaries', owner: 'watched' },
    ]);
  });
});

it('records a flood of failed authentications once for each method, without the token', async () => {
  const secret = generateTokenSecret();
  const api = mesh.connect(secret);

  for (let count = 0; count < 20; count++)
    await expect(api.delivery.getTraffic({})).rejects.toThrow('unknown');
  await expect(api.roster.enroll({ code: 'guessed', token: secret })).rejects.toThrow('unknown');

  const events = await waitUntil(async () => {
    const found = await listEvents('roster', { actionPrefix: 'auth.fail' });
    return new Set(found.map(({ details }) => details.reason)).has('INVITE_INVALID') && found;
  });
  // The flood may span two windows.
  expect(events.length).toBeLessThanOrEqual(4);
  expect(events).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ actor: 'anonymous', subject: 'RosterService/Enroll' }),
      expect.objectContaining({
        subject: 'DeliveryService/GetTraffic',
        details: expect.objectContaining({ address: '127.0.0.1', reason: 'UNAUTHENTICATED' }),
      }),
    ]),
  );
  expect(JSON.stringify(events) + mesh.getLogs()).not.toContain(secret);
});

it('records 20 failures from different addresses in a window, and the number of the others', async () => {
  const since = new Date(store.now());
  const failures = new AuthenticationFailures(openRosterLog(), (error) => expect(error).toBeUndefined());
  const recordFailure = (index) =>
    failures.record(
      new ArdaError('UNAUTHENTICATED', 'unknown'),
      '/test.Service/Method',
      `192.0.2.${index}:4000`,
    );

  for (let index = 0; index < 50; index++) recordFailure(index);
  await failures.endWindow();
  recordFailure(0);

  await waitUntil(async () => {
    const events = await listEvents('roster', { since, actionPrefix: 'auth.' });
    expect(events.filter(({ subject }) => subject === 'Service/Method')).toHaveLength(21);
    expect(events.map(({ details }) => details.count)).toContain('30');
  });
});

it('lists an event that 0.2.0 stored, with an id that does not change', async () => {
  const entry = JSON.stringify({ actor: 'admin', action: 'legacy.revoke', subject: 'titan' });
  await store.read((redis) => redis.xadd(ROSTER_AUDIT_KEY, '*', 'entry', entry));

  const events = await listEvents('roster', { actionPrefix: 'legacy.' });

  expect(events).toMatchObject([
    { id: expect.stringMatching(/^[0-9a-f]{16}$/), subject: 'titan', owner: '' },
  ]);
  expect(await listEvents('roster', { actionPrefix: 'legacy.' })).toEqual(events);
});

it('pages through the events of all categories, each once and newest first', async () => {
  const expected = await listEvents('roster', { pageSize: 1000 });
  const since = expected.at(-1).at;
  const paged = [];
  let pageToken = '';
  do {
    const page = await mesh.admin.roster.listAuditEvents({ pageSize: 3, pageToken, since });
    paged.push(...page.events);
    pageToken = page.nextPageToken;
  } while (pageToken !== '');

  expect(expected.length).toBeGreaterThan(30);
  expect(paged.filter(({ id }) => expected.some((event) => event.id === id))).toEqual(expected);
});

it('filters by --since, and follows new events of every service across a restart', async () => {
  await mesh.admin.roster.createInvite({ host: 'before', owner: 'followed' });
  const [before] = await listEvents('roster', { owner: 'followed' });
  await waitUntil(() => store.now() > before.at.getTime() + 2);
  const since = new Date(before.at.getTime() + 1).toISOString();
  await mesh.admin.roster.createInvite({ host: 'first', owner: 'followed' });
  const filter = ['--owner', 'followed', '--since', since];
  expect((await operator.ardactlJson('audit', ...filter)).events).toMatchObject([
    { id: expect.any(String), actor: 'admin', subject: 'first', owner: 'followed', details: {} },
  ]);
  expect((await operator.ardactlJson('audit', '--owner', 'followed', '--since', '1h')).events).toHaveLength(
    2,
  );

  const follower = operator.spawn(['ardactl', 'audit', ...filter, '--follow', '--json']);
  await follower.waitForOutput(/"first"/);
  await mesh.admin.messaging.createRoom({ room: 'second', asOperator: true, owner: 'followed' });
  await mesh.services.roster.restart();
  await waitUntil(() => mesh.admin.roster.createInvite({ host: 'third', owner: 'followed' }));
  await follower.waitForOutput(/"third".*\n/);

  expect(parseJsonLines(follower.stdout).map(({ subject }) => subject)).toEqual(['first', 'second', 'third']);
});

it.each(['yesterday', '2027-02-30', '2027-01-31T09:00'])('refuses --since %s', async (since) => {
  expect(await operator.ardactl('audit', '--since', since)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`"${since}"`),
  });
});

it("keeps an admin's event through more machine events than any stream holds", async () => {
  await mesh.admin.roster.createInvite({ host: 'kept', owner: 'churned' });
  const pod = { name: 'pod', owner: 'pods' };
  const events = Array(1000).fill({ action: 'host.enroll', subject: 'pod' });
  const log = openRosterLog();

  for (let count = 0; count < 101; count++) await log.commit(pod, ...events);

  expect((await operator.ardactlJson('audit', '--owner', 'churned')).events).toMatchObject([
    { subject: 'kept' },
  ]);
  expect(await store.read((redis) => redis.xlen(`${ROSTER_AUDIT_KEY}:machines`))).toBeLessThan(60_000);
});
