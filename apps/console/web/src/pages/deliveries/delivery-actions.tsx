import type { ReactNode } from 'react';
import { ArdaError } from '@arda/domain';
import { DeliveryStatus, Hold, MessageType, type delivery } from '@arda/proto';
import { useCanManage } from '../../api/managed-owners';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCaller } from '../../api/session';
import { ActionButton, ActionDialog } from '../../ui/actions';
import { Checkbox } from '../../ui/fields';
import { getEnumLabel } from '../../ui/format';
import { getDeliveryPermissions } from './permissions';

interface DeliveryActionProps {
  readonly row: delivery.Delivery;
}

/** Returns the message id and receiver handle that identify `row` in a request. */
function getDeliveryTarget(row: delivery.Delivery): { messageId: string; handle: string | undefined } {
  return { messageId: row.messageId, handle: row.to?.handle };
}

export function getDeliveryRowId(row: delivery.Delivery): string {
  return `${row.messageId}/${row.to?.handle}`;
}

/** Returns the state that `row` has in the response of an action. */
function getUpdatedState(
  row: delivery.Delivery,
  { deliveries }: { deliveries: delivery.Delivery[] },
): delivery.Delivery['state'] {
  return deliveries.find((updated) => getDeliveryRowId(updated) === getDeliveryRowId(row))?.state;
}

function formatRequeueResult(row: delivery.Delivery, response: delivery.RequeueResponse): string {
  const hold = getUpdatedState(row, response)?.hold;
  if (hold === Hold.AWAITING_APPROVAL) return `The message for ${row.to?.address} awaits approval again.`;
  if (hold === Hold.LOOP_GUARD) return `The message for ${row.to?.address} is held by the loop guard again.`;
  return `Queued again for ${row.to?.address}.`;
}

/**
 * Purges `row`, and with `always` also denies its sender's host persistently.
 * @throws ArdaError `TOO_LATE` if the message had left the queue. The mesh stores the denial even then.
 */
async function purgeDelivery(row: delivery.Delivery, always: boolean): Promise<void> {
  const response = await mutateMesh('purge', { ...getDeliveryTarget(row), always });
  const status = getUpdatedState(row, response)?.status ?? DeliveryStatus.UNSPECIFIED;
  if (status === DeliveryStatus.NOT_DELIVERED) return;
  const statusText =
    status === DeliveryStatus.QUEUED
      ? "with its receiver's host"
      : getEnumLabel(DeliveryStatus, status).toLowerCase();
  throw new ArdaError(
    'TOO_LATE',
    `The message is already ${statusText}. Later messages from its sender's host are denied.`,
  );
}

/**
 * Approves the sender of `row` persistently.
 * @throws ArdaError `TOO_LATE` if the message had ended undelivered. The mesh stores the approval even then.
 */
async function approveSender(row: delivery.Delivery): Promise<void> {
  const response = await mutateMesh('release', { ...getDeliveryTarget(row), always: true });
  const status = getUpdatedState(row, response)?.status;
  if (status !== DeliveryStatus.NOT_DELIVERED && status !== DeliveryStatus.RECALLED) return;
  throw new ArdaError(
    'TOO_LATE',
    `The message has already ended as ${getEnumLabel(DeliveryStatus, status).toLowerCase()}. Later messages from its sender are allowed.`,
  );
}

/** Renders the action that unblocks `row` (Allow, Release or Requeue), if the token permits it. */
export function PrimaryDeliveryAction({ row }: DeliveryActionProps): ReactNode {
  const { canRelease, canRequeue } = getDeliveryPermissions(useCaller(), useCanManage(), row);
  const { status, hold } = row.state ?? {};
  const requeue = {
    action: () => mutateMesh('requeue', getDeliveryTarget(row)),
    success: (response: delivery.RequeueResponse) => formatRequeueResult(row, response),
  };

  if (status === DeliveryStatus.NOT_DELIVERED && canRequeue) {
    // The key keeps React from reusing this button, with its focus, for Allow.
    if (row.type !== MessageType.TASK_REQUEST)
      return (
        <ActionButton key="requeue" {...requeue}>
          Requeue
        </ActionButton>
      );
    return (
      <ActionDialog
        {...requeue}
        trigger={<button className="button">Requeue…</button>}
        title="Requeue the request of a failed task?"
        description={`The task stays failed, and ${row.from?.address} may have given the work to another agent. An answer is still passed on, marked as late.`}
        submitLabel="Requeue"
      />
    );
  }
  if (status === DeliveryStatus.UNCERTAIN && canRequeue) {
    return (
      <ActionDialog
        {...requeue}
        trigger={<button className="button">Requeue…</button>}
        title="Requeue an uncertain message?"
        description={`It may have reached ${row.to?.address} already, and would then arrive twice. Look at that agent first.`}
        submitLabel="Requeue"
      />
    );
  }
  if ((hold === Hold.AWAITING_APPROVAL || hold === Hold.LOOP_GUARD) && canRelease) {
    return (
      <ActionButton
        action={() => mutateMesh('release', getDeliveryTarget(row))}
        success={`Released to ${row.to?.address}.`}
      >
        {hold === Hold.LOOP_GUARD ? 'Release' : 'Allow'}
      </ActionButton>
    );
  }
  return null;
}

/** Renders the other actions for a queued `row`: Always allow, and Deny or Purge. */
export function SecondaryDeliveryActions({ row }: DeliveryActionProps): ReactNode {
  const { canDecide } = getDeliveryPermissions(useCaller(), useCanManage(), row);
  if (!canDecide || row.state?.status !== DeliveryStatus.QUEUED) return null;
  const isAwaitingApproval = row.state.hold === Hold.AWAITING_APPROVAL;
  const verb = isAwaitingApproval ? 'Deny' : 'Purge';
  return (
    <>
      {isAwaitingApproval && (
        <ActionDialog
          trigger={<button className="button">Always allow…</button>}
          title={`Always allow ${row.from?.address}?`}
          description={`All its mail to the host of ${row.to?.address} is let through, now and later.`}
          submitLabel="Always allow"
          action={() => approveSender(row)}
          success={`${row.from?.address} is allowed.`}
        />
      )}

      <ActionDialog
        trigger={<button className="button">{verb}…</button>}
        title={`${verb} this message?`}
        description="It ends as not delivered, and its sender is told."
        submitLabel={verb}
        destructive
        action={({ always }) => purgeDelivery(row, always !== undefined)}
        success="It will not be delivered."
      >
        {isAwaitingApproval && (
          <Checkbox label="Also deny all later messages from the sender's host" name="always" />
        )}
      </ActionDialog>
    </>
  );
}
