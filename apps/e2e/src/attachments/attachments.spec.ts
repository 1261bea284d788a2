import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { MessageType, roster, toDuration } from '@arda/proto';
import { uploadContent } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import {
  createFile,
  expectReason,
  sendFile,
  startAttachmentFixture,
  type AttachmentFixture,
} from './fixture';
import { STORAGE_TEST_ENV, defineStorageTests } from './storage-tests';

let fixture: AttachmentFixture;
beforeAll(async () => {
  fixture = await startAttachmentFixture({ env: STORAGE_TEST_ENV });
});
afterAll(() => fixture[Symbol.asyncDispose]());

describe('in a directory', () => defineStorageTests(() => fixture));

it("returns a result's files to the requester, and shows a reading token none of their names", async () => {
  const { mesh, createDirectory, downloadHash } = fixture;
  const [requester, assignee] = [await mesh.tool('requester'), await mesh.tool('assignee')];
  const [input, patch] = [createFile(100, 'private-input'), createFile(100, 'private-patch')];
  const { id } = await requester.handOver('assignee@api', 'fix it', { attachments: [input.source] });
  const { message } = (await assignee.inbox().next()).value!;
  expect(message.body).toBe('fix it');
  const result = requester.result(id);
  await assignee.answer(id, 'result', 'done', { attachments: [patch.source, ...message.attachments] });

  const { attachments } = await result;
  for (const [index, { data }] of [patch, input].entries()) {
    const path = join(createDirectory(), 'saved');
    await requester.download(attachments[index]!, path);
    expect(readFileSync(path)).toEqual(data);
  }
  const reader = await mesh.tool('reader', { scopes: [roster.Scope.READ] });
  const views = [
    await reader.status(id),
    await reader.mesh.messaging.listThread({ id }),
    await Readable.from(reader.watchTask(id)).toArray(),
  ];
  expect(JSON.stringify(await requester.mesh.messaging.listThread({ id }))).toContain('private-patch');
  expect(JSON.stringify(views)).not.toContain('private-');
  await expectReason(downloadHash(reader.mesh, attachments[0]!), 'WRONG_SCOPE');
});

it('keeps the files of a held or denied message from its receiver, and audits an admin who reads them', async () => {
  const { mesh, downloadHash } = fixture;
  const sender = await (await mesh.host('outside', 'other')).join('sender');
  const [receiver] = await mesh.agents('receiver');
  const tool = await mesh.tool('inbox');
  for (const [address, api, agents] of [
    [receiver.address, receiver.host.api, ['', receiver.handle]],
    ['inbox@api', tool.mesh, ['']],
  ] as const) {
    const [denied, released] = [
      await sendFile(sender, address, createFile(10)),
      await sendFile(sender, address, createFile(10)),
    ];
    for (const agent of agents) await expectReason(downloadHash(api, released, agent), 'UNKNOWN_MESSAGE');

    await api.delivery.release({ messageId: released.messageId });
    await api.delivery.purge({ messageId: denied.messageId });

    expect(await downloadHash(api, released)).toBe(released.sha256);
    await expectReason(downloadHash(api, denied), 'UNKNOWN_MESSAGE');
    expect(await downloadHash(mesh.admin, denied)).toBe(denied.sha256);
    expect((await mesh.admin.messaging.listAuditEvents({ actionPrefix: 'blob.' })).events[0]).toMatchObject({
      actor: 'admin',
      action: 'blob.read',
      subject: denied.messageId,
    });
  }
});

it("gives a post's files to the room's members, also to a later one, and to nobody else", async () => {
  const { mesh, downloadHash } = fixture;
  const [poster, member, latecomer] = await mesh.agents('poster', 'member', 'latecomer');
  await poster.host.api.messaging.createRoom({ agent: poster.handle, room: 'files' });
  await member.host.api.messaging.joinRoom({ agent: member.handle, room: 'files' });
  const attachment = await sendFile(poster, '#files', createFile(10));

  await waitUntil(() => expect(member.messages).toMatchObject([{ attachments: [attachment] }]));
  expect(await downloadHash(member.host.api, attachment)).toBe(attachment.sha256);
  await expectReason(downloadHash(latecomer.host.api, attachment, latecomer.handle), 'UNKNOWN_MESSAGE');
  await latecomer.host.api.messaging.joinRoom({ agent: latecomer.handle, room: 'files' });
  const { posts } = await latecomer.host.api.messaging.readRoom({ agent: latecomer.handle, room: 'files' });
  expect(await downloadHash(latecomer.host.api, posts[0]!.attachments[0]!, latecomer.handle)).toBe(
    attachment.sha256,
  );
});

