import { DeliveryStatus, MessageType, messaging } from '@arda/proto';
import { connect } from '@arda/sdk';
import { TestService, waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh } from '../../src/api/scripted-mesh';
import { sendTogether } from '../../src/api/send-together';

const FAST = { ARDA_RATE_LIMIT: '100000', ARDA_RATE_BURST: '100000' };

/** For each of one batch's drafts, the reason for its refusal or "ok". */
async function sendForVerdicts(from: ScriptedAgent, to: ScriptedAgent, count: number) {
  const drafts = Array.from({ length: count }, () => ({ to: to.address, body: 'x' }));
  return (await sendTogether(from, drafts)).map(({ refusal }) => refusal?.reason ?? 'ok');
}

async function fill(from: ScriptedAgent, to: ScriptedAgent, bytes: number) {
  for (let sent = 0; sent < 400; sent++) {
    const refusal = await from.send(to.address, 'x'.repeat(bytes)).then(
      () => undefined,
      (error) => error,
    );
    if (refusal) return refusal;
  }
  throw new Error('Nothing was refused.');
}

it('refuses what passes the burst, the waiting limit or the quota, and lets answers through', async () => {
  await using mesh = await startScriptedMesh({ env: { ARDA_WAITING_LIMIT: '60', ARDA_QUOTA: '1MiB' } });
  const [a, b, c, full] = await mesh.agents('a', 'b', 'c', 'full');
  const task = await full.sendTask(c.address, 'work');
  await full.pause();

  expect(await sendForVerdicts(a, full, 55)).toEqual([
    ...Array(50).fill('ok'),
    ...Array(5).fill('RATE_LIMITED'),
  ]);
  expect(await sendForVerdicts(b, full, 12)).toEqual([
    ...Array(10).fill('ok'),
    ...Array(2).fill('INBOX_FULL'),
  ]);
  await a.pause();
  expect(await fill(c, a, 300_000)).toMatchObject({ reason: 'QUOTA_EXCEEDED' });
  expect((await c.answer(MessageType.RESULT, task.id, 'x'.repeat(300_000))).taskState).toBe(
    messaging.TaskState.DONE,
  );

  const again = () => b.send(full.address, 'again', { idempotencyKey: 'k' });
  await expect(again()).rejects.toMatchObject({ reason: 'INBOX_FULL' });
  await full.resume();
  await waitUntil(again);
  await waitUntil(() => expect(full.messages).toHaveLength(62));
});

it('drops delivered bodies first as Redis fills, and near the top refuses sends but not answers or revocations', async () => {
  await using mesh = await startScriptedMesh({
    env: { ...FAST, ARDA_QUOTA_SHARE: '100%' },
    redis: { settings: { maxmemory: '24mb' } },
  });
  const [a, reader, busy] = await mesh.agents('a', 'reader', 'busy');
  const task = await a.sendTask(reader.address, 'work');
  const tool = await mesh.tool('ci');
  const answered = await tool.handOver(reader.address, 'work');
  await reader.answer(MessageType.RESULT, answered.id, 'built'.repeat(100));
  await tool.result(answered.id);
  const sendOld = (letter = 'x') => a.send(reader.address, letter.repeat(200_000), { idempotencyKey: 'old' });
  const old = await sendOld();
  await busy.pause();
  const waiting = await a.send(busy.address, 'waiting');

  expect(await fill(a, busy, 200_000)).toMatchObject({ reason: 'MESH_FULL' });
  await waitUntil(async () => {
    await a.send(busy.address, 'x'.repeat(200_000)).catch(() => undefined);
    expect((await a.getStatus(old.id)).message).toMatchObject({
      body: '',
      bodyErased: true,
      bodyEvicted: true,
    });
  });
  await waitUntil(() => expect(tool.result(answered.id)).rejects.toMatchObject({ reason: 'BODY_EVICTED' }));
  await expect(sendOld('y')).rejects.toMatchObject({ reason: 'KEY_REUSED' });
  expect(await sendOld()).toMatchObject({ duplicate: true });
  await mesh.admin.messaging.eraseMessage({ id: old.id });
  expect((await a.getStatus(old.id)).message?.bodyEvicted).toBeUndefined();
  expect([(await a.getStatus(task.id)).message?.body, (await a.getStatus(waiting.id)).message?.body]).toEqual(
    ['work', 'waiting'],
  );
  await reader.answer(MessageType.RESULT, task.id);
  await a.host.join('newcomer');
  await mesh.admin.roster.revokeHost({ host: reader.host.name });

  await busy.resume();
  await waitUntil(() => a.send(busy.address, 'room again'));
});

it('ends mail that has waited too long with one notice for all of it, and forgets records but for open tasks', async () => {
  const timers = { ARDA_OUTAGE_GRACE: '0', ARDA_MESSAGE_LIFE: '1s', ARDA_RETENTION: '4s' };
  await using mesh = await startScriptedMesh({ env: { ...FAST, ...timers } });
  const [a, busy, worker] = await mesh.agents('a', 'busy', 'worker');
  const open = await a.sendTask(worker.address, 'long work');
  const closed = await a.sendTask(worker.address, 'short work');
  await worker.answer(MessageType.RESULT, closed.id);
  await busy.pause();
  await sendForVerdicts(a, busy, 30);

  await waitUntil(() => expect(a.notices).toHaveLength(1));
  const [{ about, body }] = a.notices as [(typeof a.notices)[0]];
  expect([about.length, body]).toEqual([
    30,
    expect.stringContaining('is not_delivered: it waited 1s while the agent is busy'),
  ]);
  expect(about.filter((id) => !body.includes(id))).toEqual([]);
  expect((await a.getStatus(about[0]!)).state?.status).toBe(DeliveryStatus.NOT_DELIVERED);

  for (const id of [about[0]!, closed.id])
    await waitUntil(() => expect(a.getStatus(id)).rejects.toMatchObject({ reason: 'UNKNOWN_MESSAGE' }));
  await waitUntil(async () =>
    expect((await mesh.admin.delivery.listDeliveries({ partyHandle: busy.handle })).deliveries).toEqual([]),
  );
  expect(await a.getStatus(open.id)).toMatchObject({
    message: { body: 'long work' },
    task: { state: messaging.TaskState.OPEN },
  });
  expect(busy.messages).toEqual([]);
});

it('gives a sender one burst, though it sends to two replicas in turn', async () => {
  await using mesh = await startScriptedMesh({ env: { ARDA_RATE_LIMIT: '1', ARDA_RATE_BURST: '20' } });
  const [from, to] = await mesh.agents('from', 'to');
  await using replica = new TestService('messaging', mesh.services.messaging.env);
  using other = connect({ address: await replica.address, token: from.host.token });
  const draft = { agent: from.handle, to: to.address, body: 'x' };

  const started = Date.now();
  let accepted = 0;
  for (let turn = 0; turn < 60; turn++) {
    await (turn % 2 === 0 ? other : from.host.api).messaging.sendMessage({ draft }).then(
      () => accepted++,
      (error) => expect(error).toMatchObject({ reason: 'RATE_LIMITED' }),
    );
  }

  expect(accepted).toBeGreaterThanOrEqual(20);
  expect(accepted).toBeLessThanOrEqual(21 + (Date.now() - started) / 1000);
});
