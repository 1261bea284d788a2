// What a deny rule of the policy, or a receiving host's own denial, hides from a receiver.
import { findDenyingRule, type MessageRouting } from '@arda/policy';
import { DeliveryStatus, Party } from '@arda/proto';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { findExcludingRule } from '../rooms/room-policy';
import type { MessageRecord } from '../store/message-record';
import { inspectAfterRelay } from './delivery-states';

/** The statuses of a message that its receiver has seen, or may have. */
export const ARRIVED_STATUSES: readonly DeliveryStatus[] = [
  DeliveryStatus.SUBMITTED,
  DeliveryStatus.DELIVERED,
  DeliveryStatus.UNCERTAIN,
];

/**
 * Returns `items` without those whose direct message the policy denies, unless that has already arrived. This
 * concerns only an `actor` that reads as the receiver, or as its manager.
 * @param getMessage - Returns the message on which an item depends, if there is one.
 */
export async function omitPolicyDenied<Item>(
  context: Context,
  actor: Actor,
  items: Item[],
  getMessage: (item: Item) => (MessageRouting & { readonly id: string }) | undefined,
): Promise<Item[]> {
  const policy = await context.policy.getCurrent();
  if (policy.ruleCount === 0) return items;
  const denied = items.flatMap((item) => {
    const message = getMessage(item);
    const isReceived = message && actor.canRead([message.to]) && !actor.canRead([message.from]);
    return isReceived && findDenyingRule(policy, message) ? { item, message } : [];
  });
  const states = await inspectAfterRelay(
    context,
    denied.map(({ message: { id, to } }) => toLocator(id, to)),
  );
  const hasArrived = states.map(({ status }) => ARRIVED_STATUSES.includes(status));
  const hidden = new Set(denied.filter((_, index) => !hasArrived[index]).map(({ item }) => item));
  return items.filter((item) => !hidden.has(item));
}

/** Returns `posts` without those whose senders the policy denies to `actor`, or that its host has denied. */
export async function omitDeniedPosts<Post extends MessageRecord>(
  context: Context,
  { caller }: Actor,
  posts: Post[],
): Promise<Post[]> {
  const policy = await context.policy.getCurrent();
  const to = Party.create({ hostId: caller.id, owner: caller.owner });
  const permitted = posts.filter(
    ({ message: { type, from } }) => !findDenyingRule(policy, { type, from, to }),
  );
  if (permitted.every(({ message: { from } }) => from.handle === '' || from.owner === caller.owner))
    return permitted;
  const deniedIds = new Set((await context.delivery.inspect({ denyingHostId: caller.id })).deniedSenderIds);
  return permitted.filter(
    ({ message: { from } }) => !deniedIds.has(from.hostId) && !deniedIds.has(from.handle),
  );
}

/** Returns whether a denial hides `record` from `actor`. `readers` are the parties that could otherwise read it. */
export async function isHiddenByDenial(
  context: Context,
  actor: Actor,
  record: MessageRecord,
  readers: readonly Party[],
): Promise<boolean> {
  const { message, room } = record;
  if (!room) return (await omitPolicyDenied(context, actor, [message], () => message)).length === 0;
  const ownReaders = readers.filter((reader) => actor.canRead([reader]));
  if (ownReaders.length === 0 || actor.canRead([message.from])) return false;
  const policy = await context.policy.getCurrent();
  const roomRecord = policy.ruleCount > 0 ? await context.store.readRoom(message.to.name) : undefined;
  const isDenied = (to: Party): boolean =>
    findDenyingRule(policy, { ...message, to }) !== undefined ||
    (roomRecord !== undefined &&
      findExcludingRule(policy, roomRecord, to) !== undefined &&
      !room.receivers.some(({ handle }) => handle === to.handle));
  if (ownReaders.every(isDenied)) return true;
  return (
    ownReaders.some((reader) => actor.is(reader)) &&
    (await omitDeniedPosts(context, actor, [record])).length === 0
  );
}
