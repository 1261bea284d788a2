import { canManage, isAdmin, type Caller } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import {
  DeliveryStatus,
  MessageType,
  getEnumName,
  checkCancelReason,
  isAnswer,
  type messaging,
  type Party,
} from '@arda/proto';
import type { Actor } from './actor';
import type { Context } from './context';
import { getOverallState, listLocators, queryAfterRelay } from './queries/delivery-states';
import { getMessage } from './queries/message-queries';
import { createUnknownMessageError } from './queries/visibility';
import { getTaskId, listParties, listReceivers, type StoredMessage } from './store/message-record';
import { executePendingStops } from './tasks/stopping';
import { createUnknownTaskError, dispatchTaskEvent } from './tasks/task-commits';

async function cancelTask(
  context: Context,
  actor: Actor,
  request: StoredMessage,
  { id, why, force }: messaging.CancelRequest,
): Promise<void> {
  checkCancelReason(why);
  const shard = context.store.getHostShard(request.message.to.hostId);
  // The outbox creates the task if the send failed between its two commits.
  if (!(await context.store.redis.get(shard.keys.tasks, id)))
    await context.outbox.flush([request.message.to]);
  const cancelledTask = await shard.transact(async (unit) => {
    const task = await unit.tasks.load(id);
    if (!task) throw createUnknownTaskError(id);
    const isFromRequester = actor.is(task.requester);
    dispatchTaskEvent(unit, task, { type: 'cancelRequested', isFromRequester, comment: why, force });
    if (!isFromRequester && task.stopOrder)
      shard.audit.record(unit.tx, actor.caller, {
        action: 'task.cancel',
        subject: id,
        owner: task.requester.owner,
      });
    return task;
  });
  await executePendingStops(context, shard, [cancelledTask], { isCancelCallWaiting: true });
}

async function recallNote(context: Context, actor: Actor, record: StoredMessage): Promise<void> {
  const { id, type, from, stop } = record.message;
  if (isAnswer(type) || stop)
    throw new ArdaError(
      'TOO_LATE',
      'An answer or a stop note has changed its task, and cannot be recalled. Send a note with --re.',
    );
  const states = await queryAfterRelay(context, listLocators(record), (messages) =>
    context.delivery.recall({ messages }),
  );
  if (!states.some(({ status }) => status === DeliveryStatus.RECALLED)) {
    const { status } = getOverallState(record, states);
    const description =
      status === DeliveryStatus.QUEUED ? "with its receiver's host" : getEnumName(DeliveryStatus, status);
    throw new ArdaError(
      'TOO_LATE',
      `Message ${id} is already ${description}, and cannot be recalled. Send a note with --re to correct it.`,
    );
  }
  if (actor.is(from)) return;
  await context.store
    .getShard(record.shardIndex)
    .transact(({ shard, tx }) =>
      shard.audit.record(tx, actor.caller, { action: 'message.recall', subject: id, owner: from.owner }),
    );
}

export async function cancelMessage(
  context: Context,
  actor: Actor,
  request: messaging.CancelRequest,
): Promise<messaging.CancelResponse> {
  const { id, agent } = request;
  const record = await context.store.readHeader(id);
  if (!record || !actor.canRead(listParties(record))) throw createUnknownMessageError(id);
  if (!actor.is(record.message.from) && !canManage(actor.caller, record.message.from.owner))
    throw new ArdaError('NOT_SENDER', `Only its sender can cancel ${id}. To turn down a task, reject it.`);
  if (record.message.type === MessageType.TASK_REQUEST && !record.refusal)
    await cancelTask(context, actor, record, request);
  else await recallNote(context, actor, record);
  const { state, task } = await getMessage(context, actor, { id, agent, withBody: false });
  return { state, task, to: record.message.to };
}

/**
 * Checks that `caller` manages the sender of the message `id`, or all its receivers if the sender has no owner.
 * @throws ArdaError `UNKNOWN_MESSAGE` if it manages no party, and `WRONG_SCOPE` if it manages only others.
 */
export async function authorizeErasure({ store }: Context, caller: Caller, id: string): Promise<void> {
  if (isAdmin(caller)) return;
  const record = await store.readHeader(id);
  const isManaged = ({ owner }: Party): boolean => canManage(caller, owner);
  if (!record || !listParties(record).some(isManaged)) throw createUnknownMessageError(id);
  const { from } = record.message;
  if (!(from.owner === '' ? listReceivers(record) : [from]).every(isManaged))
    throw new ArdaError('WRONG_SCOPE', `Only an admin or a manager of its sender may erase ${id}.`);
}

/** Erases the content of the attachments of `record`: every owner's copies for an admin, and else its sender's owner's. */
async function eraseAttachments(context: Context, caller: Caller, { message }: StoredMessage): Promise<void> {
  // An empty file has nothing to erase, and many other messages may have one.
  const sha256s = message.attachments.filter(({ size }) => size > 0).map(({ sha256 }) => sha256);
  if (sha256s.length > 0)
    await context.getBlobClient().erase({ sha256s, owners: isAdmin(caller) ? [] : [message.from.owner] });
}

/** Deletes every copy of the body and files of `id`. Messaging's goes last, so a call that fails halfway can be repeated. */
export async function eraseMessage(context: Context, caller: Caller, id: string): Promise<void> {
  const record = await context.store.readHeader(id);
  if (!record) throw createUnknownMessageError(id);
  await eraseDeliveries(context, record);
  await eraseAttachments(context, caller, record);
  await eraseRecord(context, caller, record);
}

/** Deletes the body of `record` from delivery, and ends its waiting deliveries. */
export async function eraseDeliveries({ outbox, delivery }: Context, record: StoredMessage): Promise<void> {
  await outbox.flush(listReceivers(record));
  await delivery.recall({ messages: listLocators(record), erase: true });
}

/** Deletes the body of `record` from messaging, with its task's summary, and records the erasure. */
export async function eraseRecord({ store }: Context, caller: Caller, record: StoredMessage): Promise<void> {
  const { id } = record.message;
  if (getTaskId(record) === id) {
    await store.getHostShard(record.message.to.hostId).transact(async (unit) => {
      const task = await unit.tasks.load(id);
      if (task) dispatchTaskEvent(unit, task, { type: 'erased' });
    });
  }
  await store.getShard(record.shardIndex).transact(async (unit) => {
    for (const stored of await unit.loadMessages([id])) unit.removeBody(stored, 'erased');
    unit.tx.write('SADD', unit.keys.erasures, id);
    unit.shard.audit.record(unit.tx, caller, {
      action: 'message.erase',
      subject: id,
      owner: record.message.from.owner,
    });
  });
}
