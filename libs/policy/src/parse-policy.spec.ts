import { LIMITS } from '@arda/domain';
import { parsePolicy } from './parse-policy';

const TEXT = `# Who may message whom.
groups:
  payments: [alice@example.com, 007]
rules:
  - { from: contractors, to: production, action: deny }
  - from: '*'
    to: pool/reviewers
    action: allow
  - { from: null, to: group/payments, action: hold }
`;
const RULE = '  - { from: a, to: b, action: deny }\n';

describe('parsePolicy', () => {
  it.each([
    ['YAML', TEXT],
    ['a byte order mark and CRLF', `\ufeff${TEXT.replaceAll('\n', '\r\n')}`],
    ['CR line breaks', TEXT.replaceAll('\n', '\r')],
    ['document markers', `---\n${TEXT}...\n`],
  ])('reads %s, and keeps every name as text', (_, text) => {
    expect(parsePolicy(text)).toEqual({
      groups: [{ name: 'payments', owners: ['alice@example.com', '007'] }],
      rules: [
        { from: 'contractors', to: 'production', action: 'deny' },
        { from: '*', to: 'pool/reviewers', action: 'allow' },
        { from: 'null', to: 'group/payments', action: 'hold' },
      ],
    });
  });

  it.each(['rules: []', 'rules:\n# - none\n'])('reads %j as no rules', (text) => {
    expect(parsePolicy(text)).toEqual({ rules: [], groups: [] });
  });

  it.each([
    ['', 1, 'must be a map with "rules"'],
    [RULE, 1, 'got a list'],
    [`rule:\n${RULE}`, 1, 'must be rules or groups; got "rule"'],
    [`rules:\n${RULE}rules: []`, 3, 'The key "rules" occurs twice'],
    [`rules:\n${RULE}---\nrules: []`, 3, 'one YAML document'],
    [`rules:\n${RULE}  - { from: a, to: b, action: block }`, 3, 'allow, hold or deny; got "block"'],
    [`rules:\n${RULE}  - { from: a, action: deny }`, 3, 'The rule has no "to"'],
    [`rules:\n  - from: a\n    to:\n    action: deny`, 3, 'got nothing'],
    [`rules:\n  - from: a\n    too: b`, 3, 'from, to or action; got "too"'],
    [`rules:\n  - { from: *, to: b, action: deny }`, 2, "write '*'"],
    [`rules:\n  - { from: team-*, to: b, action: deny }`, 2, 'got "team-*"'],
    [`rules:\n  - { from: Alice, to: b, action: deny }`, 2, 'got "Alice"'],
    [`rules:\n  - { from: groups/a, to: b, action: deny }`, 2, 'got "groups/a"'],
    [`rules:\n  - { from: [a, b], to: b, action: deny }`, 2, 'got a list'],
    [`rules:\n  - { from: !not a, to: b, action: deny }`, 2, 'Unresolved tag'],
    [`rules:\n\t- from: a`, 2, 'Tabs are not allowed'],
    [`rules:\n  - from:\u00a0a\n    to: b`, 2, 'no-break space'],
    [`\`\`\`yaml\nrules:\n${RULE}\`\`\``, 1, 'got "```yaml"'],
    [']', 1, 'got "]"'],
    [`groups:\n  a: alice`, 2, 'must be a list of owners'],
    [`groups:\n  a:\n    - group/b`, 3, 'got "group/b"'],
  ])('refuses %j at line %i', (text, line, cause) => {
    expect(() => parsePolicy(text)).toThrow(`at line ${line}: `);
    expect(() => parsePolicy(text)).toThrow(cause);
  });

  it('refuses an alias bomb without expanding it', () => {
    const levels = Array.from(
      { length: 40 },
      (_, level) => `  g${level + 1}: &g${level + 1} [*g${level}, *g${level}]`,
    );
    expect(() => parsePolicy(['groups:', '  g0: &g0 [a, b]', ...levels].join('\n'))).toThrow(
      /line 3: .* a YAML alias/,
    );
  });

  it.each(['[', '{', '- ', '? '])('refuses deep nesting of %j before it overflows the stack', (opener) => {
    expect(() => parsePolicy(opener.repeat(100_000))).toThrow('at line 1: It nests');
  });

  it('refuses a text above the size limit', () => {
    expect(() => parsePolicy('#'.repeat(LIMITS.policyBytes + 1))).toThrow(
      'may have 262144 bytes; got 262145',
    );
  });
});
