import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestMachine, startTestMesh, type TestMesh } from '@arda/testing';

const POLICY = `# Contractors stay out.
groups:
  contractors: [acme]
rules:
  - { from: group/contractors, to: production, action: deny }
`;

let mesh: TestMesh;
let operator: TestMachine;
beforeAll(async () => {
  mesh = await startTestMesh();
  operator = new TestMachine();
  await operator.run(['ardactl', 'login', mesh.address], { env: { ARDA_TOKEN: mesh.adminToken } });
  writeFileSync(join(operator.home, 'policy.yaml'), POLICY);
});
afterAll(() => Promise.all([operator?.[Symbol.asyncDispose](), mesh?.[Symbol.asyncDispose]()]));

const runPolicy = (args: string[], input?: string) => operator.run(['ardactl', 'policy', ...args], { input });

it('applies a file, prints it back, and explains a decision', async () => {
  expect((await runPolicy(['get'])).stdout).toMatch(/^rules: \[\]/);
  expect((await runPolicy(['apply', 'policy.yaml', '--dry-run'])).stdout).toContain('was not applied');

  const applied = await operator.ardactlJson('policy', 'apply', 'policy.yaml');

  expect(applied).toMatchObject({ rule_count: 1, changed: true });
  expect((await runPolicy(['get'])).stdout).toBe(POLICY);
  expect((await runPolicy(['apply', '-'], POLICY)).stdout).toContain('already has this policy');
  expect((await runPolicy(['check', 'acme', 'production'])).stdout).toBe(
    'deny: Messages from acme to production are denied, by rule 1 (from group/contractors to production).\n',
  );
  expect(await operator.ardactlJson('policy', 'check', 'production', 'acme')).toMatchObject({
    action: 'hold',
    rule: null,
    to_groups: ['contractors'],
  });
});

it('refuses a mistake, an endless file and a missing one, and keeps the policy', async () => {
  const { revision } = await operator.ardactlJson('policy', 'apply', 'policy.yaml');

  for (const [args, input, cause] of [
    [['-'], POLICY.replace('deny', 'refuse'), 'at line 5'],
    [['/dev/zero'], undefined, 'may have 262144 bytes'],
    [['missing.yaml'], undefined, 'no such file'],
  ])
    expect(await runPolicy(['apply', ...args], input)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cause),
    });

  expect(await operator.ardactlJson('policy', 'get')).toMatchObject({
    revision,
    rules: [{ action: 'deny' }],
  });
});

it("tells a denied agent the rule, through its host's daemon", async () => {
  await operator.ardactlJson('policy', 'apply', 'policy.yaml');
  const [sender, receiver] = await Promise.all(
    ['acme', 'production'].map(async (owner) => (await mesh.addHost(owner, { owner })).startAgent('agent')),
  );

  expect(await sender.run(['arda', 'send', receiver.address, '--', 'hello'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('by rule 1 (from group/contractors to production)'),
  });
});
