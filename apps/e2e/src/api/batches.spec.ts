import { connect as connectHttp2 } from 'node:http2';
import { LIMITS, deriveHostMessageId } from '@arda/domain';
import { DeliveryStatus, MessageType, toDuration } from '@arda/proto';
import { waitUntil } from '@arda/testing';
import fc from 'fast-check';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';
import { sendTogether } from './send-together';

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh({ env: { ARDA_RATE_LIMIT: '100000', ARDA_RATE_BURST: '100000' } });
});
afterAll(() => mesh[Symbol.asyncDispose]());

it('gives each receiver its notes once, whole and in order, however batches overlap and repeat', async () => {
  const [from, ...receivers] = await mesh.agents('from', 'left', 'right');
  const note = fc.record({
    to: fc.nat(1),
    body: fc.string({ unit: 'grapheme', minLength: 1, maxLength: 20 }),
  });
  const batches = fc.array(fc.tuple(fc.nat(150), fc.integer({ min: 1, max: 200 })), {
    minLength: 1,
    maxLength: 4,
  });
  const samples = fc.sample(fc.tuple(fc.array(note, { minLength: 300, maxLength: 400 }), batches), {
    seed: 8,
    numRuns: 8,
  });
  for (const [round, [notes, windows]] of samples.entries()) {
    const drafts = notes.map(({ to, body }, index) => ({
      idempotencyKey: `${round}-${index}`,
      to: receivers[to].address,
      body: `${index} ${body}`,
    }));
    const sent = new Map<string, (typeof drafts)[number]>();
    for (const [start, count] of windows) {
      const batch = drafts.slice(start, start + count);
      const verdicts = await sendTogether(from, batch);
      expect(verdicts.map(({ acceptance }) => [acceptance?.id, acceptance?.duplicate])).toEqual(
        batch.map(({ idempotencyKey: key }) => [deriveHostMessageId(from.host.id, key), sent.has(key)]),
      );
      for (const draft of batch) sent.set(draft.idempotencyKey, draft);
    }
    for (const receiver of receivers) {
      await from.send(receiver.address, 'end');
      await waitUntil(() => receiver.bodies.at(-1) === 'end');
      const due = [...sent.values()].filter(({ to }) => to === receiver.address).map(({ body }) => body);
      expect(receiver.messages.splice(0).map(({ body }) => body)).toEqual([...due, 'end']);
    }
  }
});

it('recalls and erases one note of a batch, and leaves its neighbours whole', async () => {
  const [from, to] = await mesh.agents('hasty', 'patient');
  await to.pause();
  const bodies = ['ä first', 'recalled', 'middle 日本', 'erased', 'last'];
  const verdicts = await sendTogether(
    from,
    bodies.map((body) => ({ to: to.address, body })),
  );
  const ids = verdicts.map(({ acceptance }) => acceptance?.id ?? '');
  await from.cancel(ids[1]);
  await mesh.admin.messaging.eraseMessage({ id: ids[3] });
  await to.resume();

  const { DELIVERED, RECALLED, NOT_DELIVERED } = DeliveryStatus;
  await waitUntil(async () => {
    const statuses = await Promise.all(ids.map((id) => from.getStatus(id)));
    expect(statuses.map(({ state, message }) => [state?.status, message?.body])).toEqual([
      [DELIVERED, 'ä first'],
      [RECALLED, 'recalled'],
      [DELIVERED, 'middle 日本'],
      [NOT_DELIVERED, ''],
      [DELIVERED, 'last'],
    ]);
  });
  expect(to.bodies).toEqual(['ä first', 'middle 日本', 'last']);
});

async function queueRun(count: number) {
  const [from, to] = await mesh.agents('from', 'to');
  await to.pause();
  const verdicts = await sendTogether(
    from,
    Array.from({ length: count }, (_, index) => ({
      idempotencyKey: `run-${index}`,
      to: to.address,
      body: 'abc',
    })),
  );
  const ids = verdicts.map(({ acceptance }) => acceptance?.id ?? '');
  await waitUntil(() => from.host.receipts.has(ids[count - 1]));
  return { from, to, ids };
}

it("gives a note its own status while its run's other notes part from it", async () => {
  const { to, ids } = await queueRun(60);
  const seen = new Set<string>();
  let splitting = true;
  const readers = [1, 2, 3].map(async () => {
    while (splitting) {
      const { deliveries } = await mesh.admin.delivery.getDelivery({ messageId: ids[59] });
      seen.add(`${DeliveryStatus[deliveries[0].state!.status]} ${deliveries[0].bodyBytes}`);
    }
  });
  for (const messageId of ids.slice(0, 59))
    await to.host.sendAttachRequest({ outcomes: [{ messageId, handle: to.handle }] });
  splitting = false;
  await Promise.all(readers);
  expect([...seen]).toEqual(['QUEUED 3']);
});

