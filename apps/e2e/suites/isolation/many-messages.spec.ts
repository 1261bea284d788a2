import { splitIntoBatches } from '@arda/domain';
import { DeliveryStatus, MessageType } from '@arda/proto';
import { connect } from '@arda/sdk';
import { TestService, waitUntil } from '@arda/testing';
import { readGrowingKeys, runShortLivedHost } from '../../src/api/baseline';
import { startScriptedMesh } from '../../src/api/scripted-mesh';
import { sendTogether } from '../../src/api/send-together';
import { SLOW, createRoom, startAgents, startMesh, trySend } from './scenario-setup';

it('accepts 200 simultaneous posts through two replicas, and delivers them in one order', async () => {
  await using mesh = await startScriptedMesh();
  await using replica = new TestService('messaging', mesh.services.messaging.env);
  const members = await startAgents(mesh, 50, 4);
  await createRoom(mesh, 'all', members);
  const addresses = [mesh.address, await replica.address];

  const posts = await Promise.all(
    members.map(async ({ host, handle }, index) => {
      using connection = connect({ address: addresses[index % 2]!, token: host.token, ...SLOW });
      return (await connection.messaging.sendMessage({ draft: { agent: handle, to: '#all', body: handle } }))
        .acceptance!;
    }),
  );

  const sortedPosts = posts.toSorted((a, b) => a.roomSequence - b.roomSequence);
  expect(sortedPosts.map(({ roomSequence }) => roomSequence)).toEqual(members.map((_, index) => index + 1));
  await waitUntil(() => members.every(({ messages }) => messages.length >= 199), SLOW);
  for (const [index, { messages }] of members.entries())
    expect(messages.map(({ id }) => id)).toEqual(
      sortedPosts.filter((post) => post !== posts[index]).map(({ id }) => id),
    );
});

it.each([
  ['tiny notes', MessageType.NOTE, 25_000],
  ['ended tasks', MessageType.TASK_REQUEST, 5_000],
])('does not let one host fill Redis with %s', async (_, type, total) => {
  await using mesh = await startMesh('16mb', { ARDA_MIN_RETENTION: '2s' });
  const [[reader, bystander], agents] = await Promise.all([
    mesh.agents('reader', 'bystander'),
    startAgents(mesh, 1, 1000),
  ]);
  const kept = await bystander.send(reader.address, 'kept');

  const refusalReasons = new Set<string | undefined>();
  let acceptedCount = 0;
  for (let round = 0; acceptedCount < total; round++) {
    const [sender, receiver] = [agents[round % 1000]!, agents[(round + 1) % 1000]!];
    // The host is refused until its records are old enough to be evicted.
    const ids = await waitUntil(async () => {
      const verdicts = await sendTogether(sender, Array(50).fill({ to: receiver.address, body: 'x', type }));
      for (const { refusal } of verdicts) refusalReasons.add(refusal?.reason);
      const acceptedIds = verdicts.flatMap(({ acceptance }) => acceptance?.id ?? []);
      return acceptedIds.length > 0 && acceptedIds;
    }, SLOW);
    acceptedCount += ids.length;
    if (type === MessageType.TASK_REQUEST)
      await sendTogether(
        receiver,
        ids.map((re) => ({ type: MessageType.RESULT, re, body: 'x' })),
      );
  }

  expect(refusalReasons).not.toContain('MESH_FULL');
  expect((await agents[0]!.host.api.messaging.getQuota({})).evictedRecordCount).toBeGreaterThan(0);
  expect(await bystander.getStatus(kept.id)).toMatchObject({ state: { status: DeliveryStatus.DELIVERED } });
});

it('evicts posts that have more receivers than one call to delivery can name', async () => {
  await using mesh = await startScriptedMesh({ env: { ARDA_QUOTA: '48MiB' } });
  const [members, [poster]] = await Promise.all([startAgents(mesh, 1, 999), mesh.agents('poster')]);
  await createRoom(mesh, 'all', [poster, ...members]);

  for (let count = 1; count <= 102; count++) {
    expect(await trySend(() => poster.send('#all', 'x'))).toBe('accepted');
    await waitUntil(() => members.at(-1)!.messages.length >= count - 20, SLOW);
  }
});

it('returns Redis to its baseline after 100 hosts and 1,000 agents have come and gone', async () => {
  await using mesh = await startScriptedMesh({ env: { ARDA_RETENTION: '5s', ARDA_OUTAGE_GRACE: '0' } });
  const baseline = await waitUntil(async () => {
    const lengths = await readGrowingKeys(mesh);
    return !Object.keys(lengths).some((key) => key.endsWith(':changes')) && lengths;
  });

  for (const batch of splitIntoBatches(Array(100).keys(), { count: 20 }))
    await Promise.all(batch.map(() => runShortLivedHost(mesh)));

  await waitUntil(async () => expect(await readGrowingKeys(mesh)).toEqual(baseline), SLOW);
});
