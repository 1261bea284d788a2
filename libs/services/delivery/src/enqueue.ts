import { ArdaError, RECEIVER_REVOKED_REASON, MANUAL_REJECTION_REASONS, getOrCreate } from '@arda/domain';
import { findDenyingRule, findMessageRule } from '@arda/policy';
import { delivery, type Party, type ValidatedMessage } from '@arda/proto';
import { hasBody, type DeliveryProgress, type HeldStage, type DeliveryEvent } from './delivery-state-machine';
import { getSenderDecision, isCrossOwner, isInApprovedThread } from './ledger/sender-decisions';
import { enforcePolicy } from './policy/enforce-policy';
import type { HostQueues } from './store/host-queues';
import type { Partitions } from './store/partition';
import { isAnswerOrNotice, isRoomPost, type DeliveryRecord, type Mailbox } from './store/records';

/** One message for one receiver. */
interface EnqueueItem {
  readonly key: string;
  readonly message: ValidatedMessage;
  readonly to: Party;
  readonly requestItem: delivery.Parcel;
}

type Authorization = 'allowed' | 'allowedByPolicy' | 'denied' | 'undecided';

/** The approximate size of a record, without its body. */
const RECORD_BYTES = 300;
const QUEUED: DeliveryProgress = { stage: 'queued', timeline: [], attributes: {} };

const LOCAL_OUTCOME_EVENTS: Partial<Record<delivery.Admission, DeliveryEvent>> = {
  [delivery.Admission.DELIVERED_LOCALLY]: {
    kind: 'deliver',
    reason: 'its host delivered it while the mesh was unreachable',
  },
  [delivery.Admission.UNCERTAIN_LOCALLY]: {
    kind: 'loseOutcome',
    reason: 'its host may have delivered it while the mesh was unreachable',
  },
};

/** Returns how many more messages `mailbox` takes. Held messages have a limit of their own. */
export function getFreeCapacity(mailbox: Mailbox | undefined, waitingLimit: number): number {
  return Math.max(0, waitingLimit - (mailbox?.queued ?? 0) - (mailbox?.inFlight ?? 0));
}

export const listReceivers = ({ message, roomReceivers }: delivery.Parcel): readonly Party[] =>
  message?.roomSequence === 0 ? [(message as ValidatedMessage).to] : roomReceivers;

/** @throws ArdaError `UNAVAILABLE` for an item of an earlier release of messaging, which keeps it in its outbox. */
export function validateEnqueueRequest(parcels: readonly delivery.Parcel[]): void {
  if (!parcels.every(({ message }) => message?.from && message.to && message.sentAt))
    throw new ArdaError('UNAVAILABLE', 'parcels.message must be set. Upgrade the messaging service.');
}

/**
 * Appends each item to its receivers' mailboxes, in order, and skips those that are already stored.
 * @returns By receiver's handle, the free capacity of its mailbox.
 */
export async function enqueue(
  partitions: Partitions,
  { parcels, isRetry }: delivery.EnqueueRequest,
): Promise<Map<string, number>> {
  const itemsByHostId = new Map<string, EnqueueItem[]>();
  for (const requestItem of parcels) {
    const message = requestItem.message as ValidatedMessage;
    for (const to of listReceivers(requestItem)) {
      const key = message.roomSequence === 0 ? message.id : message.id + to.handle;
      getOrCreate(itemsByHostId, to.hostId, () => []).push({ key, message, to, requestItem });
    }
  }
  const capacities = new Map<string, number>();
  await Promise.all(
    [...itemsByHostId].map(([hostId, items]) => {
      const partition = partitions.getPartition(hostId);
      const handles = new Set(items.map(({ to }) => to.handle));
      return partition.updateHost(
        hostId,
        async (queues) => {
          await addItems(queues, items);
          for (const handle of handles)
            capacities.set(handle, getFreeCapacity(queues.getMailbox(handle), partition.config.waitingLimit));
        },
        {
          prefetch: (queues) =>
            Promise.all([queues.cache.loadMailboxes(handles), loadExistingRecords(queues, items, isRetry)]),
          bytes: items.reduce((sum, { message }) => sum + message.body.length + RECORD_BYTES, 0),
        },
      );
    }),
  );
  return capacities;
}

/** Nearly every key is new, so the first attempt reads nothing and lets the commit check that. */
async function loadExistingRecords(
  { unit: { tx, partition }, cache }: HostQueues,
  items: readonly EnqueueItem[],
  isRetry: boolean,
): Promise<void> {
  if (isRetry || !tx.firstAttempt) return cache.loadRecords(items.map(({ key }) => key));
  for (const { key } of items)
    if (!cache.records.has(key)) tx.expectRow(partition.keys.batches, key, undefined);
}

async function addItems(queues: HostQueues, items: readonly EnqueueItem[]): Promise<void> {
  const existing = new Map<DeliveryRecord, ValidatedMessage>();
  for (const item of items) {
    const { key, message, to, requestItem } = item;
    const record = queues.cache.records.get(key);
    if (record) existing.set(record, message);
    else if (requestItem.admissions.some((admission) => admission in LOCAL_OUTCOME_EVENTS))
      addDeliveredLocally(queues, item);
    else if (message.sentAt.getTime() <= (queues.host.evictedUntil ?? 0)) addAsUncertain(queues, item);
    else if (
      queues.host.revoked ||
      requestItem.admissions.length > 0 ||
      message.roomSequence > 0 ||
      isCrossOwner(message) ||
      findDenyingRule(queues.unit.partition.policy.snapshot, message)
    )
      await addWithChecks(queues, item);
    else queues.addRecord(key, message, to, QUEUED);
  }
  if (existing.size > 0) await restoreMissingBodies(queues, existing);
  // A request that only repeats also writes, so that its response too waits for Redis's replicas.
  queues.markHostChanged();
}

