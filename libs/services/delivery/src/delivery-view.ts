import { DeliveryStatus, Hold, HOLD_DESCRIPTIONS, type DeliveryState, type delivery } from '@arda/proto';
import type { Stage } from './delivery-state-machine';
import type { DeliveryRecord, Mailbox } from './store/records';

export const STATUS_BY_STAGE: Readonly<Record<Stage, DeliveryStatus>> = {
  approval: DeliveryStatus.QUEUED,
  loop_guard: DeliveryStatus.QUEUED,
  queued: DeliveryStatus.QUEUED,
  pushed: DeliveryStatus.QUEUED,
  submitted: DeliveryStatus.SUBMITTED,
  delivered: DeliveryStatus.DELIVERED,
  uncertain: DeliveryStatus.UNCERTAIN,
  not_delivered: DeliveryStatus.NOT_DELIVERED,
  recalled: DeliveryStatus.RECALLED,
};

/** A receiver's connection and hold. A hold is stored once for the mailbox, and never copied to its records. */
export interface RecipientState {
  readonly isAttached: boolean;
  readonly mailbox: Mailbox | undefined;
}

function getHold(
  { progress: { stage }, to }: DeliveryRecord,
  { isAttached, mailbox }: RecipientState,
): [hold: Hold, detail?: string] {
  if (stage === 'approval') return [Hold.AWAITING_APPROVAL];
  if (stage === 'loop_guard') return [Hold.LOOP_GUARD];
  if (!isAttached) return [to.address.endsWith('@api') ? Hold.AWAITING_PULL : Hold.HOST_OFFLINE];
  return stage === 'queued' && mailbox?.hold ? [mailbox.hold, mailbox.holdReason] : [Hold.UNSPECIFIED];
}

export function getDeliveryState(record: DeliveryRecord, recipient: RecipientState): DeliveryState {
  const { stage, timeline, attributes } = record.progress;
  const { queuedAt } = record.batch;
  const status = STATUS_BY_STAGE[stage];
  if (status !== DeliveryStatus.QUEUED) {
    const [timeMs = queuedAt, , reason = ''] = timeline.at(-1) ?? [];
    return { status, hold: Hold.UNSPECIFIED, reason, since: new Date(timeMs) };
  }
  const [hold, detail] = getHold(record, recipient);
  const pushDetail =
    stage === 'pushed'
      ? (timeline.at(-1)?.[2] ?? 'it was sent to its host, which has not said what became of it')
      : '';
  const reason = [HOLD_DESCRIPTIONS[hold], detail, pushDetail].filter(Boolean).join('; ');
  return { status, hold, reason, since: new Date(attributes.requeuedAt ?? queuedAt) };
}

/** Returns the ledger's row for `record`. */
export function toDelivery(record: DeliveryRecord, recipient: RecipientState): delivery.Delivery {
  const { messageId, type, from, to, bodyBytes, batch, progress } = record;
  return {
    messageId,
    type,
    from,
    to,
    room: progress.attributes.room ?? '',
    state: getDeliveryState(record, recipient),
    failedAttempts: progress.attributes.failedAttempts ?? 0,
    bodyBytes,
    bodyDeleted: progress.attributes.bodyDeleted,
    queuedAt: new Date(batch.queuedAt),
    timeline: [[batch.queuedAt, 'queued'] as const, ...progress.timeline].map(
      ([timeMs, event, reason = '']) => ({
        at: new Date(timeMs),
        event,
        reason,
      }),
    ),
  };
}
