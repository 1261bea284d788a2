import { LIMITS, splitIntoBatches } from '@arda/domain';
import type { Party } from '@arda/proto';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { listReceivers } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import type { RoomRecord } from '../store/room-record';

/** Returns the ids of the posts of `room` that are numbered above `afterSequence`. */
export function listPostIds(
  store: MessagingStore,
  room: RoomRecord,
  afterSequence: number,
): Promise<string[]> {
  const key = store.getRoomShard(room.name).keys.getTranscriptKey(room.id);
  return store.redis.read((redis) => redis.zrangebyscore(key, `(${afterSequence}`, '+inf'));
}

/** Recalls every post of the room `roomName` that still waits for a receiver of one of `postIds`. */
export async function recallWaitingPosts(
  { store, outbox, delivery }: Context,
  roomName: string,
  postIds: readonly string[],
): Promise<void> {
  const receivers = new Map<string, Party>();
  for (const ids of splitIntoBatches(postIds, { count: LIMITS.defaultPageSize })) {
    for (const receiver of [...(await store.readHeaders(ids)).values()].flatMap(listReceivers))
      receivers.set(receiver.handle, receiver);
  }
  await outbox.flush(receivers.values());
  for (const batch of splitIntoBatches(receivers.values(), { count: LIMITS.batchMessages }))
    await delivery.recall({
      room: roomName,
      roomMailboxes: batch.map((receiver) => toLocator('', receiver)),
    });
}
