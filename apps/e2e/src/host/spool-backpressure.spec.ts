import { SocketAgent, waitUntil, startTestMesh } from '@arda/testing';
import fc from 'fast-check';
import { Redis } from 'ioredis';

let mesh, titan, desktop;
let agentCount = 0;

beforeAll(async () => {
  mesh = await startTestMesh({
    env: { ARDA_WAITING_LIMIT: '2', ARDA_QUOTA: '1MiB' },
    redis: { kind: 'local' },
  });
  [titan, desktop] = await Promise.all([mesh.addHost('titan'), mesh.addHost('desktop')]);
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

const joinAgent = (host) => SocketAgent.join(host, `agent-${++agentCount}`);
const expectBodies = (agent, bodies) =>
  waitUntil(async () => expect(await agent.pullBodies()).toEqual(bodies));
const expectWaiting = (agent, id, reason) =>
  waitUntil(async () =>
    expect(await agent.runVerb('status', { id })).toMatchObject({
      status: 'spooled',
      reason: expect.stringMatching(reason),
    }),
  );

/** Runs `send` while titan is disconnected, so that all it sends is spooled. */
async function sendOffline<Result>(send: () => Promise<Result>): Promise<Result> {
  const unblock = mesh.faults.block({ from: titan });
  await waitUntil(async () => !(await titan.getStatus()).connected);
  const result = await send().finally(unblock);
  await waitUntil(async () => (await titan.getStatus()).connected);
  return result;
}

it('keeps spooled messages for a full inbox in order, and sends to other receivers meanwhile', async () => {
  const [sender, full, other] = await Promise.all([titan, desktop, desktop].map(joinAgent));
  const task = await full.runVerb('task', { address: sender.address, text: 'work' });
  for (const text of ['1', '2']) await sender.send(full, text);

  const [cancelled, expired, last] = await sendOffline(async () => {
    await sender.send(full, '3');
    const sent = [
      await sender.send(full, 'cancelled'),
      await sender.runVerb('task', { address: full.address, text: 'expired', deadline: '1s' }),
      await sender.send(full.handle, '4'),
    ];
    await sender.send(other, 'spooled');
    return sent;
  });
  await expectWaiting(sender, last.id, /inbox is full/);
  expect((await sender.send(other, 'live')).status).toBe('queued');
  expect(await other.pullBodies()).toEqual(['spooled', 'live']);

  // An answer needs no space, so only the order of the messages holds it back.
  const answer = await sender.runVerb('result', {
    address: full.address.split('@')[0],
    id: task.id,
    text: '5',
  });
  expect(answer.status).toBe('spooled');
  expect((await sender.runVerb('cancel', { id: cancelled.id })).status).toBe('recalled');
  await expectBodies(sender, ['work', expect.stringMatching(RegExp(`${expired.id}.*deadline passed`))]);

  await titan.restartDaemon();
  await expectBodies(full, ['1', '2', '3', '4', '5']);
});

it('lets no post pass a message that waits for a full inbox, and gives it to the other members', async () => {
  const [sender, full, other] = await Promise.all([titan, desktop, desktop].map(joinAgent));
  const room = `#room-${agentCount}`;
  await sender.runVerb('room create', { room });
  for (const member of [full, other]) await member.runVerb('room join', { room });
  for (const text of ['1', '2']) await sender.send(full, text);
  const { id } = await sendOffline(() => sender.send(full, '3'));
  await expectWaiting(sender, id, /inbox is full/);

  // The post is accepted while the note waits, and reaches the inbox once that has space.
  const unblock = mesh.internalFaults.block({ method: 'Enqueue' });
  const post = await sender.send(room, 'post', { wait: '0' });
  await expectBodies(full, ['1', '2']).finally(unblock);

  await expectBodies(other, ['post']);
  await expectBodies(sender, [expect.stringContaining(post.id)]);
  await expectBodies(full, ['1', '2', '3']);
});

it('delivers each spooled message once and in order per receiver, whatever its spelling and the order of reads', async () => {
  const [sender, ...receivers] = await Promise.all([titan, desktop, desktop, desktop].map(joinAgent));
  const plan = fc.sample(fc.tuple(fc.nat(2), fc.nat(2)), { seed: 3, numRuns: 18, unbiased: true });

  await sendOffline(async () => {
    for (const [index, [receiverIndex, spellingIndex]] of plan.entries()) {
      const { address, handle } = receivers[receiverIndex];
      await sender.send([address, handle, address.split('@')[0]][spellingIndex], `${index}`);
    }
  });

  // Each receiver gets all its messages while the inboxes of the later ones are still full.
  for (const [receiverIndex, receiver] of receivers.entries())
    await expectBodies(
      receiver,
      plan.flatMap(([to], index) => (to === receiverIndex ? [`${index}`] : [])),
    );
  expect(await sender.pullBodies()).toEqual([]);
});

it('keeps a spooled message that is over the quota, ahead of a smaller one that fits', async () => {
  const [sender, receiver, absentReader] = await Promise.all([titan, desktop, desktop].map(joinAgent));
  // It is never read, so the mesh cannot evict its body.
  const filler = await sender.send(absentReader, 'x'.repeat(700_000), { wait: '0' });
  const large = 'y'.repeat(400_000);

  const { id } = await sendOffline(async () => {
    await sender.send(receiver, large);
    return sender.send(receiver, 'small');
  });
  await expectWaiting(sender, id, /quota/);
  await mesh.admin.messaging.eraseMessage({ id: filler.id });

  await expectBodies(receiver, [large, 'small']);
  expect(await sender.pullBodies()).toEqual([expect.stringContaining(filler.id)]);
});

it.each([
  ['a post ahead of a note of a later batch', true],
  ['a note ahead of a post of its own batch', false],
])('keeps %s while it is over the quota', async (_, isPostFirst) => {
  const [sender, receiver, absentReader] = await Promise.all([titan, desktop, desktop].map(joinAgent));
  const room = `#room-${agentCount}`;
  await sender.runVerb('room create', { room });
  await receiver.runVerb('room join', { room });
  const filler = await sender.send(absentReader, 'x'.repeat(700_000), { wait: '0' });
  const large = 'y'.repeat(400_000);

  const { id } = await sendOffline(async () => {
    const spooled = await sender.send(isPostFirst ? room : receiver, large);
    if (!isPostFirst) await sender.send(room, 'small');
    return spooled;
  });
  await expectWaiting(sender, id, /quota/);
  if (isPostFirst) await sender.send(receiver, 'small', { wait: '0' });
  await mesh.admin.messaging.eraseMessage({ id: filler.id });

  await expectBodies(receiver, [large, 'small']);
});

it('keeps spooled messages while the mesh is full, and refuses a live one', async () => {
  const [sender, receiver, other] = await Promise.all([titan, desktop, desktop].map(joinAgent));
  const redis = new Redis(mesh.redis.url);
  using _ = { [Symbol.dispose]: () => redis.disconnect() };
  await redis.setrange('filler', 40_000_000, 'x');
  const usedBytes = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))![1]);
  await redis.config('SET', 'maxmemory', Math.round(usedBytes / 0.95));
  await waitUntil(async () => {
    await other.pull();
    expect((await sender.send(other, 'live')).error?.reason).toBe('MESH_FULL');
  });
  const texts = ['1', '2', '3', '4', '5'];

  const sent = await sendOffline(() => Promise.all(texts.map((text) => sender.send(receiver, text))));
  await expectWaiting(sender, sent[4].id, /store is full/);
  await redis.del('filler');

  await expectBodies(receiver, texts);
  expect(await sender.pullBodies()).toEqual([]);
});
