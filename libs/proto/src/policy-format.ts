import {
  PolicyAction,
  type CheckPolicyRequest,
  type CheckPolicyResponse,
  type PolicyRule,
} from './generated/arda/roster/v1/roster';

const OUTCOMES: Partial<Record<PolicyAction, string>> = {
  [PolicyAction.ALLOW]: 'are allowed',
  [PolicyAction.HOLD]: 'await approval',
  [PolicyAction.DENY]: 'are denied',
};

/** Formats `rule` like "rule 1 (from contractors to production)". */
export const formatPolicyRule = ({ number, from, to }: Omit<PolicyRule, 'action'>): string =>
  `rule ${number} (from ${from} to ${to})`;

/** Returns a sentence with the outcome of a policy check and the rule that decided it. */
export function formatPolicyCheck(
  { from, to }: CheckPolicyRequest,
  { action, rule }: CheckPolicyResponse,
): string {
  const cause = !rule
    ? 'because no rule matches'
    : rule.action === action
      ? `by ${formatPolicyRule(rule)}`
      : `because ${formatPolicyRule(rule)} cannot hold an owner's own messages`;
  return `Messages from ${from} to ${to} ${OUTCOMES[action]}, ${cause}.`;
}