/** Adds the record of `item` with the outcome of the delivery that its host has already attempted. */
function addDeliveredLocally(queues: HostQueues, { key, message, to, requestItem }: EnqueueItem): void {
  const record = queues.addRecord(key, message, to, QUEUED);
  queues.applyEvent(record, { kind: 'push' });
  for (const event of requestItem.admissions.flatMap((admission) => LOCAL_OUTCOME_EVENTS[admission] ?? []))
    queues.applyEvent(record, event);
}

/** Records `item` without pushing it, since it may repeat a message whose record was evicted. */
function addAsUncertain(queues: HostQueues, { key, message, to }: EnqueueItem): void {
  const room = message.roomSequence === 0 ? undefined : message.to.name;
  const attributes = { room, mayHaveArrived: true, bodyDeleted: true } as const;
  const record = queues.addRecord(key, message, to, { ...QUEUED, attributes });
  queues.applyEvent(record, { kind: 'abandon', reason: 'the ledger no longer has its outcome' });
}

/** Format 2 could store a record before its body, and messaging then sends the message again. */
async function restoreMissingBodies(
  queues: HostQueues,
  messages: Map<DeliveryRecord, ValidatedMessage>,
): Promise<void> {
  const records = [...messages.keys()].filter((record) => hasBody(record.progress) && !isRoomPost(record));
  const stored = await queues.cache.loadMessages(records);
  records.forEach((record, index) => stored[index] ?? queues.restoreMessage(record, messages.get(record)));
}

/** Returns whether the receiver's owner accepts `item`. A denial also covers messages that need no approval. */
async function getAuthorization(
  queues: HostQueues,
  { message, requestItem, to }: EnqueueItem,
): Promise<Authorization> {
  const decision = await getSenderDecision(queues, { type: message.type, from: message.from, to });
  if (decision === false) return 'denied';
  if (decision === true || !requestItem.admissions.includes(delivery.Admission.OWNER)) return 'allowed';
  if (findMessageRule(queues.unit.partition.policy.snapshot, message)?.action === 'allow')
    return 'allowedByPolicy';
  return (await isInApprovedThread(queues, { messageId: message.id, to }, requestItem.taskId))
    ? 'allowed'
    : 'undecided';
}

/** Returns whether the sender's owner has reached `waitingLimit` held messages for the receiver of `item`. */
async function isHeldLimitReached(queues: HostQueues, { message, to }: EnqueueItem): Promise<boolean> {
  const { waitingLimit } = queues.unit.partition.config;
  if (queues.getMailbox(to.handle).held < waitingLimit) return false;
  const heldRecords = await queues.listQueue(to.handle, 'held');
  return heldRecords.filter(({ from }) => from.owner === message.from.owner).length >= waitingLimit;
}

/** Adds the record of `item` as queued, held or already not delivered. */
async function addWithChecks(queues: HostQueues, item: EnqueueItem): Promise<void> {
  const { key, message, to, requestItem } = item;
  const { waitingLimit } = queues.unit.partition.config;
  const authorization = await getAuthorization(queues, item);
  const exceedsLoopLimit = requestItem.admissions.includes(delivery.Admission.LOOP_GUARD);
  const heldFor: HeldStage | undefined =
    authorization === 'denied' || authorization === 'undecided'
      ? 'approval'
      : exceedsLoopLimit
        ? 'loop_guard'
        : undefined;
  const room = message.roomSequence === 0 ? undefined : message.to.name;
  const allowedByPolicy = authorization === 'allowedByPolicy' || undefined;

  // Messaging refuses other messages for a full mailbox, but cannot refuse a post, nor tell what will be held.
  const isFull = heldFor
    ? authorization !== 'denied' && (await isHeldLimitReached(queues, item))
    : room !== undefined &&
      (requestItem.fullHandles.includes(to.handle) ||
        getFreeCapacity(queues.getMailbox(to.handle), waitingLimit) === 0);
  const record = queues.addRecord(key, message, to, {
    stage: heldFor ?? 'queued',
    timeline: [],
    attributes: {
      room,
      heldFor,
      allowedByPolicy,
      taskId: (heldFor ?? allowedByPolicy) && requestItem.taskId ? requestItem.taskId : undefined,
      // One release lets it past both the approval and the loop guard.
      resetsChainDepth: (heldFor === 'approval' && exceedsLoopLimit) || undefined,
    },
  });
  const abandon = (reason: string): void => void queues.applyEvent(record, { kind: 'abandon', reason });
  if (queues.host.revoked) abandon(RECEIVER_REVOKED_REASON);
  else if (authorization === 'denied') abandon(MANUAL_REJECTION_REASONS.denied);
  else if (findDenyingRule(queues.unit.partition.policy.snapshot, record))
    await enforcePolicy(queues, record);
  else if (isFull && !isAnswerOrNotice(record))
    abandon(
      `${waitingLimit} messages${heldFor ? " from the sender's owner" : ''} already wait for the receiver`,
    );
}
