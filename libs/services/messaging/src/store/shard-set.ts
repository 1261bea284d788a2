import { EventEmitter } from 'node:events';
import { LIMITS, generateId } from '@arda/domain';
import { ATTACHMENT_ENTRY_BYTES } from '@arda/proto';
import type { Store } from '@arda/redis';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { MessagingConfig } from '../config';
import type { CommitEvent } from './commit-event';
import { TASKS_CHANNEL, getHostShardIndex, getRoomShardIndex } from './keys';
import { MemoryMonitor } from './memory-monitor';
import type { StoredMessage } from './message-record';
import { OrderClock } from './order-clock';
import type { RoomRecord } from './room-record';
import type { ShardReader } from './shard-reader';
import type { TaskRecord } from './task-record';

const PAGE_BYTES = 2 * LIMITS.batchBytes;
/** The approximate size of a message in a response, without its body. */
const HEADER_BYTES = 400;

interface StoreEvents {
  commit: [CommitEvent];
  /** The outbox may hold entries that this replica does not know, and that its next entries must follow. */
  foreignEntries: [];
  /** Another replica has changed these tasks. Such a notification can be lost. */
  foreignTaskChanges: [taskIds: readonly string[]];
}

export interface MessagePage {
  /** The records that exist among the first `readCount` ids, in order. */
  readonly records: StoredMessage[];
  readonly readCount: number;
}

/** A shard as a transaction sees it: it can read every shard, and cannot start another transaction. */
export type ShardView = ShardReader & { readonly store: ShardSet };

/** Messaging's shards, and the reads that span them. An id does not tell its shard, so a lookup asks each. */
export abstract class ShardSet<Shard extends ShardReader = ShardReader> extends EventEmitter<StoreEvents> {
  abstract readonly shards: readonly Shard[];
  readonly memory: MemoryMonitor;
  readonly clock = new OrderClock();
  /** By room id, the outbox order of the last post that this replica committed. */
  readonly roomOrderCache = new LRUCache<string, number>({ max: 10_000 });
  /** The tasks that this replica has lately committed, until another replica changes them. Its records are immutable. */
  readonly taskCache = new LRUCache<string, TaskRecord>({ max: 5000 });
  readonly replicaId = generateId();

  constructor(
    readonly redis: Store,
    readonly config: MessagingConfig,
    readonly log: Logger,
  ) {
    super();
    this.memory = new MemoryMonitor(redis);
  }

  /** Emits `foreignTaskChanges` until `signal` is aborted. */
  listenForTaskChanges(signal: AbortSignal): Promise<void> {
    const onNotification = (payload: string): void => {
      if (payload.startsWith(this.replicaId)) return;
      const taskIds = payload.split(' ').slice(1);
      for (const id of taskIds) this.taskCache.delete(id);
      this.emit('foreignTaskChanges', taskIds);
    };
    return this.redis.notifications.listen(TASKS_CHANNEL, onNotification, signal);
  }

  getShard(index: number): Shard {
    return this.shards[index] as Shard;
  }

  getHostShard(hostId: string): Shard {
    return this.getShard(getHostShardIndex(hostId));
  }

  getRoomShard(roomName: string): Shard {
    return this.getShard(getRoomShardIndex(roomName));
  }

  readRoom(roomName: string): Promise<RoomRecord | undefined> {
    return this.redis.get(this.getRoomShard(roomName).keys.rooms, roomName);
  }

  /** Returns the task `id` as this replica last committed it. Only its id and its parties' handles are certain. */
  getCachedTask(id: string): TaskRecord | undefined {
    return this.taskCache.peek(id);
  }

  /** Returns the task `id`, if it exists. `likelyShard` is read before the others. */
  async readTask(id: string, likelyShard?: Shard): Promise<TaskRecord | undefined> {
    const hostId = this.getCachedTask(id)?.assignee.hostId;
    const firstShard = hostId === undefined ? likelyShard : this.getHostShard(hostId);
    const task = firstShard && (await this.redis.get(firstShard.keys.tasks, id));
    return (
      task ?? (await Promise.all(this.shards.map(({ keys }) => this.redis.get(keys.tasks, id)))).find(Boolean)
    );
  }

  readTasks(ids: readonly string[]): Promise<(TaskRecord | undefined)[]> {
    return Promise.all(ids.map((id) => this.readTask(id)));
  }

  /** Returns, by id, the records of those of `ids` that exist in `shards`, without their bodies. */
  async readHeaders(
    ids: readonly string[],
    shards: readonly ShardReader[] = this.shards,
  ): Promise<Map<string, StoredMessage>> {
    const found = (await Promise.all(shards.map((shard) => shard.readHeaders(ids)))).flat();
    const records = await this.addPostSequences(found.filter((record) => record !== undefined));
    return new Map(records.map((record) => [record.message.id, record]));
  }

  async readHeader(id: string): Promise<StoredMessage | undefined> {
    return (await this.readHeaders([id])).get(id);
  }

  /** Reads as many of `ids` from `shards` as fit in one response, with their bodies. */
  async readPage(ids: readonly string[], shards: readonly ShardReader[] = this.shards): Promise<MessagePage> {
    const rowsByShard = await Promise.all(shards.map((shard) => shard.readRows(ids, PAGE_BYTES)));
    const completeCount = Math.min(...rowsByShard.map(({ length }) => length));
    const records: StoredMessage[] = [];
    let [readCount, bytes] = [0, 0];
    for (; readCount < completeCount && bytes < PAGE_BYTES; readCount++) {
      const record = rowsByShard.find((rows) => rows[readCount])?.[readCount];
      if (record) records.push(record);
      bytes += record
        ? record.bodyBytes + HEADER_BYTES + record.message.attachments.length * ATTACHMENT_ENTRY_BYTES
        : 0;
    }
    return { records: await this.addPostSequences(records), readCount };
  }

  /** Reads all of `ids` from `shards` with their bodies, and yields them one page at a time. */
  async *readPages(
    ids: readonly string[],
    shards: readonly ShardReader[] = this.shards,
  ): AsyncGenerator<StoredMessage[]> {
    for (let offset = 0; offset < ids.length;) {
      const { records, readCount } = await this.readPage(ids.slice(offset, offset + LIMITS.pageSize), shards);
      offset += readCount;
      yield records;
    }
  }

  /** Gives each post its number. One with none is left out: its send has not completed, and only a retry completes it. */
  private async addPostSequences(records: StoredMessage[]): Promise<StoredMessage[]> {
    const posts = records.filter(({ room }) => room).map(({ message }) => message);
    if (posts.length === 0) return records;
    await Promise.all(
      posts.map(async (post) => {
        post.roomSequence =
          (await this.redis.get(this.getRoomShard(post.to.name).keys.postSequences, post.id)) ?? 0;
      }),
    );
    return records.filter(({ room, message }) => !room || message.roomSequence > 0);
  }
}
