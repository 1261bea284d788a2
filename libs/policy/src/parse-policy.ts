import { ArdaError, LIMITS, OWNER_NAME, quote } from '@arda/domain';
import { isAlias, isMap, isScalar, isSeq, type ParsedNode } from 'yaml';
import { PolicySyntaxError, parseYaml } from './parse-yaml';
import {
  NAME_SYNTAX,
  POLICY_ACTIONS,
  WILDCARD,
  isNamedSelector,
  type PolicyDefinition,
  type PolicyRule,
} from './rules';

type YamlNode = ParsedNode | null | undefined;

/** A key of a YAML map with its value. */
interface MapEntry {
  readonly key: ParsedNode;
  readonly value: YamlNode;
}

const RULE_KEYS = ['from', 'to', 'action'];
const RULE_EXAMPLE = '{ from: contractors, to: production, action: deny }';

const createErrorAt = (node: YamlNode, message: string): PolicySyntaxError =>
  new PolicySyntaxError(node?.range[0] ?? 0, message);

/** Returns whether `node` is the missing value of a key, as in `rules:`. */
const isEmpty = (node: YamlNode): boolean => !node || (isScalar(node) && node.value === '');

function describeNode(node: YamlNode): string {
  if (isEmpty(node)) return 'nothing';
  if (isScalar(node)) return quote(String(node.value));
  // No alias is ever expanded, so a file cannot grow in memory.
  if (isAlias(node)) return 'a YAML alias, which a policy cannot use';
  return isSeq(node) ? 'a list' : 'a map';
}

/** Returns the text of the scalar `node`, which must satisfy `isValid`. `requirement` starts the error message. */
function readScalar(node: YamlNode, isValid: (text: string) => boolean, requirement: string): string {
  if (isScalar(node) && typeof node.value === 'string' && isValid(node.value)) return node.value;
  throw createErrorAt(node, `${requirement}; got ${describeNode(node)}.`);
}

function readList(node: YamlNode, requirement: string): ParsedNode[] {
  if (isEmpty(node)) return [];
  if (isSeq(node)) return node.items;
  throw createErrorAt(node, `${requirement}; got ${describeNode(node)}.`);
}

function readMap(
  node: YamlNode,
  requirement: string,
  readKey: (key: ParsedNode) => string,
): Map<string, MapEntry> {
  if (!isMap(node)) throw createErrorAt(node, `${requirement}; got ${describeNode(node)}.`);
  const entries = new Map<string, MapEntry>();
  for (const { key, value } of node.items) {
    const name = readKey(key);
    if (entries.has(name)) throw createErrorAt(key, `The key ${quote(name)} occurs twice.`);
    entries.set(name, { key, value });
  }
  return entries;
}

function readRule(node: ParsedNode): PolicyRule {
  const entries = readMap(node, `A rule must be a map like ${RULE_EXAMPLE}`, (key) =>
    readScalar(key, (text) => RULE_KEYS.includes(text), 'A key of a rule must be from, to or action'),
  );
  function readField(name: string, isValid: (text: string) => boolean, expected: string): string {
    const value = entries.get(name)?.value;
    if (!value) throw createErrorAt(node, `The rule has no "${name}". Write it like ${RULE_EXAMPLE}.`);
    return readScalar(value, isValid, `"${name}" must be ${expected}`);
  }
  const [from, to] = ['from', 'to'].map((name) =>
    readField(
      name,
      (text) => text === WILDCARD || isNamedSelector(text),
      `an owner, group/NAME, pool/NAME or '*', where a name has ${NAME_SYNTAX}`,
    ),
  );
  const isAction = (text: string): boolean => POLICY_ACTIONS.some((action) => action === text);
  return { from, to, action: readField('action', isAction, 'allow, hold or deny') } as PolicyRule;
}

function readGroups(node: YamlNode): PolicyDefinition['groups'] {
  if (isEmpty(node)) return [];
  const readName = (nameNode: ParsedNode, subject: string): string =>
    readScalar(nameNode, (text) => OWNER_NAME.test(text), `${subject} must have ${NAME_SYNTAX}`);
  const entries = readMap(node, '"groups" must be a map like { payments: [alice, bob] }', (key) =>
    readName(key, 'A group name'),
  );
  return [...entries].map(([name, { value }]) => ({
    name,
    owners: readList(value, `The group ${quote(name)} must be a list of owners`).map((owner) =>
      readName(owner, 'An owner'),
    ),
  }));
}

function readDefinition(root: YamlNode): PolicyDefinition {
  const entries = readMap(root, 'A policy must be a map with "rules", such as "rules: []"', (key) =>
    readScalar(
      key,
      (name) => name === 'rules' || name === 'groups',
      'A top-level key must be rules or groups',
    ),
  );
  return {
    rules: readList(entries.get('rules')?.value, '"rules" must be a list').map(readRule),
    groups: readGroups(entries.get('groups')?.value),
  };
}

/**
 * Parses `text`, a policy file in YAML or JSON.
 * @throws ArdaError `INVALID_ARGUMENT` with the line of the first mistake, or `LIMIT_EXCEEDED` if `text` is larger
 *   than `LIMITS.policyBytes`.
 */
export function parsePolicy(text: string): PolicyDefinition {
  const byteCount = Buffer.byteLength(text);
  if (byteCount > LIMITS.policyBytes)
    throw new ArdaError('LIMIT_EXCEEDED', `A policy may have ${LIMITS.policyBytes} bytes; got ${byteCount}.`);
  // YAML counts a lone CR as a line break, but the library does not, so a comment would swallow the next rules.
  const source = text.replace(/\r\n?/g, '\n');
  try {
    return readDefinition(parseYaml(source));
  } catch (error) {
    if (!(error instanceof PolicySyntaxError)) throw error;
    const line = source.slice(0, error.offset).split('\n').length;
    throw new ArdaError('INVALID_ARGUMENT', `The policy is invalid at line ${line}: ${error.message}`);
  }
}
