import { readFileSync } from 'node:fs';
import { canReadOwner, type Caller } from '@arda/auth';
import { ArdaError, getErrorMessage, quote, sha256Hex } from '@arda/domain';
import {
  NAME_SYNTAX,
  isNamedSelector,
  readStoredPolicy,
  writeStoredPolicy,
  type MatchedRule,
  type PolicyAction,
  type PolicyCache,
  type PolicyDefinition,
} from '@arda/policy';
import { parsePolicy } from '@arda/policy/parser';
import { roster } from '@arda/proto';
import type { AuditActor } from '@arda/service-runtime';
import { ROSTER_SETTINGS } from './config';
import type { RosterStore } from './store/roster-store';

const FILE_VARIABLE = ROSTER_SETTINGS.policyFile.variable;

const PROTO_ACTIONS: Readonly<Record<PolicyAction, roster.PolicyAction>> = {
  allow: roster.PolicyAction.ALLOW,
  hold: roster.PolicyAction.HOLD,
  deny: roster.PolicyAction.DENY,
};

const toProtoRule = (rule: MatchedRule): roster.PolicyRule => ({
  ...rule,
  action: PROTO_ACTIONS[rule.action],
});

/** Changes, shows and checks the mesh's policy. */
export class PolicyAdmin {
  /** @param policyFile - The path of the file that is the only source of the policy, if there is one. */
  constructor(
    private readonly store: RosterStore,
    private readonly cache: PolicyCache,
    private readonly policyFile: string | undefined,
  ) {}

  /**
   * Applies `policyFile`, if it is set.
   * @throws ArdaError `BAD_CONFIG` if the file is unreadable or has a mistake.
   */
  async applyConfiguredFile(): Promise<void> {
    if (this.policyFile === undefined) return;
    let text: string, definition: PolicyDefinition;
    try {
      text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(this.policyFile));
      definition = parsePolicy(text);
    } catch (error) {
      throw new ArdaError('BAD_CONFIG', `${FILE_VARIABLE} (${this.policyFile}): ${getErrorMessage(error)}`);
    }
    await this.save({ name: FILE_VARIABLE }, definition, { text, dryRun: false });
  }

  /** @throws ArdaError `POLICY_READ_ONLY`, `TOO_LATE`, or an error of `parsePolicy`. */
  async apply(caller: Caller, request: roster.ApplyPolicyRequest): Promise<roster.ApplyPolicyResponse> {
    if (this.policyFile !== undefined && !request.dryRun)
      throw new ArdaError(
        'POLICY_READ_ONLY',
        `This mesh's policy comes from its configuration. Change the chart's "policy" value, or the file in ${FILE_VARIABLE}.`,
      );
    return this.save(caller, parsePolicy(request.text), request);
  }

  async get(): Promise<roster.Policy> {
    const [stored] = await Promise.all([readStoredPolicy(this.store.redis), this.cache.refresh()]);
    return {
      text: stored?.text ?? '',
      rules: stored?.rules.map((rule, index) => toProtoRule({ ...rule, number: index + 1 })) ?? [],
      groups: this.cache.snapshot.listGroups(),
      revision: stored?.revision ?? '',
      appliedAt: stored && new Date(stored.appliedAt),
      appliedBy: stored?.appliedBy ?? '',
      readOnly: this.policyFile !== undefined,
    };
  }

  /** @throws ArdaError `INVALID_ARGUMENT` for a malformed name, or `WRONG_SCOPE` if neither name concerns `caller`. */
  async check(caller: Caller, { from, to }: roster.CheckPolicyRequest): Promise<roster.CheckPolicyResponse> {
    for (const [field, name] of Object.entries({ from, to }))
      if (!isNamedSelector(name))
        throw new ArdaError(
          'INVALID_ARGUMENT',
          `"${field}" must be an owner, group/NAME or pool/NAME, where a name has ${NAME_SYNTAX}; got ${quote(name)}.`,
        );
    const isVisible = (owner: string): boolean => owner === caller.owner || canReadOwner(caller, owner);
    if (!isVisible(from) && !isVisible(to))
      throw new ArdaError(
        'WRONG_SCOPE',
        `This token may check only messages from or to its own owner, ${caller.owner}. Other pairs need the scope read or admin.`,
      );
    await this.cache.refresh();
    const policy = this.cache.snapshot;
    const { action, rule } = policy.evaluate(from, to);
    const listVisibleGroups = (owner: string): string[] =>
      isVisible(owner) ? policy.listOwnerGroups(owner) : [];
    return {
      action: PROTO_ACTIONS[action],
      rule: rule && toProtoRule(rule),
      fromGroups: listVisibleGroups(from),
      toGroups: listVisibleGroups(to),
    };
  }

  private save(
    actor: AuditActor,
    definition: PolicyDefinition,
    { text, dryRun, expectedRevision }: roster.ApplyPolicyRequest,
  ): Promise<roster.ApplyPolicyResponse> {
    const revision = sha256Hex(text).slice(0, 16);
    const ruleCount = definition.rules.length;
    return this.store.redis.transact(async (tx) => {
      const previous = await readStoredPolicy(tx);
      const changed = revision !== previous?.revision;
      if (changed && expectedRevision !== undefined && expectedRevision !== (previous?.revision ?? ''))
        throw new ArdaError(
          'TOO_LATE',
          `The policy has changed since it was read, and now has revision ${quote(previous?.revision ?? '')}. Nothing was changed.`,
        );
      if (changed && !dryRun) {
        writeStoredPolicy(tx, { ...definition, text, revision, appliedAt: tx.now, appliedBy: actor.name });
        this.store.audit.record(tx, actor, {
          action: 'policy.apply',
          subject: revision,
          details: { rules: ruleCount, groups: definition.groups.length, previous: previous?.revision },
          category: 'admin',
        });
      }
      return { revision, ruleCount, changed };
    });
  }
}
