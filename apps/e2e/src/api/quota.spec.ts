import { DeliveryStatus, MessageType } from '@arda/proto';
import { connect } from '@arda/sdk';
import { SocketAgent, waitUntil } from '@arda/testing';
import { startMeteredReplica } from './mesh-inspection';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';
import { sendTogether } from './send-together';

// The quota is 2% of maxmemory, which holds nine of these bodies.
const QUOTA_BYTES = 4 * 1024 * 1024;
const BODY = 'x'.repeat(420_000);

let mesh: ScriptedMesh;
let replica: Awaited<ReturnType<typeof startMeteredReplica>>;
beforeAll(async () => {
  mesh = await startScriptedMesh({
    env: { ARDA_QUOTA_SHARE: '2%' },
    redis: { settings: { maxmemory: '200mb' } },
  });
  replica = await startMeteredReplica(mesh);
});
afterAll(async () => {
  await replica[Symbol.asyncDispose]();
  await mesh[Symbol.asyncDispose]();
});

it('evicts the oldest delivered bodies for a sender at its quota, and a body that could be requeued last', async () => {
  const [sender, reader, busy] = await mesh.agents('sender', 'reader', 'busy');
  using connection = connect({ address: await replica.address, token: sender.host.token });
  const send = async (to: string) =>
    (await connection.messaging.sendMessage({ draft: { agent: sender.handle, to, body: BODY } })).acceptance!
      .id;
  const isEvicted = async (id: string) => (await sender.getStatus(id)).message?.bodyEvicted === true;
  await busy.pause();
  const failedId = await send(busy.address);
  await waitUntil(() => mesh.admin.delivery.purge({ messageId: failedId }));

  const deliveredIds: string[] = [];
  for (let count = 0; count < 12; count++) {
    deliveredIds.push(await send(reader.address));
    await waitUntil(
      () => sender.host.receipts.get(deliveredIds.at(-1)!)?.status === DeliveryStatus.DELIVERED,
    );
  }

  expect(await Promise.all([failedId, deliveredIds[0]!, deliveredIds[11]!].map(isEvicted))).toEqual([
    false,
    true,
    false,
  ]);
  const quota = await connection.messaging.getQuota({});
  expect(quota).toMatchObject({ quotaBytes: QUOTA_BYTES, near: false });
  expect(quota.evictedBodyCount).toBeGreaterThanOrEqual(4);
  expect(await replica.readMetric('arda_evicted_bodies_total{cause="quota"}')).toBe(quota.evictedBodyCount);

  const waitingIds: string[] = [];
  for (let count = 0; count < 9; count++) waitingIds.push(await send(busy.address));
  await expect(send(busy.address)).rejects.toMatchObject({ reason: 'QUOTA_EXCEEDED' });
  expect(await isEvicted(failedId)).toBe(true);
  await expect(mesh.admin.delivery.requeue({ messageId: failedId })).rejects.toMatchObject({
    reason: 'NOT_REQUEUEABLE',
  });
  await busy.resume();
  await waitUntil(() => expect(busy.messages.map(({ id }) => id)).toEqual(waitingIds));
});

it('evicts delivered bodies for a batch of which only the first drafts fit in the quota', async () => {
  const [sender, reader] = await mesh.agents('sender', 'reader');
  const drafts = Array(4).fill({ to: reader.address, body: BODY });

  for (let batchCount = 1; batchCount <= 4; batchCount++) {
    const verdicts = await sendTogether(sender, drafts);
    expect(verdicts.map(({ refusal }) => refusal?.reason)).toEqual(Array(4).fill(undefined));
    await waitUntil(() =>
      verdicts.every(
        ({ acceptance }) => sender.host.receipts.get(acceptance!.id)?.status === DeliveryStatus.DELIVERED,
      ),
    );
  }
});

it('shows a quota that waiting messages have nearly used up in doctor and in a metric, until they are delivered', async () => {
  const host = await mesh.addHost('laptop');
  const [sender, [busy]] = await Promise.all([SocketAgent.join(host, 'sender'), mesh.agents('busy')]);
  const getFinding = async () =>
    (await host.ardactlJson('doctor')).findings.find(({ subject }) => subject === 'quota');
  await busy.pause();
  for (let count = 0; count < 9; count++) await sender.send(busy, BODY);

  await waitUntil(async () =>
    expect(await getFinding()).toMatchObject({
      ok: false,
      detail: expect.stringContaining("3.61MB of this host's 4MB"),
    }),
  );
  await waitUntil(() => replica.process.log.includes(`nearly used up: ${host.id}.`));
  expect(await replica.readMetric('arda_senders_near_quota')).toBe(1);

  await busy.resume();
  await waitUntil(() => busy.messages.length === 9);
  await waitUntil(async () => expect(await getFinding()).toMatchObject({ ok: true }));
});

it('refuses large answers above one and a half quotas, and accepts a short one', async () => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  const tasks = await Promise.all(
    Array.from({ length: 15 }, () => requester.sendTask(assignee.address, 'work')),
  );
  await requester.pause();

  for (const { id } of tasks.slice(1)) await assignee.answer(MessageType.RESULT, id, BODY);

  await expect(assignee.answer(MessageType.RESULT, tasks[0]!.id, BODY)).rejects.toMatchObject({
    reason: 'QUOTA_EXCEEDED',
  });
  await assignee.answer(MessageType.RESULT, tasks[0]!.id, 'short');
  await requester.resume();
  await waitUntil(() => requester.messages.length === 15);
});
