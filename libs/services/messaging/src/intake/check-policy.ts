import { createMessageDeniedError, findDenyingRule, type MessageRouting, type Policy } from '@arda/policy';
import { MessageType, isAnswer } from '@arda/proto';
import { Counter } from 'prom-client';

export const policyRefusals = new Counter({
  name: 'arda_policy_refusals_total',
  help: "Sends that were refused by a deny rule of the mesh's policy.",
  registers: [],
});

/**
 * Checks a new direct message. An answer passes a `deny` rule as long as its requester may still send tasks to its
 * assignee.
 * @throws ArdaError `POLICY_DENIED` with the rule.
 */
export function checkPolicy(policy: Policy, message: MessageRouting): void {
  if (policy.ruleCount === 0) return;
  const { from, to } = message;
  const rule = findDenyingRule(policy, { type: MessageType.NOTE, from, to });
  if (!rule) return;
  if (
    isAnswer(message.type) &&
    !findDenyingRule(policy, { type: MessageType.TASK_REQUEST, from: to, to: from })
  )
    return;
  throw createMessageDeniedError(rule, message);
}
