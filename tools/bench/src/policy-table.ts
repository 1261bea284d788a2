export const POLICY_OWNER_COUNT = 300;
export const POLICY_RULE_COUNT = 1000;
const GROUP_COUNT = 30;

export const getOwnerName = (index: number): string => `owner-${index % POLICY_OWNER_COUNT}`;

/**
 * Returns a policy file with 300 owners in 30 groups, and 1,000 rules. Only the last two rules can match a pair of
 * these owners, which is the worst case for a scan: `owner-0` is denied to `owner-299`, and all others are allowed.
 */
export function createPolicyText(): string {
  const groups = Array.from({ length: GROUP_COUNT }, (_, group) => {
    const owners = Array.from({ length: POLICY_OWNER_COUNT / GROUP_COUNT }, (_, index) =>
      getOwnerName(group + index * GROUP_COUNT),
    );
    return `  team-${group}: [${owners.join(', ')}]`;
  });
  const rules = Array.from({ length: POLICY_RULE_COUNT - 2 }, (_, index) => {
    const selector = index % 2 === 0 ? getOwnerName(index / 2) : `group/team-${index % GROUP_COUNT}`;
    const [from, to] = index % 4 < 2 ? [selector, `other-${index}`] : [`other-${index}`, selector];
    return `  - { from: ${from}, to: ${to}, action: deny }`;
  });
  const lastRules = [
    `  - { from: ${getOwnerName(0)}, to: ${getOwnerName(POLICY_OWNER_COUNT - 1)}, action: deny }`,
    "  - { from: '*', to: '*', action: allow }",
  ];
  return ['groups:', ...groups, 'rules:', ...rules, ...lastRules, ''].join('\n');
}
