import { hash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { DeliveryStatus, Hold, MessageType, messaging, roster } from '@arda/proto';
import { connect, copyAttachment, streamAttachment, uploadContent } from '@arda/sdk';
import { TestService, createEmptyEnvironment, waitUntil, type ScriptedAgent } from '@arda/testing';
import { startPolicyMesh, type PolicyMesh } from './policy-mesh';

const DENY = 'blue red deny';
const ALLOW = 'blue red allow';
const RULE = 'rule 1 (from blue to red)';
const REFUSED = { reason: 'POLICY_DENIED', message: expect.stringContaining(RULE) };
const DENIED = { status: DeliveryStatus.NOT_DELIVERED, reason: `the mesh's policy denies it, by ${RULE}` };
const DENIED_BY_RECEIVER = { status: DeliveryStatus.NOT_DELIVERED, reason: "the receiver's owner denied it" };
const AWAITING_APPROVAL = { status: DeliveryStatus.QUEUED, hold: Hold.AWAITING_APPROVAL };
const BUSY = { status: DeliveryStatus.QUEUED, hold: Hold.AGENT_BUSY };
const DELIVERED = { status: DeliveryStatus.DELIVERED };

let mesh: PolicyMesh;
let red: ScriptedAgent;
let blue: ScriptedAgent;
let roomCount = 0;
beforeAll(async () => {
  mesh = await startPolicyMesh();
});
beforeEach(async () => {
  [red, blue] = await Promise.all([mesh.addAgent('red'), mesh.addAgent('blue'), mesh.applyRules()]);
});
afterAll(() => mesh[Symbol.asyncDispose]());

const waitForState = (messageId: string, state: object, receiver = red) =>
  waitUntil(async () =>
    expect((await receiver.host.api.delivery.getDelivery({ messageId })).deliveries).toMatchObject([
      { state },
    ]),
  );

async function sendAndWait(state: object, body = 'hello', draft = {}) {
  const { id } = await blue.send(red.address, body, draft);
  await waitForState(id, state);
  return id;
}

/** Creates an operator's room with `members`, and returns its name. */
async function createSharedRoom(...members: ScriptedAgent[]) {
  const room = `room-${++roomCount}`;
  await mesh.admin.messaging.createRoom({ room, asOperator: true });
  for (const { address } of members) await mesh.admin.messaging.addRoomMember({ room, address });
  return room;
}

const callAs = (agent: ScriptedAgent, method: string, request: object) =>
  agent.host.api.messaging[method]({ agent: agent.handle, ...request });

const readBodies = async (agent: ScriptedAgent, room: string, request = {}) =>
  (await callAs(agent, 'readRoom', { room, ...request })).posts.map(({ body }) => body);

describe('a new message', () => {
  it('is refused by each replica as soon as a deny rule is applied, in that direction only', async () => {
    await mesh.applyRules(DENY, '* * allow');

    await expect(blue.send(red.address, 'note')).rejects.toMatchObject(REFUSED);
    await expect(blue.sendTask(red.address, 'task')).rejects.toMatchObject(REFUSED);
    await waitForState((await red.send(blue.address, 'hello')).id, DELIVERED, blue);
  });

  it('is counted in the metrics if it is refused', async () => {
    const readMetric = async (name) =>
      Number(new RegExp(`^${name} (\\d+)$`, 'm').exec(await mesh.readMetrics())?.[1]);
    const previousCount = await readMetric('arda_policy_refusals_total');
    await mesh.applyRules(DENY, ALLOW);

    // One of two consecutive sends reaches the second replica.
    for (const body of ['first', 'second'])
      await expect(blue.send(red.address, body)).rejects.toMatchObject(REFUSED);

    expect(await readMetric('arda_policy_refusals_total')).toBe(previousCount + 1);
    await waitUntil(async () => expect(await readMetric('arda_policy_rules')).toBe(2));
  });

  it('needs no approval under an allow rule, unless a hold rule precedes that', async () => {
    await mesh.applyRules(ALLOW);
    await sendAndWait(DELIVERED);
    await mesh.applyRules('* red hold', ALLOW);
    await sendAndWait(AWAITING_APPROVAL);
  });

  it("is denied despite the receiver's approval, and not allowed despite its denial", async () => {
    const messageId = await sendAndWait(AWAITING_APPROVAL);
    await red.host.api.delivery.release({ messageId, always: true });
    await mesh.applyRules(DENY);
    await expect(blue.send(red.address, 'approved')).rejects.toMatchObject(REFUSED);

    await mesh.applyRules(ALLOW);
    await red.host.api.delivery.purge({ messageId, always: true });
    await sendAndWait(DENIED_BY_RECEIVER);
  });

  it("is denied between one owner's hosts by a wildcard, but not within a host", async () => {
    const [otherHost, sameHost] = await Promise.all([mesh.addAgent('red'), red.host.join('sibling')]);
    await mesh.applyRules('* red deny');

    await expect(otherHost.send(red.address, 'hello')).rejects.toMatchObject({ reason: 'POLICY_DENIED' });
    await waitForState((await sameHost.send(red.address, 'hello')).id, DELIVERED);
  });

  it('is denied by delivery if messaging accepted it before the rule', async () => {
    const unblock = mesh.base.internalFaults.block({ method: 'Enqueue' });
    const { id } = await blue.send(red.address, 'in the outbox');
    await mesh.applyRules(DENY);
    unblock();

    await waitForState(id, DENIED);
  });
});

describe('a waiting message', () => {
  it('ends under a new deny rule, whether held or queued, and its sender is told the rule', async () => {
    await red.pause();
    const queuedId = await sendAndWait(AWAITING_APPROVAL);
    await red.host.api.delivery.release({ messageId: queuedId });
    const taskId = await sendAndWait(AWAITING_APPROVAL, 'task', { type: MessageType.TASK_REQUEST });

    await mesh.applyRules(DENY);

    for (const id of [queuedId, taskId]) await waitForState(id, DENIED);
    await waitUntil(() => expect(blue.bodies).toEqual(Array(2).fill(expect.stringContaining(RULE))));
    expect((await blue.getStatus(taskId)).task.state).toBe(messaging.TaskState.FAILED);
    const { messaging: api } = red.host.api;
    for (const agent of [red.handle, '']) {
      await expect(api.getMessage({ agent, id: queuedId, withBody: true })).rejects.toMatchObject({
        reason: 'UNKNOWN_MESSAGE',
      });
      expect((await api.listTasks({ agent, includeClosed: true })).tasks).toEqual([]);
    }
  });

  it('is not pushed again if its host returns it after a new deny rule', async () => {
    await mesh.applyRules(ALLOW);
    red.outcome = undefined;
    const { id } = await blue.send(red.address, 'returned');
    await waitUntil(() => expect(red.bodies).toEqual(['returned']));
    await mesh.applyRules(DENY);

    const outcome = { messageId: id, handle: red.handle, status: DeliveryStatus.QUEUED };
    await red.host.sendAttachRequest({ outcomes: [outcome], readiness: [red.readiness] });

    await waitForState(id, DENIED);
    expect(red.bodies).toEqual(['returned']);
  });

  it('is released in order by a new allow rule, but not past the loop guard or a denial', async () => {
    const deniedId = await sendAndWait(AWAITING_APPROVAL, 'denied');
    await red.host.api.delivery.purge({ messageId: deniedId });
    await mesh.admin.delivery.requeue({ messageId: deniedId });
    const loopingId = await sendAndWait(AWAITING_APPROVAL, 'looping', { chainDepth: 101 });
    for (const body of ['first', 'second']) await sendAndWait(AWAITING_APPROVAL, body);

    await mesh.applyRules(ALLOW);

    await waitUntil(() => expect(red.bodies).toEqual(['first', 'second']));
    await waitForState(loopingId, { hold: Hold.LOOP_GUARD });
    await waitForState(deniedId, AWAITING_APPROVAL);
  });

  it("follows changes of its sender's groups: released, held again, and ended", async () => {
    await mesh.applyRules('group/contractors red deny', 'group/staff red allow');
    await red.pause();
    const id = await sendAndWait(AWAITING_APPROVAL);

    await mesh.setClaimedGroups('blue', ['staff']);
    await waitForState(id, BUSY);
    await mesh.setClaimedGroups('blue', []);
    await waitForState(id, AWAITING_APPROVAL);
    await mesh.setClaimedGroups('blue', ['staff', 'contractors']);
    await waitForState(id, { ...DENIED, reason: expect.stringContaining('from group/contractors to red') });
    await mesh.setClaimedGroups('blue', []);
  });

  it('cannot be requeued or approved past a deny rule, and follows the policy of the time of a requeue', async () => {
    await mesh.applyRules(ALLOW);
    await red.pause();
    const messageId = await sendAndWait(BUSY);
    await mesh.applyRules(DENY);
    await waitForState(messageId, DENIED);

    for (const { delivery } of [blue.host.api, red.host.api, mesh.admin]) {
      await expect(delivery.requeue({ messageId })).rejects.toMatchObject(REFUSED);
      await expect(delivery.release({ messageId, always: true })).rejects.toMatchObject(REFUSED);
    }
    await mesh.applyRules();
    const { deliveries } = await blue.host.api.delivery.requeue({ messageId });
    expect(deliveries).toMatchObject([{ state: AWAITING_APPROVAL }]);
  });
});

describe('a thread', () => {
  it('carries no note or stop note past a deny rule, and keeps what has arrived', async () => {
    await mesh.applyRules(ALLOW);
    const id = await sendAndWait(DELIVERED, 'task', { type: MessageType.TASK_REQUEST });
    await mesh.applyRules(DENY);

    for (const to of [red.address, ''])
      await expect(blue.send(to, 'more', { re: id })).rejects.toMatchObject(REFUSED);
    await blue.cancel(id, { why: 'smuggled text' });

    const { messages } = await mesh.admin.messaging.listThread({ id });
    await waitForState(messages.find(({ stop }) => stop)!.id, DENIED);
    for (const agent of [red.handle, ''])
      expect((await red.host.api.messaging.listThread({ id, agent })).messages).toMatchObject([
        { body: 'task' },
      ]);
  });

  it("carries a denied assignee's answers, but not its notes, while its requester may send tasks", async () => {
    await mesh.applyRules(DENY, 'red blue allow');
    const { id } = await red.sendTask(blue.address, 'task');

    await expect(blue.send(red.address, 'a question', { re: id })).rejects.toMatchObject(REFUSED);
    await blue.answer(MessageType.ACK, id, 'on it');
    await waitUntil(() => expect(red.bodies).toEqual(['on it']));
    await mesh.applyRules(DENY, 'red blue deny');
    await expect(blue.answer(MessageType.RESULT, id)).rejects.toMatchObject(REFUSED);
  });
});

describe('a room', () => {
  it("withholds a denied member's posts from the denied receivers only, also in the transcript", async () => {
    const green = await mesh.addAgent('green');
    const room = await createSharedRoom(red, blue, green);
    await mesh.applyRules(DENY);

    await green.send(`#${room}`, 'first');
    const { id } = await blue.send(`#${room}`, 'denied');
    await green.send(`#${room}`, 'last');
    await blue.send(`#${room}`, 'denied');

    await waitForState(id, DENIED);
    await waitForState(id, DELIVERED, green);
    expect(await readBodies(green, room)).toEqual(['first', 'denied', 'last', 'denied']);
    expect(await readBodies(red, room)).toEqual(['first', 'last']);
    for (const range of [{ afterSequence: 1 }, {}])
      expect(await readBodies(red, room, { ...range, pageSize: 1 })).toEqual(['last']);
    for (const method of ['getMessage', 'listThread'])
      await expect(callAs(red, method, { id })).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
  });

  it('is closed to an owner that is denied to its owner, even with an invitation or a membership', async () => {
    const room = 'of-red';
    const invited = await blue.host.join('invited');
    await callAs(red, 'createRoom', { room });
    await callAs(red, 'inviteToRoom', { room, address: invited.address });
    await mesh.admin.messaging.addRoomMember({ room, address: blue.address });
    await mesh.applyRules(DENY, '* * allow');

    for (const call of [
      () => callAs(invited, 'joinRoom', { room }),
      () => callAs(red, 'inviteToRoom', { room, address: invited.address }),
      () => mesh.admin.messaging.addRoomMember({ room, address: invited.address }),
      () => blue.send(`#${room}`, 'post'),
      () => callAs(blue, 'readRoom', { room }),
    ])
      await expect(call()).rejects.toMatchObject(REFUSED);
    const { id, roomReceivers } = await red.send(`#${room}`, 'internal');
    expect(roomReceivers).toBe(0);
    await expect(blue.getStatus(id)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
  });

  it('that is open admits another owner without an invitation if both directions are allowed', async () => {
    const room = 'open-to-partners';
    await callAs(red, 'createRoom', { room });

    await mesh.applyRules(ALLOW);
    await expect(callAs(blue, 'joinRoom', { room })).rejects.toMatchObject({ reason: 'NOT_INVITED' });
    await mesh.applyRules(ALLOW, 'red blue allow');
    expect((await callAs(blue, 'joinRoom', { room })).room.joined).toBe(true);
  });

  it("hides the posts of a host that the reader's host has denied, until the denial is deleted", async () => {
    const room = await createSharedRoom(red, blue);
    await red.send(`#${room}`, 'own');
    const { id } = await blue.send(`#${room}`, 'unwanted');
    const { delivery } = red.host.api;
    await delivery.purge({ messageId: await sendAndWait(AWAITING_APPROVAL), always: true });

    expect(await readBodies(red, room)).toEqual(['own']);
    await expect(red.getStatus(id)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
    expect(await readBodies(blue, room)).toEqual(['own', 'unwanted']);
    await delivery.deleteSenderDecision({ id: blue.host.id });
    expect(await readBodies(red, room)).toEqual(['own', 'unwanted']);
  });
});

describe('an attachment', () => {
  async function sendFile(to: string) {
    const data = randomBytes(16);
    const file = { name: 'file', size: data.length, sha256: hash('sha256', data), messageId: '' };
    await uploadContent(blue.host.api, data, file);
    return { ...file, messageId: (await blue.send(to, 'see the file', { attachments: [file] })).id };
  }

  const download = ({ host }: ScriptedAgent, file, agent = '') =>
    buffer(streamAttachment(host.api, file, 0, { agent }));

  it('cannot be sent, downloaded or copied past a deny rule, with a message or a post', async () => {
    const green = await mesh.addAgent('green');
    const room = await createSharedRoom(red, blue, green);
    await mesh.applyRules(ALLOW);
    await red.pause();
    const waitingFile = await sendFile(red.address);
    expect(await download(red, waitingFile)).toHaveLength(16);

    await mesh.applyRules(DENY);

    await expect(sendFile(red.address)).rejects.toMatchObject(REFUSED);
    const postedFile = await sendFile(`#${room}`);
    expect(await download(green, postedFile)).toHaveLength(16);
    for (const file of [waitingFile, postedFile])
      for (const agent of [red.handle, '']) {
        await expect(download(red, file, agent)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' });
        await expect(copyAttachment(red.host.api, file, { agent })).rejects.toMatchObject({
          reason: 'UNKNOWN_MESSAGE',
        });
      }
  });
});

describe('the policy RPCs', () => {
  const TEXT = 'groups:\n  staff: [red]\nrules:\n  - { from: blue, to: group/staff, action: deny } # Why.\n';
  const getPolicy = async () => (await mesh.admin.roster.getPolicy({})).policy!;

  it('store the text, audit each change, and keep the policy after a mistake, a dry run or a stale edit', async () => {
    const { roster: api } = mesh.admin;
    const { revision: previous } = await getPolicy();
    const { revision } = await api.applyPolicy({ text: TEXT, expectedRevision: previous });

    expect(await api.applyPolicy({ text: TEXT })).toEqual({ revision, ruleCount: 1, changed: false });
    expect(await api.applyPolicy({ text: 'rules: []', dryRun: true })).toMatchObject({ changed: true });
    await expect(api.applyPolicy({ text: TEXT.replace('deny', 'dney') })).rejects.toThrow('at line 4');
    await expect(api.applyPolicy({ text: 'rules: []', expectedRevision: previous })).rejects.toMatchObject({
      reason: 'TOO_LATE',
    });

    expect(await getPolicy()).toMatchObject({
      text: TEXT,
      revision,
      groups: [{ name: 'staff', owners: ['red'] }],
    });
    await expect(blue.send(red.address, 'hello')).rejects.toMatchObject({ reason: 'POLICY_DENIED' });
    const { events } = await api.listAuditEvents({});
    expect(events.filter(({ subject }) => subject === revision)).toMatchObject([
      { action: 'policy.apply', actor: 'admin', details: { rules: '1', previous } },
    ]);
  });

  it('let a host check only pairs with its own owner', async () => {
    await mesh.admin.roster.applyPolicy({ text: TEXT });
    const { roster: api } = blue.host.api;

    expect(await api.checkPolicy({ from: 'blue', to: 'red' })).toMatchObject({
      action: roster.PolicyAction.DENY,
      rule: { number: 1, to: 'group/staff' },
      toGroups: [],
    });
    await expect(api.checkPolicy({ from: 'green', to: 'red' })).rejects.toMatchObject({
      reason: 'WRONG_SCOPE',
    });
    await expect(api.checkPolicy({ from: 'blue', to: '*' })).rejects.toThrow('"to" must be an owner');
  });

  it('leave the policy to ARDA_POLICY_FILE, with which roster starts only if it is valid', async () => {
    await using environment = createEmptyEnvironment();
    const path = join(environment.home, 'policy.yaml');
    const env = { ...mesh.base.services.roster.env, ARDA_POLICY_FILE: path };
    writeFileSync(path, TEXT);
    await using configured = new TestService('roster', env);
    using connection = connect({ address: await configured.address, token: mesh.base.adminToken });

    await expect(connection.roster.applyPolicy({ text: 'rules: []' })).rejects.toMatchObject({
      reason: 'POLICY_READ_ONLY',
    });
    writeFileSync(path, TEXT.replace('deny', 'dney'));
    await expect(configured.restart()).rejects.toThrow(/ARDA_POLICY_FILE.*at line 4/);
    expect(await getPolicy()).toMatchObject({ text: TEXT, appliedBy: 'ARDA_POLICY_FILE' });
  });
});
