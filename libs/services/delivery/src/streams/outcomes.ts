import { ArdaError, LIMITS, toSafeLine } from '@arda/domain';
import { DeliveryStatus, type delivery } from '@arda/proto';
import type { DeliveryEvent } from '../delivery-state-machine';
import type { HostQueues } from '../store/host-queues';

const { UNSPECIFIED, QUEUED, SUBMITTED, DELIVERED, UNCERTAIN, NOT_DELIVERED } = DeliveryStatus;

const EVENT_KIND_BY_STATUS = new Map<DeliveryStatus, 'deliver' | 'submit' | 'loseOutcome' | 'return'>([
  [UNSPECIFIED, 'deliver'],
  [DELIVERED, 'deliver'],
  [SUBMITTED, 'submit'],
  [UNCERTAIN, 'loseOutcome'],
  [QUEUED, 'return'],
  [NOT_DELIVERED, 'return'],
]);

/** @throws ArdaError `INVALID_ARGUMENT` if one of `outcomes` has a status that a host cannot report. */
export function checkOutcomes(outcomes: readonly delivery.Outcome[]): void {
  const invalid = outcomes.find(({ status }) => !EVENT_KIND_BY_STATUS.has(status));
  if (invalid)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `outcomes.status must be QUEUED, SUBMITTED, DELIVERED, UNCERTAIN or NOT_DELIVERED; got ${invalid.status}.`,
    );
}

function toEvent(
  { status, reason: text, failedAttempt, deferred }: delivery.Outcome,
  attemptLimit: number,
): DeliveryEvent {
  const kind = EVENT_KIND_BY_STATUS.get(status) ?? 'deliver';
  const reason = text && toSafeLine(text, LIMITS.reasonCharacters);
  if (deferred && status === QUEUED) return { kind: 'defer', reason };
  return kind === 'return'
    ? { kind, reason, attemptLimit, isFailedAttempt: failedAttempt, isFinal: status === NOT_DELIVERED }
    : { kind, reason };
}

const isSameEvent = (a: delivery.Outcome, b: delivery.Outcome | undefined): boolean =>
  a.status === b?.status &&
  a.reason === b.reason &&
  a.failedAttempt === b.failedAttempt &&
  a.deferred === b.deferred;

/** Applies a host's `outcomes` in order. One for an unknown message, or that is illegal in its stage, is ignored. */
export async function applyOutcomes(
  queues: HostQueues,
  outcomes: readonly delivery.Outcome[],
): Promise<void> {
  const { attemptLimit } = queues.unit.partition.config;
  const records = await queues.findRecords(outcomes);
  let event: DeliveryEvent | undefined;
  outcomes.forEach((outcome, index) => {
    if (!event || !isSameEvent(outcome, outcomes[index - 1])) event = toEvent(outcome, attemptLimit);
    const record = records[index];
    if (record) queues.applyEvent(record, event);
  });
}

/** At the start of a stream, resolves the records in flight to `handles` that `open` does not list. */
export async function reconcileInFlight(
  queues: HostQueues,
  handles: readonly string[],
  { storeId, inHand }: delivery.Open,
): Promise<void> {
  const { attemptLimit } = queues.unit.partition.config;
  const inFlight = (await Promise.all(handles.map((handle) => queues.listQueue(handle, 'inFlight')))).flat();
  const stillInFlight = new Set(inHand.map(({ messageId, handle }) => messageId + handle));
  const isSameStore = storeId === queues.host.storeId;
  queues.host.storeId = storeId;

  const storeLost: DeliveryEvent = {
    kind: 'loseOutcome',
    reason: 'it was sent to its host, whose record of hand-overs has since been lost or replaced',
  };
  const receiptLost: DeliveryEvent = { kind: 'loseOutcome', reason: 'it was submitted, and no receipt came' };
  const returned: DeliveryEvent = {
    kind: 'return',
    reason: 'the connection ended before it was confirmed',
    attemptLimit,
    // A receiver with no journal cannot know what it has seen.
    mayHaveArrived: storeId === '',
  };
  for (const record of inFlight) {
    if (stillInFlight.has(record.messageId + record.to.handle)) continue;
    queues.applyEvent(
      record,
      !isSameStore ? storeLost : record.progress.stage === 'submitted' ? receiptLost : returned,
    );
  }
}
