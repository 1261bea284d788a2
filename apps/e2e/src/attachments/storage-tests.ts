import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS, type ArdaError } from '@arda/domain';
import { DeliveryStatus, MessageType, type Attachment } from '@arda/proto';
import { downloadAttachment, uploadContent, type Connection } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import { expect, it } from '@jest/globals';
import {
  MIB,
  createFile,
  expectReason,
  flipByte,
  sendFile,
  uploadStart,
  type AttachmentFixture,
} from './fixture';

/** The settings that the tests of `defineStorageTests` need. */
export const STORAGE_TEST_ENV = { ARDA_BLOB_MAX_SIZE: '6MiB', ARDA_BLOB_QUOTA: '12MiB' };

/** Defines the tests that every kind of storage must pass. */
export function defineStorageTests(getFixture: () => AttachmentFixture): void {
  it('carries files of every boundary size exactly', async () => {
    const { mesh, downloadHash, createDirectory } = getFixture();
    const [receiver] = await mesh.agents('receiver');
    const tool = await mesh.tool('sizes');
    const sizes = [0, 1, LIMITS.transferChunkBytes, 4 * MIB, 4 * MIB + 1];
    const files = sizes.map((size) => createFile(size, `größe ${size}.bin`));
    const directory = createDirectory();
    for (const { name, data } of files) writeFileSync(join(directory, name), data);
    const paths = files.map(({ name }) => join(directory, name));

    const { id } = await tool.send(receiver.address, 'files', { attachments: paths });

    const attachments = files.map(({ attachment }) => ({ ...attachment, messageId: id }));
    await waitUntil(() => expect(receiver.messages).toMatchObject([{ body: 'files', attachments }]));
    for (const attachment of attachments)
      expect(await downloadHash(receiver.host.api, attachment)).toBe(attachment.sha256);
  });

  it('resumes an upload, and starts again if its stored part is damaged', async () => {
    const { mesh, storage, downloadHash } = getFixture();
    const [sender, receiver] = await mesh.agents('sender', 'receiver');
    for (const isDamaged of [false, true]) {
      const file = createFile(5 * MIB);
      expect(await uploadStart(sender.host.api, file, 4 * MIB)).toBe(0);
      await expectReason(
        sender.send(receiver.address, 'early', { attachments: [file.attachment] }),
        'UNKNOWN_ATTACHMENT',
      );
      expect(await uploadStart(sender.host.api, file, 0)).toBe(4 * MIB);
      if (isDamaged) await storage.corrupt(file.sha256);

      const attachment = await sendFile(sender, receiver.address, file);

      expect(await downloadHash(receiver.host.api, attachment)).toBe(file.sha256);
      expect(await storage.getStoredBytes(file.sha256)).toBe(5 * MIB);
    }
  });

  it('resumes a download from its partial file, also from a damaged one', async () => {
    const { mesh, createDirectory } = getFixture();
    const [sender, receiver] = await mesh.agents('sender', 'receiver');
    const file = createFile(2 * MIB);
    const attachment = await sendFile(sender, receiver.address, file);
    const { api } = receiver.host;
    for (const isDamaged of [false, true]) {
      const directory = createDirectory();
      const path = join(directory, file.name);
      await expectReason(
        downloadAttachment(api, attachment, path, { signal: AbortSignal.abort() }),
        'CANCELLED',
      );
      const start = file.data.subarray(0, MIB + 7);
      writeFileSync(join(directory, readdirSync(directory).join()), isDamaged ? flipByte(start) : start);
      const offsets: unknown[] = [];
      const download: typeof api.blob.download = (request, options) => (
        offsets.push(request.offset),
        api.blob.download(request, options)
      );

      await downloadAttachment({ ...api, blob: { ...api.blob, download } }, attachment, path);

      expect(offsets).toEqual(isDamaged ? [MIB + 7, 0] : [MIB + 7]);
      expect(readdirSync(directory)).toEqual([file.name]);
      expect(readFileSync(path).equals(file.data)).toBe(true);
    }
  });

  it.each(['corrupt', 'remove'] as const)(
    'saves nothing if the storage should %s a blob, which sending it again repairs',
    async (damage) => {
      const { mesh, storage, downloadHash, createDirectory } = getFixture();
      const [receiver] = await mesh.agents('receiver');
      const tool = await mesh.tool(damage);
      const file = createFile(MIB);
      const { id } = await tool.send(receiver.address, 'first', { attachments: [file.source] });
      const attachment = { ...file.attachment, messageId: id };
      await storage[damage](file.sha256);
      const directory = createDirectory();

      for (const name of ['first', 'second'])
        await expectReason(
          downloadAttachment(receiver.host.api, attachment, join(directory, name)),
          'ATTACHMENT_CORRUPTED',
        );
      expect(readdirSync(directory)).toEqual([]);

      await tool.send(receiver.address, 'second', { attachments: [file.source] });
      expect(await downloadHash(receiver.host.api, attachment)).toBe(file.sha256);
    },
  );

  it('stores nothing of an oversized file, of data with another hash, or under a hash that is a path', async () => {
    const { mesh, storage } = getFixture();
    const { api } = await mesh.host();
    const [large, small] = [createFile(6 * MIB + 1), createFile(1000)];

    await expect(uploadContent(api, large.data, large.attachment)).rejects.toMatchObject({
      reason: 'ATTACHMENT_TOO_LARGE',
      message: expect.stringContaining(`${6 * MIB + 1} bytes`),
    });
    await expectReason(uploadContent(api, flipByte(small.data), small.attachment), 'ATTACHMENT_CORRUPTED');
    await expectReason(uploadContent(api, small.data, { size: 1000, sha256: '../x' }), 'INVALID_ATTACHMENT');

    for (const { sha256 } of [large, small]) expect(await storage.getStoredBytes(sha256)).toBe(0);
  });

  it('gives another owner nothing for a hash, and does not reveal that it is stored', async () => {
    const { mesh, downloadHash } = getFixture();
    const [sender, receiver] = await mesh.agents('sender', 'receiver');
    const outsiderHost = await mesh.host('outside', 'other');
    const [outsider, colleague] = [await outsiderHost.join('outsider'), await outsiderHost.join('colleague')];
    const [secret, unknown] = [createFile(1000), createFile(1000)];
    const attachment = await sendFile(sender, receiver.address, secret);
    const own = await sendFile(outsider, colleague.address, createFile(10));

    for (const agent of ['', outsider.handle, receiver.handle])
      await expectReason(downloadHash(outsiderHost.api, attachment, agent), 'UNKNOWN_MESSAGE');
    await expectReason(
      downloadHash(outsiderHost.api, { ...attachment, messageId: own.messageId }),
      'UNKNOWN_ATTACHMENT',
    );
    await expectReason(
      outsiderHost.api.blob.copyAttachment(attachment)[Symbol.asyncIterator]().next(),
      'UNKNOWN_MESSAGE',
    );
    const claim = (claimed: Attachment): Promise<unknown> =>
      outsider
        .send(colleague.address, 'mine', { attachments: [claimed] })
        .catch(({ reason, message }: ArdaError) => ({ reason, message }));
    expect(await claim(attachment)).toMatchObject({ reason: 'UNKNOWN_ATTACHMENT' });
    expect(await claim(attachment)).toEqual(await claim(unknown.attachment));
    expect(await uploadStart(outsiderHost.api, secret, 0)).toBe(0);
    await expectReason(
      uploadContent(outsiderHost.api, unknown.data, secret.attachment),
      'ATTACHMENT_CORRUPTED',
    );

    expect(await downloadHash(receiver.host.api, attachment)).toBe(secret.sha256);
  });

  it('erases a file from every message and every copy, and reports that to those who have it', async () => {
    const { mesh, storage, downloadHash } = getFixture();
    const [sender, receiver, outsider] = await mesh.agents('sender', 'receiver', 'outsider');
    const tool = await mesh.tool('forwarder');
    const [secret, other] = [createFile(4 * MIB + 1, 'secret.env'), createFile(10)];
    const original = await sendFile(sender, 'forwarder@api', secret, { idempotencyKey: 'key' });
    const kept = await sendFile(sender, receiver.address, other);
    const { id } = await tool.send(receiver.address, 'forwarded', { attachments: [original] });
    const forwarded = { ...original, messageId: id };
    expect(await downloadHash(receiver.host.api, forwarded)).toBe(secret.sha256);

    await mesh.admin.messaging.eraseMessage({ id: original.messageId });

    expect(await storage.getStoredBytes(secret.sha256)).toBe(0);
    expect((await sender.getStatus(original.messageId)).message).toMatchObject({
      bodyErased: true,
      attachments: [],
    });
    await expectReason(downloadHash(tool.mesh, original), 'ATTACHMENT_ERASED');
    await expectReason(downloadHash(receiver.host.api, forwarded), 'ATTACHMENT_ERASED');
    const bodies = [original, forwarded].map(({ messageId }) => ({
      name: '',
      size: 0,
      sha256: '',
      messageId,
    }));
    const listErased = async (api: Connection): Promise<Attachment[]> =>
      (await api.blob.checkErasures({ attachments: [original, forwarded, kept, ...bodies] })).erased;
    expect(await listErased(sender.host.api)).toEqual([original, bodies[0]]);
    expect(await listErased(receiver.host.api)).toEqual([forwarded]);
    expect(await listErased(outsider.host.api)).toEqual([]);
    expect(await downloadHash(receiver.host.api, kept)).toBe(other.sha256);
    const repeat = (attachments: Attachment[]): Promise<unknown> =>
      sender.send('forwarder@api', 'see the file', { idempotencyKey: 'key', attachments });
    expect(await repeat([secret.attachment])).toMatchObject({ duplicate: true });
    await expectReason(repeat([]), 'KEY_REUSED');
  });

  it("evicts only the files of ended messages for a sender's quota", async () => {
    const { mesh, storage, downloadHash } = getFixture();
    const [sender, receiver, absent] = await mesh.agents('sender', 'receiver', 'absent');
    await absent.pause();
    const [next, excess] = [createFile(4 * MIB), createFile(4 * MIB)];
    const kept = [
      await sendFile(sender, absent.address, createFile(4 * MIB)),
      await sendFile(sender, receiver.address, createFile(4 * MIB), { type: MessageType.TASK_REQUEST }),
    ];
    const evicted = await sendFile(sender, receiver.address, createFile(4 * MIB));
    await waitUntil(
      async () => (await sender.getStatus(evicted.messageId)).state?.status === DeliveryStatus.DELIVERED,
    );

    await uploadContent(sender.host.api, next.data, next.attachment);
    await expectReason(uploadContent(sender.host.api, excess.data, excess.attachment), 'QUOTA_EXCEEDED');

    await expectReason(downloadHash(receiver.host.api, evicted), 'ATTACHMENT_EVICTED');
    expect(await storage.getStoredBytes(evicted.sha256)).toBe(0);
    for (const attachment of kept)
      expect(await downloadHash(sender.host.api, attachment)).toBe(attachment.sha256);
    await sendFile(receiver, sender.address, createFile(10));
  });
}
