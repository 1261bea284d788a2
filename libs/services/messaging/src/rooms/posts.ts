import type { Policy } from '@arda/policy';
import type { ValidatedMessage } from '@arda/proto';
import type { Context } from '../context';
import { canResubmit } from '../queries/delivery-states';
import { OPERATOR, type MessageRecord } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import type { MemberRecord, RoomRecord } from '../store/room-record';
import type { ShardUnit } from '../store/shard-unit';
import { createNotAMemberError, listCurrentMembers } from './membership';
import { createMentionMatcher } from './mentions';
import { createUnknownRoomError } from './room-lookup';
import { checkNotExcluded, findExcludingRule } from './room-policy';

/** A room with its members and the policy at one time. */
export interface RoomAudience {
  readonly room: RoomRecord;
  readonly members: readonly MemberRecord[];
  readonly policy: Policy;
}

/** Returns undefined if no room is named `roomName`. */
export async function loadRoomAudience(
  context: Context,
  roomName: string,
): Promise<RoomAudience | undefined> {
  const room = await context.store.readRoom(roomName);
  return (
    room && {
      room,
      members: await listCurrentMembers(context, room),
      policy: await context.policy.getCurrent(),
    }
  );
}

/**
 * Returns the record of `message` as a post. It names its receivers, so that its fan-out survives a crash.
 * @throws ArdaError `UNKNOWN_ROOM` if `audience` is undefined, and `NOT_A_MEMBER` or `POLICY_DENIED` if the sender
 *   may not post.
 */
export function composePost(
  roomName: string,
  audience: RoomAudience | undefined,
  message: ValidatedMessage,
): MessageRecord {
  if (!audience) throw createUnknownRoomError(roomName);
  const { room, members, policy } = audience;
  const others = members.filter(({ party }) => party.handle !== message.from.handle);
  if (others.length === members.length && message.from !== OPERATOR) throw createNotAMemberError(roomName);
  if (message.from !== OPERATOR) checkNotExcluded(policy, room, message.from);

  const isMentioned = others.some(({ mentionsOnly }) => mentionsOnly)
    ? createMentionMatcher(message.body)
    : () => false;
  const receivers = others
    .filter(
      ({ party, mentionsOnly }) =>
        (!mentionsOnly || isMentioned(party)) && !findExcludingRule(policy, room, party),
    )
    .map(({ party }) => party);
  const to = { handle: '', name: roomName, address: `#${roomName}`, hostId: '', owner: '' };
  return { message: { ...message, to }, room: { id: room.id, receivers } };
}

/**
 * Numbers `posts`, which are stored and are for one room, and puts them into the outbox. Idempotent.
 * @param onAdded - Called in the transaction for each post that had no number yet.
 * @returns The number of each post, or undefined if its room was deleted before it got one.
 */
export function addPostsToRoom(
  store: MessagingStore,
  posts: readonly MessageRecord[],
  onAdded?: (unit: ShardUnit) => void,
): Promise<(number | undefined)[]> {
  const roomName = posts[0]?.message.to.name ?? '';
  const ids = posts.map(({ message }) => message.id);
  return store.getRoomShard(roomName).transact(
    async (unit) => {
      const { tx, keys } = unit;
      const sequences: (number | undefined)[] = [];
      for (const post of posts) {
        const [room, sequence] = [
          await tx.get(keys.rooms, roomName),
          await tx.get(keys.postSequences, post.message.id),
        ];
        if (
          !room ||
          room.id !== post.room?.id ||
          (sequence !== undefined && !canResubmit(post, unit.config, tx.now))
        ) {
          sequences.push(sequence);
          continue;
        }
        sequences.push(unit.addPostToRoom(room, post, sequence));
        if (sequence === undefined) onAdded?.(unit);
      }
      return sequences;
    },
    {
      prefetch: ({ tx, keys }) =>
        Promise.all([tx.get(keys.rooms, roomName), tx.getMany(keys.postSequences, ids)]),
    },
  );
}
