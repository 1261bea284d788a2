// Full disks, an unavailable blob service, and many or concurrent transfers.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeliveryStatus, roster } from '@arda/proto';
import { downloadAttachment, uploadContent } from '@arda/sdk';
import { createEmptyEnvironment, waitUntil } from '@arda/testing';
import {
  MIB,
  createFile,
  expectReason,
  sendFile,
  startAttachmentFixture,
} from '../../src/attachments/fixture';

const environment = createEmptyEnvironment();
const mountPoints: string[] = [];

function mountDisk(name: string, sizeMib: number): string {
  const directory = join(environment.directory, name);
  mkdirSync(directory);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${sizeMib}m`, 'tmpfs', directory]);
  mountPoints.push(directory);
  return directory;
}

const orphan = createFile(10);
let fixture, mesh, disk;
beforeAll(async () => {
  disk = mountDisk('blobs', 12);
  const orphanPath = join(disk, orphan.sha256.slice(0, 2), `${orphan.sha256}.${'0'.repeat(16)}`);
  mkdirSync(join(orphanPath, '..'));
  writeFileSync(orphanPath, orphan.data);
  utimesSync(orphanPath, 0, 0);
  fixture = await startAttachmentFixture({
    env: { ARDA_BLOB_DIRECTORY: disk, ARDA_BLOB_MIN_FREE: '1MiB', ARDA_RATE_BURST: '1000' },
  });
  mesh = fixture.mesh;
});
afterAll(async () => {
  await fixture?.[Symbol.asyncDispose]();
  for (const directory of mountPoints) execFileSync('umount', ['--lazy', directory]);
  await environment[Symbol.asyncDispose]();
});

it('deletes old content that has no record', async () => {
  await waitUntil(async () => expect(await fixture.storage.getStoredBytes(orphan.sha256)).toBe(0));
});

it("evicts delivered files for the mesh's disk, and then refuses an upload and loses nothing", async () => {
  const [sender, other, receiver, absent] = await mesh.agents('sender', 'other', 'receiver', 'absent');
  await absent.pause();
  const delivered = await sendFile(sender, receiver.address, createFile(6 * MIB));
  await waitUntil(
    async () => (await sender.getStatus(delivered.messageId)).state?.status === DeliveryStatus.DELIVERED,
  );
  const waiting = await sendFile(other, absent.address, createFile(6 * MIB));
  const excess = createFile(6 * MIB);

  await expect(uploadContent(sender.host.api, excess.data, excess.attachment)).rejects.toMatchObject({
    reason: 'MESH_FULL',
    message: expect.stringContaining('disk for attachments'),
  });

  await expectReason(fixture.downloadHash(receiver.host.api, delivered), 'ATTACHMENT_EVICTED');
  expect(await fixture.downloadHash(absent.host.api, waiting)).toBe(waiting.sha256);
  await mesh.admin.messaging.eraseMessage({ id: waiting.messageId });
});

it('discards an upload during which the disk fills, and takes it once there is space', async () => {
  const { api } = await mesh.host();
  const file = createFile(3 * MIB);
  const fillerPath = join(disk, 'filler');
  async function* fillDisk(requests) {
    for await (const request of requests) {
      if (request.offset === MIB)
        expect(() => writeFileSync(fillerPath, Buffer.alloc(13 * MIB))).toThrow('ENOSPC');
      yield request;
    }
  }
  const upload = (requests, options) => api.blob.upload(fillDisk(requests), options);

  await expectReason(uploadContent({ ...api, blob: { upload } }, file.data, file.attachment), 'MESH_FULL');

  expect(await fixture.storage.getStoredBytes(file.sha256)).toBe(0);
  rmSync(fillerPath);
  await uploadContent(api, file.data, file.attachment);
});

it("reports a receiver's full disk, leaves no file there, and keeps the attachment", async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  const attachment = await sendFile(sender, receiver.address, createFile(2 * MIB));
  const directory = mountDisk('downloads', 1);

  await expectReason(downloadAttachment(receiver.host.api, attachment, join(directory, 'file')), 'DISK_FULL');

  expect(readdirSync(directory)).toEqual([]);
  expect(await fixture.downloadHash(receiver.host.api, attachment)).toBe(attachment.sha256);
});

it('passes other messages and repeated keys while the blob service is down, and then sends the file', async () => {
  const [receiver] = await mesh.agents('receiver');
  const tool = await mesh.tool('builder');
  const sendAttached = (key) =>
    tool.send(receiver.address, key, { key, attachments: [{ name: 'log', data: Buffer.from(key) }] });
  await sendAttached('before');
  const unblock = mesh.internalFaults.block({ method: 'Retain' });

  const sending = sendAttached('during');
  await expectReason(
    tool.mesh.messaging.sendMessage({
      draft: { to: receiver.address, body: 'raw', attachments: [orphan.attachment] },
    }),
    'UNAVAILABLE',
  );
  await tool.send(receiver.address, 'plain');
  expect(await sendAttached('before')).toMatchObject({ duplicate: true });
  unblock();
  await sending;

  await waitUntil(() => expect(receiver.bodies).toEqual(['before', 'plain', 'during']));
});

it('completes more concurrent transfers than a token may have open, also of one file', async () => {
  const [receiver] = await mesh.agents('receiver');
  const tool = await mesh.tool('parallel');
  const shared = createFile(MIB);
  const files = Array.from({ length: 20 }, (_, index) => (index % 2 === 0 ? shared : createFile(1000)));

  const hashes = await Promise.all(
    files.map(async ({ source, attachment }) => {
      const { id } = await tool.send(receiver.address, 'text', { attachments: [source] });
      return fixture.downloadHash(receiver.host.api, { ...attachment, messageId: id });
    }),
  );

  expect(hashes).toEqual(files.map(({ sha256 }) => sha256));
});

it('splits batches whose lists of attachments would exceed a frame', async () => {
  const [receiver] = await mesh.agents('receiver');
  await receiver.pause();
  const tool = await mesh.tool('bulk');
  const data = Buffer.from('x');
  const attachments = Array.from({ length: 20 }, (_, index) => ({ name: `${index}`.padEnd(255, 'x'), data }));
  const { id } = await tool.send(receiver.address, 'first', { attachments });

  await Promise.all(
    Array.from({ length: 700 }, () => tool.send(receiver.address, 'next', { attachments, re: id })),
  );
  await receiver.resume();

  await waitUntil(() => expect(receiver.messages).toHaveLength(701), { timeoutMs: 60_000 });
  const { messages, nextPageToken } = await tool.mesh.messaging.listThread({ id, pageSize: 1000 });
  expect([messages.length > 0, nextPageToken !== '']).toEqual([true, true]);
});

it("lets a manager's erasure reach only its own owner's copies", async () => {
  const file = createFile(10);
  const sendWithin = async (owner) => {
    const host = await mesh.host('host', owner);
    const [sender, receiver] = [await host.join('sender'), await host.join('receiver')];
    return { api: host.api, attachment: await sendFile(sender, receiver.address, file) };
  };
  const [erased, sameOwner, otherOwner] = [
    await sendWithin('team-a'),
    await sendWithin('team-a'),
    await sendWithin('team-b'),
  ];
  const manager = await mesh.tool('manager', { owner: 'team-a', scopes: [roster.Scope.MANAGE] });

  await manager.mesh.messaging.eraseMessage({ id: erased.attachment.messageId });

  await expectReason(fixture.downloadHash(sameOwner.api, sameOwner.attachment), 'ATTACHMENT_ERASED');
  expect(await fixture.downloadHash(otherOwner.api, otherOwner.attachment)).toBe(file.sha256);
  expect(await fixture.storage.getStoredBytes(file.sha256)).toBe(10);
});
