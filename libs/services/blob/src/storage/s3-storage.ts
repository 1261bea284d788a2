import type { Readable } from 'node:stream';
import { LIMITS, SECOND } from '@arda/domain';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3';
import type { BlobConfig } from '../config';
import { CONTENT_KEY, type ContentStorage, type ContentWriter, type StoredContent } from './content-storage';

/** The size of every part of a content but its last. It is part of the stored format. */
const PART_BYTES = 4 * 1024 * 1024;
const RANGE_NOT_SATISFIABLE = 416;

interface StoredPart extends StoredContent {
  readonly index: number;
  readonly size: number;
}

/** Collects appended bytes into parts. One part is being stored while the next one fills. */
class PartWriter implements ContentWriter {
  private buffer = Buffer.allocUnsafe(PART_BYTES);
  private spareBuffer: Buffer<ArrayBuffer> | undefined;
  private length = 0;
  private storing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly putPart: (index: number, data: Buffer) => Promise<unknown>,
    private partIndex: number,
  ) {}

  async append(chunk: Buffer): Promise<void> {
    for (let offset = 0; offset < chunk.length;) {
      const copiedBytes = chunk.copy(this.buffer, this.length, offset);
      offset += copiedBytes;
      this.length += copiedBytes;
      if (this.length === PART_BYTES) await this.startStoring();
    }
  }

  async finish(): Promise<void> {
    if (this.length > 0) await this.startStoring();
    await this.storing;
  }

  async close(): Promise<void> {
    await this.storing.catch(() => undefined);
  }

  private async startStoring(): Promise<void> {
    await this.storing;
    this.storing = this.putPart(this.partIndex++, this.buffer.subarray(0, this.length));
    // Its error is thrown by the next `startStoring` or by `finish`.
    this.storing.catch(() => undefined);
    if (this.length === PART_BYTES)
      [this.buffer, this.spareBuffer] = [this.spareBuffer ?? Buffer.allocUnsafe(PART_BYTES), this.buffer];
    this.length = 0;
  }
}

/**
 * Stores each content as the objects PREFIX/KEY/0, /1 and so on. Unlike the parts of a multipart upload, they can be
 * read while the upload is unfinished, so any replica can resume it and verify its hash.
 */
export class S3Storage implements ContentStorage {
  private readonly client: S3Client;
  private readonly prefix: string;

  constructor(
    private readonly bucket: string,
    { s3Endpoint, s3Region, s3Prefix }: BlobConfig,
  ) {
    this.prefix = s3Prefix;
    this.client = new S3Client({
      endpoint: s3Endpoint,
      region: s3Region,
      forcePathStyle: s3Endpoint !== undefined,
      // Not every S3-compatible store accepts AWS's newer checksums, and Arda checks the SHA-256 itself.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: {
        connectionTimeout: 5 * SECOND,
        socketTimeout: 30 * SECOND,
        // A slow download holds its socket, and must not make other transfers wait for one.
        httpAgent: { maxSockets: Infinity },
        httpsAgent: { maxSockets: Infinity },
      },
    });
  }

  async getStoredSize(key: string): Promise<number> {
    const sizes: number[] = [];
    for await (const { index, size } of this.listParts(key)) sizes[index] = size;
    let index = 0;
    while (sizes[index] === PART_BYTES) index++;
    return index * PART_BYTES + (sizes[index] ?? 0);
  }

  async *read(key: string, start: number, end: number): AsyncGenerator<Buffer> {
    for (let position = start; position < end;) {
      const index = Math.floor(position / PART_BYTES);
      const partStart = index * PART_BYTES;
      const partEnd = Math.min(end, partStart + PART_BYTES);
      const body = await this.getRange(key, index, position - partStart, partEnd - partStart);
      for await (const chunk of joinChunks(body ?? [])) {
        position += chunk.length;
        yield chunk;
      }
      if (position < partEnd) return;
    }
  }

  async openWriter(key: string, start: number): Promise<ContentWriter> {
    const putPart = (index: number, data: Buffer): Promise<unknown> =>
      this.client.send(new PutObjectCommand({ ...this.locatePart(key, index), Body: data }));
    const writer = new PartWriter(putPart, Math.floor(start / PART_BYTES));
    // An object cannot be extended, so a short last part is written again.
    for await (const chunk of this.read(key, start - (start % PART_BYTES), start)) await writer.append(chunk);
    return writer;
  }

  async delete(keyOrHash: string): Promise<void> {
    for await (const { key, index } of this.listParts(keyOrHash))
      await this.client.send(new DeleteObjectCommand(this.locatePart(key, index)));
  }

  async *list(): AsyncGenerator<StoredContent> {
    let previousKey = '';
    for await (const part of this.listParts('')) {
      if (part.key !== previousKey) yield part;
      previousKey = part.key;
    }
  }

  getFreeBytes(): Promise<number> {
    return Promise.resolve(Infinity);
  }

  private locatePart(key: string, index: number): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: `${this.prefix}${key}/${index}` };
  }

  /** Returns the bytes from `start` to `end` of one part, or undefined if the part is missing or ends before `start`. */
  private async getRange(
    key: string,
    index: number,
    start: number,
    end: number,
  ): Promise<Readable | undefined> {
    try {
      const command = new GetObjectCommand({
        ...this.locatePart(key, index),
        Range: `bytes=${start}-${end - 1}`,
      });
      return (await this.client.send(command)).Body as Readable;
    } catch (error) {
      const isTooShort =
        error instanceof S3ServiceException && error.$metadata.httpStatusCode === RANGE_NOT_SATISFIABLE;
      if (isTooShort || error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  private async *listParts(keyPrefix: string): AsyncGenerator<StoredPart> {
    const request = { Bucket: this.bucket, Prefix: this.prefix + keyPrefix };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, request)) {
      for (const { Key = '', Size = 0, LastModified } of Contents) {
        const [, key = '', index] = /^(.*)\/(\d+)$/.exec(Key.slice(this.prefix.length)) ?? [];
        if (CONTENT_KEY.test(key))
          yield { key, index: Number(index), size: Size, modifiedAt: Number(LastModified) };
      }
    }
  }
}

/** Joins a socket's small `chunks` into chunks of about `transferChunkBytes`. */
async function* joinChunks(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  const pending: Buffer[] = [];
  let pendingBytes = 0;
  for await (const chunk of chunks) {
    pending.push(chunk);
    pendingBytes += chunk.length;
    if (pendingBytes < LIMITS.transferChunkBytes) continue;
    pendingBytes = 0;
    yield Buffer.concat(pending.splice(0));
  }
  if (pendingBytes > 0) yield Buffer.concat(pending);
}
