import { DeliveryStatus, MessageType, toDuration } from '@arda/proto';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';
import { sendTogether } from '../../src/api/send-together';

let mesh: ScriptedMesh;
beforeAll(async () => {
  // An empty Redis is already above this threshold.
  mesh = await startScriptedMesh({
    env: { ARDA_EVICT_ABOVE: '1%', ARDA_MIN_RETENTION: '1s' },
    redis: { settings: { maxmemory: '64mb' } },
  });
});
afterAll(() => mesh[Symbol.asyncDispose]());

async function waitUntilEvicted(sender: ScriptedAgent, id: string) {
  const unknown = { reason: 'UNKNOWN_MESSAGE' };
  await waitUntil(() => expect(sender.getStatus(id)).rejects.toMatchObject(unknown));
  await expect(mesh.admin.delivery.getDelivery({ messageId: id })).rejects.toMatchObject(unknown);
}

it('deletes ended messages and tasks in both services, and keeps what has not ended', async () => {
  const [requester, assignee, absent] = await mesh.agents('requester', 'assignee', 'absent');
  await absent.pause();
  const openTask = await requester.sendTask(assignee.address, 'open');
  const unreadTask = await absent.sendTask(assignee.address, 'its result waits');
  await assignee.answer(MessageType.RESULT, unreadTask.id, 'unread');
  const doneTask = await requester.sendTask(assignee.address, 'done');
  const result = await assignee.answer(MessageType.RESULT, doneTask.id);
  const note = await requester.send(assignee.address, 'note');

  for (const { id } of [note, doneTask, result]) await waitUntilEvicted(requester, id);

  await waitUntil(async () => {
    const { tasks } = await assignee.host.api.messaging.listTasks({ includeClosed: true });
    expect(tasks.map(({ id }) => id).sort()).toEqual([openTask.id, unreadTask.id].sort());
  });
  expect(await requester.host.api.messaging.getQuota({})).toMatchObject({ evictedRecordCount: 2 });
  expect((await requester.getStatus(openTask.id)).state?.status).toBe(DeliveryStatus.DELIVERED);
  await absent.resume();
  await waitUntil(() => expect(absent.bodies).toEqual(['unread']));
});

it('keeps the waiting messages and posts that were stored together with an evicted one', async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  await mesh.admin.messaging.createRoom({ room: 'shared', asOperator: true });
  for (const { address } of [sender, receiver])
    await mesh.admin.messaging.addRoomMember({ room: 'shared', address });
  await receiver.pause();
  const unblock = mesh.internalFaults.block({ method: 'Enqueue' });
  const verdicts = await sendTogether(sender, [
    ...['first', 'second', 'third', 'fourth'].map((body) => ({ to: receiver.address, body })),
    ...['fifth', 'sixth'].map((body) => ({ to: '#shared', body })),
  ]).finally(unblock);
  const ids = verdicts.map(({ acceptance }) => acceptance!.id);
  const cancelledIds = [ids[0]!, ids[2]!, ids[4]!];

  for (const id of cancelledIds) await waitUntil(() => sender.cancel(id));
  for (const id of cancelledIds) await waitUntilEvicted(sender, id);
  // The new process has nothing cached.
  await mesh.services.delivery.restart();
  await receiver.host.connect();
  await receiver.resume();

  await waitUntil(() => expect(receiver.bodies).toEqual(['second', 'fourth', 'sixth']));
  for (const id of ids) await waitUntilEvicted(sender, id);
  expect((await mesh.admin.delivery.listDeliveries({ partyHandle: receiver.handle })).deliveries).toEqual([]);
});

it('delivers no evicted message again when its host or a stale relay repeats it', async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  const writtenAt = Date.now();
  const { id } = await sender.send(receiver.address, 'once', { idempotencyKey: 'key' });
  const [message] = await waitUntil(() => receiver.messages.length > 0 && [...receiver.messages]);
  await waitUntilEvicted(sender, id);

  await mesh.connect(mesh.serviceToken).delivery.enqueue({ parcels: [{ message }], isRetry: true });
  // An age does not include the time in transit, for which this minimum retention allows only 100 ms.
  const spooledFor = toDuration(Date.now() - writtenAt + 60_000);
  await expect(
    sender.send(receiver.address, 'once', { idempotencyKey: 'key', spooledFor }),
  ).rejects.toMatchObject({
    reason: 'PAST_RETENTION',
  });
  await sender.send(receiver.address, 'later', { idempotencyKey: 'other', spooledFor: toDuration(1) });

  await waitUntil(() => expect(receiver.bodies).toEqual(['once', 'later']));
  // The refusal's own record is evicted within seconds, so only its notice is certain to be there.
  await waitUntil(() =>
    expect(sender.bodies).toContainEqual(expect.stringMatching(/uncertain.*then refused/s)),
  );
});
