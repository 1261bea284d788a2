import { randomInt } from 'node:crypto';
import { getOrCreate } from '@arda/domain';
import type { DeliveryState, Party, ValidatedMessage, delivery } from '@arda/proto';
import {
  hasBody,
  isFailed,
  isInFlight,
  isTerminal,
  type DeliveryEvent,
  type DeliveryProgress,
} from '../delivery-state-machine';
import { STATUS_BY_STAGE, getDeliveryState, type RecipientState } from '../delivery-view';
import { summarizeBatch, type BatchSummary } from './batch-writer';
import type { HostCache } from './host-cache';
import { getHostChannel, getMailboxId } from './keys';
import { isLeaseCurrent } from './stream-leases';
import type { QueueTransaction } from './queue-transaction';
import {
  getQueueKind,
  isAnswerOrNotice,
  isRoomPost,
  type DeliveryBatch,
  type DeliveryRecord,
  type HostRecord,
  type Mailbox,
  type QueueKind,
} from './records';

// Changing one record rewrites its batch, and pushing one reads the batch's bodies. These bound both costs.
const MAX_BATCH_RECORDS = 128;
const MAX_BATCH_BODY_BYTES = 64 * 1024;
/** Subtracted from a stop note's position, which puts it ahead of all other messages. */
const STOP_NOTE_POSITION_OFFSET = 2 ** 50;

/**
 * One host's deliveries within a transaction. Rules change them only through `addRecord` and `applyEvent`.
 * Mailbox counts, indexes, timers and receipts follow from those.
 */
export class HostQueues {
  readonly host: HostRecord;
  /** The handles whose mailboxes changed. Those that no local stream serves are published to the other replicas. */
  readonly dirtyHandles = new Set<string>();
  private readonly mailboxes = new Map<string, Mailbox>();
  /** Each changed batch, with its summary as stored, which is undefined for a new one. */
  private readonly changedBatches = new Map<DeliveryBatch, BatchSummary | undefined>();
  private readonly deletedBatches = new Set<DeliveryBatch>();
  private readonly evictedRecords = new Set<DeliveryRecord>();
  private readonly batchesWithChangedBodies = new Set<DeliveryBatch>();
  /** By handle, the new batch to which records are being added. */
  private readonly newBatches = new Map<string, { readonly batch: DeliveryBatch; bodyBytes: number }>();

  constructor(
    readonly unit: QueueTransaction<HostQueues>,
    readonly hostId: string,
    readonly cache: HostCache,
  ) {
    this.host = { version: 0, nextPosition: 1, epoch: 0, storeId: '', ...cache.host };
  }

  get isAttached(): boolean {
    return this.unit.partition.streams.has(this.hostId)
      ? this.cache.streamLease !== undefined
      : isLeaseCurrent(this.cache.streamLease, this.unit.tx.now);
  }

  setAttached(isAttached: boolean): void {
    const { tx, partition } = this.unit;
    this.cache.streamLease = isAttached ? { replicaId: partition.replicaId, renewedAt: tx.now } : undefined;
    tx.put(partition.keys.streamLeases, this.hostId, this.cache.streamLease);
    this.markHostChanged();
  }

  /** Makes the commit write the host's row, which invalidates the other replicas' caches. */
  markHostChanged(): void {
    if (this.host.version === (this.cache.host?.version ?? 0)) this.host.version = randomInt(1, 2 ** 47);
  }

  /** Loads and returns the handles of all the host's mailboxes that have open records. */
  async loadAllMailboxes(): Promise<string[]> {
    const members = await this.unit.partition.listOpenBatchMembers(this.hostId);
    const handles = new Set([
      ...members.map((member) => member.split(' ')[1] as string),
      ...this.mailboxes.keys(),
    ]);
    await this.cache.loadMailboxes(handles);
    return [...handles];
  }

  /** Returns the mutable mailbox of `handle`, which `cache.loadMailboxes` must have loaded. */
  getMailbox(handle: string): Mailbox {
    return getOrCreate(this.mailboxes, handle, () => {
      if (!this.cache.mailboxes.has(handle))
        throw new Error(`The mailbox of handle ${handle} is not loaded.`);
      return { queued: 0, held: 0, inFlight: 0, expiresAt: Infinity, ...this.cache.mailboxes.get(handle) };
    });
  }

