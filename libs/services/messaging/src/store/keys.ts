import { getPartitionIndex, sha256Hex } from '@arda/domain';
import { defineTable, type Table } from '@arda/redis';
import { createMessageCodec } from './message-codec';
import type { MessageRecord } from './message-record';
import type { MemberRecord, RoomRecord } from './room-record';
import { taskCodec, type RequestOutcome, type TaskRecord } from './task-record';

/** Part of the stored format. It divides the number of delivery's partitions. */
export const SHARD_COUNT = 8;

/** Returns the shard that stores the messages from the host or token `hostId`, and the tasks assigned to it. */
export const getHostShardIndex = (hostId: string): number => getPartitionIndex(hostId) % SHARD_COUNT;

export const getRoomShardIndex = (roomName: string): number => getHostShardIndex(sha256Hex(roomName));

/** The payload is the id of a replica, and the ids of the tasks that one of its commits changed. */
export const TASKS_CHANNEL = 'arda:tasks';

/** What a shard keeps for each host or token that sends. Every change to its messages rewrites this row. */
export interface SenderRecord {
  /** The outbox order of its latest commit. */
  order: number;
  /** The sum of `getQuotaBytes` over its messages. */
  usedBytes: number;
  /** By handle, the rate limiter's theoretical arrival time, while that is in the future. */
  arrivalTimes: Record<string, number>;
  /** The room of its latest post, which got its outbox order in the room's shard. */
  lastRoom?: string;
  /** Its log has entries. */
  hasLog?: true;
  /** The entry of its log after which eviction continues. */
  evictionCursor?: string;
  /** The sum of `getRecordBytes` over its messages whose bodies are removed, which `usedBytes` leaves out. */
  bodylessBytes?: number;
  /** The record of a draft that was written up to this time may have been evicted. */
  evictedUntil?: number;
  evictedBodyCount?: number;
  evictedRecordCount?: number;
}

/** The ids that one commit stored for one sender, separated by spaces, and the size of their bodies. */
export type SenderLogEntry = [messageIds: string, bodyBytes: number];

/** The keys of one shard. */
export class ShardKeys {
  /** By id, until retention ends. A task's messages last as long as the task. */
  readonly messages: Table<MessageRecord>;
  /** By host or token id, while it has messages. */
  readonly senders: Table<SenderRecord>;
  /** Sorted set of sender ids, by the time of the oldest entry of their logs. */
  readonly senderLogTimes: string;
  /** How far delivery's failure logs, and in the first shard naming's retirement log, have been read. */
  readonly cursors: Table<string>;
  /** By id, while open and for one retention period after. */
  readonly tasks: Table<TaskRecord>;
  /** By id, how the delivery of a long task's message to a host of this shard ended, as long as the task. */
  readonly outcomes: Table<RequestOutcome>;
  /** Sorted set of every task's id, by the time at which something is next due for it. */
  readonly taskTimers: string;
  /** By name, until deleted. */
  readonly rooms: Table<RoomRecord>;
  /** Sorted set of room names, in lexical order. */
  readonly roomNames: string;
  /** By the id of each post, its number in its room, until retention ends. */
  readonly postSequences: Table<number>;
  /** Sorted set of "ROOM HANDLE", by the time at which to check whether that member is still there. */
  readonly memberTimers: string;
  /** Stream of the latest 100,000 actions. */
  readonly audit: string;
  /** Set of the ids of all erased messages, whose erasure a restore repeats. Permanent. */
  readonly erasures: string;
  readonly prefix: string;

  constructor(shardIndex: number) {
    // With the index first, the eight tags hash to the eight eighths of a Cluster's slots.
    const prefix = (this.prefix = `arda:{${shardIndex}-messaging}`);
    this.messages = defineTable(`${prefix}:messages`, createMessageCodec(shardIndex));
    this.senders = defineTable(`${prefix}:senders`);
    this.senderLogTimes = `${prefix}:sender-log-times`;
    this.cursors = defineTable(`${prefix}:cursors`);
    this.tasks = defineTable(`${prefix}:tasks`, taskCodec);
    this.taskTimers = `${prefix}:task-timers`;
    this.outcomes = defineTable(`${prefix}:outcomes`);
    this.rooms = defineTable(`${prefix}:rooms`);
    this.roomNames = `${prefix}:room-names`;
    this.postSequences = defineTable(`${prefix}:post-sequences`);
    this.memberTimers = `${prefix}:member-timers`;
    this.audit = `${prefix}:audit`;
    this.erasures = `${prefix}:erasures`;
  }

  /** Stream of `SenderLogEntry`, until retention ends. */
  getSenderLogKey(senderId: string): string {
    return `${this.prefix}:sender-log:${senderId}`;
  }

  /** Sorted set of the entries that a delivery partition has yet to store, by their outbox order. */
  getOutboxKey(partitionIndex: number): string {
    return `${this.prefix}:outbox:${partitionIndex}`;
  }

  /** Sorted set of the ids that follow a thread's first message. It lasts as long as its task or its last message. */
  getThreadKey(threadId: string): string {
    return `${this.prefix}:thread:${threadId}`;
  }

  /** Sorted set of "TIME ID", in lexical order: the tasks of `partyId`, which is a handle, a host id or "all". */
  getTaskIndexKey(scope: 'open' | 'any', partyId: string): string {
    return `${this.prefix}:tasks:${scope}:${partyId}`;
  }

  getMemberTable(roomId: string): Table<MemberRecord> {
    return defineTable(`${this.prefix}:members:${roomId}`);
  }

  /** By handle, until it joins. */
  getInvitationTable(roomId: string): Table<true> {
    return defineTable(`${this.prefix}:invited:${roomId}`);
  }

  /** Sorted set of the ids of a room's posts, by their number, each until retention ends. */
  getTranscriptKey(roomId: string): string {
    return `${this.prefix}:transcript:${roomId}`;
  }

  /** Set of the names of the rooms that `handle` is a member of. */
  getJoinedRoomsKey(handle: string): string {
    return `${this.prefix}:rooms-of:${handle}`;
  }

  /** Set of the names of the rooms that `handle` has created. */
  getCreatedRoomsKey(handle: string): string {
    return `${this.prefix}:rooms-created:${handle}`;
  }

  /** Set of the names of the rooms that the agents and tools of `owner` have created. */
  getOwnedRoomsKey(owner: string): string {
    return `${this.prefix}:rooms-owned:${owner}`;
  }
}
