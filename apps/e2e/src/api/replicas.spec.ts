import { MessageType, messaging } from '@arda/proto';
import { Client, connect } from '@arda/sdk';
import { TestService, waitUntil, type ScriptedAgent } from '@arda/testing';
import fc from 'fast-check';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

let mesh: ScriptedMesh;
let secondMessaging: TestService;
beforeAll(async () => {
  mesh = await startScriptedMesh();
  secondMessaging = new TestService('messaging', mesh.services.messaging.env);
});
afterAll(async () => {
  await secondMessaging[Symbol.asyncDispose]();
  await mesh[Symbol.asyncDispose]();
});

async function sendToSecondReplica(from: ScriptedAgent, draft: Partial<messaging.Draft>) {
  using connection = connect({ address: await secondMessaging.address, token: from.host.token });
  return (await connection.messaging.sendMessage({ draft: { agent: from.handle, ...draft } })).acceptance!;
}

it("keeps each sender's and each room's order across shards, replicas and an outage of delivery", async () => {
  const agents = await mesh.agents('a', 'b', 'c', 'd');
  const crowd = await mesh.host('crowd');
  const listeners = Array.from({ length: 40 }, (_, index) => crowd.add(`listener-${index}`));
  await crowd.connect();
  // The large room's posts take the fan-out queue, and the small one's do not.
  for (const [room, members] of [
    ['small', agents],
    ['large', [...agents, ...listeners]],
  ] as const) {
    await mesh.admin.messaging.createRoom({ room, asOperator: true });
    await Promise.all(members.map(({ address }) => mesh.admin.messaging.addRoomMember({ room, address })));
  }
  const [receiver, ...senders] = agents;
  const step = fc.record({
    to: fc.constantFrom(receiver.address, '#small', '#large'),
    isSecondReplica: fc.boolean(),
  });
  const plans = fc.sample(fc.array(step, { minLength: 30, maxLength: 30 }), {
    seed: 14,
    numRuns: senders.length,
  });

  let unblock: (() => void) | undefined;
  await Promise.all(
    senders.map(async (sender, senderIndex) => {
      for (const [index, { to, isSecondReplica }] of plans[senderIndex]!.entries()) {
        if (senderIndex === 0 && index === 10) unblock = mesh.internalFaults.block({ method: 'Enqueue' });
        if (senderIndex === 0 && index === 20) unblock?.();
        await (isSecondReplica
          ? sendToSecondReplica(sender, { to, body: `${index}` })
          : sender.send(to, `${index}`));
      }
    }),
  );

  await waitUntil(() => expect(receiver.messages).toHaveLength(90));
  const countUpTo = (length: number, start = 0) => Array.from({ length }, (_, index) => start + index);
  for (const { handle } of senders)
    expect(
      receiver.messages.filter(({ from }) => from?.handle === handle).map(({ body }) => Number(body)),
    ).toEqual(countUpTo(30));
  for (const room of ['#small', '#large']) {
    const sequences = receiver.messages
      .filter(({ to }) => to?.address === room)
      .map(({ roomSequence }) => roomSequence);
    expect(sequences).toEqual(countUpTo(sequences.length, 1));
  }
});

it('keeps its stream to naming open between sends, and accepts a send after that stream is cut', async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  await waitUntil(async () => {
    await sender.send(receiver.address, 'before');
    expect(mesh.internalFaults.cutStreams({ method: 'ResolveBatch' })).toBeGreaterThan(0);
  });
  await sender.send(receiver.address, 'after');
  await waitUntil(() => expect(receiver.bodies.at(-1)).toBe('after'));
});

it('relays what a killed replica had accepted, with no further send', async () => {
  const [requester, assignee] = await mesh.agents('requester', 'assignee');
  const unblock = mesh.internalFaults.block({ method: 'Enqueue' });
  const { id } = await sendToSecondReplica(requester, {
    to: assignee.address,
    body: 'work',
    type: MessageType.TASK_REQUEST,
  });
  await secondMessaging.process.kill();
  unblock();

  await waitUntil(() => expect(assignee.bodies).toEqual(['work']));
  expect((await assignee.answer(MessageType.RESULT, id)).taskState).toBe(messaging.TaskState.DONE);
  await secondMessaging.restart();
});

it('pushes to a stream on another replica of delivery, and enqueues without that replica once it is frozen', async () => {
  const [sender] = await mesh.agents('sender');
  const { token } = await mesh.tool('remote');
  await using secondDelivery = new TestService('delivery', mesh.services.delivery.env);
  using receiver = new Client({ address: await secondDelivery.address, token });
  const inbox = receiver.inbox();
  const readBody = async () => {
    const { message, confirm } = (await inbox.next()).value!;
    await confirm();
    return message.body;
  };

  for (const body of ['first', 'second']) {
    await sender.send('remote@api', body);
    expect(await readBody()).toBe(body);
  }
  secondDelivery.process.child.kill('SIGSTOP');
  const { id } = await sender.send('remote@api', 'third');
  await waitUntil(async () =>
    expect((await mesh.admin.delivery.getDelivery({ messageId: id })).deliveries).toHaveLength(1),
  );
  secondDelivery.process.child.kill('SIGCONT');
  await sender.send('remote@api', 'fourth');

  expect([await readBody(), await readBody()]).toEqual(['third', 'fourth']);
});

it('awaits many tasks on one stream, also twice and across a reconnection', async () => {
  const assignees = await mesh.agents('one', 'two', 'three');
  const tool = await mesh.tool('planner');
  const tasks = await Promise.all(
    Array.from({ length: 30 }, async (_, index) => {
      const assignee = assignees[index % assignees.length]!;
      return { assignee, id: (await tool.handOver(assignee.address, 'work')).id };
    }),
  );
  const results = Promise.all([...tasks, tasks[0]!].map(({ id }) => tool.result(id)));
  for (const { assignee, id } of tasks.slice(0, 10)) await assignee.answer(MessageType.ACK, id, '');

  await waitUntil(() => expect(mesh.faults.cutStreams({ method: 'WatchTasks' })).toBe(1));
  for (const { assignee, id } of tasks) await assignee.answer(MessageType.RESULT, id, `result of ${id}`);

  expect((await results).map(({ text }) => text)).toEqual(
    [...tasks, tasks[0]!].map(({ id }) => `result of ${id}`),
  );
  await expect(tool.result('0'.repeat(20))).rejects.toMatchObject({ reason: 'UNKNOWN_TASK' });
});
