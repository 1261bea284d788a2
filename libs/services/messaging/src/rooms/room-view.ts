import type { messaging } from '@arda/proto';
import type { MemberRecord, RoomRecord } from '../store/room-record';

export function toRoom(
  { id, name, policy, creator, memberCount, lastSequence, createdAt }: RoomRecord,
  member?: MemberRecord,
): messaging.Room {
  return {
    id,
    name,
    policy,
    owner: creator?.owner || undefined,
    memberCount,
    lastSequence,
    createdAt: new Date(createdAt),
    joined: member !== undefined,
    mentionsOnly: member?.mentionsOnly ?? false,
  };
}

export const toMember = (member: MemberRecord): messaging.RoomMember => ({
  ...member,
  joinedAt: new Date(member.joinedAt),
});
