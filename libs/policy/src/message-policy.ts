// How the policy applies to one message.
import { ArdaError, POLICY_DENIAL_REASON_PREFIX } from '@arda/domain';
import { formatPolicyRule, isAnswer, type MessageType, type Party } from '@arda/proto';
import type { Policy, PolicyDecision } from './policy';

export interface MessageRouting {
  readonly type: MessageType;
  readonly from: Party;
  readonly to: Party;
}

export type MatchedRule = NonNullable<PolicyDecision['rule']>;

/**
 * Returns the rule that decides a message, or undefined if none matches or the message is exempt. Exempt are notices
 * and operators' posts; answers, which their receiver requested; and messages within one host, which its daemon also
 * delivers without the mesh.
 */
export function findMessageRule(policy: Policy, { type, from, to }: MessageRouting): MatchedRule | undefined {
  if (policy.ruleCount === 0 || from.handle === '' || from.hostId === to.hostId || isAnswer(type))
    return undefined;
  return policy.evaluate(from.owner, to.owner).rule;
}

/** Returns the rule that denies `message`, if one does. */
export function findDenyingRule(policy: Policy, message: MessageRouting): MatchedRule | undefined {
  const rule = findMessageRule(policy, message);
  return rule?.action === 'deny' ? rule : undefined;
}

/** Returns the status reason of a waiting message that `rule` has ended. */
export const formatDenialReason = (rule: MatchedRule): string =>
  `${POLICY_DENIAL_REASON_PREFIX} ${formatPolicyRule(rule)}`;

/** @param subject - What `rule` denies, such as "messages from contractors to production". */
export function createPolicyDeniedError(rule: MatchedRule, subject: string): ArdaError {
  return new ArdaError(
    'POLICY_DENIED',
    `The mesh's policy denies ${subject}, by ${formatPolicyRule(rule)}. Only an admin can change the policy.`,
  );
}

export const createMessageDeniedError = (rule: MatchedRule, { from, to }: MessageRouting): ArdaError =>
  createPolicyDeniedError(rule, `messages from ${from.owner} to ${to.owner}`);