it('lists each note of a run once and in order, though the run is split between pages', async () => {
  const { from, to, ids } = await queueRun(30);
  const listed: string[] = [];
  const recalls = [[2, 10, 11, 26], [17], [5, 14]];
  let pageToken = '';
  do {
    const page = await to.host.api.delivery.listDeliveries({ incomingOnly: true, pageSize: 4, pageToken });
    listed.push(...page.deliveries.map(({ messageId }) => messageId));
    pageToken = page.nextPageToken;
    for (const index of recalls.shift() ?? []) await from.cancel(ids[index]);
  } while (pageToken);
  expect(listed).toEqual(ids.toReversed());
});

it('tells of refused spooled mail in one notice, and only once', async () => {
  const [from] = await mesh.agents('spooler');
  const drafts = ['a', 'b', 'c'].map((key) => ({ idempotencyKey: key, to: '@nobody', body: key }));
  const spooled = drafts.map((draft) => ({ ...draft, spooledFor: toDuration(1000) }));
  await sendTogether(from, drafts.slice(0, 1));
  await sendTogether(from, spooled);
  await sendTogether(from, [...spooled.slice(0, 2), { ...spooled[0], idempotencyKey: 'd' }]);

  const getIds = (...keys: string[]) => keys.map((key) => deriveHostMessageId(from.host.id, key));
  await waitUntil(() =>
    expect(from.notices.map(({ about }) => about)).toEqual([getIds('a', 'b', 'c'), getIds('d')]),
  );
});

it('lets a client have a whole batch under way', async () => {
  const session = connectHttp2(`http://${await mesh.services.messaging.address}`);
  try {
    session
      .request({
        ':method': 'POST',
        ':path': '/grpc.health.v1.Health/Check',
        'content-type': 'application/grpc',
      })
      .on('error', () => undefined);
    await waitUntil(() => expect(session.remoteSettings.initialWindowSize).toBe(LIMITS.flowWindowBytes));
  } finally {
    session.destroy();
  }
});

it('finds for each draft of a batch the other party of what it follows, and the room that it may mean', async () => {
  const [from, ...requesters] = await mesh.agents('from', 'left', 'right');
  await mesh.admin.messaging.createRoom({ room: 'lobby', asOperator: true });
  const drafts: Partial<messaging.Draft>[] = [];
  const expected: unknown[] = [];
  for (let index = 0; index < 6; index++) {
    const requester = requesters[index % 2];
    // Together their bodies are more than messaging reads at once.
    const { id: re } = await requester.sendTask(from.address, 'x'.repeat(LIMITS.bodyBytes));
    drafts.push({ re }, { to: index === 3 ? 'lobby' : `nobody-${index}` }, { re, type: MessageType.ACK });
    expected.push(requester.handle, index === 3 ? ['#lobby'] : [], requester.handle);
  }

  const verdicts = await sendTogether(
    from,
    drafts.map((draft) => ({ ...draft, body: 'text' })),
  );

  expect(verdicts.map(({ acceptance, refusal }) => acceptance?.to?.handle ?? refusal?.choices)).toEqual(
    expected,
  );
});

it("answers a stream's batches up to one that fails, and stores none of those behind it", async () => {
  const [from, to] = await mesh.agents('eager', 'calm');
  async function* requests() {
    for (const [body, idempotencyKey] of [['before'], ['bad', 'k'.repeat(5000)], ['behind']])
      yield { drafts: [{ agent: from.handle, to: to.address, body, idempotencyKey }] };
  }
  const responses = from.host.api.messaging.send(requests())[Symbol.asyncIterator]();

  expect((await responses.next()).value.verdicts).toMatchObject([{ acceptance: { duplicate: false } }]);
  await expect(responses.next()).rejects.toMatchObject({ reason: 'INVALID_ARGUMENT' });
  await from.send(to.address, 'end');
  await waitUntil(() => expect(to.bodies).toEqual(['before', 'end']));
});

it("leaves the rest of a daemon's slow batch to its next batch", async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  await mesh.admin.messaging.createRoom({ room: 'slow', asOperator: true });
  for (const { address } of [sender, receiver])
    await mesh.admin.messaging.addRoomMember({ room: 'slow', address });
  const retryPolicy = { blockedReceivers: [] };
  const drafts = ['#slow', receiver.address].map((to) => ({ to, body: to, retryPolicy }));
  const { child } = mesh.services.delivery.process;

  // The batch waits a second for its receiver's capacity.
  child.kill('SIGSTOP');
  const verdicts = await sendTogether(sender, drafts).finally(() => child.kill('SIGCONT'));

  expect(verdicts).toMatchObject([{ acceptance: { roomSequence: 1 } }]);
  await sendTogether(sender, drafts.slice(1));
  await waitUntil(() => expect(receiver.bodies).toEqual(['#slow', receiver.address]));
});
