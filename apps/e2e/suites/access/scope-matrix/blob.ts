import { hash, randomBytes } from 'node:crypto';
import type { Attachment } from '@arda/proto';
import { uploadContent } from '@arda/sdk';
import { sendFrom, type MatrixFixture, type Target } from './fixture';
import {
  createServiceRow,
  expectPartyOrAdmin,
  readFirstResponse,
  toListOutcome,
  toRequestStream,
  type MatrixRows,
} from './rows';

const PARTY_OR_ADMIN = {
  host: ['OK', 'UNKNOWN_MESSAGE'],
  send: ['OK', 'UNKNOWN_MESSAGE'],
  admin: 'OK',
} as const;

/** Sends a new file from the target's party to its peer. */
async function sendFile(fixture: MatrixFixture, { party, peer }: Target): Promise<Attachment> {
  const data = randomBytes(16);
  const attachment = { name: 'private', size: data.length, sha256: hash('sha256', data) };
  await uploadContent(party.api, data, attachment);
  return {
    ...attachment,
    messageId: await sendFrom(fixture, party, { to: peer.address, attachments: [attachment] }),
  };
}

export const BLOB_ROWS: MatrixRows<'blob'> = {
  upload: {
    call: ({ api }) => readFirstResponse(api.blob.upload(toRequestStream({ sha256: hash('sha256', '') }))),
    expected: { host: 'OK', send: 'OK', admin: 'OK' },
  },
  download: {
    call: async ({ api }, target, fixture) =>
      readFirstResponse(api.blob.download(await sendFile(fixture, target))),
    expected: expectPartyOrAdmin('UNKNOWN_MESSAGE'),
  },
  copyAttachment: {
    call: async ({ api }, target, fixture) =>
      readFirstResponse(api.blob.copyAttachment(await sendFile(fixture, target))),
    expected: PARTY_OR_ADMIN,
  },
  checkErasures: {
    async call({ api }, target, fixture) {
      const attachment = await sendFile(fixture, target);
      await fixture.mesh.admin.messaging.eraseMessage({ id: attachment.messageId });
      return toListOutcome((await api.blob.checkErasures({ attachments: [attachment] })).erased.length > 0);
    },
    expected: { host: ['OK', 'HIDDEN'], send: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  exportContent: {
    async call({ api }, target, fixture) {
      await sendFile(fixture, target);
      return readFirstResponse(api.blob.exportContent({}));
    },
    expected: { admin: 'OK' },
  },
  importContent: {
    call: ({ api }) => readFirstResponse(api.blob.importContent(toRequestStream({}))),
    expected: { admin: 'INVALID_ARGUMENT' },
  },
  retain: createServiceRow(({ api }) => api.blob.retain({})),
  erase: createServiceRow(({ api }) => api.blob.erase({})),
};
