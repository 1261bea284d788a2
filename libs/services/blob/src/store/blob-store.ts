import { DueQueue, type Store, type Transaction } from '@arda/redis';
import {
  BLOB_TIMERS_KEY,
  ERASURE_TIMERS_KEY,
  blobs,
  getBlobId,
  getCopiesKey,
  getReferencesKey,
  getSenderBlobsKey,
  usage,
  type BlobRecord,
} from './keys';

/** The minimum share of a quota that one blob takes, which bounds a sender's rows in Redis. */
const MIN_QUOTA_BYTES = 256 * 1024;

export const getQuotaBytes = ({ size }: Pick<BlobRecord, 'size'>): number => Math.max(size, MIN_QUOTA_BYTES);

export interface Reference {
  readonly messageId: string;
  readonly retainedAt: number;
}

/** The records of blobs in Redis, with the indexes and quota usage that follow from them. */
export class BlobStore {
  readonly blobTimers: DueQueue;
  readonly erasureTimers: DueQueue;

  constructor(readonly redis: Store) {
    this.blobTimers = new DueQueue(redis, BLOB_TIMERS_KEY);
    this.erasureTimers = new DueQueue(redis, ERASURE_TIMERS_KEY);
  }

  async add(tx: Transaction, record: BlobRecord, checkAt: number): Promise<void> {
    const id = getBlobId(record);
    await this.addUsage(tx, record.senderId, getQuotaBytes(record));
    tx.put(blobs, id, record);
    tx.write('ZADD', getSenderBlobsKey(record.senderId), record.usedAt, id);
    tx.write('SADD', getCopiesKey(record.sha256), id);
    this.blobTimers.set(tx, id, checkAt);
  }

  /** Applies `changes` to `record`, which `tx` has read, marks it as used, and returns the new record. */
  update(
    tx: Transaction,
    record: BlobRecord,
    changes: Partial<Pick<BlobRecord, 'state' | 'awaitsDraft'>>,
  ): BlobRecord {
    const updated = { ...record, ...changes, usedAt: tx.now, version: record.version + 1 };
    tx.put(blobs, getBlobId(record), updated);
    tx.write('ZADD', getSenderBlobsKey(record.senderId), tx.now, getBlobId(record));
    return updated;
  }

  /** Removes `record`, which `tx` has read. The caller deletes its content after the commit. */
  async remove(tx: Transaction, record: BlobRecord): Promise<void> {
    const id = getBlobId(record);
    await this.addUsage(tx, record.senderId, -getQuotaBytes(record));
    tx.remove(blobs, id);
    tx.write('UNLINK', getReferencesKey(id));
    tx.write('ZREM', getSenderBlobsKey(record.senderId), id);
    tx.write('SREM', getCopiesKey(record.sha256), id);
    this.blobTimers.set(tx, id, undefined);
  }

  /** Returns the current row of the upload that `record` describes, or undefined if that was removed. */
  async reload(tx: Transaction, record: BlobRecord): Promise<BlobRecord | undefined> {
    const current = await tx.get(blobs, getBlobId(record));
    return current?.uploadId === record.uploadId ? current : undefined;
  }

  /** Returns whether nothing has changed `record` or its references since it was read. */
  async isCurrent(tx: Transaction, record: BlobRecord): Promise<boolean> {
    return (await this.reload(tx, record))?.version === record.version;
  }

  /** Returns every sender's record of the content `sha256`. */
  async listCopies(sha256: string): Promise<BlobRecord[]> {
    return this.readRecords(await this.redis.read((redis) => redis.smembers(getCopiesKey(sha256))));
  }

  /** Returns `count` records of `senderId` from the index `start`, least recently used first. */
  async listSenderBlobs(senderId: string, start: number, count: number): Promise<BlobRecord[]> {
    const key = getSenderBlobsKey(senderId);
    return this.readRecords(
      await this.redis.read((redis) => redis.zrange(key, `${start}`, `${start + count - 1}`)),
    );
  }

  /** Returns `count` references of `record` from the index `start`, oldest first. */
  async listReferences(record: BlobRecord, start: number, count: number): Promise<Reference[]> {
    const key = getReferencesKey(getBlobId(record));
    const reply = await this.redis.read((redis) =>
      redis.zrange(key, `${start}`, `${start + count - 1}`, 'WITHSCORES'),
    );
    const values = reply.flat();
    return values.flatMap((messageId, index) =>
      index % 2 === 0 ? { messageId, retainedAt: Number(values[index + 1]) } : [],
    );
  }

  /** Returns the quota usage of every sender that has a blob, largest first. */
  async listUsage(): Promise<{ senderId: string; usedBytes: number }[]> {
    return [...(await this.redis.getAll(usage))]
      .map(([senderId, usedBytes]) => ({ senderId, usedBytes }))
      .sort((a, b) => b.usedBytes - a.usedBytes);
  }

  private async readRecords(ids: readonly string[]): Promise<BlobRecord[]> {
    return ids.length === 0
      ? []
      : (await this.redis.getMany(blobs, ids)).filter((record) => record !== undefined);
  }

  private async addUsage(tx: Transaction, senderId: string, deltaBytes: number): Promise<void> {
    const usedBytes = ((await tx.get(usage, senderId)) ?? 0) + deltaBytes;
    tx.put(usage, senderId, usedBytes > 0 ? usedBytes : undefined);
  }
}
