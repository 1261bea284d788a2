// What agents and tools do with rooms. A member's post goes through the intake, as any message does.
import { hasAdminRights, isAdmin, parseManagedOwner, type Caller } from '@arda/auth';
import { ArdaError, generateId, parseRoomName } from '@arda/domain';
import { findDenyingRule } from '@arda/policy';
import { MessageType, messaging, type Party } from '@arda/proto';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { createInvitationNotice } from '../notices';
import { OPERATOR } from '../store/message-record';
import { addMember, createNotAMemberError, findMembership, removeMember } from './membership';
import { authorizeJoin, isMemberOrInvited } from './room-access';
import { updateRoom } from './room-lookup';
import { checkNotExcluded } from './room-policy';
import { checkRoomLimits, registerRoom } from './room-registry';
import { toRoom } from './room-view';

const { OPEN, INVITE } = messaging.RoomPolicy;

/**
 * Returns the operator as the creator of a room of `owner`. An admin's room has no owner by default.
 * @throws ArdaError `WRONG_SCOPE` unless `caller` manages that owner.
 */
function getOperatorCreator(caller: Caller, owner = ''): Party {
  if (!hasAdminRights(caller))
    throw new ArdaError(
      'WRONG_SCOPE',
      'Creating a room as the operator needs the scope manage or admin. An agent runs `arda room create`.',
    );
  return owner === '' && isAdmin(caller)
    ? OPERATOR
    : { ...OPERATOR, owner: parseManagedOwner(caller, owner) };
}

/** Creates a room. Its creator joins it, unless that is the operator. */
export async function createRoom(
  context: Context,
  actor: Actor,
  { room: text, policy, asOperator, owner }: messaging.CreateRoomRequest,
): Promise<messaging.Room> {
  const { store, roomCreationMutex } = context;
  const name = parseRoomName(text);
  if (owner && !asOperator)
    throw new ArdaError('INVALID_ARGUMENT', 'owner may be set only with as_operator.');
  const creator = asOperator ? getOperatorCreator(actor.caller, owner) : await actor.getListedParty(context);
  return roomCreationMutex.runExclusive(creator.owner, async () => {
    await checkRoomLimits(store, creator);
    return store.getRoomShard(name).transact(async (unit) => {
      const { tx, keys, shard } = unit;
      if (await tx.get(keys.rooms, name))
        throw new ArdaError('NAME_TAKEN', `#${name} exists already. Join it, or choose another name.`);
      const room = {
        id: generateId(),
        name,
        policy: policy === INVITE ? INVITE : OPEN,
        creator: { handle: creator.handle, owner: creator.owner },
        createdAt: tx.now,
        memberCount: 0,
        lastSequence: 0,
        revision: 0,
      };
      registerRoom(unit, room);
      if (asOperator)
        shard.audit.record(tx, actor.caller, { action: 'room.create', subject: name, owner: creator.owner });
      const joined = asOperator ? undefined : await addMember(unit, room, creator, false);
      return toRoom(joined?.room ?? room, joined?.member);
    });
  });
}

export async function joinRoom(
  context: Context,
  actor: Actor,
  { room: text, mentionsOnly }: messaging.JoinRoomRequest,
): Promise<messaging.Room> {
  const party = await actor.getListedParty(context);
  return updateRoom(context.store, text, async (unit, room) => {
    await authorizeJoin(unit, room, party, await context.policy.getCurrent());
    const joined = await addMember(unit, room, party, mentionsOnly);
    return toRoom(joined.room, joined.member);
  });
}

export function leaveRoom({ store }: Context, actor: Actor, text: string): Promise<void> {
  return updateRoom(store, text, async (unit, room) => {
    if (!(await findMembership(store, actor, room, unit.tx)))
      throw new ArdaError(
        'NOT_A_MEMBER',
        `You are not a member of #${room.name}. Run \`arda rooms\` to see yours.`,
      );
    await removeMember(unit, room, actor.handle);
  });
}

/** Lets the agent at `request.address` join the room, and returns that agent. */
export async function inviteToRoom(
  context: Context,
  actor: Actor,
  { room: text, address }: messaging.InviteToRoomRequest,
): Promise<Party> {
  const { store, config } = context;
  const [inviter, invited] = await Promise.all([
    actor.getListedParty(context),
    actor.resolveAddress(context, address),
  ]);
  return updateRoom(store, text, async (unit, room) => {
    const invitations = unit.keys.getInvitationTable(room.id);
    if (!(await findMembership(store, actor, room, unit.tx))) throw createNotAMemberError(room.name);
    const policy = await context.policy.getCurrent();
    for (const party of [inviter, invited]) checkNotExcluded(policy, room, party);
    if (await isMemberOrInvited(unit, room, invited)) return invited;
    if ((await store.redis.read((redis) => redis.hlen(invitations.key))) >= config.roomMemberLimit) {
      throw new ArdaError(
        'LIMIT_EXCEEDED',
        `#${room.name} has ${config.roomMemberLimit} open invitations, which is the limit. Ask an operator to add this member.`,
      );
    }
    unit.tx.put(invitations, invited.handle, true);
    // A notice would wake another owner's agent without approval. The inviter can send it a note instead.
    if (
      invited.owner === inviter.owner &&
      !findDenyingRule(policy, { type: MessageType.NOTE, from: inviter, to: invited })
    )
      unit.sendNotice(
        invited,
        createInvitationNotice(`invited ${room.id} ${invited.handle}`, room.name, inviter.address),
      );
    return invited;
  });
}
