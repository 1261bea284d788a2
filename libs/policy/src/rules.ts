import { ArdaError, OWNER_NAME, quote } from '@arda/domain';

export const POLICY_ACTIONS = ['allow', 'hold', 'deny'] as const;
export type PolicyAction = (typeof POLICY_ACTIONS)[number];

export const WILDCARD = '*';
export const GROUP_PREFIX = 'group/';
export const POOL_PREFIX = 'pool/';

/** One row of the policy. `from` and `to` are selectors: an owner, `group/NAME`, `pool/NAME` or `*`. */
export interface PolicyRule {
  readonly from: string;
  readonly to: string;
  readonly action: PolicyAction;
}

/** The content of a policy file. */
export interface PolicyDefinition {
  readonly rules: readonly PolicyRule[];
  readonly groups: readonly { readonly name: string; readonly owners: readonly string[] }[];
}

export const NAME_SYNTAX =
  'at most 64 lowercase letters, digits and "@._-", starting with a letter or a digit';

/** Returns whether `text` is an owner, `group/NAME` or `pool/NAME`. */
export function isNamedSelector(text: string): boolean {
  const prefix = [GROUP_PREFIX, POOL_PREFIX].find((each) => text.startsWith(each)) ?? '';
  return OWNER_NAME.test(text.slice(prefix.length));
}

/** @throws ArdaError `INVALID_NAME` unless `name`, which has no `group/` prefix, has the syntax of an owner. */
export function checkGroupName(name: string): void {
  if (!OWNER_NAME.test(name))
    throw new ArdaError('INVALID_NAME', `${quote(name)} is not a valid group name. Use ${NAME_SYNTAX}.`);
}
