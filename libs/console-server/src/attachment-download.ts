import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import type { blob } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { createCallOptions } from './call-options';

/**
 * Streams an attachment as opaque bytes. The mesh checks the hash, and a failure after the first byte aborts the
 * response, so that the browser saves no damaged file.
 * @throws ArdaError The mesh's refusal, if it comes before the first byte.
 */
export async function sendAttachment(
  reply: FastifyReply,
  mesh: Connection,
  token: string,
  { messageId, sha256 }: blob.DownloadRequest,
): Promise<FastifyReply> {
  const controller = new AbortController();
  reply.raw.once('close', () => controller.abort());
  const options = { ...createCallOptions(token), signal: controller.signal };
  const responses = mesh.blob.download({ messageId, sha256, verify: true }, options)[Symbol.asyncIterator]();
  const firstResult = await responses.next();
  async function* readChunks(): AsyncGenerator<Buffer> {
    for (let result = firstResult; !result.done; result = await responses.next()) yield result.value.data;
  }
  return reply
    .type('application/octet-stream')
    .header('content-disposition', 'attachment')
    .header('content-security-policy', "default-src 'none'; sandbox")
    .send(Readable.from(readChunks(), { objectMode: false }));
}
