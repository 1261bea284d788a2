import { formatAttachmentKey, digestBody, deriveHostMessageId } from '@arda/domain';
import { NO_ATTACHMENTS, type Party } from '@arda/proto';
import type { Transaction, UnitOfWork } from '@arda/redis';
import type { MessagingConfig } from '../config';
import type { Notice } from '../notices';
import { getHostShardIndex, type ShardKeys } from './keys';
import {
  SYSTEM,
  createMessage,
  getQuotaBytes,
  getRecordBytes,
  getSenderId,
  type MessageRecord,
  type StoredMessage,
  type Thread,
} from './message-record';
import { OutboxWriter } from './outbox-writer';
import type { RoomRecord } from './room-record';
import { SenderWriter } from './sender-writer';
import type { ShardView } from './shard-set';
import { TaskWriter } from './task-writer';

/** One transaction in a shard. Logs, quotas and outbox entries follow from the messages that it stores. */
export class ShardUnit implements UnitOfWork {
  readonly senders: SenderWriter;
  readonly tasks: TaskWriter;
  readonly keys: ShardKeys;
  readonly config: MessagingConfig;
  /** The messages that this transaction has added, by id. */
  readonly addedMessages = new Map<string, MessageRecord>();
  private readonly outbox: OutboxWriter;
  /** By room id, the outbox order of the last post that this transaction has numbered. */
  private readonly roomOrders = new Map<string, number>();
  private hasForeignPost = false;
  /** By id, the stored messages that this transaction has replaced, or deleted (undefined). */
  private readonly changedMessages = new Map<string, MessageRecord | undefined>();

  constructor(
    readonly shard: ShardView,
    readonly tx: Transaction,
  ) {
    this.keys = shard.keys;
    this.config = shard.store.config;
    this.senders = new SenderWriter(shard, tx);
    this.tasks = new TaskWriter(shard, tx);
    this.outbox = new OutboxWriter(shard, tx);
  }

  hasThread({ hostId }: Thread): boolean {
    return getHostShardIndex(hostId) === this.shard.index;
  }

  /** Stores the new `record`. A direct message also enters the outbox; a post does so in `addPostToRoom`. */
  addMessage(record: MessageRecord): void {
    const { id, body } = record.message;
    const senderId = getSenderId(record);
    const bodyBytes = Buffer.byteLength(body);
    this.addedMessages.set(id, record);
    this.tx.put(this.keys.messages, id, record);
    this.senders.addMessage(senderId, id, bodyBytes, getQuotaBytes(record, bodyBytes));
    if (!record.room && !record.refusal) this.outbox.addMessage(record, senderId);
  }

  /** Puts the stored `record`, which must have been read with its body, into the outbox again. */
  resubmitMessage(record: MessageRecord): void {
    if (record.message.bodyErased) return;
    const senderId = getSenderId(record);
    if (record.room) return this.outbox.addPost(record, this.shard.store.clock.issue(this.tx.now), true);
    this.senders.markChanged(senderId);
    this.outbox.addMessage(record, senderId, true);
  }

  /**
   * Gives the post `record` of another commit its number in `room`, which is in this shard, and puts it into the outbox.
   * @param sequence - The number that it has already, if it is a retry.
   * @returns Its number.
   */
  addPostToRoom(room: RoomRecord, record: MessageRecord, sequence: number | undefined): number {
    const { tx, keys } = this;
    const { clock, roomOrderCache } = this.shard.store;
    this.hasForeignPost ||= room.order !== (this.roomOrders.get(room.id) ?? roomOrderCache.get(room.id));
    clock.observe(room.order);
    const order = clock.issue(tx.now);
    const roomSequence = sequence ?? room.lastSequence + 1;
    const post = { ...record, message: { ...record.message, roomSequence } };
    this.roomOrders.set(room.id, order);
    tx.put(keys.rooms, room.name, {
      ...room,
      order,
      lastSequence: Math.max(room.lastSequence, roomSequence),
    });
    tx.put(keys.postSequences, post.message.id, roomSequence);
    tx.write('ZADD', keys.getTranscriptKey(room.id), roomSequence, post.message.id);
    if (!post.message.bodyErased) this.outbox.addPost(post, order, sequence !== undefined);
    return roomSequence;
  }

