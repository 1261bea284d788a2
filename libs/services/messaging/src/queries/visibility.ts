// Which messages and tasks a caller may see.
import { isAdmin } from '@arda/auth';
import { ArdaError, MANUAL_REJECTION_REASONS, POLICY_DENIAL_REASON_PREFIX, quote } from '@arda/domain';
import { DeliveryStatus, Hold, MessageType, delivery, type DeliveryState, type Party } from '@arda/proto';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { listParties, type MessageRecord } from '../store/message-record';
import type { ShardSet } from '../store/shard-set';
import type { TaskRecord } from '../store/task-record';
import { inspectAfterRelay } from './delivery-states';
import { ARRIVED_STATUSES, omitPolicyDenied } from './denials';

export const createUnknownMessageError = (id: string): ArdaError =>
  new ArdaError(
    'UNKNOWN_MESSAGE',
    `You have no message ${quote(id)}. It may be past retention. Give its id as it was printed.`,
  );

/** Returns the sender and receivers of `record`, and for a post also the member `handle` if it was no receiver. */
export async function listReaders(store: ShardSet, record: MessageRecord, handle: string): Promise<Party[]> {
  const { room, message } = record;
  const member =
    room && handle
      ? await store.redis.get(store.getRoomShard(message.to.name).keys.getMemberTable(room.id), handle)
      : undefined;
  return member ? [member.party, ...listParties(record)] : listParties(record);
}

function isApproved({ status, hold }: DeliveryState): boolean {
  return status === DeliveryStatus.QUEUED
    ? hold !== Hold.AWAITING_APPROVAL && hold !== Hold.LOOP_GUARD
    : ARRIVED_STATUSES.includes(status);
}

const isNotDenied = ({ reason, hold }: DeliveryState): boolean =>
  reason !== MANUAL_REJECTION_REASONS.denied &&
  !reason.startsWith(POLICY_DENIAL_REASON_PREFIX) &&
  hold !== Hold.AWAITING_APPROVAL;

/** The message on whose delivery state an item's visibility depends, and the condition. */
type VisibilityCheck = readonly [id: string, to: Party, isVisible: (state: DeliveryState) => boolean];

/** Returns `items` without those whose check concerns a message to `actor`, and fails. An admin sees all. */
async function filterByDeliveryState<Item>(
  context: Context,
  actor: Actor,
  items: Item[],
  getCheck: (item: Item) => VisibilityCheck | undefined,
): Promise<Item[]> {
  const checks = items.flatMap((item) => {
    const check = getCheck(item);
    return check && check[1].handle === actor.handle ? { item, check } : [];
  });
  if (checks.length === 0 || isAdmin(actor.caller)) return items;
  const states = await inspectAfterRelay(
    context,
    checks.map(({ check: [id, to] }) => toLocator(id, to)),
  );
  const hidden = new Set(
    checks.filter(({ check }, index) => !check[2](states[index] as DeliveryState)).map(({ item }) => item),
  );
  return items.filter((item) => !hidden.has(item));
}

/** Returns `records` without those that the owner of `actor` has yet to approve, or that are denied. */
export async function omitUnapprovedMessages<Item extends MessageRecord>(
  context: Context,
  actor: Actor,
  records: Item[],
): Promise<Item[]> {
  return filterByDeliveryState(
    context,
    actor,
    await omitPolicyDenied(context, actor, records, ({ message }) => message),
    ({ message: { id, type, from, to }, admissions, room, refusal }) => {
      if (admissions?.includes(delivery.Admission.OWNER)) return [id, to, isApproved];
      // A denial also covers a note that needed no approval.
      const isCrossOwnerNote =
        type === MessageType.NOTE && !room && !refusal && from.handle !== '' && from.owner !== to.owner;
      return isCrossOwnerNote ? [id, to, isNotDenied] : undefined;
    },
  );
}

/** Returns those of `tasks` that `actor` may see. An assignee sees another owner's task only once it is approved. */
export async function filterVisibleTasks(
  context: Context,
  actor: Actor,
  tasks: readonly (TaskRecord | undefined)[],
): Promise<TaskRecord[]> {
  const ownTasks = tasks.filter(
    (task): task is TaskRecord => task !== undefined && actor.canSee([task.requester, task.assignee]),
  );
  const permittedTasks = await omitPolicyDenied(
    context,
    actor,
    ownTasks,
    ({ id, requester, assignee, acked, answerId }) =>
      acked || answerId ? undefined : { id, type: MessageType.TASK_REQUEST, from: requester, to: assignee },
  );
  return filterByDeliveryState(
    context,
    actor,
    permittedTasks,
    ({ id, requester, assignee, acked, answerId }) =>
      requester.owner !== assignee.owner && !acked && !answerId ? [id, assignee, isApproved] : undefined,
  );
}
