import { canManage } from '@arda/auth';
import { LIMITS } from '@arda/domain';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { omitDeniedPosts } from '../queries/denials';
import type { StoredMessage } from '../store/message-record';
import { getRoomOwner, type RoomRecord } from '../store/room-record';

interface TranscriptRange {
  /** Undefined for the latest posts. */
  readonly afterSequence: number | undefined;
  readonly pageSize: number;
}

/** Returns `count` post ids with their numbers, after or before the number `cursor`, nearest first. */
async function readEntries(
  { store }: Context,
  room: RoomRecord,
  isForward: boolean,
  cursor: number,
  count: number,
): Promise<{ ids: string[]; lastSequence: number }> {
  const key = store.getRoomShard(room.name).keys.getTranscriptKey(room.id);
  const reply = await store.redis.read((redis) =>
    isForward
      ? redis.zrangebyscore(key, `(${cursor}`, '+inf', 'WITHSCORES', 'LIMIT', 0, count)
      : redis.zrevrangebyscore(key, `(${cursor}`, '-inf', 'WITHSCORES', 'LIMIT', 0, count),
  );
  return { ids: reply.filter((_, index) => index % 2 === 0), lastSequence: Number(reply.at(-1)) };
}

/** Returns one page of the posts of `room`, oldest first. Posts that are denied to `actor` do not count towards it. */
export async function readTranscriptPage(
  context: Context,
  actor: Actor,
  room: RoomRecord,
  { afterSequence, pageSize }: TranscriptRange,
): Promise<StoredMessage[]> {
  const { store } = context;
  const readPosts = async (ids: string[]): Promise<StoredMessage[]> =>
    (await store.readPage(ids)).records.sort((a, b) => a.message.roomSequence - b.message.roomSequence);
  const isForward = afterSequence !== undefined;
  let cursor = afterSequence ?? Number.MAX_SAFE_INTEGER;
  const posts = await readPosts((await readEntries(context, room, isForward, cursor, pageSize)).ids);
  if (canManage(actor.caller, getRoomOwner(room))) return posts;
  if ((await omitDeniedPosts(context, actor, posts)).length === posts.length) return posts;

  // A client continues after the last post that it got, so an empty page would end its reading too early.
  const visibleIds: string[] = [];
  while (visibleIds.length < pageSize) {
    const { ids, lastSequence } = await readEntries(context, room, isForward, cursor, LIMITS.pageSize);
    if (ids.length === 0) break;
    const headers = await store.readHeaders(ids);
    const visible = await omitDeniedPosts(
      context,
      actor,
      ids.flatMap((id) => headers.get(id) ?? []),
    );
    visibleIds.push(...visible.map(({ message }) => message.id));
    cursor = lastSequence;
  }
  return readPosts(visibleIds.slice(0, pageSize));
}
