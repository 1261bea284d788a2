import { LIMITS, groupBy, splitIntoBatches } from '@arda/domain';
import { MessageType, naming, type DeliveryStatus } from '@arda/proto';
import { lookUpHandles, type Context } from '../context';
import { listLocators } from '../queries/delivery-states';
import { getQuotaBytes, getSenderId, type StoredMessage } from '../store/message-record';
import { filterEvictable, splitByReceiverCount } from './evictable';
import { evictedBodies, type EvictionCause } from './eviction-metrics';
import { scanSenderLog, type Sender } from './sender-log';

/** The digest that replaces a shorter body takes as much memory. */
const MIN_FREEING_BODY_BYTES = 64;
const REVOKED_SENDER_REASON = 'its sender was revoked, and the mesh needed its space';

/** Deletes the bodies of the ended `records`. Delivery keeps a failed message's for a requeue, so its copy goes first. */
export async function deleteBodies(
  { store, delivery }: Context,
  records: readonly StoredMessage[],
  cause: EvictionCause,
): Promise<void> {
  for (const batch of splitByReceiverCount(records))
    await delivery.recall({ messages: batch.flatMap(listLocators), evict: true });
  for (const [shardIndex, shardRecords] of groupBy(records, (record) => record.shardIndex)) {
    const limits = { count: LIMITS.batchMessages, bytes: LIMITS.batchBytes };
    for (const batch of splitIntoBatches(shardRecords, limits, ({ bodyBytes }) => bodyBytes)) {
      const count = await store.getShard(shardIndex).transact(
        async (unit) => {
          const storedRecords = await unit.loadMessages(batch.map(({ message }) => message.id));
          const withBodies = storedRecords.filter(({ message }) => !message.bodyErased);
          for (const record of withBodies) {
            const row = await unit.senders.load(getSenderId(record));
            row.evictedBodyCount = (row.evictedBodyCount ?? 0) + 1;
            unit.removeBody(record, 'evicted');
          }
          return withBodies.length;
        },
        { bytes: batch.reduce((sum, { bodyBytes }) => sum + bodyBytes, 0) },
      );
      evictedBodies.inc({ cause }, count);
    }
  }
}

/**
 * Evicts bodies of `sender` whose messages have one of `statuses`, continuing where its last eviction ended.
 * @param targetBytes - How much of its quota, or of Redis's memory, to free.
 * @returns The bytes that were freed.
 */
export async function evictBodies(
  context: Context,
  sender: Sender,
  targetBytes: number,
  statuses: readonly DeliveryStatus[],
  cause: EvictionCause,
): Promise<number> {
  const minBodyBytes = cause === 'memory' ? MIN_FREEING_BODY_BYTES : 0;
  let freedBytes = 0;
  let cursor: string | undefined;
  for await (const { entries, records } of scanSenderLog(sender, sender.row.evictionCursor)) {
    const candidates = records.filter(
      ({ message, bodyBytes }) => !message.bodyErased && bodyBytes >= minBodyBytes,
    );
    const selected: StoredMessage[] = [];
    let isPageComplete = true;
    // A page of posts can have a million deliveries, and a send may be waiting, so only as many as needed are read.
    for (const batch of splitByReceiverCount(candidates)) {
      isPageComplete = freedBytes < targetBytes;
      if (!isPageComplete) break;
      for (const record of await filterEvictable(context, batch, statuses)) {
        isPageComplete = freedBytes < targetBytes;
        if (!isPageComplete) break;
        freedBytes += cause === 'memory' ? record.bodyBytes : getQuotaBytes(record, record.bodyBytes);
        selected.push(record);
      }
    }
    await deleteBodies(context, selected, cause);
    if (isPageComplete && freedBytes > 0) cursor = entries.at(-1)?.cursor;
    if (freedBytes >= targetBytes) break;
  }
  if (cursor !== undefined) {
    await sender.shard.transact(async ({ senders }) => {
      (await senders.load(sender.id)).evictionCursor = cursor;
      senders.markChanged(sender.id);
    });
  }
  return freedBytes;
}

/**
 * If `sender` is revoked, ends its waiting notes and posts as not delivered, which makes them evictable. Its
 * answers stay, since a short-lived host is revoked soon after it has sent them.
 * @returns The size of the bodies of its notes and posts, or 0 if it is not revoked.
 */
export async function abandonNotesIfRevoked(context: Context, sender: Sender): Promise<number> {
  if (sender.id === '') return 0;
  let bodyBytes = 0;
  for await (const { records } of scanSenderLog(sender, sender.row.evictionCursor)) {
    const handle = records[0]?.message.from.handle;
    if (handle === undefined) continue;
    if ((await lookUpHandles(context, [handle])).get(handle)?.presence !== naming.Presence.REVOKED) break;
    const notes = records.filter(({ message }) => message.type === MessageType.NOTE && !message.bodyErased);
    for (const batch of splitByReceiverCount(notes))
      await context.delivery.recall({
        messages: batch.flatMap(listLocators),
        failure: REVOKED_SENDER_REASON,
      });
    bodyBytes += notes.reduce((sum, note) => sum + note.bodyBytes, 0);
  }
  return bodyBytes;
}
