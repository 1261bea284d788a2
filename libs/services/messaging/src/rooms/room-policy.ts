// The mesh's policy between an agent and the owner of a room. An admin's room has no owner by default.
import { createPolicyDeniedError, type MatchedRule, type Policy } from '@arda/policy';
import type { Party } from '@arda/proto';
import { getRoomOwner, type RoomRecord } from '../store/room-record';

type Participant = Pick<Party, 'owner'>;

/** Returns the rule that excludes `party` from another owner's `room`, by denying its messages to that owner. */
export function findExcludingRule(
  policy: Policy,
  room: RoomRecord,
  { owner }: Participant,
): MatchedRule | undefined {
  const roomOwner = getRoomOwner(room);
  if (!roomOwner || roomOwner === owner) return undefined;
  const { action, rule } = policy.evaluate(owner, roomOwner);
  return action === 'deny' ? rule : undefined;
}

/** @throws ArdaError `POLICY_DENIED` if `policy` excludes `party` from `room`. */
export function checkNotExcluded(policy: Policy, room: RoomRecord, party: Participant): void {
  const rule = findExcludingRule(policy, room, party);
  if (rule)
    throw createPolicyDeniedError(
      rule,
      `${party.owner} access to #${room.name}, a room of ${getRoomOwner(room)}`,
    );
}

/** Returns whether `policy` allows messages in both directions. A member both writes to a room and reads it. */
export const isMutuallyAllowed = (policy: Policy, owner: string, otherOwner: string): boolean =>
  policy.evaluate(owner, otherOwner).action === 'allow' &&
  policy.evaluate(otherOwner, owner).action === 'allow';
