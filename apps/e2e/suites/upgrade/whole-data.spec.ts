// The real 0.2.0 stores one record of each kind. Each must read the same after the migration, and stay usable.
import { DeliveryStatus, MessageType, messaging, roster } from '@arda/proto';
import { ScriptedHost, waitUntil, startRedis } from '@arda/testing';
import { MixedMesh } from './mixed-mesh';
import { loadPreviousSdk } from './previous-clients';
import { listFormat2Keys, openStore } from './redis-keys';

const SETTINGS = {
  ARDA_RATE_LIMIT: '100000',
  ARDA_RATE_BURST: '100000',
  // Keeps 0.2.0's lent bodies unwritten. This release has no such setting, and must start with it.
  ARDA_CONFIRM_WAIT: '10m',
};
const STORING_SERVICES = ['messaging', 'delivery'];

const createBodies = (label, count, padding = 0) =>
  Array.from({ length: count }, (_, index) => `${label} ${index} \u2713${'x'.repeat(padding)}`);

/** Returns `value` as JSON, without the fields that depend on the state of a stream or that 0.2.0 lacks. */
function normalize(value) {
  const omittedFields = ['nextPageToken', 'assigneeStatus', 'assigneePresence', 'creator', 'bodyEvicted'];
  return JSON.parse(JSON.stringify(value, (key, field) => (omittedFields.includes(key) ? undefined : field)));
}

