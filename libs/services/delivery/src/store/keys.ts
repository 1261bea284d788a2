import type { ValidatedMessage } from '@arda/proto';
import { defineTable, type Table } from '@arda/redis';
import { messageListCodec, toSortableTime } from '@arda/service-runtime';
import { batchCodec } from './batch-codec';
import type { DeliveryBatch, HostRecord, Mailbox, RoomPost, StoredDecision, StreamLease } from './records';

/** The indexes of the deliveries that are not delivered. "queued" includes those that are pushed. */
export const STATUS_INDEXES = [
  'approval',
  'loop_guard',
  'queued',
  'submitted',
  'uncertain',
  'not_delivered',
  'recalled',
] as const;
export type StatusIndex = (typeof STATUS_INDEXES)[number];
export type IndexName = StatusIndex | 'all';

/** The payload is the handles whose mailboxes another replica has changed. */
export const getHostChannel = (hostId: string): string => `arda:mailboxes:${hostId}`;
export const getReplicaChannel = (replicaId: string): string => `arda:delivery-replica:${replicaId}`;
export const RECEIPTS_CHANNEL = 'arda:receipts';
export const FAILURES_CHANNEL = 'arda:setbacks';

/** The prefix of the audit log's streams. */
export const AUDIT_KEY = 'arda:{delivery}:audit';

export const getMailboxId = (hostId: string, handle: string): string => `${hostId} ${handle}`;

/** Returns the member of `batch` in an index, which sorts by time and ends in the batch's key. */
export const getIndexMember = ({ key, listedAt }: Pick<DeliveryBatch, 'key' | 'listedAt'>): string =>
  `${toSortableTime(listedAt)} ${key}`;

/** Returns the member of `batch` in `openBatches`, which sorts by mailbox and ends in the batch's key. */
export const getOpenBatchMember = ({ to, key }: DeliveryBatch): string =>
  `${getMailboxId(to.hostId, to.handle)} ${key}`;

export const parseBatchKey = (member: string): string => member.slice(member.lastIndexOf(' ') + 1);

/** The keys of one partition, which holds the incoming messages of a sixteenth of the hosts. */
export class PartitionKeys {
  /** By record key, its batch or the key of its batch. Until retention ends. */
  readonly batches: Table<DeliveryBatch | string>;
  /** By batch key, or by the id of a room post, the messages that may still be pushed or requeued. */
  readonly bodies: Table<ValidatedMessage[]>;
  /** By message id, for as long as its records. */
  readonly roomPosts: Table<RoomPost>;
  /** By host id, until one retention period after the host is revoked. */
  readonly hosts: Table<HostRecord>;
  /** By host id, while its Attach stream is open. */
  readonly streamLeases: Table<StreamLease>;
  /** By mailbox id, while it has open records. */
  readonly mailboxes: Table<Mailbox>;
  /** Sorted set of the batches that have open records, in lexical order. */
  readonly openBatches: string;
  /** Sorted set of mailbox ids by their next expiry. One with no handle stands for a revoked host's row. */
  readonly expiries: string;
  /** Stream of the latest 100,000 commits that ended deliveries as uncertain or not delivered. */
  readonly failures: string;
  /** By status index, the number of its records. */
  readonly counts: Table<number>;
  readonly prefix: string;

  constructor(partitionIndex: number) {
    const prefix = (this.prefix = `arda:{delivery-${partitionIndex}}`);
    this.batches = defineTable(`${prefix}:batches`, batchCodec);
    this.bodies = defineTable(`${prefix}:bodies`, messageListCodec);
    this.roomPosts = defineTable(`${prefix}:posts`);
    this.hosts = defineTable(`${prefix}:receivers`);
    this.streamLeases = defineTable(`${prefix}:stream-leases`);
    this.mailboxes = defineTable(`${prefix}:mailboxes`);
    this.counts = defineTable(`${prefix}:index-counts`);
    this.openBatches = `${prefix}:open-batches`;
    this.expiries = `${prefix}:mailbox-expiries`;
    this.failures = `${prefix}:setbacks`;
  }

  /** Persistent decisions, by the sender's handle or by the id of its host or token. Until the host is revoked. */
  getDecisionTable(hostId: string): Table<StoredDecision> {
    return defineTable(`${this.prefix}:decisions:${hostId}`);
  }

  /** Sorted set, in lexical order, of the batches that have a record in that index. */
  getIndexKey(index: IndexName): string {
    return `${this.prefix}:batch-index:${index}`;
  }

  /** Hash of "MINUTE:COUNTER", for a day and an hour. */
  getTrafficKey(hour: number): string {
    return `${this.prefix}:traffic:${hour}`;
  }
}
