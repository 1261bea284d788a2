import { splitIntoBatches } from '@arda/domain';
import { DueQueue, Log, type Store } from '@arda/redis';
import { AuditLog } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { ShardKeys, type SenderLogEntry, type SenderRecord } from './keys';
import readMessagesScript from './lua/read-messages.lua';
import { decodeRecord } from './message-codec';
import type { StoredMessage } from './message-record';
import type { OutboxEntry } from './outbox-entry';

/** Redis copies each whole row to read its header, so one call reads only so many. */
const HEADER_BATCH_SIZE = 200;

/** One shard's keys, reads and caches. */
export class ShardReader {
  readonly keys: ShardKeys;
  readonly taskTimers: DueQueue;
  readonly memberTimers: DueQueue;
  readonly audit: AuditLog;
  /** By sender id, the row that this replica last committed, and whether the read before found its cached row. */
  readonly senderCache = new LRUCache<string, { readonly row: SenderRecord; readonly wasCurrent: boolean }>({
    max: 2000,
  });
  /** The outbox entries that delivery has stored. The next commit deletes them. */
  readonly relayedEntries = new Set<OutboxEntry>();

  constructor(
    private readonly redis: Store,
    readonly index: number,
    log: Logger,
  ) {
    this.keys = new ShardKeys(index);
    this.taskTimers = new DueQueue(redis, this.keys.taskTimers);
    this.memberTimers = new DueQueue(redis, this.keys.memberTimers);
    this.audit = new AuditLog(redis, this.keys.audit, log);
  }

  getSenderLog(senderId: string): Log<SenderLogEntry> {
    return new Log(this.redis, this.keys.getSenderLogKey(senderId));
  }

  /** Returns the record of each of `ids` without its body, or undefined where this shard has none. */
  async readHeaders(ids: readonly string[]): Promise<(StoredMessage | undefined)[]> {
    const records: (StoredMessage | undefined)[] = [];
    for (const batch of splitIntoBatches(ids, { count: HEADER_BATCH_SIZE }))
      records.push(...(await this.readRows(batch, 0)));
    return records;
  }

  /** Returns the records of the first of `ids`, as many as it takes to reach `maxBytes`. With 0, only their headers. */
  async readRows(ids: readonly string[], maxBytes: number): Promise<(StoredMessage | undefined)[]> {
    if (ids.length === 0) return [];
    const rows = await this.redis.runScript<string[]>(
      readMessagesScript,
      [this.keys.messages.key],
      [maxBytes, ...ids],
    );
    return rows.map((row, index) => (row ? decodeRecord(row, ids[index] as string, this.index) : undefined));
  }
}