describe.each(['local', 'cluster'])('on a Redis of the kind %s', (kind) => {
  const resources = [];
  const ids = {};
  const messageIds = [];
  let mesh, store, sdk, previousApi, hosts, alice, bob, carol, dave, stranger, outsider, before;

  async function record(acceptance) {
    const { id } = await acceptance;
    messageIds.push(id);
    return id;
  }

  /** Sends `bodies` in one batch, which 0.2.0 stores as runs. Numbered keys give it families of ids. */
  async function sendBatch(from, to, bodies, keyPrefix) {
    const drafts = bodies.map((body, index) => ({
      agent: from.handle,
      to: to.address,
      body,
      idempotencyKey: keyPrefix ? `${keyPrefix}-${index}` : '',
    }));
    const requests = (async function* () {
      yield { drafts };
    })();
    const batchIds = [];
    for await (const { verdicts } of from.host.api.messaging.send(requests))
      for (const { acceptance } of verdicts) batchIds.push(await record(acceptance));
    return batchIds;
  }

  async function waitForStatus(messageId, status) {
    await waitUntil(async () => {
      const { deliveries } = await mesh.admin.delivery.getDelivery({ messageId });
      expect(deliveries[0].state.status).toBe(status);
    });
  }

  /** Reads everything through the public API, with 0.2.0's client. */
  async function readEverything() {
    const { messaging, delivery } = previousApi;
    const orReason = (call) => call.catch(({ reason }) => reason);
    const readEach = async (keys, read) =>
      Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await orReason(read(key))])));
    const deliveries = [];
    let pageToken = '';
    do {
      const page = await delivery.listDeliveries({ pageSize: 100, pageToken });
      deliveries.push(...page.deliveries);
      pageToken = page.nextPageToken;
    } while (pageToken);
    return normalize({
      messages: await readEach(messageIds, (id) => messaging.getMessage({ id, withBody: true })),
      threads: await readEach(Object.values(ids), (id) => messaging.listThread({ id })),
      deliveries: Object.fromEntries(deliveries.map((each) => [each.messageId + each.to.handle, each])),
      timelines: await readEach(Object.values(ids), async (messageId) =>
        (await delivery.getDelivery({ messageId })).deliveries.sort((a, b) =>
          a.to.handle.localeCompare(b.to.handle),
        ),
      ),
      tasks: await messaging.listTasks({ includeClosed: true }),
      openTasksOfBob: await messaging.listTasks({ partyHandle: bob.handle }),
      rooms: await messaging.listRooms({}),
      members: await readEach(['ops', 'private'], (room) => messaging.getRoom({ room })),
      transcripts: await readEach(['ops', 'private'], (room) => messaging.readRoom({ room })),
      counts: { ...(await delivery.getTraffic({})), minutes: undefined },
      // This release also records the reading of each body above.
      audit: (
        await Promise.all([messaging, delivery].map((service) => service.listAuditEvents({ pageSize: 1000 })))
      )
        .flatMap(({ events }) => events)
        .filter(({ action }) => !action.includes('.read')),
    });
  }

  async function storeNotes() {
    await sendBatch(alice, bob, createBodies('family', 35), 'family');
    ids.deflated = await record(alice.send(bob.address, 'deflated '.repeat(500)));
    ids.reply = await record(bob.send(alice.address, 'a reply', { re: ids.deflated }));
    await record(alice.send(bob.address, 'its reply', { re: ids.reply }));
    await record(alice.send(bob.address, 'y'.repeat(2 ** 20)));
    await expect(alice.send('@nobody', 'refused', { idempotencyKey: 'refused' })).rejects.toThrow();

    // Recalling and erasing the middle of a queued run splits it.
    await carol.pause();
    const queuedIds = await sendBatch(alice, carol, createBodies('queued', 20), 'queued');
    await waitForStatus(queuedIds[19], DeliveryStatus.QUEUED);
    await alice.cancel((ids.recalled = queuedIds[5]));
    await mesh.admin.messaging.eraseMessage({ id: (ids.erased = queuedIds[12]) });

    dave.outcome = DeliveryStatus.UNCERTAIN;
    ids.uncertain = await record(alice.send(dave.address, 'uncertain'));
    ids.requeued = await record(alice.send(dave.address, 'requeued'));
    await waitForStatus(ids.requeued, DeliveryStatus.UNCERTAIN);
    await waitUntil(() => expect(alice.notices.flatMap(({ about }) => about)).toContain(ids.requeued));
    dave.outcome = undefined;
    await mesh.admin.delivery.requeue({ messageId: ids.requeued });
    await waitUntil(() => expect(dave.bodies).toEqual(['uncertain', 'requeued', 'requeued']));

    ids.held = await record(stranger.send(bob.address, 'held'));
    ids.denied = await record(outsider.send(bob.address, 'denied'));
    await waitForStatus(ids.denied, DeliveryStatus.QUEUED);
    await mesh.admin.delivery.purge({ messageId: ids.denied, always: true });
    await waitUntil(() => expect(outsider.notices).toHaveLength(1));
  }

  async function storeTasks() {
    for (const [name, type] of [
      ['accepted', MessageType.ACK],
      ['done', MessageType.RESULT],
      ['rejected', MessageType.REJECT],
      ['stopping', MessageType.ACK],
    ]) {
      ids[name] = await record(alice.sendTask(bob.address, name, { deadline: { seconds: 86_400 } }));
      await waitForStatus(ids[name], DeliveryStatus.DELIVERED);
      await record(bob.answer(type, ids[name]));
    }
    await record(alice.send(bob.address, 'a note on a task', { re: ids.accepted }));
    ids.subtask = await record(bob.sendTask(carol.address, 'subtask', { parent: ids.accepted }));
    await alice.cancel(ids.stopping, { why: 'no longer needed' });
    await waitUntil(() => bob.messages.some(({ stop }) => stop));
  }

  async function storeRooms() {
    await alice.host.api.messaging.createRoom({ agent: alice.handle, room: 'ops' });
    for (const { host, handle } of [bob, carol])
      await host.api.messaging.joinRoom({ agent: handle, room: 'ops' });
    ids.post = await record(alice.send('#ops', 'a post'));
    await record(bob.send('#ops', 'a reply to a post', { re: ids.post }));
    await record(
      (await mesh.admin.messaging.postAsOperator({ room: 'ops', body: 'by the operator' })).acceptance,
    );
    const request = { agent: alice.handle, room: 'private' };
    await alice.host.api.messaging.createRoom({ ...request, policy: messaging.RoomPolicy.INVITE });
    await alice.host.api.messaging.inviteToRoom({ ...request, address: bob.address });
    await waitUntil(() => [alice, bob].every(({ bodies }) => bodies.includes('by the operator')));
    await waitUntil(() => expect(bob.notices.at(-1).body).toContain('private'));
  }

  /** Leaves the request of the open task as 0.2.0's retention does: stored, but in no outbox entry. */
  async function removeOutboxEntry(messageId) {
    const key = 'arda:{messaging}:outbox';
    const entries = await store.read((redis) => redis.xrange(key, '-', '+'));
    const [entryId] = entries.find(([, [, text]]) => text.includes(messageId));
    await store.read((redis) => redis.xdel(key, entryId));
  }

  /** Reads everything while no host is attached, since a restart of delivery ends their streams. */
  async function disconnectAndRead() {
    await waitUntil(async () => {
      const { deliveries } = await mesh.admin.delivery.listDeliveries({ status: DeliveryStatus.QUEUED });
      expect(deliveries.filter(({ to }) => to.handle === alice.handle)).toEqual([]);
    });
    for (const host of hosts) await host.sendAttachRequest({}).then(() => host.disconnect());
    await waitUntil(async () => expect((await carol.getStatus(ids.subtask)).state.reason).toMatch(/offline/));
    return readEverything();
  }

  beforeAll(async () => {
    sdk = loadPreviousSdk();
    const redis = await startRedis({ kind });
    resources.push(redis);
    resources.push((mesh = await MixedMesh.create(redis.url, SETTINGS)));
    store = await openStore(redis.url);
    await mesh.startReplicas('previous');
    previousApi = sdk.connect({ address: mesh.address, token: mesh.adminToken });
    const names = ['alice', 'bob', 'carol', 'dave', 'stranger', 'outsider'];
    hosts = await Promise.all(
      names.map((name, index) => ScriptedHost.enrol(mesh, name, index < 4 ? '' : name)),
    );
    [alice, bob, carol, dave, stranger, outsider] = await Promise.all(
      hosts.map((host, index) => host.join(names[index])),
    );

    await storeNotes();
    await storeTasks();
    await storeRooms();
    await removeOutboxEntry(ids.accepted);
    before = await disconnectAndRead();
    await mesh.stopReplicas('previous', [...STORING_SERVICES, 'naming']);
    await mesh.startReplicas('current', [...STORING_SERVICES, 'naming']);
  });
  afterAll(async () => {
    for (const host of hosts ?? []) host[Symbol.dispose]();
    previousApi?.close();
    store?.close();
    for (const resource of resources.reverse()) await resource[Symbol.asyncDispose]();
  });

  it('reads the same as before', async () => {
    expect(Object.values(before.messages).map(({ message }) => message?.id)).toEqual(messageIds);
    expect(before.messages[ids.done].message.body).toBe('done');
    expect(await readEverything()).toEqual(before);
  });

  it('leaves no key of format 2 but the fences, and logs the migration', async () => {
    expect(await listFormat2Keys(store)).toEqual([]);
    for (const { process } of mesh.replicas.filter(
      ({ release, name }) => release === 'current' && name !== 'naming',
    ))
      expect(process.stdout).toMatch(/migration started[^]*migration finished[^]*serving/);
  });

  it('carries on with queues, decisions, keys, tasks and rooms', async () => {
    dave.outcome = DeliveryStatus.DELIVERED;
    for (const host of hosts) await host.connect();
    await carol.resume();

    const queuedBodies = createBodies('queued', 20).filter((_, index) => index !== 5 && index !== 12);
    await waitUntil(() =>
      expect(carol.bodies).toEqual([
        ...queuedBodies,
        'subtask',
        'a post',
        'a reply to a post',
        'by the operator',
      ]),
    );
    await waitForStatus(ids.requeued, DeliveryStatus.DELIVERED);
    await mesh.admin.delivery.requeue({ messageId: ids.uncertain });
    await waitUntil(() => expect(dave.bodies.at(-1)).toBe('uncertain'));
    await mesh.admin.delivery.release({ messageId: ids.held });
    await waitUntil(() => expect(bob.bodies.at(-1)).toBe('held'));
    await waitForStatus((await outsider.send(bob.address, 'denied again')).id, DeliveryStatus.NOT_DELIVERED);

    const [body] = createBodies('family', 14).slice(-1);
    expect(await alice.send(bob.address, body, { idempotencyKey: 'family-13' })).toMatchObject({
      id: messageIds[13],
      duplicate: true,
    });
    await expect(alice.send('@nobody', 'refused', { idempotencyKey: 'refused' })).rejects.toMatchObject({
      replayed: true,
    });

    await bob.answer(MessageType.REJECT, ids.stopping);
    expect((await alice.getStatus(ids.stopping)).task.state).toBe(messaging.TaskState.REJECTED);
    await alice.cancel(ids.accepted, { force: true });
    await waitUntil(() => expect(carol.messages.at(-1)).toMatchObject({ stop: true, re: ids.subtask }));

    await bob.host.api.messaging.joinRoom({ agent: bob.handle, room: 'private' });
    await alice.send('#ops', 'the fourth post');
    await waitUntil(() =>
      expect(carol.messages.at(-1)).toMatchObject({ body: 'the fourth post', roomSequence: 4 }),
    );
  });
});