  /** Appends `messageId` to `thread`, which must be in this shard, unless it is there already. */
  appendToThread(thread: Thread, messageId: string): void {
    const key = this.keys.getThreadKey(thread.id);
    this.tx.write('ZAPPEND', key, messageId);
    if (thread.isTask) this.tasks.recordAppend(thread.id, this.addedMessages.get(messageId));
    if (!thread.isTask) this.tx.write('PEXPIRE', key, this.config.retentionMs);
  }

  /** Sends `notice` to `to` from the system, and appends it to `thread`, which must be in this shard. */
  sendNotice(to: Party, { key, about, owed, body }: Notice, thread?: Thread): void {
    // The system and the operator have no mailbox, which is also why a notice causes no notice.
    if (to.handle === '') return;
    const id = deriveHostMessageId('arda', key);
    const re = about.length === 1 ? about[0] : '';
    const message = createMessage({
      id,
      from: SYSTEM,
      to,
      re,
      about,
      owed,
      body,
      sentAt: new Date(this.tx.now),
    });
    this.addMessage({ message, thread });
    if (thread) this.appendToThread(thread, id);
  }

  /** Reads the messages `ids` of this shard with their bodies. The commit checks that they have not changed. */
  async loadMessages(ids: readonly string[]): Promise<StoredMessage[]> {
    return (await this.tx.getMany(this.keys.messages, ids)).filter(
      (record): record is StoredMessage => record !== undefined,
    );
  }

  /** Replaces `stored` with `record`, which has the same id and sender. */
  replaceMessage(stored: StoredMessage, record: MessageRecord): void {
    this.tx.put(this.keys.messages, stored.message.id, record);
    this.changedMessages.set(stored.message.id, record);
    this.senders.markChanged(
      getSenderId(stored),
      getQuotaBytes(record) - getQuotaBytes(stored, stored.bodyBytes),
    );
  }

  /**
   * Removes the body of `stored`, which must have been read with it. An erasure also removes its attachments, and
   * overrides an earlier eviction.
   */
  removeBody(stored: StoredMessage, removal: 'erased' | 'evicted'): void {
    const { message } = stored;
    const isEviction = removal === 'evicted';
    if (message.bodyErased && isEviction) return;
    const keepsAttachments = isEviction || message.attachments.length === 0;
    const record = {
      ...stored,
      message: {
        ...message,
        body: '',
        bodyErased: true,
        bodyEvicted: isEviction || undefined,
        attachments: keepsAttachments ? message.attachments : NO_ATTACHMENTS,
      },
      bodyDigest: message.bodyErased ? stored.bodyDigest : digestBody(message.id, message.body),
      attachmentsDigest: keepsAttachments
        ? stored.attachmentsDigest
        : digestBody(message.id, formatAttachmentKey(message.attachments)),
    };
    this.senders.markChanged(getSenderId(stored)).bodylessDelta +=
      getRecordBytes(record) - (message.bodyErased ? getRecordBytes(stored) : 0);
    this.replaceMessage(stored, record);
  }

  /**
   * Deletes `stored`. If it was not read through `loadMessages`, it must have been read after `senders.load`.
   * @returns False if another operation of this transaction has deleted it already.
   */
  deleteMessage(stored: StoredMessage): boolean {
    const { id } = stored.message;
    const current = this.changedMessages.has(id) ? this.changedMessages.get(id) : stored;
    if (!current) return false;
    this.changedMessages.set(id, undefined);
    this.tx.remove(this.keys.messages, id);
    const change = this.senders.markChanged(getSenderId(stored), -getQuotaBytes(current, stored.bodyBytes));
    if (current.message.bodyErased) change.bodylessDelta -= getRecordBytes(stored);
    return true;
  }

  async flush(): Promise<void> {
    this.tasks.flush();
    this.outbox.flush(await this.senders.flush());
  }

  finish(committed: boolean): void {
    const { store } = this.shard;
    const { addedEntries, deletedEntries } = this.outbox;
    this.senders.finish(committed);
    this.tasks.finish(committed);
    if (this.senders.hasForeignWrite || this.hasForeignPost || (!committed && addedEntries.length > 0))
      store.emit('foreignEntries');
    if (!committed) return;
    for (const [roomId, order] of this.roomOrders) store.roomOrderCache.set(roomId, order);
    for (const entry of deletedEntries) this.shard.relayedEntries.delete(entry);
    store.emit('commit', { addedEntries, deletedEntries, taskChanges: this.tasks.changes });
  }
}
