import { canManage, type Caller } from '@arda/auth';
import { ArdaError, MANUAL_REJECTION_REASONS } from '@arda/domain';
import { createMessageDeniedError, findDenyingRule } from '@arda/policy';
import type { delivery } from '@arda/proto';
import { hasBody, isFailed, isHeld, isWaiting } from '../delivery-state-machine';
import { toDelivery } from '../delivery-view';
import { enforcePolicy } from '../policy/enforce-policy';
import type { HostQueues } from '../store/host-queues';
import type { Partitions } from '../store/partition';
import type { DeliveryRecord } from '../store/records';
import {
  approveSender,
  denySenderHost,
  getSenderDecision,
  isCrossOwner,
  isSubjectToDecisions,
} from './sender-decisions';

/** An action that a person may take on a delivery. */
export interface Intervention {
  readonly auditAction: string;
  /** Whether the action lets a message pass, so that a `deny` rule of the policy forbids it. */
  readonly admitsMessage: boolean;
  isPermitted(caller: Caller, record: DeliveryRecord): boolean;
  /** Returns the records that the action covered, which are none if the stage of `record` does not allow it. */
  apply(queues: HostQueues, record: DeliveryRecord, caller: Caller): Promise<DeliveryRecord[]>;
  /** Thrown if no record's stage allows the action. */
  readonly wrongStageError: ArdaError;
}

const isReceiverOrAdmin = (caller: Caller, { to }: DeliveryRecord): boolean =>
  canManage(caller, to.owner) || to.hostId === caller.id;

/** Returns `record`, followed by the notes in its task thread that await approval. */
async function listWithHeldThread(queues: HostQueues, record: DeliveryRecord): Promise<DeliveryRecord[]> {
  const threadRecords = (await queues.listQueue(record.to.handle, 'held')).filter(
    (other) =>
      other !== record &&
      other.progress.stage === 'approval' &&
      other.progress.attributes.taskId === record.key,
  );
  return [record, ...threadRecords];
}

/** Returns `record`, followed by the other open records of its host that satisfy `predicate`. */
async function listWithMatching(
  queues: HostQueues,
  record: DeliveryRecord,
  predicate: (other: DeliveryRecord) => boolean,
): Promise<DeliveryRecord[]> {
  return [
    record,
    ...(await queues.listAllOpenRecords()).filter((other) => other !== record && predicate(other)),
  ];
}

/** Releases a held message. With `always`, it also approves a sender of another owner persistently. */
export function createRelease(always: boolean): Intervention {
  return {
    auditAction: always ? 'sender.allow' : 'delivery.release',
    admitsMessage: true,
    isPermitted: (caller, record) =>
      isReceiverOrAdmin(caller, record) || (record.progress.stage === 'loop_guard' && !isCrossOwner(record)),
    async apply(queues, record) {
      const isPersistent = always && isCrossOwner(record);
      if (!isHeld(record.progress.stage) && !isPersistent) return [];
      if (isPersistent) approveSender(queues, record.from);
      const records = await (isPersistent
        ? listWithMatching(
            queues,
            record,
            ({ progress, from }) => progress.stage === 'approval' && from.handle === record.from.handle,
          )
        : listWithHeldThread(queues, record));
      const event = { kind: 'release' } as const;
      for (const each of records) queues.applyEvent(each, event);
      return records;
    },
    wrongStageError: new ArdaError(
      'NOT_HELD',
      'That message is not waiting for approval or behind the loop guard.',
    ),
  };
}

