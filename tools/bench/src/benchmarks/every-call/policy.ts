import { POLICY_OWNER_COUNT, POLICY_RULE_COUNT, createPolicyText, getOwnerName } from '../../policy-table';
import { measureMedian, type Timing } from './timing';

/** Runs `timing` under a policy of 1,000 rules, and removes the rules so that they affect no other timing. */
function withPolicy(timing: Timing): Timing {
  return async (fixture) => {
    await fixture.admin.roster.applyPolicy({ text: createPolicyText() });
    const durationMs = await timing(fixture);
    await fixture.admin.roster.applyPolicy({ text: 'rules: []' });
    return durationMs;
  };
}

export const POLICY_TIMINGS = {
  applyPolicy: withPolicy(({ admin }) =>
    measureMedian({
      setUp: (round) => ({ text: `# Round ${round}\n${createPolicyText()}` }),
      call: (request) => admin.roster.applyPolicy(request),
      check: async (_, { text }) => (await admin.roster.getPolicy({})).policy?.text === text,
    }),
  ),
  getPolicy: withPolicy(({ admin }) =>
    measureMedian({
      call: () => admin.roster.getPolicy({}),
      check: ({ policy }) => policy?.rules.length === POLICY_RULE_COUNT,
    }),
  ),
  checkPolicy: withPolicy(({ admin }) =>
    measureMedian({
      call: () =>
        admin.roster.checkPolicy({ from: getOwnerName(0), to: getOwnerName(POLICY_OWNER_COUNT - 1) }),
      check: ({ rule }) => rule?.number === POLICY_RULE_COUNT - 1,
    }),
  ),
};
