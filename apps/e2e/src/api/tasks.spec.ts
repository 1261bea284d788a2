import { DeliveryStatus, MessageType, messaging, toDuration } from '@arda/proto';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

const { ACK, RESULT, REJECT } = MessageType;
const { OPEN, ACCEPTED, DONE, REJECTED, CANCELLED, EXPIRED, FAILED } = messaging.TaskState;
const { IDLE, CONTEXT_LOST } = messaging.ReminderCause;

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh({
    env: { ARDA_OUTAGE_GRACE: '0', ARDA_ABSENCE_NOTICE: '500ms', ARDA_ABSENCE_LIMIT: '2s' },
  });
});
afterAll(() => mesh[Symbol.asyncDispose]());

const ends = (requester: ScriptedAgent, id: string, state: messaging.TaskState) =>
  waitUntil(async () => expect((await requester.getStatus(id)).task?.state).toBe(state));

async function sendDeliveredTask(draft: Partial<messaging.Draft> = {}) {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  const { id } = await requester.sendTask(assignee.address, 'Review it', draft);
  await waitUntil(() => requester.host.receipts.get(id)?.status === DeliveryStatus.DELIVERED);
  return { requester, assignee, id };
}

it('goes from open to accepted to done, and takes answers only from its assignee and only once', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  const bystander = await assignee.host.join('bystander');
  await expect(requester.answer(RESULT, id)).rejects.toMatchObject({ reason: 'NOT_ASSIGNEE' });
  await expect(bystander.answer(RESULT, id)).rejects.toMatchObject({ reason: 'UNKNOWN_TASK' });
  await expect(assignee.send(bystander.address, 'done', { type: RESULT, re: id })).rejects.toMatchObject({
    reason: 'WRONG_REQUESTER',
    choices: [requester.handleAddress],
  });

  expect((await assignee.answer(ACK, id, '')).taskState).toBe(ACCEPTED);
  expect((await assignee.answer(RESULT, id, 'fine')).taskState).toBe(DONE);
  await expect(assignee.answer(REJECT, id)).rejects.toMatchObject({
    reason: 'ALREADY_ANSWERED',
    message: expect.stringContaining(`--re ${id}`),
  });
  await expect(requester.cancel(id)).rejects.toMatchObject({ reason: 'TASK_CLOSED' });
  await assignee.send('', 'one more thing', { re: id });
  await waitUntil(() => expect(requester.bodies).toEqual(['', 'fine', 'one more thing']));
});

it('queues an answer for a requester that has left, in case it resumes', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  await requester.leave();
  await assignee.send(requester.handleAddress, 'fine', { type: RESULT, re: id });
  const resumed = await requester.host.join('other-name', { key: requester.reported.key });
  await waitUntil(() => expect(resumed.bodies).toEqual(['fine']));
});

it('sends a stop note ahead of the queue and down the chain, and stays open until it is answered', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  const [helper, busyHelper] = await mesh.agents('helper', 'busy');
  await busyHelper.pause();
  const part = await assignee.sendTask(helper.address, 'part', { parent: id });
  const unsent = await assignee.sendTask(busyHelper.address, 'unsent part', { parent: id });
  await waitUntil(() => helper.messages.length === 1 && requester.notices.length === 2);
  await assignee.pause();
  await requester.send(assignee.address, 'earlier');

  expect((await requester.cancel(id, { why: 'plans changed' })).task).toMatchObject({
    state: OPEN,
    stopRequested: true,
    children: [part.id, unsent.id],
  });
  await requester.cancel(id);
  await ends(assignee, unsent.id, CANCELLED);
  await assignee.resume();
  await waitUntil(() =>
    expect(assignee.messages.slice(1, 3)).toMatchObject([
      { stop: true, body: expect.stringContaining('plans changed') },
      { body: 'earlier' },
    ]),
  );
  await waitUntil(() => expect(helper.messages[1]).toMatchObject({ stop: true, re: part.id }));
  await expect(assignee.sendTask(helper.address, 'more', { parent: id })).rejects.toMatchObject({
    reason: 'TASK_CLOSED',
  });

  expect((await assignee.answer(REJECT, id)).taskState).toBe(REJECTED);
  expect(assignee.messages.filter(({ stop }) => stop)).toHaveLength(1);
});

it('is cancelled, and never arrives, if its host gives it back after the cancel', async () => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  assignee.outcome = undefined;
  const { id } = await requester.sendTask(assignee.address, 'Review it');
  await waitUntil(() => assignee.messages.length === 1);
  expect((await requester.cancel(id)).task?.state).toBe(OPEN);
  await assignee.host.sendAttachRequest({
    outcomes: [{ messageId: id, handle: assignee.handle, status: DeliveryStatus.QUEUED }],
  });
  await ends(requester, id, CANCELLED);
  expect(assignee.messages.filter((message) => message.id === id)).toHaveLength(1);
});

it.each([RESULT, REJECT])('is not handed over after an answer of type %i has closed it', async (type) => {
  const [requester, assignee, helper] = await mesh.agents('requester', 'assignee', 'helper');
  await assignee.pause();
  const { id } = await requester.sendTask(assignee.address, 'Review it');
  const part = await assignee.sendTask(helper.address, 'part', { parent: id });
  await assignee.answer(type, id);
  await waitUntil(async () =>
    expect((await requester.getStatus(id)).state).toMatchObject({
      status: DeliveryStatus.RECALLED,
      reason: expect.stringContaining('answered it before'),
    }),
  );

  await requester.send(assignee.address, 'end');
  await assignee.resume();
  await waitUntil(() => expect(assignee.bodies).toEqual(['end']));
  expect((await requester.getStatus(id)).task?.state).toBe(type === RESULT ? DONE : REJECTED);
  expect((await assignee.getStatus(part.id)).task).toMatchObject({ state: OPEN, stopRequested: false });
});

