import { canListOwner, canManage } from '@arda/auth';
import { LIMITS, parseOwnerFilter, splitIntoBatches } from '@arda/domain';
import type { messaging } from '@arda/proto';
import { compareByKey, getPage, getPageSize } from '@arda/service-runtime';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { createNotAMemberError, findMembership, listCurrentMembers } from './membership';
import { getRoomOwner, type RoomRecord } from '../store/room-record';
import { createUnknownRoomError, findRoom } from './room-lookup';
import { checkNotExcluded } from './room-policy';
import { toMember, toRoom } from './room-view';
import { readTranscriptPage } from './transcript';

export async function listRooms(
  { store }: Context,
  actor: Actor,
  request: messaging.ListRoomsRequest,
): Promise<messaging.ListRoomsResponse> {
  const pageSize = getPageSize(request);
  const ownerFilter = parseOwnerFilter(request.owner);
  const isListed = (owner: string): boolean =>
    canListOwner(actor.caller, owner) && (ownerFilter ?? owner) === owner;
  // ARDA_ROOMS bounds the number of names.
  const namesByShard = store.shards.map(({ keys }) =>
    store.redis.read((redis) => redis.zrangebylex(keys.roomNames, `(${request.pageToken}`, '+')),
  );
  const names = (await Promise.all(namesByShard)).flat().sort();
  const records: RoomRecord[] = [];
  for (const batch of splitIntoBatches(names, { count: Math.max(pageSize, LIMITS.defaultPageSize) + 1 })) {
    for (const room of await Promise.all(batch.map((name) => store.readRoom(name))))
      if (room && isListed(getRoomOwner(room))) records.push(room);
    if (records.length > pageSize) break;
  }
  const { items, nextPageToken } = getPage(records, ({ name }) => name, request);
  const rooms = await Promise.all(
    items.map(async (room) => toRoom(room, await findMembership(store, actor, room))),
  );
  return { rooms, nextPageToken };
}

export async function getRoom(
  context: Context,
  actor: Actor,
  text: string,
): Promise<messaging.GetRoomResponse> {
  const room = await findRoom(context.store, text);
  if (!canListOwner(actor.caller, getRoomOwner(room))) throw createUnknownRoomError(room.name);
  const members = (await listCurrentMembers(context, room)).sort(compareByKey(({ party }) => party.address));
  return {
    room: toRoom(room, await findMembership(context.store, actor, room)),
    members: members.map(toMember),
  };
}

export async function readRoom(
  context: Context,
  actor: Actor,
  request: messaging.ReadRoomRequest,
): Promise<messaging.ReadRoomResponse> {
  const { store } = context;
  const room = await findRoom(store, request.room);
  if (!canListOwner(actor.caller, getRoomOwner(room))) throw createUnknownRoomError(room.name);
  if (!canManage(actor.caller, getRoomOwner(room)) && !(await findMembership(store, actor, room)))
    throw createNotAMemberError(room.name);
  if (!canManage(actor.caller, getRoomOwner(room)))
    checkNotExcluded(await context.policy.getCurrent(), room, actor.caller);
  const range = { afterSequence: request.afterSequence, pageSize: getPageSize(request) };
  const posts = (await readTranscriptPage(context, actor, room, range)).map(({ message }) => message);
  return { posts, lastSequence: Math.max(room.lastSequence, posts.at(-1)?.roomSequence ?? 0) };
}