  /** Returns the record of each of `references`, or undefined if the host has none. */
  async findRecords(references: readonly delivery.MessageRef[]): Promise<(DeliveryRecord | undefined)[]> {
    const { cache } = this;
    // A reference does not say whether its message is a room post.
    const findCached = ({ messageId, handle }: delivery.MessageRef): DeliveryRecord | undefined => {
      const record = cache.records.get(messageId) ?? cache.records.get(messageId + handle);
      return record?.to.handle === handle ? record : undefined;
    };
    const records = references.map(findCached);
    if (!records.includes(undefined)) return records;
    const missing = references.filter((_, index) => !records[index]);
    await cache.loadRecords(missing.flatMap(({ messageId, handle }) => [messageId, messageId + handle]));
    return references.map(findCached);
  }

  /** Returns the open records of `handle` by position: those of one `kind`, or all. */
  async listQueue(handle: string, kind?: QueueKind): Promise<DeliveryRecord[]> {
    if (!this.cache.mailboxes.has(handle)) await this.cache.loadMailboxes([handle]);
    if (kind && this.getMailbox(handle)[kind] === 0) return [];
    const records: DeliveryRecord[] = [];
    for (const batch of await this.cache.loadOpenBatches(handle)) {
      for (const record of batch.records) {
        const recordKind = getQueueKind(record.progress.stage);
        if (recordKind && recordKind === (kind ?? recordKind)) records.push(record);
      }
    }
    return records.sort((a, b) => a.position - b.position);
  }

  /** Returns the open records of all the host's mailboxes. */
  async listAllOpenRecords(): Promise<DeliveryRecord[]> {
    const handles = await this.loadAllMailboxes();
    return (await Promise.all(handles.map((handle) => this.listQueue(handle)))).flat();
  }

  /** Appends `message` to the queue of `to`, whose mailbox must be loaded, and returns its record. */
  addRecord(key: string, message: ValidatedMessage, to: Party, progress: DeliveryProgress): DeliveryRecord {
    const { id: messageId, type, from } = message;
    const bodyBytes = Buffer.byteLength(message.body);
    const batch = this.getBatchWithSpace(key, to, bodyBytes);
    const position = this.host.nextPosition++ - (message.stop ? STOP_NOTE_POSITION_OFFSET : 0);
    const record = { key, messageId, type, from, to: batch.to, bodyBytes, batch, position, progress };
    batch.records.push(record);
    this.cache.records.set(key, record);
    this.cache.setMessage(record, message);
    if (isRoomPost(record)) this.unit.tx.put(this.unit.partition.keys.bodies, messageId, [message]);
    this.unit.traffic.queued++;
    this.countInMailbox(record);
    if (progress.stage !== 'queued' || !this.isAttached) this.unit.addReceipt(record, this);
    return record;
  }

  /** Applies `event` to `record` by the state machine, and returns whether that changed the record. */
  applyEvent(record: DeliveryRecord, event: DeliveryEvent): boolean {
    const { unit } = this;
    const before = record.progress;
    const after = unit.getNextProgress(before, event);
    // The stored list of an open batch also holds the bodies of its delivered records.
    const deletesBody = event.kind === 'erase' || event.kind === 'evict';
    if (deletesBody) this.batchesWithChangedBodies.add(record.batch);
    if (after || deletesBody) this.markBatchChanged(record.batch);
    if (event.kind === 'erase') unit.addErasureReceipt(record, this);
    if (!after) return false;
    record.progress = after;
    if (!hasBody(after)) this.cache.setMessage(record, undefined);
    // The sender's daemon keeps the body until the final status, unless a receipt tells it of the erasure.
    if (event.kind === 'erase' && isInFlight(after.stage)) unit.addReceipt(record, this);
    if (after.stage === before.stage) return true;
    if (event.kind === 'requeue') record.position = this.host.nextPosition++;
    this.recordStageChange(record, before);
    return true;
  }

