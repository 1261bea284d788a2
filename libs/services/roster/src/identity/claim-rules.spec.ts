import fc from 'fast-check';
import { applyClaimRules, matchesPattern } from './claim-rules';

const ANA = { sub: 'u1', email: 'Ana@Example.com', email_verified: true, groups: ['Payments', 'All Staff'] };
const createRule = (fields) => ({ claims: [['sub', ['*']]], owner: '{email}', scopes: ['host'], ...fields });
const applyRule = (fields, claims = {}) => applyClaimRules([createRule(fields)], { ...ANA, ...claims });

it('matches a pattern exactly as an anchored regular expression does', () => {
  const generateText = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 6 });
  fc.assert(
    fc.property(generateText('ab'), generateText('ab*'), (value, pattern) => {
      expect(matchesPattern(value, pattern)).toBe(
        new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(value),
      );
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it('applies the first rule whose claims all match', () => {
  const rules = [
    createRule({
      claims: [
        ['groups', ['Payments']],
        ['sub', ['u2']],
      ],
      scopes: ['admin'],
    }),
    createRule({ claims: [['groups', ['Sales', 'Pay*']]], groups: ['{groups}', 'staff'], scopes: ['send'] }),
    createRule({ scopes: ['read'] }),
  ];

  expect(applyClaimRules(rules, ANA)).toMatchObject({
    owner: 'ana@example.com',
    groups: ['payments', 'staff'],
    scopes: ['send'],
  });
});

it('reads nested claims, and claims whose names contain dots', () => {
  const claims = { 'kubernetes.io': { namespace: 'builds', serviceaccount: { name: 'runner' } } };
  const fields = {
    claims: [['kubernetes.io.serviceaccount.name', ['runner']]],
    owner: 'ns-{kubernetes.io.namespace}',
  };

  expect(applyRule(fields, claims).owner).toBe('ns-builds');
});

it.each([
  ['a missing claim', { claims: [['department', ['*']]] }, {}, 'No rule'],
  ['a claim that is an object', { claims: [['address', ['*']]] }, { address: {} }, 'No rule'],
  ['an unverified address as the owner', {}, { email_verified: false }, 'email_verified'],
  [
    'an address of unknown state in a condition',
    { claims: [['email', ['*']]], owner: 'a' },
    { email_verified: undefined },
    'email_verified',
  ],
  ['an owner from several values', { owner: '{groups}' }, {}, 'must have one value'],
  ['an owner from an empty claim', { owner: 'x-{name}' }, { name: '' }, 'must have one value'],
  ['an address that would need altering', {}, { email: 'ana+x@example.com' }, 'cannot be an owner'],
  ['a letter whose lower case is ASCII', {}, { email: '\u212aim@example.com' }, 'cannot be an owner'],
  ['the shared owner from a claim', { owner: '{name}' }, { name: 'Default' }, 'cannot be an owner'],
])('refuses %s', (_, fields, claims, cause) => {
  expect(() => applyRule(fields, claims)).toThrow(cause);
});
