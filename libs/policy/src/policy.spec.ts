import fc from 'fast-check';
import { parsePolicy } from './parse-policy';
import { Policy } from './policy';
import { POLICY_ACTIONS } from './rules';

const OWNERS = ['a', 'b', 'c', 'x'];
// The name "x" is also a group and a pool, so that a confusion of the three kinds fails.
const GROUPS = ['x', 'y'];
const SUBJECTS = [...OWNERS, 'pool/x', 'pool/z'];

const selector = fc.constantFrom('*', ...SUBJECTS, ...GROUPS.map((name) => `group/${name}`));
const rules = fc.array(
  fc.record({ from: selector, to: selector, action: fc.constantFrom(...POLICY_ACTIONS) }),
  {
    maxLength: 12,
  },
);
const fileGroups = fc.dictionary(fc.constantFrom(...GROUPS), fc.subarray(OWNERS));
const claimedGroups = fc.dictionary(fc.constantFrom(...OWNERS), fc.subarray(GROUPS));

describe('Policy', () => {
  it('agrees with a linear scan of the rules, on the first and on a repeated evaluation', () => {
    const property = fc.property(rules, fileGroups, claimedGroups, (rules, groups, claims) => {
      const policy = new Policy(
        parsePolicy(JSON.stringify({ rules, groups })),
        new Map(Object.entries(claims)),
      );
      const isMember = (owner, group) => groups[group]?.includes(owner) || claims[owner]?.includes(group);
      const isMatch = (selector, subject) =>
        selector === '*' ||
        selector === subject ||
        (selector.startsWith('group/') && isMember(subject, selector.slice('group/'.length)));

      const pairs = SUBJECTS.flatMap((from) => SUBJECTS.map((to) => [from, to]));
      const expected = pairs.map(([from, to]) => {
        const index = rules.findIndex((rule) => isMatch(rule.from, from) && isMatch(rule.to, to));
        const action = rules[index]?.action ?? 'hold';
        const isOwnOwner = from === to && OWNERS.includes(from);
        return `${action === 'hold' && isOwnOwner ? 'allow' : action} ${index + 1}`;
      });
      const actual = [...pairs, ...pairs].map(([from, to]) => {
        const { action, rule } = policy.evaluate(from, to);
        return `${action} ${rule?.number ?? 0}`;
      });
      expect(actual).toEqual([...expected, ...expected]);
      for (const group of GROUPS)
        expect(policy.listGroupOwners(group)).toEqual(OWNERS.filter((owner) => isMember(owner, group)));
    });
    fc.assert(property, { seed: 18, numRuns: 300 });
  });
});