it('refuses names that could choose a directory or collide, and a 21st file', async () => {
  const [sender, receiver] = await fixture.mesh.agents('sender', 'receiver');
  const file = createFile(10);
  await uploadContent(sender.host.api, file.data, file.attachment);
  const send = (names: string[]) =>
    sender.send(receiver.address, 'text', {
      attachments: names.map((name) => ({ ...file.attachment, name })),
    });
  const listNames = (length: number) => Array.from({ length }, (_, index) => `${index}`);
  const invalidNames = [
    '../x',
    '/etc/x',
    'a\\b',
    '..',
    '.',
    '',
    'a\nb',
    'a\0b',
    '\u001b[2J',
    'a\u202eb',
    'é'.repeat(128),
  ];

  for (const names of [
    ...invalidNames.map((name) => [name]),
    ['a', 'A'],
    ['\u00e9', 'e\u0301'],
    listNames(21),
  ])
    await expectReason(send(names), 'INVALID_ATTACHMENT');
  await expect(send(['../x'])).rejects.toThrow('got "../x"');

  await send([...listNames(17), '.env', '..x', 'x'.repeat(255)]);
  await waitUntil(() => expect(receiver.messages.map(({ attachments }) => attachments.length)).toEqual([20]));
});

it('counts the attachments as part of what an idempotency key identifies', async () => {
  const [receiver] = await fixture.mesh.agents('receiver');
  const tool = await fixture.mesh.tool('repeater');
  const [{ source }, other] = [createFile(10), createFile(10)];
  const send = (attachments) => tool.send(receiver.address, 'text', { key: 'key', attachments });
  const { id } = await send([source]);

  expect(await send([source])).toMatchObject({ id, duplicate: true });
  for (const changed of [[], [other.source], [{ ...source, name: 'renamed' }]])
    await expect(send(changed)).rejects.toMatchObject({
      reason: 'KEY_REUSED',
      message: expect.stringContaining('`attachments`'),
    });
});

it("defers a daemon's draft until its file is uploaded, and only its receiver's later drafts with it", async () => {
  const [sender, receiver, other] = await fixture.mesh.agents('sender', 'receiver', 'other');
  const file = createFile(10);
  const drafts = [
    { to: receiver.address, body: 'first', attachments: [file.attachment] },
    { to: receiver.address, body: 'second' },
    { to: other.address, body: 'third' },
    { to: 'nobody', body: 'fourth', attachments: [file.attachment] },
  ].map((draft) => ({
    ...draft,
    agent: sender.handle,
    idempotencyKey: draft.body,
    retryPolicy: {},
    type: MessageType.NOTE,
  }));
  async function sendBatch() {
    const responses = sender.host.api.messaging.send(Readable.from([{ drafts }]));
    const { value } = await responses[Symbol.asyncIterator]().next();
    return value.verdicts.map(({ refusal, blockedReceiver }) =>
      [refusal?.reason, blockedReceiver].join(' ').trim(),
    );
  }

  expect(await sendBatch()).toEqual([
    `UNKNOWN_ATTACHMENT ${receiver.handle}`,
    `OUT_OF_ORDER ${receiver.handle}`,
    '',
    'UNKNOWN_NAME',
  ]);
  await uploadContent(sender.host.api, file.data, file.attachment);
  expect(await sendBatch()).toEqual(['', '', '', 'UNKNOWN_NAME']);
  await waitUntil(() => expect(receiver.bodies).toEqual(['first', 'second']));
});

it('sends a notice for a spooled draft whose daemon has given up its upload', async () => {
  const [sender, receiver] = await fixture.mesh.agents('sender', 'receiver');
  const draft = {
    idempotencyKey: 'key',
    spooledFor: toDuration(10),
    attachments: [createFile(10).attachment],
  };

  await expectReason(sender.send(receiver.address, 'text', draft), 'UNKNOWN_ATTACHMENT');

  await waitUntil(() =>
    expect(sender.notices).toMatchObject([{ body: expect.stringContaining('file.bin') }]),
  );
});

it('lists the files in the body for a client that does not read attachments', async () => {
  const [sender, receiver] = await fixture.mesh.agents('sender', 'receiver');
  await receiver.host.connect({ readsAttachments: undefined });

  await sendFile(sender, receiver.address, createFile(10, 'fix.patch'));
  await sender.send(receiver.address, 'plain');

  await waitUntil(() =>
    expect(receiver.bodies).toEqual([
      expect.stringMatching(/^see the file\n\n.*not downloaded.*"fix.patch" \(10 bytes\)/),
      'plain',
    ]),
  );
});
