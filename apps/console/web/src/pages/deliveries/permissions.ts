import type { Caller } from '@arda/console-server';
import { RECEIVER_REVOKED_REASON } from '@arda/domain';
import { DeliveryStatus, Hold, type delivery } from '@arda/proto';

export interface DeliveryPermissions {
  /** Allow, Always allow, Deny and Purge. */
  readonly canDecide: boolean;
  readonly canRelease: boolean;
  readonly canRequeue: boolean;
}

/** Returns the actions on `row` that the mesh would accept from `caller`. This controls only the UI. */
export function getDeliveryPermissions(
  caller: Caller,
  canManage: (owner: string | undefined) => boolean,
  { from, to, state, bodyDeleted }: delivery.Delivery,
): DeliveryPermissions {
  const isParticipant = caller.calls.includes('release');
  const canDecide = isParticipant && (canManage(to?.owner) || to?.hostId === caller.id);
  // A token with the read scope also sees messages that it neither sent nor received.
  const isSender = isParticipant && (from?.hostId === caller.id || canManage(from?.owner));
  const isSameOwnerSender = isSender && from?.owner === to?.owner;
  // An uncertain message has passed approval. An undelivered one to another owner may not have.
  const canResend = isSameOwnerSender || (isSender && state?.status === DeliveryStatus.UNCERTAIN);
  return {
    canDecide,
    canRelease: canDecide || (isSameOwnerSender && state?.hold === Hold.LOOP_GUARD),
    canRequeue: (canDecide || canResend) && !bodyDeleted && state?.reason !== RECEIVER_REVOKED_REASON,
  };
}
