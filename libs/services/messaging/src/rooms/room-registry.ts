// Adds rooms to the store and removes them, with the indexes that the room limits count.
import { ArdaError } from '@arda/domain';
import type { Party } from '@arda/proto';
import type { RedisClient } from '@arda/redis';
import type { ShardKeys } from '../store/keys';
import type { MessagingStore } from '../store/messaging-store';
import type { ShardUnit } from '../store/shard-unit';
import type { RoomRecord } from '../store/room-record';
import { unlinkMember } from './membership';

/** @throws LIMIT_EXCEEDED if the mesh, `creator` or its owner has reached its room limit. The operator has none of its own. */
export async function checkRoomLimits(
  { redis, shards, config }: MessagingStore,
  { handle, owner, address }: Party,
): Promise<void> {
  const sumOverShards = async (
    count: (client: RedisClient, keys: ShardKeys) => Promise<number>,
  ): Promise<number> =>
    (await Promise.all(shards.map(({ keys }) => redis.read((client) => count(client, keys))))).reduce(
      (a, b) => a + b,
    );
  const [meshCount, ownerCount, agentCount] = await Promise.all([
    sumOverShards((client, keys) => client.zcard(keys.roomNames)),
    sumOverShards((client, keys) => client.scard(keys.getOwnedRoomsKey(owner))),
    sumOverShards((client, keys) => client.scard(keys.getCreatedRoomsKey(handle))),
  ]);
  const limits = [
    ['The mesh has', meshCount, config.roomLimit, 'ARDA_ROOMS'],
    [`The owner ${owner} has`, ownerCount, config.ownerRoomLimit, 'ARDA_ROOMS_PER_OWNER'],
    [`${address} has created`, agentCount, config.agentRoomLimit, 'ARDA_ROOMS_PER_AGENT'],
  ] as const;
  for (const [subject, roomCount, limit, setting] of limits) {
    if (roomCount < limit) continue;
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `${subject} ${roomCount} rooms, and ${setting} is ${limit}. An operator can delete some.`,
    );
  }
}

const listCreatorIndexKeys = (keys: ShardKeys, { creator }: RoomRecord): string[] => [
  ...(creator?.owner ? [keys.getOwnedRoomsKey(creator.owner)] : []),
  ...(creator?.handle ? [keys.getCreatedRoomsKey(creator.handle)] : []),
];

/** Stores the new `room`. */
export function registerRoom({ tx, keys }: ShardUnit, room: RoomRecord): void {
  tx.put(keys.rooms, room.name, room);
  tx.write('ZADD', keys.roomNames, 0, room.name);
  for (const key of listCreatorIndexKeys(keys, room)) tx.write('SADD', key, room.name);
}

/** Removes `room` with its members, invitations and transcript. */
export async function unregisterRoom(unit: ShardUnit, room: RoomRecord): Promise<void> {
  const { tx, keys, shard } = unit;
  const { id, name } = room;
  for (const handle of (await shard.store.redis.getAll(keys.getMemberTable(id))).keys())
    unlinkMember(unit, name, handle);
  for (const key of [keys.getMemberTable(id).key, keys.getInvitationTable(id).key, keys.getTranscriptKey(id)])
    tx.write('UNLINK', key);
  tx.remove(keys.rooms, name);
  tx.write('ZREM', keys.roomNames, name);
  for (const key of listCreatorIndexKeys(keys, room)) tx.write('SREM', key, name);
}
