import { getPartitionIndex } from '@arda/domain';
import { DeliveryStatus, MessageType, messaging, toDuration } from '@arda/proto';
import { waitUntil, type ScriptedAgent, type ScriptedHost } from '@arda/testing';
import { withRedis } from '../stored-data/redis-dump';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';
import { sendTogether } from './send-together';

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh({
    env: { ARDA_RATE_BURST: '1000', ARDA_QUOTA: '2MiB' },
    redis: { kind: 'local' },
  });
});
afterAll(() => mesh[Symbol.asyncDispose]());

/** Makes Redis refuse every key of the delivery partition `failedIndex`, until the returned function is called. */
async function disablePartition(failedIndex: number): Promise<() => Promise<unknown>> {
  const setKeyRules = (...rules: string[]) =>
    withRedis(mesh.redis.url, (redis) => redis.call('ACL', 'SETUSER', 'default', 'resetkeys', ...rules));
  const partitionRules = Array.from({ length: 16 }, (_, index) => `~arda:{delivery-${index}}*`);
  await setKeyRules(
    '~arda:{[^d]*',
    '~arda:{delivery}*',
    '~arda:[^{]*',
    ...partitionRules.toSpliced(failedIndex, 1),
  );
  return () => setKeyRules('~*');
}

/** Returns two agents whose hosts are in different delivery partitions and in one shard of messaging. */
async function startShardNeighbours(): Promise<[ScriptedAgent, ScriptedAgent]> {
  const hostsByPartition = new Map<number, ScriptedHost>();
  for (;;) {
    const host = await mesh.host();
    const neighbour = hostsByPartition.get((getPartitionIndex(host.id) + 8) % 16);
    if (neighbour) return Promise.all([host.join('delayed'), neighbour.join('neighbour')]);
    hostsByPartition.set(getPartitionIndex(host.id), host);
  }
}

it('delays only the hosts of an unavailable delivery partition, also for first sends, posts and tasks', async () => {
  const [delayed] = await mesh.agents('delayed');
  const failedIndex = getPartitionIndex(delayed.host.id);
  const others: ScriptedAgent[] = [];
  while (others.length < 2)
    others.push(
      ...(await mesh.agents('other')).filter(({ host }) => getPartitionIndex(host.id) !== failedIndex),
    );
  const [sender, bystander] = others;
  // Enough members for the fan-out queue.
  const listeners = Array.from({ length: 40 }, (_, index) => bystander.host.add(`listener-${index}`));
  await bystander.host.connect();
  await mesh.admin.messaging.createRoom({ room: 'all', asOperator: true });
  await Promise.all(
    [delayed, ...others, ...listeners].map(({ address }) =>
      mesh.admin.messaging.addRoomMember({ room: 'all', address }),
    ),
  );
  const restorePartition = await disablePartition(failedIndex);

  await sender.send(delayed.address, 'first');
  await sender.send('#all', 'post');
  await sender.sendTask(delayed.address, 'task');
  await sender.send(bystander.address, 'note');
  const task = await sender.sendTask(bystander.address, 'task');
  await waitUntil(() => expect(bystander.bodies).toEqual(['post', 'note', 'task']));
  await bystander.answer(MessageType.RESULT, task.id, 'result');
  await waitUntil(() => expect(sender.bodies).toEqual(['result']));
  expect(delayed.bodies).toEqual([]);

  await restorePartition();
  await delayed.host.connect();
  await waitUntil(() => expect(delayed.bodies).toEqual(['first', 'post', 'task']));
});

it("keeps up the deadlines, failure notices and evictions of a shard's other partition", async () => {
  const [delayed, neighbour] = await startShardNeighbours();
  const sender = await neighbour.host.join('sender');
  const busy = await neighbour.host.join('busy');
  await busy.pause();
  const restorePartition = await disablePartition(getPartitionIndex(delayed.host.id));
  const task = { type: MessageType.TASK_REQUEST, body: 'work', deadline: toDuration(1) };
  // More than one batch of timers.
  await sendTogether(sender, Array(210).fill({ ...task, to: delayed.address }));

  const { id } = await sender.send(busy.address, 'work', task);
  await waitUntil(async () =>
    expect((await sender.getStatus(id)).task?.state).toBe(messaging.TaskState.EXPIRED),
  );

  const purged = await sender.send(busy.address, 'note');
  const messages = [{ messageId: purged.id, hostId: busy.host.id, handle: busy.handle }];
  const { delivery } = mesh.connect(mesh.serviceToken);
  await waitUntil(async () => {
    await delivery.recall({ messages, failure: 'a test ended it' });
    expect(sender.notices.flatMap(({ about }) => about)).toContain(purged.id);
  });

  for (let count = 0; count < 6; count++) {
    const note = await sender.send(neighbour.address, 'x'.repeat(400_000));
    await waitUntil(() => sender.host.receipts.get(note.id)?.status === DeliveryStatus.DELIVERED);
  }

  await restorePartition();
  await waitUntil(async () => expect((await delayed.host.api.messaging.listTasks({})).tasks).toEqual([]));
});

it('completes later revocations while that of a host of an unavailable partition waits', async () => {
  const [delayed, neighbour] = await startShardNeighbours();
  const [sender] = await mesh.agents('sender');
  const ids: string[] = [];
  for (const agent of [delayed, neighbour]) {
    await agent.pause();
    ids.push((await sender.send(agent.address, 'note')).id);
    await waitUntil(() => mesh.admin.delivery.getDelivery({ messageId: ids.at(-1) }));
  }
  const waitUntilFailed = (id: string) =>
    waitUntil(async () =>
      expect((await sender.getStatus(id)).state?.status).toBe(DeliveryStatus.NOT_DELIVERED),
    );
  const restorePartition = await disablePartition(getPartitionIndex(delayed.host.id));

  await mesh.admin.roster.revokeHost({ host: delayed.host.name });
  await waitUntil(() => mesh.services.messaging.process.log.includes('closing revoked hosts failed'));
  await mesh.admin.roster.revokeHost({ host: neighbour.host.name });

  await waitUntilFailed(ids[1]);
  await restorePartition();
  await waitUntilFailed(ids[0]);
});
