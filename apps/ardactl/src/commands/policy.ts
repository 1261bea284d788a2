import { createReadStream } from 'node:fs';
import { ArdaError, LIMITS, getErrorMessage, quote } from '@arda/domain';
import { formatPolicyCheck, getEnumName, roster } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { createMeshAction } from '../operator/mesh-action';
import type { CommandReport } from '../terminal/report';

const toRuleJson = ({ number, from, to, action }: roster.PolicyRule): object => ({
  number,
  from,
  to,
  action: getEnumName(roster.PolicyAction, action),
});

/**
 * Returns the text of the file `path`, or of standard input if `path` is "-".
 * @throws ArdaError `INVALID_ARGUMENT` if it is unreadable, is not UTF-8, or is larger than `LIMITS.policyBytes`.
 */
async function readPolicyFile(path: string): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let byteCount = 0;
    for await (const chunk of (path === '-'
      ? process.stdin
      : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((byteCount += chunk.length) > LIMITS.policyBytes)
        throw new Error(`A policy may have ${LIMITS.policyBytes} bytes`);
      chunks.push(chunk);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    const source = path === '-' ? 'standard input' : quote(path);
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `Cannot read a policy from ${source}: ${getErrorMessage(error)}.`,
    );
  }
}

async function applyPolicy(
  mesh: Connection,
  path: string,
  { dryRun = false }: { dryRun?: boolean },
): Promise<CommandReport> {
  const { revision, ruleCount, changed } = await mesh.roster.applyPolicy({
    text: await readPolicyFile(path),
    dryRun,
  });
  const summary = `${ruleCount} ${ruleCount === 1 ? 'rule' : 'rules'}, revision ${revision}`;
  const outcome = dryRun ? 'The policy is valid, and was not applied' : 'The policy is applied';
  return {
    json: { revision, rule_count: ruleCount, changed, dry_run: dryRun },
    text: `${changed ? outcome : 'The mesh already has this policy'}: ${summary}.`,
  };
}

async function getPolicy(mesh: Connection): Promise<CommandReport> {
  const { policy = roster.Policy.create() } = await mesh.roster.getPolicy({});
  return {
    json: {
      rules: policy.rules.map(toRuleJson),
      groups: policy.groups,
      text: policy.text,
      revision: policy.revision || undefined,
      applied_at: policy.appliedAt,
      applied_by: policy.appliedBy || undefined,
      read_only: policy.readOnly,
    },
    text: policy.text.replace(/\r?\n$/, '') || 'rules: [] # This mesh has no policy.',
  };
}

async function checkPolicy(mesh: Connection, from: string, to: string): Promise<CommandReport> {
  const response = await mesh.roster.checkPolicy({ from, to });
  const { action, rule, fromGroups, toGroups } = response;
  const actionName = getEnumName(roster.PolicyAction, action);
  return {
    json: {
      from,
      to,
      action: actionName,
      rule: rule && toRuleJson(rule),
      from_groups: fromGroups,
      to_groups: toGroups,
    },
    text: `${actionName}: ${formatPolicyCheck({ from, to }, response)}`,
  };
}

export function registerCommand(program: Command): void {
  const policy = defineCommand(program, 'policy', {
    summary: 'Set which owners may message which.',
    examples: ['ardactl policy apply policy.yaml', 'ardactl policy check contractors production'],
  });
  defineCommand(policy, 'get', {
    summary: 'Print the policy file that was applied last.',
    examples: ['ardactl policy get'],
    isDefault: true,
  }).action(createMeshAction(getPolicy));
  defineCommand(policy, 'apply <file>', {
    summary: 'Replace the policy with a YAML file, or with standard input for "-".',
    details: 'It also applies to messages that already wait. A file with a mistake changes nothing.',
    examples: ['ardactl policy apply policy.yaml'],
  })
    .option('--dry-run', 'only validate the file')
    .action(createMeshAction(applyPolicy));
  defineCommand(policy, 'check <from> <to>', {
    summary: "Show whether one owner's messages to another are allowed, held or denied, and by which rule.",
    details: 'Each of the two is an owner, group/NAME or pool/NAME.',
    examples: ['ardactl policy check contractors production'],
  }).action(createMeshAction(checkPolicy));
}
