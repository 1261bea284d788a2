import { LIMITS } from '@arda/domain';
import type { LogRecord } from '@arda/redis';
import type { SenderLogEntry, SenderRecord } from '../store/keys';
import { listReceivers, type StoredMessage } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import type { Shard } from '../store/shard';

export const LOG_PAGE_SIZE = 200;
const MAX_PAGE_BODY_BYTES = 4 * LIMITS.batchBytes;

/** A host or token that has messages in `shard`. The empty `id` is the mesh itself. */
export interface Sender {
  readonly shard: Shard;
  readonly id: string;
  readonly row: SenderRecord;
  /** The deliveries of the messages that `scanSenderLog` has read through this object. */
  scannedCount?: number;
}

export interface SenderLogPage {
  readonly entries: LogRecord<SenderLogEntry>[];
  /** The headers of the messages of `entries` that still exist. */
  readonly records: StoredMessage[];
}

export const listEntryIds = (entries: readonly LogRecord<SenderLogEntry>[]): string[] =>
  entries.flatMap(({ entry: [messageIds] }) => messageIds.split(' '));

/** Returns the first of `entries`, as many as one transaction handles. */
export function limitEntries(entries: readonly LogRecord<SenderLogEntry>[]): LogRecord<SenderLogEntry>[] {
  let [messageCount, bodyBytes] = [0, 0];
  return entries.filter((logged) => {
    const hasSpace = messageCount < LIMITS.batchMessages && bodyBytes < MAX_PAGE_BODY_BYTES;
    messageCount += listEntryIds([logged]).length;
    bodyBytes += logged.entry[1];
    return hasSpace;
  });
}

export async function readEntryHeaders(
  shard: Shard,
  entries: readonly LogRecord<SenderLogEntry>[],
): Promise<StoredMessage[]> {
  return (await shard.readHeaders([...new Set(listEntryIds(entries))])).filter(
    (record) => record !== undefined,
  );
}

/** Returns the host or token `id`, or undefined if it has nothing stored. */
export async function readSender(store: MessagingStore, id: string): Promise<Sender | undefined> {
  const shard = store.getHostShard(id);
  const row = await store.redis.get(shard.keys.senders, id);
  return row && { shard, id, row };
}

export async function listSenders({ shards, redis }: MessagingStore): Promise<Sender[]> {
  const reads = shards.map(async (shard) =>
    [...(await redis.getAll(shard.keys.senders))].map(([id, row]) => ({ shard, id, row })),
  );
  return (await Promise.all(reads)).flat();
}

/**
 * Yields each page of the log of `sender` once: first the entries after `startCursor`, and then those up to it.
 * The caller may delete the entries of a page, because the next page has been read by then.
 */
export async function* scanSenderLog(sender: Sender, startCursor = ''): AsyncGenerator<SenderLogPage> {
  const { shard, id } = sender;
  const log = shard.getSenderLog(id);
  const readEntries = async (cursor: string): Promise<LogRecord<SenderLogEntry>[]> =>
    limitEntries((await log.readAfter(cursor, LOG_PAGE_SIZE)).entries);
  const isStartInLog = startCursor !== '' && !(await log.readAfter(startCursor, 1)).isCursorInvalid;
  for (const afterCursor of isStartInLog ? [startCursor, ''] : ['']) {
    for (let nextEntries = await readEntries(afterCursor); nextEntries.length > 0;) {
      const endIndex = nextEntries.findIndex(({ cursor }) => cursor === startCursor);
      const entries = endIndex < 0 ? nextEntries : nextEntries.slice(0, endIndex + 1);
      nextEntries = endIndex < 0 ? await readEntries(entries.at(-1)?.cursor ?? '') : [];
      const records = await readEntryHeaders(shard, entries);
      for (const record of records)
        sender.scannedCount = (sender.scannedCount ?? 0) + Math.max(1, listReceivers(record).length);
      yield { entries, records };
    }
  }
}
