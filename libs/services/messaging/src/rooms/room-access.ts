import { ArdaError } from '@arda/domain';
import type { Policy } from '@arda/policy';
import { messaging, type Party } from '@arda/proto';
import type { ShardUnit } from '../store/shard-unit';
import type { MemberRecord, RoomRecord } from '../store/room-record';
import { checkNotExcluded, isMutuallyAllowed } from './room-policy';

/** Returns whether `party` is a member of `room` or has an invitation to it. */
export async function isMemberOrInvited(
  { tx, keys }: ShardUnit,
  { id }: RoomRecord,
  { handle }: Party,
): Promise<boolean> {
  return Boolean(
    (await tx.get(keys.getInvitationTable(id), handle)) ?? (await tx.get(keys.getMemberTable(id), handle)),
  );
}

/** Returns whether `member` created `room`. A creator joins in the transaction that creates its room. */
export const isCreator = (room: RoomRecord, member: MemberRecord): boolean =>
  member.joinedAt === room.createdAt;

/**
 * Returns the owners to which an `open` room is open, or an empty list if it is open to all. For a room with no
 * recorded creator, they are the owner of its creator if that is still a member, or else the owners of its members,
 * or else the owner of its oldest retained post.
 */
async function listPermittedOwners(unit: ShardUnit, room: RoomRecord): Promise<string[]> {
  if (room.creator) return room.creator.owner === '' ? [] : [room.creator.owner];
  const { keys, shard } = unit;
  const { redis } = shard.store;
  const members = [...(await redis.getAll(keys.getMemberTable(room.id))).values()];
  const creator = members.find((member) => isCreator(room, member));
  if (members.length > 0) return (creator ? [creator] : members).map(({ party }) => party.owner);
  const [postId] = await redis.read((client) => client.zrange(keys.getTranscriptKey(room.id), 0, 0));
  const owner = postId && (await shard.store.readHeader(postId))?.message.from.owner;
  return owner ? [owner] : [];
}

/**
 * @throws ArdaError `POLICY_DENIED` if `policy` excludes `party` from `room`, or `NOT_INVITED` unless `party` is a
 *   member, is invited, or has an owner to which `room` is open.
 */
export async function authorizeJoin(
  unit: ShardUnit,
  room: RoomRecord,
  party: Party,
  policy: Policy,
): Promise<void> {
  checkNotExcluded(policy, room, party);
  if (await isMemberOrInvited(unit, room, party)) return;
  const isOpenRoom = room.policy === messaging.RoomPolicy.OPEN;
  if (isOpenRoom) {
    const owners = await listPermittedOwners(unit, room);
    if (owners.length === 0 || owners.includes(party.owner)) return;
    if (owners.every((owner) => isMutuallyAllowed(policy, owner, party.owner))) return;
  }
  throw new ArdaError(
    'NOT_INVITED',
    `#${room.name} ${isOpenRoom ? 'belongs to another owner, and ' : ''}needs an invitation. Ask a member or an operator for one.`,
  );
}
