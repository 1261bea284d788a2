// What delivery knows of accepted messages, which may still be in the outbox.
import { groupBy } from '@arda/domain';
import { DeliveryStatus, Hold, getRefusalStatus, type DeliveryState, type delivery } from '@arda/proto';
import type { MessagingConfig } from '../config';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { listReceivers, type MessageRecord, type StoredMessage } from '../store/message-record';
import { toDeliveryState } from '../tasks/request-outcome';

const { UNSPECIFIED, QUEUED, SUBMITTED, DELIVERED, UNCERTAIN, NOT_DELIVERED, RECALLED } = DeliveryStatus;
const STATUSES_BY_PROGRESS = [QUEUED, SUBMITTED, UNCERTAIN, NOT_DELIVERED, RECALLED, DELIVERED];

type StateQuery = (locators: delivery.Locator[]) => Promise<{ states: DeliveryState[] }>;

/** Delivery deletes a record one retention period after it came, and would then take its message for a new one. */
export const canResubmit = (
  { message }: MessageRecord,
  { retentionMs }: MessagingConfig,
  nowMs: number,
): boolean => !message.bodyErased && nowMs - message.sentAt.getTime() < retentionMs / 2;

/** Calls `query`, and calls it again for the messages that delivery did not know, once the outbox is flushed for them. */
export async function queryAfterRelay(
  { outbox }: Context,
  locators: delivery.Locator[],
  query: StateQuery,
): Promise<DeliveryState[]> {
  if (locators.length === 0) return [];
  const { states } = await query(locators);
  const unknownLocators = locators.filter((_, index) => states[index]?.status === UNSPECIFIED);
  if (unknownLocators.length === 0) return states;
  await outbox.flush(unknownLocators);
  const laterStates = (await query(unknownLocators)).states.values();
  return states.map((state) =>
    state.status === UNSPECIFIED ? (laterStates.next().value as DeliveryState) : state,
  );
}

/** Returns the state of each of `locators`: delivery's, or else the outcome that was saved for a long task's message. */
export async function inspectAfterRelay(
  context: Context,
  locators: delivery.Locator[],
): Promise<DeliveryState[]> {
  const { store } = context;
  const states = await queryAfterRelay(context, locators, (messages) =>
    context.delivery.inspect({ messages }),
  );
  if (states.every(({ status }) => status !== UNSPECIFIED)) return states;
  return Promise.all(
    states.map(async (state, index) => {
      if (state.status !== UNSPECIFIED) return state;
      const { hostId, messageId } = locators[index] as delivery.Locator;
      const outcome = await store.redis.get(store.getHostShard(hostId).keys.outcomes, messageId);
      return outcome ? toDeliveryState(outcome) : state;
    }),
  );
}

export const listLocators = (record: MessageRecord): delivery.Locator[] =>
  listReceivers(record).map((receiver) => toLocator(record.message.id, receiver));

/** Returns, for each of `records`, the state of each of its receivers. The status is unset where delivery has none. */
export async function inspectRecords(
  context: Context,
  records: readonly MessageRecord[],
): Promise<DeliveryState[][]> {
  const locators = records.map(listLocators);
  const states = await inspectAfterRelay(context, locators.flat());
  let end = 0;
  return locators.map(({ length }) => states.slice(end, (end += length)));
}

async function resubmit({ store }: Context, records: readonly StoredMessage[]): Promise<void> {
  for (const [shardIndex, shardRecords] of groupBy(records, (record) => record.shardIndex)) {
    const shard = store.getShard(shardIndex);
    for await (const page of store.readPages(
      shardRecords.map(({ message }) => message.id),
      [shard],
    ))
      await shard.transact((unit) => page.forEach((record) => unit.resubmitMessage(record)));
  }
}

/** As `inspectRecords`, but a message that delivery's Redis has lost is resubmitted, or else is uncertain. */
export async function getReceiverStates(
  context: Context,
  records: readonly StoredMessage[],
): Promise<DeliveryState[][]> {
  const { store, config } = context;
  let states = await inspectRecords(context, records);
  const lostRecords = records.filter((_, index) =>
    states[index]?.some(({ status }) => status === UNSPECIFIED),
  );
  if (lostRecords.length === 0) return states;

  const resubmitted = lostRecords.filter((record) => canResubmit(record, config, store.redis.now()));
  if (resubmitted.length > 0) {
    await resubmit(context, resubmitted);
    states = await inspectRecords(context, records);
  }
  const tasks = await store.readTasks(records.map(({ message }) => message.id));
  return states.map((recordStates, index) => {
    // A task outlives delivery's record of its request, and keeps a copy of the outcome.
    const requestOutcome = tasks[index]?.requestOutcome;
    if (requestOutcome && recordStates[0]?.status === UNSPECIFIED) return [toDeliveryState(requestOutcome)];
    const { sentAt, bodyErased, bodyEvicted } = (records[index] as MessageRecord).message;
    const reason = bodyErased && !bodyEvicted ? 'it was erased' : 'the ledger no longer has its outcome';
    return recordStates.map((state) =>
      state.status === UNSPECIFIED ? { ...state, status: UNCERTAIN, reason, since: sentAt } : state,
    );
  });
}

/** Returns one state for `record`, given the `states` of its receivers: for a post, that with the least progress. */
export function getOverallState(
  { message, room, refusal }: MessageRecord,
  states: readonly DeliveryState[],
): DeliveryState {
  const createState = (status: DeliveryStatus, reason: string): DeliveryState => ({
    status,
    hold: Hold.UNSPECIFIED,
    reason,
    since: message.sentAt,
  });
  if (refusal) return createState(getRefusalStatus(refusal), refusal.message);
  const getRank = ({ status }: DeliveryState): number => STATUSES_BY_PROGRESS.indexOf(status);
  const [slowest] = states.toSorted((a, b) => getRank(a) - getRank(b));
  if (!slowest) return createState(QUEUED, 'it is in the transcript, and no member was to be woken');
  if (!room) return slowest;
  const summary = `delivered to ${states.filter(({ status }) => status === DELIVERED).length} of ${states.length} members`;
  return {
    ...slowest,
    reason:
      slowest.status === DELIVERED || !slowest.reason ? summary : `${summary}; for one, ${slowest.reason}`,
  };
}
