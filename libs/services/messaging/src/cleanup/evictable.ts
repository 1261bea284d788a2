// Which messages may be evicted.
import { LIMITS, getPartitionIndex, groupBy, splitIntoBatches } from '@arda/domain';
import { DeliveryStatus, type delivery } from '@arda/proto';
import type { Context } from '../context';
import { canResubmit, inspectAfterRelay, listLocators } from '../queries/delivery-states';
import { getTaskId, getThread, listReceivers, type StoredMessage } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import { isOpen, type TaskRecord } from '../store/task-record';

const { UNSPECIFIED, DELIVERED, RECALLED, UNCERTAIN, NOT_DELIVERED } = DeliveryStatus;

/** The statuses after which a message is never pushed again. */
export const FINAL_STATUSES: readonly DeliveryStatus[] = [DELIVERED, RECALLED];
/** The statuses from which a person could requeue a message. */
export const FAILED_STATUSES: readonly DeliveryStatus[] = [UNCERTAIN, NOT_DELIVERED];
export const ENDED_STATUSES: readonly DeliveryStatus[] = [...FINAL_STATUSES, ...FAILED_STATUSES];

/** Splits `records` so that the receivers of each batch fit in one call to delivery. */
export const splitByReceiverCount = (records: readonly StoredMessage[]): Iterable<StoredMessage[]> =>
  splitIntoBatches(
    records,
    { count: Infinity, bytes: LIMITS.batchMessages },
    (record) => listReceivers(record).length,
  );

/** Returns the task that each of `records` starts or belongs to, or undefined where there is none. */
export function readRecordTasks(
  store: MessagingStore,
  records: readonly StoredMessage[],
): Promise<(TaskRecord | undefined)[]> {
  return Promise.all(
    records.map(async (record) => {
      const taskId = getTaskId(record);
      return taskId === undefined
        ? undefined
        : store.redis.get(store.getHostShard(getThread(record).hostId).keys.tasks, taskId);
    }),
  );
}

/**
 * Returns the status of each of `locators`, except those whose delivery partition is unavailable.
 * @param isPinned - Whether a message stays even if delivery has no record of it. A send may wait for this call, so
 *   it does not wait for the outbox to relay such a message.
 * @throws ArdaError `UNAVAILABLE` if all of delivery is.
 */
async function readAvailableStatuses(
  context: Context,
  locators: readonly delivery.Locator[],
  isPinned: (locator: delivery.Locator) => boolean,
): Promise<Map<delivery.Locator, DeliveryStatus>> {
  const { store, failedPartitions } = context;
  const statuses = new Map<delivery.Locator, DeliveryStatus>();
  await Promise.all(
    [...groupBy(locators, ({ hostId }) => getPartitionIndex(hostId))].map(async ([partitionIndex, group]) => {
      if (failedPartitions.has(partitionIndex)) return;
      try {
        const { states } = await context.delivery.inspect({ messages: group });
        group.forEach((locator, index) => statuses.set(locator, states[index]?.status ?? UNSPECIFIED));
        const unknown = group.filter(
          (locator) => statuses.get(locator) === UNSPECIFIED && !isPinned(locator),
        );
        for (const locator of unknown) statuses.delete(locator);
        const laterStates = await inspectAfterRelay(context, unknown);
        unknown.forEach((locator, index) => statuses.set(locator, laterStates[index]?.status ?? UNSPECIFIED));
      } catch {
        // This call needs no partition, so it tells an outage of one from an outage of delivery.
        await store.memory.readDeliveryUsage(context.delivery);
        failedPartitions.set(partitionIndex, true);
      }
    }),
  );
  return statuses;
}

/** Returns those of `records` that have one of `statuses` for every receiver, and are in no open task's thread. */
export async function filterEvictable(
  context: Context,
  records: readonly StoredMessage[],
  statuses: readonly DeliveryStatus[],
): Promise<StoredMessage[]> {
  const { store, config } = context;
  const tasks = await readRecordTasks(store, records);
  const candidates = records.filter((_, index) => !(tasks[index] && isOpen(tasks[index])));
  const evictable: StoredMessage[] = [];
  for (const batch of splitByReceiverCount(candidates)) {
    const locators = batch.map(listLocators);
    const now = store.redis.now();
    const pinnedIds = new Set(
      batch.filter((record) => canResubmit(record, config, now)).map(({ message }) => message.id),
    );
    const isPinned = ({ messageId }: delivery.Locator): boolean => pinnedIds.has(messageId);
    const statusByLocator = await readAvailableStatuses(context, locators.flat(), isPinned);
    evictable.push(
      ...batch.filter((_, index) =>
        locators[index]?.every((locator) => {
          const status = statusByLocator.get(locator);
          if (status === UNSPECIFIED) return !isPinned(locator);
          return status !== undefined && statuses.includes(status);
        }),
      ),
    );
  }
  return evictable;
}
