import { getOrCreate } from '@arda/domain';
import { GROUP_PREFIX, WILDCARD, type PolicyAction, type PolicyDefinition, type PolicyRule } from './rules';

export interface PolicyDecision {
  readonly action: PolicyAction;
  /** The first matching rule, with its position from 1. Absent if `action` is the default. */
  readonly rule?: PolicyRule & { readonly number: number };
}

type RuleDecision = Required<PolicyDecision>;

const DEFAULT_ALLOW: PolicyDecision = { action: 'allow' };
const DEFAULT_HOLD: PolicyDecision = { action: 'hold' };
const MAX_CACHED_DECISIONS = 200_000;

const isSameOwner = (from: string, to: string): boolean => from === to && !from.includes('/');

/** An immutable, indexed rule table with the group memberships of one time. */
export class Policy {
  readonly ruleCount: number;
  /** By `from` selector and `to` selector, the first rule with that pair. */
  private readonly ruleIndex = new Map<string, Map<string, RuleDecision>>();
  private readonly groupsByOwner = new Map<string, Set<string>>();
  /** By sender and receiver. */
  private readonly cachedDecisions = new Map<string, Map<string, PolicyDecision>>();
  private cachedDecisionCount = 0;

  /** @param claimedGroups - By owner, the groups from an identity provider, which add to `definition.groups`. */
  constructor(
    { rules, groups }: PolicyDefinition,
    claimedGroups: ReadonlyMap<string, readonly string[]> = new Map(),
  ) {
    this.ruleCount = rules.length;
    for (const [index, rule] of rules.entries()) {
      const rulesByReceiver = getOrCreate(this.ruleIndex, rule.from, () => new Map());
      getOrCreate(rulesByReceiver, rule.to, () => ({
        action: rule.action,
        rule: { ...rule, number: index + 1 },
      }));
    }
    for (const [owner, names] of claimedGroups) this.groupsByOwner.set(owner, new Set(names));
    for (const { name, owners } of groups)
      for (const owner of owners) getOrCreate(this.groupsByOwner, owner, () => new Set()).add(name);
  }

  /**
   * Returns the action of the first rule that matches `from` and `to`, each an owner, `group/NAME` or `pool/NAME`.
   * With no such rule the action is `hold`. An owner's messages to itself are allowed instead of held.
   */
  evaluate(from: string, to: string): PolicyDecision {
    if (this.ruleCount === 0) return isSameOwner(from, to) ? DEFAULT_ALLOW : DEFAULT_HOLD;
    const cached = this.cachedDecisions.get(from)?.get(to);
    if (cached) return cached;
    if (++this.cachedDecisionCount > MAX_CACHED_DECISIONS) {
      this.cachedDecisions.clear();
      this.cachedDecisionCount = 1;
    }
    const match = this.findFirstMatch(from, to) ?? DEFAULT_HOLD;
    const decision =
      match.action === 'hold' && isSameOwner(from, to) ? { ...match, ...DEFAULT_ALLOW } : match;
    getOrCreate(this.cachedDecisions, from, () => new Map()).set(to, decision);
    return decision;
  }

  /** Returns the sorted names of the groups of `owner`. */
  listOwnerGroups(owner: string): string[] {
    return [...(this.groupsByOwner.get(owner) ?? [])].sort();
  }

  /** Returns the sorted owners in `group`, which is a name without the `group/` prefix. */
  listGroupOwners(group: string): string[] {
    return [...this.groupsByOwner].flatMap(([owner, names]) => (names.has(group) ? [owner] : [])).sort();
  }

  /** Returns the groups that have an owner, sorted by name. */
  listGroups(): { name: string; owners: string[] }[] {
    const ownersByGroup = new Map<string, string[]>();
    for (const owner of [...this.groupsByOwner.keys()].sort())
      for (const name of this.listOwnerGroups(owner)) getOrCreate(ownersByGroup, name, () => []).push(owner);
    return [...ownersByGroup.keys()].sort().map((name) => ({ name, owners: ownersByGroup.get(name) ?? [] }));
  }

  private findFirstMatch(from: string, to: string): RuleDecision | undefined {
    const receiverSelectors = this.listSelectors(to);
    let first: RuleDecision | undefined;
    for (const senderSelector of this.listSelectors(from)) {
      const rulesByReceiver = this.ruleIndex.get(senderSelector);
      if (!rulesByReceiver) continue;
      for (const receiverSelector of receiverSelectors) {
        const match = rulesByReceiver.get(receiverSelector);
        if (match && match.rule.number < (first?.rule.number ?? Infinity)) first = match;
      }
    }
    return first;
  }

  private listSelectors(name: string): string[] {
    return [name, WILDCARD, ...this.listOwnerGroups(name).map((group) => GROUP_PREFIX + group)];
  }
}
