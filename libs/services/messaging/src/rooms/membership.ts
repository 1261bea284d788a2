import { ArdaError } from '@arda/domain';
import { naming, type Party } from '@arda/proto';
import type { Reader } from '@arda/redis';
import type { Actor } from '../actor';
import { lookUpHandles, type Context } from '../context';
import type { MessagingStore } from '../store/messaging-store';
import type { MemberRecord, RoomRecord } from '../store/room-record';
import type { ShardUnit } from '../store/shard-unit';

export const createNotAMemberError = (roomName: string): ArdaError =>
  new ArdaError(
    'NOT_A_MEMBER',
    `You are not a member of #${roomName}. Run \`arda room join ${roomName}\` first.`,
  );

export const getMemberTimerId = (roomName: string, handle: string): string => `${roomName} ${handle}`;

/** Returns the member record of `actor` in `room`, if it is a member. */
export async function findMembership(
  store: MessagingStore,
  actor: Actor,
  room: RoomRecord,
  reader: Reader = store.redis,
): Promise<MemberRecord | undefined> {
  const table = store.getRoomShard(room.name).keys.getMemberTable(room.id);
  const [member] = actor.handle === '' ? [] : await reader.getMany(table, [actor.handle]);
  return member && actor.is(member.party) ? member : undefined;
}

function updateMemberCount({ tx, keys }: ShardUnit, room: RoomRecord, delta: number): RoomRecord {
  const updated = { ...room, memberCount: room.memberCount + delta, revision: room.revision + 1 };
  tx.put(keys.rooms, room.name, updated);
  return updated;
}

/**
 * Adds `party` to `room`. If it is a member already, this only sets its `mentionsOnly`.
 * @param mentionsOnly - Undefined keeps an existing member's setting, and is false for a new member.
 * @throws ArdaError `LIMIT_EXCEEDED` if `room` has `roomMemberLimit` members.
 */
export async function addMember(
  unit: ShardUnit,
  room: RoomRecord,
  party: Party,
  mentionsOnly: boolean | undefined,
): Promise<{ room: RoomRecord; member: MemberRecord }> {
  const { tx, keys, config, shard } = unit;
  const existing = await tx.get(keys.getMemberTable(room.id), party.handle);
  if (!existing && room.memberCount >= config.roomMemberLimit) {
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `#${room.name} has ${room.memberCount} members, which is the limit. Ask an operator to remove some.`,
    );
  }
  const member = {
    party,
    mentionsOnly: mentionsOnly ?? existing?.mentionsOnly ?? false,
    joinedAt: existing?.joinedAt ?? tx.now,
  };
  tx.put(keys.getMemberTable(room.id), party.handle, member);
  tx.remove(keys.getInvitationTable(room.id), party.handle);
  tx.write('SADD', keys.getJoinedRoomsKey(party.handle), room.name);
  shard.memberTimers.set(tx, getMemberTimerId(room.name, party.handle), tx.now + config.absenceLimitMs);
  return { room: updateMemberCount(unit, room, existing ? 0 : 1), member };
}

/** Deletes the index entry and the timer that tie `handle` to the room `roomName`. */
export function unlinkMember({ tx, keys, shard }: ShardUnit, roomName: string, handle: string): void {
  tx.write('SREM', keys.getJoinedRoomsKey(handle), roomName);
  shard.memberTimers.set(tx, getMemberTimerId(roomName, handle), undefined);
}

/** Removes `handle` from `room`, and returns whether it was a member. */
export async function removeMember(unit: ShardUnit, room: RoomRecord, handle: string): Promise<boolean> {
  const table = unit.keys.getMemberTable(room.id);
  unlinkMember(unit, room.name, handle);
  if (!(await unit.tx.get(table, handle))) return false;
  unit.tx.remove(table, handle);
  updateMemberCount(unit, room, -1);
  return true;
}

/** Returns the members of `room` with their current names, without the agents of revoked hosts. */
export async function listCurrentMembers(context: Context, room: RoomRecord): Promise<MemberRecord[]> {
  const { store } = context;
  const members = await store.redis.getAll(store.getRoomShard(room.name).keys.getMemberTable(room.id));
  const entries = await lookUpHandles(context, [...members.keys()]);
  return [...members.values()].flatMap((member) => {
    const entry = entries.get(member.party.handle);
    return entry?.presence === naming.Presence.REVOKED
      ? []
      : [{ ...member, party: entry?.party ?? member.party }];
  });
}
