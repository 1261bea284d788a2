import { LIMITS } from '@arda/domain';
import { MessageType } from '@arda/proto';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { readUsedMemory } from '../../src/api/mesh-inspection';
import type { ScriptedMesh } from '../../src/api/scripted-mesh';
import { withRedis } from '../../src/stored-data/redis-dump';
import { SLOW, createRoom, startAgents, startMesh, trySend } from './scenario-setup';

const MIB = 1024 * 1024;
const LARGE_BODY = 'x'.repeat(LIMITS.bodyBytes);

async function expectNoteToArrive(mesh: ScriptedMesh) {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  await sender.send(receiver.address, LARGE_BODY);
  await waitUntil(() => receiver.messages.length === 1);
}

/** Returns the only connected member of a room that also has four agents on each of `hostCount` offline hosts. */
async function createOfflineRoom(mesh: ScriptedMesh, hostCount: number): Promise<ScriptedAgent> {
  const [members, [poster]] = await Promise.all([startAgents(mesh, hostCount, 4), mesh.agents('poster')]);
  await createRoom(mesh, 'all', [poster, ...members]);
  for (const { host } of members) host.disconnect();
  return poster;
}

const waitUntilQueued = (mesh: ScriptedMesh, count: number) =>
  waitUntil(async () => expect((await mesh.admin.delivery.getTraffic({})).queued).toBe(count), SLOW);

it('lets 53 posts of 1 MiB to 200 offline members stop no other sender', async () => {
  await using mesh = await startMesh('1gb');
  const poster = await createOfflineRoom(mesh, 50);

  const outcomes = [];
  for (let count = 0; count < 53; count++)
    outcomes.push(await trySend(() => poster.send('#all', LARGE_BODY)));

  expect(new Set(outcomes)).toEqual(new Set(['accepted', 'QUOTA_EXCEEDED']));
  await waitUntilQueued(mesh, outcomes.indexOf('QUOTA_EXCEEDED') * 200);
  expect(await readUsedMemory(mesh)).toBeLessThan(320 * MIB);
  await expectNoteToArrive(mesh);
});

it.each(['expire', 'are in a deleted room', 'are from a revoked host'])(
  'evicts the posts to offline members once they %s',
  async (ending) => {
    await using mesh = await startMesh('1gb', { ARDA_OUTAGE_GRACE: '0' });
    const poster = await createOfflineRoom(mesh, 3);
    for (let count = 0; count < 10; count++) await poster.send('#all', LARGE_BODY);
    await waitUntilQueued(mesh, 10 * 12);
    expect(await readUsedMemory(mesh)).toBeGreaterThan(20 * MIB);

    if (ending === 'expire') {
      // The timers are stored with the messages, so the day is skipped by making them due.
      Object.assign(mesh.services.delivery.env, { ARDA_MESSAGE_LIFE: '1s' });
      await mesh.services.delivery.restart();
      await withRedis(mesh.redis.url, async (redis) => {
        for (const key of await redis.keys('*:mailbox-expiries'))
          await redis.zunionstore(key, 1, key, 'WEIGHTS', 0);
      });
    } else if (ending === 'are in a deleted room') await mesh.admin.messaging.deleteRoom({ room: 'all' });
    else await mesh.admin.roster.revokeHost({ host: poster.host.name });
    await withRedis(mesh.redis.url, (redis) => redis.config('SET', 'maxmemory', '16mb'));

    await waitUntil(async () => expect(await readUsedMemory(mesh)).toBeLessThan(12 * MIB), SLOW);
    await waitUntil(() => expectNoteToArrive(mesh));
  },
);

it('never lets delivered notes of 1 MiB use up the quota', async () => {
  await using mesh = await startMesh('4gb');
  const [senders, [reader]] = await Promise.all([startAgents(mesh, 1, 6), mesh.agents('reader')]);
  let receivedCount = 0;
  reader.onMessages = ({ length }) => void (receivedCount += length);

  for (let count = 0; count < 270; count++)
    await senders[count % senders.length]!.send(reader.address, LARGE_BODY);

  await waitUntil(() => receivedCount === 270, SLOW);
  const quota = await senders[0]!.host.api.messaging.getQuota({});
  expect(quota).toMatchObject({ quotaBytes: 256 * MIB, near: false });
  expect(quota.evictedBodyCount).toBeGreaterThanOrEqual(15);
});

it('refuses results of 1 MiB once they fill a Redis of 64 MB, and lets every task end', async () => {
  await using mesh = await startMesh('64mb');
  const [requesters, assignees] = await Promise.all([startAgents(mesh, 8, 1), startAgents(mesh, 8, 1)]);
  const tasks: { assignee: ScriptedAgent; id: string }[] = [];
  for (let count = 0; count < 160; count++) {
    const assignee = assignees[count % 8]!;
    tasks.push({ assignee, id: (await requesters[count % 8]!.sendTask(assignee.address, 'work')).id });
  }
  for (const { host } of requesters) host.disconnect();

  const outcomes = new Set();
  for (const { assignee, id } of tasks) {
    const outcome = await trySend(() => assignee.answer(MessageType.RESULT, id, LARGE_BODY));
    outcomes.add(outcome);
    if (outcome !== 'accepted') await assignee.answer(MessageType.RESULT, id, 'too large to send');
  }

  expect(outcomes).toEqual(new Set(['accepted', 'MESH_FULL']));
  expect((await mesh.admin.messaging.listTasks({})).openTotal).toBe(0);
  await waitUntilQueued(mesh, 160);
  // All 160 results would take 400 MiB.
  expect(await readUsedMemory(mesh)).toBeLessThan(72 * MIB);
  for (const { host } of requesters) await host.connect();
  await waitUntil(() => requesters.every(({ messages }) => messages.length === 20), SLOW);
});
