import { LIMITS } from '@arda/domain';
import { MessageType, messaging, toDuration } from '@arda/proto';
import { startRedis, waitUntil, type TestRedis } from '@arda/testing';
import { withRedis } from '../../src/stored-data/redis-dump';
import { readUsedMemory } from '../../src/api/mesh-inspection';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';
import { sendTogether } from '../../src/api/send-together';

const { RESULT } = MessageType;
const MIB = 1024 * 1024;
const LARGE_BODY = 'x'.repeat(LIMITS.bodyBytes);

let mesh: ScriptedMesh;
let deliveryRedis: TestRedis;
beforeAll(async () => {
  [mesh, deliveryRedis] = await Promise.all([
    startScriptedMesh({ redis: { kind: 'local' } }),
    startRedis({ kind: 'local' }),
  ]);
});
afterAll(() => Promise.all([mesh[Symbol.asyncDispose](), deliveryRedis[Symbol.asyncDispose]()]));

/** Sets `maxmemory` of `redis`, until the result is disposed. */
async function limitMemory({ url }: TestRedis, maxBytes: number): Promise<AsyncDisposable> {
  const setLimit = (value: number) =>
    withRedis(url, (client) => client.config('SET', 'maxmemory', Math.round(value)));
  await setLimit(maxBytes);
  return { [Symbol.asyncDispose]: async () => void (await setLimit(0)) };
}

it('stores no refusal above maxmemory, and no answer above 256 bytes', async () => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  const task = await requester.sendTask(assignee.address, 'work');
  const misspell = (draft: Partial<messaging.Draft>) => requester.send('@nobody', 'note', draft);
  const readUsedQuota = async () => (await requester.host.api.messaging.getQuota({})).usedBytes;
  await assignee.pause();
  {
    await withRedis(mesh.redis.url, (client) => client.setrange('filler', 20 * MIB, 'x'));
    await using _ = await limitMemory(mesh.redis, 20 * MIB);
    await waitUntil(() =>
      expect(requester.send(assignee.address, 'probe')).rejects.toMatchObject({ reason: 'MESH_FULL' }),
    );
    const usedBytes = await readUsedQuota();

    const verdicts = await sendTogether(requester, [
      { to: '@nobody', body: 'note' },
      { to: '@nobody', body: 'note', idempotencyKey: 'keyed' },
      { to: assignee.address, body: 'note', spooledFor: toDuration(1) },
    ]);
    expect(verdicts.map(({ refusal }) => refusal?.reason)).toEqual([
      'UNKNOWN_NAME',
      'UNAVAILABLE',
      'UNAVAILABLE',
    ]);
    expect(await readUsedQuota()).toBe(usedBytes);
    await expect(assignee.answer(RESULT, task.id, 'x'.repeat(257))).rejects.toMatchObject({
      reason: 'MESH_FULL',
    });
    expect((await assignee.answer(RESULT, task.id, 'x'.repeat(256))).taskState).toBe(
      messaging.TaskState.DONE,
    );
    await withRedis(mesh.redis.url, (client) => client.del('filler'));
  }
  await waitUntil(() =>
    expect(misspell({ idempotencyKey: 'keyed' })).rejects.toMatchObject({ reason: 'UNKNOWN_NAME' }),
  );
});

it('counts the bodies that delivery has yet to copy', async () => {
  const [receiver, ...senders] = await mesh.agents('receiver', ...Array(8).fill('sender'));
  await receiver.pause();
  await using _ = await limitMemory(mesh.redis, 24 * MIB);
  await waitUntil(
    async () => (await receiver.host.api.messaging.getQuota({})).quotaBytes === Math.floor(4.8 * MIB),
  );

  const unblock = mesh.internalFaults.block({ method: 'Enqueue' });
  const ids: string[] = [];
  for (const sender of [...senders, ...senders, ...senders]) {
    const [{ acceptance, refusal }] = await sendTogether(sender, [
      { to: receiver.address, body: LARGE_BODY },
    ]);
    if (acceptance) ids.push(acceptance.id);
    else expect(refusal?.reason).toBe('MESH_FULL');
  }
  unblock();

  await waitUntil(async () => {
    const { deliveries } = await mesh.admin.delivery.listDeliveries({ partyHandle: receiver.handle });
    expect(deliveries).toHaveLength(ids.length);
  });
  // Redis allocates up to a quarter more than a body's size.
  expect(await readUsedMemory(mesh)).toBeLessThan(24 * MIB * 1.25);
  await receiver.resume();
  await waitUntil(() => expect(receiver.messages.map(({ id }) => id)).toEqual(ids));
});

it("caps the quota by delivery's own Redis, and evicts the failed messages that fill it", async () => {
  await using _ = await limitMemory(deliveryRedis, 60 * MIB);
  Object.assign(mesh.services.delivery.env, {
    ARDA_REDIS_URL: deliveryRedis.url,
    ARDA_ROSTER_REDIS_URL: mesh.redis.url,
  });
  await mesh.services.delivery.restart();
  const [sender, reader, busy] = await mesh.agents('sender', 'reader', 'busy');
  await waitUntil(async () => (await sender.host.api.messaging.getQuota({})).quotaBytes === 12 * MIB);
  await busy.pause();
  const delivered = await sender.send(reader.address, LARGE_BODY);
  const waiting = await sender.send(busy.address, 'waiting');
  for (let count = 0; count < 9; count++) {
    const { id } = await sender.send(busy.address, LARGE_BODY);
    await waitUntil(() => mesh.admin.delivery.purge({ messageId: id }));
  }

  await limitMemory(deliveryRedis, 12 * MIB);

  await waitUntil(async () => expect(await readUsedMemory({ redis: deliveryRedis })).toBeLessThan(9 * MIB));
  expect((await sender.getStatus(delivered.id)).message?.body).toBe(LARGE_BODY);
  await busy.resume();
  await waitUntil(() => expect(busy.messages.map(({ id }) => id)).toEqual([waiting.id]));
});
