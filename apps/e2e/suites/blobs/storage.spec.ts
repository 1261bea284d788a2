// The blob service on a directory, and with two replicas on a real S3-compatible server.
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '@arda/domain';
import { MessageType } from '@arda/proto';
import { downloadAttachment, uploadContent } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import {
  MIB,
  createFile,
  expectReason,
  sendFile,
  startAttachmentFixture,
  uploadStart,
} from '../../src/attachments/fixture';
import { STORAGE_TEST_ENV, defineStorageTests } from '../../src/attachments/storage-tests';
import { startS3Server } from './s3-server';

let s3;
beforeAll(async () => (s3 = await startS3Server()));
afterAll(() => s3?.[Symbol.asyncDispose]());

const startOnDirectory = (env) => startAttachmentFixture({ env });
const startOnBucket = (env) =>
  startAttachmentFixture({ env: { ...s3.env, ...env }, blobReplicaCount: 2 }, s3.probe);

// `npm test` runs the same tests on a directory.
describe('in a bucket', () => {
  let fixture;
  beforeAll(async () => (fixture = await startOnBucket(STORAGE_TEST_ENV)));
  afterAll(() => fixture?.[Symbol.asyncDispose]());

  defineStorageTests(() => fixture);
});

describe.each([
  ['a directory', startOnDirectory],
  ['a bucket', startOnBucket],
])('in %s', (_, startFixture) => {
  it('resumes an upload and a download after kill -9 of every replica', async () => {
    await using fixture = await startFixture({});
    const { mesh, storage } = fixture;
    const [sender, receiver] = await mesh.agents('sender', 'receiver');
    const file = createFile(40 * MIB);
    const killReplicas = () => Promise.all(mesh.getBlobReplicas().map((replica) => replica.restart()));
    const [uploadOffsets, downloadOffsets] = [[], []];
    const { api } = sender.host;
    async function* killDuringUpload(requests) {
      let isFirst = true;
      for await (const request of requests) {
        if (request.data && isFirst) uploadOffsets.push(request.offset);
        isFirst &&= !request.data;
        yield request;
        if (uploadOffsets.length > 1 || request.offset !== 8 * MIB) continue;
        await waitUntil(async () => (await storage.getStoredBytes(file.sha256)) >= 8 * MIB);
        await killReplicas();
      }
    }
    async function* download(request, options) {
      downloadOffsets.push(request.offset);
      let isKilled = downloadOffsets.length > 1;
      for await (const response of receiver.host.api.blob.download(request, options)) {
        yield response;
        if (!isKilled) await killReplicas();
        isKilled = true;
      }
    }
    const upload = (requests, options) => api.blob.upload(killDuringUpload(requests), options);
    const connection = { ...api, blob: { upload, download } };
    const path = join(fixture.createDirectory(), file.name);

    await uploadContent(connection, file.data, file.attachment);
    const { id } = await waitUntil(() =>
      sender.send(receiver.address, 'text', { attachments: [file.attachment] }),
    );
    await downloadAttachment(connection, { ...file.attachment, messageId: id }, path);

    expect(hash('sha256', readFileSync(path))).toBe(file.sha256);
    expect(uploadOffsets.at(-1)).toBeGreaterThanOrEqual(8 * MIB);
    expect(uploadOffsets.at(-1)).toBeLessThanOrEqual(8 * MIB + LIMITS.transferChunkBytes);
    expect(downloadOffsets.at(-1)).toBeGreaterThan(0);
    expect(await storage.getStoredBytes(file.sha256)).toBe(40 * MIB);
  });

  it("deletes files past retention and abandoned uploads, and keeps an open task's", async () => {
    await using fixture = await startFixture({ ARDA_RETENTION: '4s' });
    const { mesh, storage } = fixture;
    const [sender, receiver] = await mesh.agents('sender', 'receiver');
    const [ofTask, ofNote, unsent, unfinished] = [10, 10, 10, 5 * MIB].map((size) => createFile(size));
    // On a loaded machine, an upload can expire before its draft arrives, so these steps are retried.
    const kept = await waitUntil(() =>
      sendFile(sender, receiver.address, ofTask, { type: MessageType.TASK_REQUEST }),
    );
    const expired = await waitUntil(() => sendFile(sender, receiver.address, ofNote));
    await uploadContent(sender.host.api, unsent.data, unsent.attachment);
    await waitUntil(async () => {
      await uploadStart(sender.host.api, unfinished, 4 * MIB);
      expect(await storage.getStoredBytes(unfinished.sha256)).toBe(4 * MIB);
    });

    for (const { sha256 } of [ofNote, unsent, unfinished])
      await waitUntil(async () => expect(await storage.getStoredBytes(sha256)).toBe(0), {
        timeoutMs: 60_000,
      });

    await expectReason(fixture.downloadHash(receiver.host.api, expired), 'UNKNOWN_MESSAGE');
    expect(await fixture.downloadHash(receiver.host.api, kept)).toBe(ofTask.sha256);
  });
});