it('delivers an outbox that 0.2.0 had not drained, with its lent bodies, and reports its unread failures', async () => {
  await using redis = await startRedis({ kind: 'local' });
  await using mesh = await MixedMesh.create(redis.url, SETTINGS);
  const store = await openStore(redis.url);
  using _store = { [Symbol.dispose]: () => store.close() };
  await mesh.startReplicas('previous');
  using source = await ScriptedHost.enrol(mesh, 'source');
  using target = await ScriptedHost.enrol(mesh, 'target');
  const [sender, receiver] = [await source.join('sender'), await target.join('receiver')];
  const { Client } = loadPreviousSdk();
  const { secret } = await mesh.admin.roster.createToken({ name: 'tool', scopes: [roster.Scope.SEND] });
  using tool = new Client({ address: mesh.address, token: secret });
  await source.api.messaging.createRoom({ agent: sender.handle, room: 'ops' });
  await target.api.messaging.joinRoom({ agent: receiver.handle, room: 'ops' });
  receiver.outcome = undefined;
  const failed = await sender.send(receiver.address, 'fails');
  await waitUntil(() => expect(receiver.bodies).toEqual(['fails']));

  // The receiver confirms nothing, so delivery keeps these bodies in memory only, and messaging's outbox waits.
  const inFlightBodies = createBodies('lent', 20, 8000);
  await Promise.all(inFlightBodies.map((body) => tool.send(receiver.address, body)));
  await waitUntil(async () => {
    const key = `arda:{delivery-${parseInt(target.id.slice(-1), 16)}}:records`;
    expect((await store.read((client) => client.hvals(key))).join()).toContain('bodyLent');
  });
  await sender.send(receiver.address, 'before the post');
  await sender.send('#ops', 'a pending post');
  await sender.sendTask(receiver.address, 'after the post');
  await mesh.stopReplicas('previous', ['messaging'], 'SIGKILL');
  await target.sendAttachRequest({
    outcomes: [{ messageId: failed.id, handle: receiver.handle, status: DeliveryStatus.UNCERTAIN }],
  });
  await mesh.stopReplicas('previous', ['delivery'], 'SIGKILL');

  await mesh.startReplicas('current', STORING_SERVICES);
  receiver.messages.length = 0;
  receiver.outcome = DeliveryStatus.DELIVERED;
  await Promise.all([source.connect(), target.connect()]);

  await waitUntil(() =>
    expect(receiver.bodies).toEqual([
      ...inFlightBodies,
      'before the post',
      'a pending post',
      'after the post',
    ]),
  );
  await waitUntil(() => expect(sender.notices.map(({ about }) => about)).toEqual([[failed.id]]));
});