  /** Gives `record` the `progress` that it had reached before a restore. */
  replaceProgress(record: DeliveryRecord, progress: DeliveryProgress): void {
    const before = record.progress;
    this.markBatchChanged(record.batch);
    this.batchesWithChangedBodies.add(record.batch);
    record.progress = progress;
    if (!hasBody(progress)) this.cache.setMessage(record, undefined);
    if (progress.stage !== before.stage) this.recordStageChange(record, before);
  }

  private recordStageChange(record: DeliveryRecord, before: DeliveryProgress): void {
    const { unit } = this;
    const after = record.progress;
    const previousKind = getQueueKind(before.stage);
    if (previousKind) this.getMailbox(record.to.handle)[previousKind]--;
    this.countInMailbox(record);
    if (after.stage === 'queued' ? !this.isAttached : after.stage !== 'pushed') unit.addReceipt(record, this);
    if (isTerminal(after.stage)) this.recordTerminalStage(record);
  }

  /** Stores `message` for `record`, whose body is missing. */
  restoreMessage(record: DeliveryRecord, message: ValidatedMessage | undefined): void {
    this.markBatchChanged(record.batch);
    this.batchesWithChangedBodies.add(record.batch);
    this.cache.setMessage(record, message);
    this.dirtyHandles.add(record.to.handle);
  }

  /** Starts a new retention period for `batch` if it has an open record, and otherwise deletes it. */
  endRetention(batch: DeliveryBatch): void {
    this.markBatchChanged(batch);
    if (summarizeBatch(batch).isOpen) batch.listedAt = this.unit.tx.now;
    else this.deletedBatches.add(batch);
  }

  /** Deletes `record` at the commit, if it has ended. Its message was sent no later than `untilMs`. */
  evictRecord(record: DeliveryRecord, untilMs: number): void {
    if (!isTerminal(record.progress.stage)) return;
    this.evictedRecords.add(record);
    this.host.evictedUntil = Math.max(this.host.evictedUntil ?? 0, untilMs);
  }

  getExpiry(record: DeliveryRecord): number {
    const { answerLifeMs, messageLifeMs } = this.unit.partition.config;
    const startedAt = record.progress.attributes.requeuedAt ?? record.batch.queuedAt;
    return startedAt + (isAnswerOrNotice(record) ? answerLifeMs : messageLifeMs);
  }

  getRecipientState({ to }: DeliveryRecord): RecipientState {
    return { isAttached: this.isAttached, mailbox: this.getMailbox(to.handle) };
  }

  getState(record: DeliveryRecord): DeliveryState {
    return getDeliveryState(record, this.getRecipientState(record));
  }

  /** Writes all changes to the transaction, and leaves `cache` as it will be valid after the commit. */
  async flush(): Promise<void> {
    const { tx, partition, batchWriter } = this.unit;
    for (const batch of new Set([...this.evictedRecords].map((record) => record.batch)))
      await this.replaceBatch(batch);
    for (const [batch, before] of this.changedBatches) {
      const after = this.deletedBatches.has(batch) ? undefined : summarizeBatch(batch);
      batchWriter.write(batch, before, after);
      if (after?.bodyCount && (!before || this.mustRewriteBodies(batch, after)))
        await this.writeBodies(batch);
      if (!after?.isOpen) this.cache.deleteBatch(batch);
      // Retention must not bring back the row of a revoked host.
      if (after || this.cache.host) this.markHostChanged();
    }
    for (const batch of this.cache.loadedBatches.splice(0))
      if (!summarizeBatch(batch).isOpen) this.cache.deleteBatch(batch);
    for (const [handle, mailbox] of this.mailboxes) this.writeMailbox(handle, mailbox);
    if (this.host.version !== (this.cache.host?.version ?? 0))
      tx.put(partition.keys.hosts, this.hostId, (this.cache.host = this.host));
    if (this.dirtyHandles.size > 0 && this.cache.streamLease)
      tx.publish(getHostChannel(this.hostId), [...this.dirtyHandles].join(' '));
  }