it('asks an assignee to stop that has acked it, even if the request still waits', async () => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  await assignee.pause();
  const { id } = await requester.sendTask(assignee.address, 'Review it');
  await assignee.answer(ACK, id);
  expect((await requester.cancel(id)).task).toMatchObject({ state: ACCEPTED, stopRequested: true });
  await assignee.resume();
  await waitUntil(() => expect(assignee.messages).toMatchObject([{ stop: true, re: id }]));
});

it('shows its parties as they are called now, in lists, statuses, watches and notices', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  [requester.reported.name, assignee.reported.name] = ['planner', 'reviewer'];
  await Promise.all([requester.host.report(), assignee.host.report()]);
  const parties = {
    requester: { address: `planner@${requester.host.name}` },
    assignee: { address: `reviewer@${assignee.host.name}` },
  };
  const [api, agent] = [assignee.host.api.messaging, assignee.handle];

  expect((await api.listTasks({ agent })).tasks).toMatchObject([parties]);
  expect((await requester.getStatus(id)).task).toMatchObject(parties);
  await api.remind({ agent, cause: IDLE });
  await waitUntil(() => expect(assignee.notices[0]?.body).toContain(parties.requester.address));
  await mesh.admin.messaging.cancel({ id, force: true });
  await waitUntil(() => expect(requester.notices[0]?.body).toContain(parties.assignee.address));
  const watched = [];
  for await (const { task } of api.watchTask({ agent, id })) watched.push(task);
  expect(watched).toMatchObject([parties]);
});

it("tells both parties an admin's reason for a cancel", async () => {
  const { requester, assignee, id } = await sendDeliveredTask();

  await mesh.admin.messaging.cancel({ id, why: 'The branch\nwas dropped', force: true });

  const told = 'an admin cancelled it (The branch was dropped)';
  await waitUntil(() => expect(assignee.messages[1]?.body).toContain(told));
  await waitUntil(() => expect(requester.notices[0]?.body).toContain(told));
});

it('expires at its deadline across a restart, and passes a late answer on', async () => {
  const { requester, assignee, id } = await sendDeliveredTask({ deadline: toDuration(1500) });
  await mesh.services.messaging.restart();
  await ends(requester, id, EXPIRED);
  await waitUntil(() => expect(assignee.messages[1]).toMatchObject({ stop: true }));

  expect((await assignee.answer(RESULT, id, 'at last')).taskState).toBe(EXPIRED);
  await waitUntil(() =>
    expect(requester.messages).toMatchObject([
      { body: expect.stringContaining('expired') },
      { body: 'at last', late: true },
    ]),
  );
});

it('tells its requester that its assignee is gone, and then fails', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  await assignee.leave();
  await ends(requester, id, FAILED);
  await waitUntil(() =>
    expect(requester.bodies).toEqual([
      expect.stringContaining('has been gone'),
      expect.stringContaining('ended as failed'),
    ]),
  );
});

it.each([
  ['waited', DeliveryStatus.NOT_DELIVERED, /gone for 2s, and it was never handed over/],
  ['had gone to its host', DeliveryStatus.UNCERTAIN, /gone for 2s\.$/],
])('does not call a request recalled that %s when its task failed', async (_, status, ending) => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  assignee.outcome = undefined;
  if (status === DeliveryStatus.NOT_DELIVERED) await assignee.pause();
  const { id } = await requester.sendTask(assignee.address, 'in vain');
  if (status === DeliveryStatus.UNCERTAIN) await waitUntil(() => assignee.messages.length === 1);
  await assignee.leave();

  await ends(requester, id, FAILED);
  expect((await requester.getStatus(id)).state?.status).toBe(status);
  await waitUntil(() => expect(requester.bodies.at(-1)).toMatch(ending));
});

it("fails at once when its assignee's host is revoked", async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  await mesh.admin.roster.revokeHost({ host: assignee.host.name });
  await waitUntil(() => expect(requester.bodies).toEqual([expect.stringContaining('revoked')]));
  await ends(requester, id, FAILED);
});

it('reminds an idle assignee once, and again each time that it loses its context, but only of what it has received', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  await assignee.pause();
  await requester.sendTask(assignee.address, 'still queued');
  const remind = async (cause: messaging.ReminderCause, idempotencyKey = '') =>
    (await assignee.host.api.messaging.remind({ agent: assignee.handle, cause, idempotencyKey })).taskIds;

  expect([await remind(IDLE), await remind(IDLE)]).toEqual([[id], []]);
  for (const key of ['first', 'first', 'second']) await remind(CONTEXT_LOST, key);
  await requester.send(assignee.address, 'end');
  await assignee.resume();
  await waitUntil(() => assignee.bodies.includes('end'));
  expect(assignee.notices.map(({ about }) => about)).toEqual([[id], [id], [id]]);
});

it('lists what an agent owes and is owed, in pages, and closed tasks only when asked', async () => {
  const { requester, assignee, id } = await sendDeliveredTask();
  const back = await assignee.sendTask(requester.address, 'back');
  await assignee.answer(RESULT, id);
  const list = (request: object) =>
    requester.host.api.messaging.listTasks({ agent: requester.handle, ...request });

  expect((await list({})).tasks).toMatchObject([{ id: back.id, summary: 'back' }]);
  const first = await list({ includeClosed: true, pageSize: 1 });
  const second = await list({ includeClosed: true, pageSize: 1, pageToken: first.nextPageToken });
  expect([first.tasks[0]?.id, second.tasks[0]?.id, second.nextPageToken]).toEqual([back.id, id, '']);
});
