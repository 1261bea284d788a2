import { copyFileSync } from 'node:fs';
import { connectDaemon } from '@arda/home';
import { DeliveryStatus, MessageType, messaging, roster } from '@arda/proto';
import { connect } from '@arda/sdk';
import { SocketAgent, startTestMesh, waitUntil } from '@arda/testing';

const LOOP_LIMIT = 4;

let mesh, host, unblock;
let agentCount = 0;

beforeAll(async () => {
  mesh = await startTestMesh({ env: { ARDA_LOOP_LIMIT: String(LOOP_LIMIT), ARDA_RATE_LIMIT: '1000' } });
  host = await mesh.addHost('titan');
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

const joinPair = () =>
  Promise.all([
    SocketAgent.join(host, `agent-${++agentCount}`),
    SocketAgent.join(host, `agent-${++agentCount}`),
  ]);
const getBareName = ({ address }) => `@${address.split('@')[0]}`;
const listBodies = ({ received }) => received.map(({ body }) => body);
const getStatus = (agent, id) => agent.runVerb('status', { id });
const sendTask = (from, to, text, input = {}) =>
  from.runVerb('task', { address: to.address, text, ...input });

/** Blocks the host's streams, and waits until its daemon has noticed the loss of both Report and Send. */
async function disconnect() {
  const probe = await SocketAgent.join(host, `probe-${++agentCount}`);
  unblock = mesh.faults.block({ from: host });
  for (const verb of ['peers', 'tasks'] as const)
    await waitUntil(async () => (await probe.runVerb(verb)).local_only === true);
  await probe.leave();
}

async function reconnect() {
  unblock?.();
  await waitUntil(async () => expect(await host.getStatus()).toMatchObject({ connected: true, spooled: 0 }));
}

async function callControl(method) {
  using daemon = await connectDaemon(host.env);
  await daemon.control(method);
}

/** Checks that `receiver` gets exactly `bodies` up to a marker that `sender` sends through the mesh. */
async function expectNothingMore(sender, receiver, bodies) {
  await sender.send(receiver, 'marker');
  await waitUntil(async () => expect(await receiver.pullBodies()).toEqual([...bodies, 'marker']));
}

afterEach(() => reconnect());

it('delivers notes in order through kill -9, and the mesh records each once', async () => {
  const [sender, receiver] = await joinPair();
  await disconnect();
  receiver.follow();
  await waitUntil(async () =>
    (await host.getStatus()).agents.some((a) => a.handle === receiver.handle && !a.hold),
  );
  const first = await sender.send(receiver, 'one');
  expect(first).toMatchObject({ status: 'delivered', to: receiver.address });
  receiver.disconnect();
  await receiver.connect();
  const second = await sender.send(receiver.handle, 'two', { wait: '0', key: 'k' });
  expect(second).toMatchObject({ status: 'spooled' });

  await host.killDaemon();
  await host.startDaemon({ connected: false });
  await Promise.all([sender.connect(), receiver.connect()]);
  await sender.send(receiver, 'three');

  expect(await receiver.pullBodies()).toEqual(['one', 'two', 'three']);
  expect(await sender.send(receiver.handle, 'two', { key: 'k' })).toMatchObject({
    id: second.id,
    status: 'delivered',
  });
  expect(await getStatus(sender, first.id)).toMatchObject({ status: 'delivered', local_only: true });
  expect(await receiver.runVerb('read', { id: second.id })).toMatchObject({
    body: 'two',
    from: sender.handle,
    local_only: true,
  });
  expect(await sender.runVerb('cancel', { id: first.id })).toMatchObject({ error: { reason: 'TOO_LATE' } });

  await reconnect();
  await expectNothingMore(sender, receiver, ['one', 'two', 'three']);
  const { message, state } = await mesh.admin.messaging.getMessage({ id: first.id, withBody: true });
  expect([message.body, state.status]).toEqual(['one', DeliveryStatus.DELIVERED]);
});

it('reports a delivery that kill -9 interrupted as uncertain, and does not repeat it', async () => {
  const [sender, receiver] = await joinPair();
  await disconnect();
  const { id } = await sender.send(receiver, 'interrupted');
  receiver.onPrint = () => host.killDaemon();
  await expect(receiver.pull()).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
  receiver.onPrint = () => undefined;
  await host.killDaemon();
  await host.startDaemon({ connected: false });
  await Promise.all([sender.connect(), receiver.connect()]);

  expect(await getStatus(sender, id)).toMatchObject({ status: 'uncertain', local_only: true });
  await reconnect();
  expect((await mesh.admin.messaging.getMessage({ id })).state.status).toBe(DeliveryStatus.UNCERTAIN);
  await expectNothingMore(sender, receiver, ['interrupted']);
});

it('records a task with its answers, though its parties came and left during the outage and its deadline passed', async () => {
  await disconnect();
  const [requester, assignee] = await joinPair();
  assignee.follow();
  const { id } = await sendTask(requester, assignee, 'review', { deadline: '2s' });
  const { from } = await waitUntil(() => assignee.received[0] ?? false);
  await assignee.runVerb('ack', { address: from, id });
  expect(await assignee.runVerb('tasks')).toMatchObject({
    local_only: true,
    tasks: [{ id, state: 'accepted', role: 'assignee', summary: 'review' }],
  });
  const result = await assignee.runVerb('result', { address: from, id, text: 'fine' });

  expect(await assignee.runVerb('reject', { address: from, id, text: 'no' })).toMatchObject({
    error: { reason: 'ALREADY_ANSWERED' },
  });
  expect(await requester.pull()).toMatchObject([
    { type: 'ack', re: id },
    { type: 'result', re: id, body: 'fine' },
  ]);
  expect(await requester.runVerb('cancel', { id })).toMatchObject({ error: { reason: 'TASK_CLOSED' } });
  expect((await requester.runVerb('read', { id, thread: true })).messages).toHaveLength(3);
  expect(await requester.runVerb('tasks')).toMatchObject({ tasks: [] });
  const [task] = (await requester.runVerb('tasks', { all: true })).tasks;
  expect(task).toMatchObject({ id, state: 'done', answer: result.id });
  await Promise.all([requester.leave(), assignee.leave()]);
  await waitUntil(() => Date.now() > Date.parse(task.deadline));

  await reconnect();
  const { messages } = await mesh.admin.messaging.listThread({ id });
  expect(messages).toMatchObject([
    { type: MessageType.TASK_REQUEST },
    { type: MessageType.ACK },
    { type: MessageType.RESULT, late: false },
  ]);
  expect((await mesh.admin.messaging.getMessage({ id })).task.state).toBe(messaging.TaskState.DONE);
  for (const message of messages)
    expect((await mesh.admin.messaging.getMessage({ id: message.id })).state.status).toBe(
      DeliveryStatus.DELIVERED,
    );
});

it('delivers the result of a task from before the outage', async () => {
  const [requester, assignee] = await joinPair();
  const { id } = await sendTask(requester, assignee, 'review');
  await assignee.pull();
  await disconnect();

  await assignee.runVerb('result', { address: requester.handle, id, text: 'fine' });

  expect(await requester.pullBodies()).toEqual(['fine']);
  await reconnect();
  expect(await getStatus(requester, id)).toMatchObject({ task_state: 'done' });
  await expectNothingMore(assignee, requester, ['fine']);
});

it('recalls an undelivered task, and stops a delivered one with one stop note', async () => {
  const [requester, assignee] = await joinPair();
  const earlier = await sendTask(requester, assignee, 'earlier');
  await assignee.pull();
  await waitUntil(async () => (await getStatus(requester, earlier.id)).status === 'delivered');
  await disconnect();
  const recalled = await sendTask(requester, assignee, 'recalled');
  expect(await requester.runVerb('cancel', { id: recalled.id })).toMatchObject({
    status: 'recalled',
    task_state: 'cancelled',
  });
  const { id } = await sendTask(requester, assignee, 'stopped');
  await assignee.pull();

  for (const taskId of [id, id, earlier.id])
    expect(await requester.runVerb('cancel', { id: taskId, text: 'obsolete' })).toMatchObject({
      task_state: 'open',
      local_only: true,
    });
  await assignee.pull();
  expect(await requester.runVerb('cancel', { id: earlier.id, force: true })).toMatchObject({
    task_state: 'cancelled',
  });
  await assignee.runVerb('reject', { address: requester.handle, id, text: 'stopped it' });
  await host.killDaemon();
  await host.startDaemon({ connected: false });
  await Promise.all([requester.connect(), assignee.connect()]);
  await reconnect();

  await waitUntil(async () => {
    const stop_note = { status: 'delivered' };
    expect(await getStatus(requester, id)).toMatchObject({ task_state: 'rejected', stop_note });
    expect(await getStatus(requester, earlier.id)).toMatchObject({ task_state: 'cancelled', stop_note });
  });
  const stopTexts = [id, earlier.id].map((taskId) => `Please stop work on task ${taskId}.\nobsolete`);
  await expectNothingMore(requester, assignee, ['earlier', 'stopped', ...stopTexts]);
});

it('spools a bare name, offers the local address, and lets nothing overtake that message', async () => {
  const [sender, receiver] = await joinPair();
  await disconnect();

  const { text, json } = await sender.requestVerb('send', { address: getBareName(receiver), text: 'bare' });
  expect(json.status).toBe('spooled');
  expect(text).toContain(`If you mean ${receiver.address} on this host`);
  expect((await sender.send(receiver, 'qualified')).reason).toContain(
    `waits behind your earlier message ${json.id}`,
  );
  expect(await receiver.pullBodies()).toEqual([]);
  await sender.runVerb('cancel', { id: json.id });

  expect(await receiver.pullBodies()).toEqual(['qualified']);
});

it('keeps a local message behind an earlier one that waits in the mesh', async () => {
  const [sender, receiver] = await joinPair();
  await sender.send(receiver, 'in the mesh');
  await disconnect();
  await sender.send(receiver, 'local');

  expect(await receiver.pullBodies()).toEqual([]);
  await reconnect();
  await expectNothingMore(sender, receiver, ['in the mesh', 'local']);
});

it('holds local messages while the host is paused', async () => {
  const [sender, receiver] = await joinPair();
  await disconnect();
  receiver.follow();
  await callControl('pause');

  expect(await sender.send(receiver, 'held')).toMatchObject({
    status: 'spooled',
    reason: expect.stringMatching(/paused/),
  });
  expect(receiver.received).toEqual([]);
  await callControl('resume');

  await waitUntil(() => expect(listBodies(receiver)).toEqual(['held']));
});

it("stops a loop at the mesh's limit, and leaves the held message for the mesh to hold", async () => {
  const agents = await joinPair();
  await disconnect();
  const statuses = [];
  for (const agent of agents) {
    agent.onPrint = ([{ from }]) => void agent.send(from, 'again').then((status) => statuses.push(status));
    agent.follow();
  }

  await agents[0].send(agents[1], 'start');

  const held = await waitUntil(() => statuses.find(({ reason }) => /released/.test(reason)) ?? false);
  expect(agents.flatMap(listBodies)).toHaveLength(LOOP_LIMIT);
  await reconnect();
  await waitUntil(async () =>
    expect((await host.getStatus()).agents.filter(({ gated }) => gated > 0)).toHaveLength(1),
  );
  expect((await mesh.admin.messaging.getMessage({ id: held.id })).state.status).toBe(DeliveryStatus.QUEUED);
});

it('lists only local peers, and says so', async () => {
  const [agent, other] = await joinPair();
  await other.runVerb('describe', { role: 'Cartographer' });
  await disconnect();

  const { text, json } = await agent.requestVerb('peers', { words: 'cartographer' });

  expect(json).toMatchObject({
    local_only: true,
    total: 1,
    agents: [{ address: other.address, handle: other.handle }],
  });
  expect(text).toContain('only the agents of this host');
  expect(await agent.runVerb('peers', { host: 'desktop' })).toMatchObject({ total: 0 });
});

it('does not deliver a message again from a restored store', async () => {
  const [sender, receiver] = await joinPair();
  const { daemonStore } = host.paths;
  await disconnect();
  const { id } = await sender.send(receiver, 'once');
  const restartAfter = async (changeFiles) => {
    await host.stopDaemon();
    for (const suffix of ['', '-wal']) changeFiles(`${daemonStore}${suffix}`);
    await host.startDaemon({ connected: false });
    await Promise.all([sender.connect(), receiver.connect()]);
  };
  await restartAfter((path) => copyFileSync(path, `${path}.backup`));
  expect(await receiver.pullBodies()).toEqual(['once']);

  await restartAfter((path) => copyFileSync(`${path}.backup`, path));

  expect(await getStatus(sender, id)).toMatchObject({ status: 'uncertain' });
  expect(await receiver.pullBodies()).toEqual(['once']);
});

it.each([
  ['a status that a host cannot have', DeliveryStatus.RECALLED, /local_status must be/],
  [
    'a receiver on another host',
    DeliveryStatus.DELIVERED,
    /local_status needs a receiver on the sender's host/,
  ],
])('refuses a local outcome with %s', async (_, localStatus, message) => {
  const [receiver] = await joinPair();
  const { secret } = await mesh.admin.roster.createToken({
    name: `tool-${agentCount}`,
    scopes: [roster.Scope.SEND],
  });
  const tool = connect({ address: mesh.address, token: secret });

  const response = tool.messaging.sendMessage({ draft: { to: receiver.handle, body: 'text', localStatus } });

  await expect(response.finally(() => tool.close())).rejects.toThrow(message);
});
