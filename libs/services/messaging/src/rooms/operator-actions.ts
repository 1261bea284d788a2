// What only an operator does with rooms. All of it is audited.
import { canManage, describeManagedOwners, type Caller } from '@arda/auth';
import {
  ArdaError,
  checkBody,
  checkExpectedId,
  createKeyReusedError,
  parseAddress,
  parseRoomName,
  quote,
} from '@arda/domain';
import type { Party, messaging } from '@arda/proto';
import { Actor } from '../actor';
import type { Context } from '../context';
import { hasSameBody } from '../intake/idempotency';
import { deriveKeyIds, toAcceptance } from '../intake/send-results';
import { OPERATOR, createMessage } from '../store/message-record';
import { getRoomOwner, type RoomRecord } from '../store/room-record';
import { addMember, removeMember } from './membership';
import { addPostsToRoom, composePost, loadRoomAudience } from './posts';
import { listPostIds, recallWaitingPosts } from './recall-posts';
import { createUnknownRoomError, findRoom, updateRoom } from './room-lookup';
import { checkNotExcluded } from './room-policy';
import { unregisterRoom } from './room-registry';
import { toMember } from './room-view';

/** @throws ArdaError `UNKNOWN_ROOM` unless `caller` manages the owner of `room`. */
function authorizeRoom(caller: Caller, room: RoomRecord): void {
  if (!canManage(caller, getRoomOwner(room))) throw createUnknownRoomError(room.name);
}

/**
 * An operator's post needs no approval, so a manager must not reach another owner's agent through a room.
 * @throws ArdaError `WRONG_SCOPE` unless `caller` manages the owner of `member`.
 */
function authorizeMember(caller: Caller, member: Party): void {
  if (canManage(caller, member.owner)) return;
  throw new ArdaError(
    'WRONG_SCOPE',
    `This token manages only ${describeManagedOwners(caller)}, so it may not add ${member.address} to a room or post to it as the operator.`,
  );
}

/**
 * Deletes the room `request.room`, and recalls its waiting posts.
 * @throws ArdaError `TOO_LATE` if the name belongs to another room than `request.expectedId`.
 */
export async function deleteRoom(
  context: Context,
  caller: Caller,
  { room: text, expectedId }: messaging.DeleteRoomRequest,
): Promise<void> {
  const { store } = context;
  // The first recall precedes the deletion, so that the call can be repeated if delivery is unavailable.
  const before = await findRoom(store, text);
  authorizeRoom(caller, before);
  checkExpectedId('room', before, expectedId);
  await recallWaitingPosts(context, before.name, await listPostIds(store, before, 0));
  const laterPostIds = await updateRoom(store, text, async (unit, room) => {
    authorizeRoom(caller, room);
    checkExpectedId('room', room, before.id);
    await unregisterRoom(unit, room);
    unit.shard.audit.record(unit.tx, caller, {
      action: 'room.delete',
      subject: room.name,
      owner: room.creator?.owner,
    });
    return listPostIds(store, room, before.lastSequence);
  });
  await recallWaitingPosts(context, before.name, laterPostIds);
}

export async function addRoomMember(
  context: Context,
  caller: Caller,
  { room: text, address, mentionsOnly, everyPost }: messaging.AddRoomMemberRequest,
): Promise<messaging.RoomMember> {
  if (mentionsOnly && everyPost)
    throw new ArdaError('INVALID_ARGUMENT', 'mentions_only and every_post must not both be true.');
  const party = await new Actor(caller, '').resolveAddress(context, address);
  return updateRoom(context.store, text, async (unit, room) => {
    authorizeRoom(caller, room);
    authorizeMember(caller, party);
    checkNotExcluded(await context.policy.getCurrent(), room, party);
    const { member } = await addMember(unit, room, party, mentionsOnly || (everyPost ? false : undefined));
    unit.shard.audit.record(unit.tx, caller, {
      action: 'room.add_member',
      subject: `#${room.name} ${party.address}`,
      owner: room.creator?.owner,
    });
    return toMember(member);
  });
}

/** A handle in `request.address` is not resolved, so that a member that has left the roster can be removed too. */
export async function removeRoomMember(
  context: Context,
  caller: Caller,
  { room: text, address }: messaging.RemoveRoomMemberRequest,
): Promise<void> {
  const parsed = parseAddress(address);
  const { handle } =
    parsed.form === 'handle' ? parsed : await new Actor(caller, '').resolveAddress(context, address);
  await updateRoom(context.store, text, async (unit, room) => {
    authorizeRoom(caller, room);
    if (!(await removeMember(unit, room, handle))) {
      throw new ArdaError(
        'UNKNOWN_NAME',
        `${quote(address)} is not a member of #${room.name}. Run \`ardactl rooms show ${room.name}\` to see who is.`,
      );
    }
    unit.shard.audit.record(unit.tx, caller, {
      action: 'room.remove_member',
      subject: `#${room.name} ${address}`,
      owner: room.creator?.owner,
    });
  });
}

export async function postAsOperator(
  context: Context,
  caller: Caller,
  { room, body, idempotencyKey }: messaging.PostAsOperatorRequest,
): Promise<messaging.Acceptance> {
  const { store } = context;
  checkBody(body);
  const roomName = parseRoomName(room);
  const { id, legacyId = id } = deriveKeyIds(`operator ${caller.id}`, idempotencyKey);
  const audience = await loadRoomAudience(context, roomName);
  if (audience) authorizeRoom(caller, audience.room);
  for (const { party } of audience?.members ?? []) authorizeMember(caller, party);
  const { record, duplicate } = await store.getHostShard(OPERATOR.hostId).transact(async (unit) => {
    const [first] = await unit.loadMessages([id, legacyId]);
    if (first) {
      const { id: firstId, to } = first.message;
      if (to.name !== roomName) throw createKeyReusedError(firstId, to.address, 'room');
      if (!hasSameBody(first, body)) throw createKeyReusedError(firstId, to.address, 'body');
      return { record: first, duplicate: true };
    }
    const message = createMessage({ id, from: OPERATOR, to: OPERATOR, body, sentAt: new Date(unit.tx.now) });
    const post = composePost(roomName, audience, message);
    unit.addMessage(post);
    return { record: post, duplicate: false };
  });
  const [roomSequence] = await addPostsToRoom(store, [record], ({ shard, tx }) =>
    shard.audit.record(tx, caller, {
      action: 'room.post',
      subject: `#${roomName} ${record.message.id}`,
      owner: audience?.room.creator?.owner,
    }),
  );
  if (roomSequence === undefined) throw createUnknownRoomError(roomName);
  return { ...toAcceptance(record, { duplicate }), roomSequence };
}
