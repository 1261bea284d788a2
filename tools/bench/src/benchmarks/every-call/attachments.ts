import { hash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { generateId } from '@arda/domain';
import { roster, type Attachment } from '@arda/proto';
import { copyAttachment, streamAttachment, uploadContent, type ContentDigest } from '@arda/sdk';
import { BODY, createArray } from '../../measure';
import type { BenchmarkFixture } from './fixture';
import { collectUpdates, getErrorReason, measureMedian, type RpcTimings } from './timing';

type SentAttachment = Attachment & { readonly messageId: string };

/** Returns a new content of the size of the fixture's body. */
function createContent({ size }: BenchmarkFixture): { data: Buffer; digest: ContentDigest } {
  const data = randomBytes(size.body.length);
  return { data, digest: { size: data.length, sha256: hash('sha256', data) } };
}

/** Sends a new file from `worker` to the tool. */
async function sendFile(fixture: BenchmarkFixture): Promise<SentAttachment> {
  const { data, digest } = createContent(fixture);
  const attachment = { name: 'file', ...digest };
  await uploadContent(fixture.onlineHost.api, data, digest);
  const { id } = await fixture.worker.send('tool@api', BODY, { attachments: [attachment] });
  return { ...attachment, messageId: id };
}

async function countDownloadedBytes({ tool }: BenchmarkFixture, attachment: Attachment): Promise<number> {
  let size = 0;
  for await (const chunk of streamAttachment(tool.mesh, attachment, 0)) size += chunk.length;
  return size;
}

/** Returns whether the tool can attach the content `digest` with no further upload. */
async function isAttachable({ tool, worker }: BenchmarkFixture, digest: ContentDigest): Promise<boolean> {
  const draft = { to: worker.address, body: BODY, attachments: [{ ...digest, name: 'file' }] };
  return (await getErrorReason(tool.mesh.messaging.sendMessage({ draft }))) === undefined;
}

export const BLOB_TIMINGS: RpcTimings<'blob'> = {
  upload: (fixture) =>
    measureMedian({
      setUp: () => createContent(fixture),
      call: ({ data, digest }) => uploadContent(fixture.tool.mesh, data, digest),
      check: (_, { digest }) => isAttachable(fixture, digest),
    }),
  download: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: (attachment) => countDownloadedBytes(fixture, attachment),
      check: (size, attachment) => size === attachment.size,
    }),
  copyAttachment: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: (attachment) => copyAttachment(fixture.tool.mesh, attachment),
      check: (_, attachment) => isAttachable(fixture, attachment),
    }),
  exportContent: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: ({ sha256 }) =>
        collectUpdates(
          fixture.admin.blob.exportContent({}),
          ({ part }) => part?.header?.key.startsWith(sha256) === true,
        ),
      check: (responses, { size }) => responses.at(-1)?.part?.header?.size === size,
    }),
  importContent: (fixture) =>
    measureMedian({
      setUp: () => createContent(fixture),
      call({ data, digest: { sha256, size } }) {
        const header = { key: `${sha256}.${generateId()}`, size, usedAtMs: Date.now() };
        const requests = Readable.from([{ part: { header } }, { part: { data } }]);
        return collectUpdates(fixture.admin.blob.importContent(requests), () => true);
      },
      check: (responses) => responses.length === 1,
    }),
  async checkErasures(fixture) {
    const erasedFile = await sendFile(fixture);
    await fixture.admin.messaging.eraseMessage({ id: erasedFile.messageId });
    const keptFile = await sendFile(fixture);
    const attachments = [erasedFile, ...createArray(fixture.size.batchSize - 1, () => keptFile)];
    return measureMedian({
      call: () => fixture.tool.mesh.blob.checkErasures({ attachments }),
      check: ({ erased }) => erased.length === 1,
    });
  },
  retain: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: (attachment) =>
        fixture.service.blob.retain({ senderId: fixture.onlineHost.id, attachments: [attachment] }),
      check: ({ retained }) => retained[0] === true,
    }),
  erase: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: ({ sha256 }) => fixture.service.blob.erase({ sha256s: [sha256] }),
      check: async (_, attachment) =>
        (await getErrorReason(countDownloadedBytes(fixture, attachment))) === 'ATTACHMENT_ERASED',
    }),
};

/** The timings of the calls that blob makes to messaging. */
export const ATTACHMENT_TIMINGS: Pick<RpcTimings<'messaging'>, 'authorizeDownload' | 'inspectReferences'> = {
  authorizeDownload: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: ({ messageId, sha256 }) =>
        fixture.service.messaging.authorizeDownload({
          caller: { id: fixture.onlineHost.id, scopes: [roster.Scope.HOST] },
          messageId,
          sha256,
          isDownload: true,
        }),
      check: ({ sender }) => sender?.handle === fixture.worker.handle,
    }),
  inspectReferences: (fixture) =>
    measureMedian({
      setUp: () => sendFile(fixture),
      call: ({ messageId }) =>
        fixture.service.messaging.inspectReferences({
          senderId: fixture.onlineHost.id,
          messageIds: [messageId],
          withEnded: true,
        }),
      check: ({ storedIds }, { messageId }) => storedIds.includes(messageId),
    }),
};
