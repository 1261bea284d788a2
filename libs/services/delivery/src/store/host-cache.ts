import { getOrCreate } from '@arda/domain';
import type { ValidatedMessage } from '@arda/proto';
import { hasBody } from '../delivery-state-machine';
import { getMailboxId, parseBatchKey } from './keys';
import type { PartitionReader } from './partition-reader';
import {
  isRoomPost,
  type DeliveryBatch,
  type DeliveryRecord,
  type HostRecord,
  type Mailbox,
  type StreamLease,
} from './records';

/** The approximate memory of one cached mailbox, record or message, without a body. */
const ENTRY_BYTES = 400;

export const getBodyKey = (record: DeliveryRecord): string =>
  isRoomPost(record) ? record.messageId : record.batch.key;

/**
 * What this replica has read or written of one host's deliveries. It is valid while Redis holds `host`, so it is
 * kept between transactions, and a busy host's transactions read nothing.
 */
export class HostCache {
  /** The last transaction found that no other replica had changed the host's row. */
  wasCurrent = false;
  streamLease: StreamLease | undefined;
  /** By handle, the stored row, or undefined if there is none. */
  readonly mailboxes = new Map<string, Mailbox | undefined>();
  readonly records = new Map<string, DeliveryRecord>();
  /** The batches that the current transaction has read. It keeps only the open ones cached. */
  readonly loadedBatches: DeliveryBatch[] = [];
  private readonly batchesByHandle = new Map<string, Set<DeliveryBatch>>();
  /** The handles whose open batches are all cached. */
  private readonly completeHandles = new Set<string>();
  private readonly messages = new Map<DeliveryRecord, ValidatedMessage>();
  private bodyBytes = 0;

  constructor(
    private readonly partition: PartitionReader,
    private readonly hostId: string,
    public host: HostRecord | undefined,
  ) {}

  get sizeBytes(): number {
    return this.bodyBytes + (1 + this.mailboxes.size + this.records.size + this.messages.size) * ENTRY_BYTES;
  }

  async loadMailboxes(handles: Iterable<string>): Promise<void> {
    const missingHandles = [...new Set(handles)].filter((handle) => !this.mailboxes.has(handle));
    if (missingHandles.length === 0) return;
    const { keys, store } = this.partition;
    const rows = await store.getMany(
      keys.mailboxes,
      missingHandles.map((handle) => getMailboxId(this.hostId, handle)),
    );
    missingHandles.forEach((handle, index) => {
      if (this.mailboxes.has(handle)) return;
      this.mailboxes.set(handle, rows[index]);
      if (!rows[index]) this.completeHandles.add(handle);
    });
  }

  /** Caches the batches that hold `recordKeys`, and their mailboxes. Another host's records are ignored. */
  async loadRecords(recordKeys: readonly string[]): Promise<void> {
    const missingKeys = recordKeys.filter((key) => !this.records.has(key));
    if (missingKeys.length === 0) return;
    const batches = (await this.partition.readBatches(missingKeys)).filter(
      ({ to }) => to.hostId === this.hostId,
    );
    await this.loadMailboxes(batches.map(({ to }) => to.handle));
    for (const batch of batches) {
      if (this.records.has(batch.key)) continue;
      this.addBatch(batch);
      this.loadedBatches.push(batch);
    }
  }

  /** Returns the batches of `handle` that have open records, and possibly others that are cached. */
  async loadOpenBatches(handle: string): Promise<Iterable<DeliveryBatch>> {
    if (!this.completeHandles.has(handle)) {
      const members = await this.partition.listOpenBatchMembers(getMailboxId(this.hostId, handle));
      await this.loadRecords(members.map(parseBatchKey));
      this.completeHandles.add(handle);
    }
    return this.batchesByHandle.get(handle) ?? [];
  }

  /** Returns the message of each of `records`, or undefined where it is not stored. */
  async loadMessages(records: readonly DeliveryRecord[]): Promise<(ValidatedMessage | undefined)[]> {
    const missing = records.filter((record) => !this.messages.has(record) && hasBody(record.progress));
    if (missing.length > 0) {
      const { keys, store } = this.partition;
      const lists = await store.getMany(keys.bodies, [...new Set(missing.map(getBodyKey))]);
      const byId = new Map(lists.flatMap((list = []) => list.map((message) => [message.id, message])));
      for (const record of missing) this.setMessage(record, byId.get(record.messageId));
    }
    return records.map((record) => this.messages.get(record));
  }

  setMessage(record: DeliveryRecord, message: ValidatedMessage | undefined): void {
    if (this.messages.delete(record)) this.bodyBytes -= record.bodyBytes;
    if (!message) return;
    this.messages.set(record, message);
    this.bodyBytes += record.bodyBytes;
  }

  deleteAllMessages(): void {
    this.messages.clear();
    this.bodyBytes = 0;
  }

  addBatch(batch: DeliveryBatch): void {
    getOrCreate(this.batchesByHandle, batch.to.handle, () => new Set()).add(batch);
    for (const record of batch.records) this.records.set(record.key, record);
  }

  deleteBatch(batch: DeliveryBatch): void {
    this.batchesByHandle.get(batch.to.handle)?.delete(batch);
    for (const record of batch.records) {
      if (record.batch !== batch) continue;
      this.records.delete(record.key);
      this.setMessage(record, undefined);
    }
  }
}