  /** Deletes `batch`, and moves those of its records that are not evicted to a new one, which needs another key. */
  private async replaceBatch(batch: DeliveryBatch): Promise<void> {
    const records = this.deletedBatches.has(batch)
      ? []
      : batch.records.filter((record) => !this.evictedRecords.has(record));
    this.markBatchChanged(batch);
    this.deletedBatches.add(batch);
    if (!records[0]) return;
    await this.cache.loadMessages(records);
    const replacement = { ...batch, key: records[0].key, records };
    for (const record of records) record.batch = replacement;
    this.changedBatches.set(replacement, undefined);
    this.cache.addBatch(replacement);
  }

  private getBatchWithSpace(key: string, to: Party, bodyBytes: number): DeliveryBatch {
    const current = this.newBatches.get(to.handle);
    if (
      current?.batch.to.address === to.address &&
      current.batch.records.length < MAX_BATCH_RECORDS &&
      (current.bodyBytes += bodyBytes) <= MAX_BATCH_BODY_BYTES
    )
      return current.batch;
    const { now } = this.unit.tx;
    const batch = { key, to, queuedAt: now, listedAt: now, records: [] };
    this.newBatches.set(to.handle, { batch, bodyBytes });
    this.changedBatches.set(batch, undefined);
    this.cache.addBatch(batch);
    return batch;
  }

  private markBatchChanged(batch: DeliveryBatch): void {
    if (!this.changedBatches.has(batch)) this.changedBatches.set(batch, summarizeBatch(batch));
  }

  private countInMailbox(record: DeliveryRecord): void {
    const { handle } = record.to;
    this.dirtyHandles.add(handle);
    const kind = getQueueKind(record.progress.stage);
    if (!kind) return;
    const mailbox = this.getMailbox(handle);
    mailbox[kind]++;
    mailbox.expiresAt = Math.min(mailbox.expiresAt, this.getExpiry(record));
  }

  private recordTerminalStage(record: DeliveryRecord): void {
    const { traffic, failures, tx } = this.unit;
    const { messageId, from: sender, to, batch } = record;
    const { stage, attributes, timeline } = record.progress;
    if (stage === 'delivered') {
      traffic.delivered++;
      traffic.deliveryMs += Math.max(0, tx.now - batch.queuedAt);
    }
    if (isFailed(stage)) traffic.failed++;
    if (isFailed(stage) || (stage === 'recalled' && attributes.recallRequested)) {
      const reason = timeline.at(-1)?.[2] ?? '';
      failures.push({
        messageId,
        sender,
        receiverAddress: to.address,
        status: STATUS_BY_STAGE[stage],
        reason,
      });
    }
  }

  /** Delivered bodies stay in the stored list while the batch is open, which spares a rewrite for each outcome. */
  private mustRewriteBodies(batch: DeliveryBatch, { isOpen, bodyCount }: BatchSummary): boolean {
    return this.batchesWithChangedBodies.has(batch) || (!isOpen && bodyCount < batch.records.length);
  }

  private async writeBodies(batch: DeliveryBatch): Promise<void> {
    const records = batch.records.filter((record) => !isRoomPost(record) && hasBody(record.progress));
    const messages = (await this.cache.loadMessages(records)).filter((message) => message !== undefined);
    this.unit.tx.put(this.unit.partition.keys.bodies, batch.key, messages);
  }

  private writeMailbox(handle: string, mailbox: Mailbox): void {
    const { tx, partition } = this.unit;
    const stored = this.cache.mailboxes.get(handle);
    const row = mailbox.queued + mailbox.held + mailbox.inFlight > 0 ? mailbox : undefined;
    if (JSON.stringify(row) === JSON.stringify(stored)) return;
    const mailboxId = getMailboxId(this.hostId, handle);
    this.markHostChanged();
    this.cache.mailboxes.set(handle, row);
    tx.put(partition.keys.mailboxes, mailboxId, row);
    if (row?.expiresAt !== stored?.expiresAt) partition.expiries.set(tx, mailboxId, row?.expiresAt);
  }
}