/** Ends a waiting message. With `always`, it also denies the host or token of a sender of another owner. */
export function createPurge(always: boolean): Intervention {
  return {
    auditAction: always ? 'sender.deny' : 'delivery.purge',
    admitsMessage: false,
    isPermitted: isReceiverOrAdmin,
    async apply(queues, record) {
      const isPersistent = always && isCrossOwner(record);
      if (!isWaiting(record.progress.stage) && !isPersistent) return [];
      if (isPersistent) await denySenderHost(queues, record.from);
      const records = await (isPersistent
        ? listWithMatching(
            queues,
            record,
            (other) => other.from.hostId === record.from.hostId && isSubjectToDecisions(other),
          )
        : listWithHeldThread(queues, record));
      for (const each of records) {
        const reason =
          MANUAL_REJECTION_REASONS[isPersistent || each.progress.stage === 'approval' ? 'denied' : 'purged'];
        queues.applyEvent(each, { kind: 'refuse', reason, withdrawsApproval: isCrossOwner(each) });
      }
      return records;
    },
    wrongStageError: new ArdaError('TOO_LATE', 'That message is no longer waiting.'),
  };
}

/** Queues a failed message again. One that was never released, or whose sender is denied, is held again. */
export const REQUEUE: Intervention = {
  auditAction: 'delivery.requeue',
  admitsMessage: true,
  isPermitted: (caller, record) =>
    isReceiverOrAdmin(caller, record) || record.progress.attributes.heldFor === undefined,
  async apply(queues, record, caller) {
    if (!isFailed(record.progress.stage) || !hasBody(record.progress) || queues.host.revoked) return [];
    const isSenderDenied = (await getSenderDecision(queues, record)) === false;
    if (isSenderDenied && !isReceiverOrAdmin(caller, record))
      throw new ArdaError(
        'WRONG_SCOPE',
        `The owner of ${record.to.address} has denied the sender, so only that host or an admin may requeue the message.`,
      );
    queues.applyEvent(record, { kind: 'requeue', isSenderDenied });
    await enforcePolicy(queues, record);
    return [record];
  },
  wrongStageError: new ArdaError(
    'NOT_REQUEUEABLE',
    'Only a message that is uncertain or not delivered can be requeued, and only while its body and its host exist.',
  ),
};

/** @throws ArdaError `POLICY_DENIED` if the policy denies all of `records`. Otherwise returns the others. */
async function omitPolicyDenied(
  { policy: cache }: Partitions,
  records: readonly DeliveryRecord[],
): Promise<DeliveryRecord[]> {
  const policy = await cache.getCurrent();
  const rules = records.map((record) => findDenyingRule(policy, record));
  if (records[0] && rules[0] && rules.every(Boolean)) throw createMessageDeniedError(rules[0], records[0]);
  return records.filter((_, index) => !rules[index]);
}

/**
 * Applies `intervention` to those of `records` for which `caller` may do so, and returns the rows that it covered.
 * @throws ArdaError `WRONG_SCOPE` if `caller` may change none of them, `POLICY_DENIED` if the policy forbids
 *   it for all of them, or else `intervention.wrongStageError`.
 */
export async function applyIntervention(
  partitions: Partitions,
  caller: Caller,
  records: readonly DeliveryRecord[],
  intervention: Intervention,
): Promise<delivery.Delivery[]> {
  const candidates = intervention.admitsMessage ? await omitPolicyDenied(partitions, records) : records;
  const locators = candidates
    .filter((record) => intervention.isPermitted(caller, record))
    .map(({ messageId, to: { hostId, handle } }) => ({ messageId, hostId, handle }));
  if (records.length > 0 && locators.length === 0)
    throw new ArdaError('WRONG_SCOPE', "Only the receiver's host, its manager or an admin may do that.");

  const results = await partitions.updateHosts(
    locators,
    async (queues, hostLocators) => {
      const covered: DeliveryRecord[] = [];
      for (const record of await queues.findRecords(hostLocators))
        if (record && intervention.isPermitted(caller, record))
          covered.push(...(await intervention.apply(queues, record, caller)));
      return covered.map((record) => toDelivery(record, queues.getRecipientState(record)));
    },
    (queues, hostLocators) => queues.findRecords(hostLocators),
  );
  const deliveries = results.flat();
  if (deliveries.length === 0) throw intervention.wrongStageError;
  return deliveries;
}
