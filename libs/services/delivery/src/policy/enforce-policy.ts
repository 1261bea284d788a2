// Applies the mesh's policy to messages that are already stored.
import { MANUAL_REJECTION_REASONS } from '@arda/domain';
import { findMessageRule, formatDenialReason } from '@arda/policy';
import { Counter } from 'prom-client';
import type { DeliveryEvent } from '../delivery-state-machine';
import { getSenderDecision, isInApprovedThread } from '../ledger/sender-decisions';
import type { HostQueues } from '../store/host-queues';
import type { DeliveryRecord } from '../store/records';

const ALLOW: DeliveryEvent = { kind: 'allowByPolicy' };
const HOLD: DeliveryEvent = { kind: 'holdByPolicy' };

export const policyTransitions = new Counter({
  name: 'arda_policy_transitions_total',
  help: 'Accepted messages that the policy then ended (deny), released (allow) or held again (hold).',
  labelNames: ['action'],
  registers: [],
});
for (const action of ['allow', 'hold', 'deny']) policyTransitions.inc({ action }, 0);

/** Returns the event that the policy alone calls for on the waiting `record`. It reads nothing from Redis. */
export function getPolicyEvent(queues: HostQueues, record: DeliveryRecord): DeliveryEvent | undefined {
  const { stage, attributes } = record.progress;
  const rule = findMessageRule(queues.unit.partition.policy.snapshot, record);
  if (rule?.action === 'deny') return { kind: 'abandon', reason: formatDenialReason(rule) };
  if (rule?.action === 'allow') return stage === 'approval' ? ALLOW : undefined;
  return attributes.allowedByPolicy ? HOLD : undefined;
}

/** Returns whether the receiver has denied or purged `record` itself, or has denied its sender. */
async function isRefusedByReceiver(queues: HostQueues, record: DeliveryRecord): Promise<boolean> {
  const { denied, purged } = MANUAL_REJECTION_REASONS;
  return (
    record.progress.timeline.some(([, , reason]) => reason === denied || reason === purged) ||
    (await getSenderDecision(queues, record)) === false
  );
}

async function isApprovedByReceiver(queues: HostQueues, record: DeliveryRecord): Promise<boolean> {
  return (
    (await getSenderDecision(queues, record)) === true ||
    isInApprovedThread(queues, record, record.progress.attributes.taskId)
  );
}

/**
 * Ends, releases or holds the waiting `record`, as the policy and the receiver's own decisions require.
 * @returns Whether `record` changed.
 */
export async function enforcePolicy(queues: HostQueues, record: DeliveryRecord): Promise<boolean> {
  const event = getPolicyEvent(queues, record);
  if (!event) return false;
  if (event === ALLOW && (await isRefusedByReceiver(queues, record))) return false;
  if (event === HOLD && (await isApprovedByReceiver(queues, record))) return false;
  if (!queues.applyEvent(record, event)) return false;
  const action = event === ALLOW ? 'allow' : event === HOLD ? 'hold' : 'deny';
  queues.unit.onFinish((committed) => committed && policyTransitions.inc({ action }));
  return true;
}
