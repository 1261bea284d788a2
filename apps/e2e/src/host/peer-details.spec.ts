import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { roster } from '@arda/proto';
import { Client } from '@arda/sdk';
import { SocketAgent, startTestMesh, waitUntil } from '@arda/testing';

let mesh, planner, stranger, host;
beforeAll(async () => {
  mesh = await startTestMesh({ env: { ARDA_LEASE: '3s' } });
  const hosts = await Promise.all([
    mesh.addHost('titan', { owner: 'ana' }),
    mesh.addHost('moon', { owner: 'ben' }),
  ]);
  [host] = hosts;
  [planner, stranger] = await Promise.all([
    SocketAgent.join(host, 'planner'),
    SocketAgent.join(hosts[1], 'stranger'),
  ]);
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

const findPeer = async (caller, name) =>
  (await caller.runVerb('peers')).agents.find((agent) => agent.name === name);

it("shows an agent's repository, branch and open tasks, and to another owner only the count", async () => {
  const project = join(host.home, 'project');
  mkdirSync(join(project, '.git'), { recursive: true });
  writeFileSync(
    join(project, '.git/config'),
    '[remote "origin"]\n\turl = https://ana:secret@example.com/acme/app.git\n',
  );
  writeFileSync(join(project, '.git/HEAD'), 'ref: refs/heads/main\n');
  host.spawn(['ardactl', 'run', '--name', 'coder', '--', 'sleep', '600'], { cwd: project });
  await waitUntil(async () =>
    expect(await findPeer(planner, 'coder')).toMatchObject({
      repository: 'example.com/acme/app',
      branch: 'main',
      open_tasks: 0,
    }),
  );

  writeFileSync(join(project, '.git/HEAD'), 'ref: refs/heads/fix-retry\n');
  const sendTask = () => planner.runVerb('task', { address: '@coder', text: 'Review.', wait: '0' });
  const [{ id }] = await Promise.all([sendTask(), sendTask(), sendTask()]);
  await planner.runVerb('cancel', { id });
  expect(await findPeer(planner, 'planner')).toMatchObject({ repository: '', open_tasks: 0 });
  await waitUntil(async () =>
    expect((await planner.requestVerb('peers', { words: 'acme/app' })).text).toMatch(
      /^coder@titan +program +idle +2 open tasks +\S+project +example\.com\/acme\/app on fix-retry .*\n$/,
    ),
  );
  expect(await findPeer(stranger, 'coder')).toMatchObject({ repository: '', branch: '', open_tasks: 2 });
  expect(await stranger.runVerb('peers', { words: 'fix-retry' })).toMatchObject({ total: 0 });
});

it('lists a tool from its description until its revocation', async () => {
  const { secret } = await mesh.admin.roster.createToken({ name: 'ci', scopes: [roster.Scope.SEND] });
  using tool = new Client({ address: mesh.address, token: secret });
  const listTools = async (input = {}) => (await planner.runVerb('peers', input)).tools;
  expect(await listTools()).toEqual([]);
  await expect(tool.describe({ role: 'two\nlines' })).rejects.toMatchObject({ reason: 'INVALID_ARGUMENT' });

  await tool.describe({ role: 'runs the tests' });
  await tool.describe({ tools: 'docker' });
  await planner.runVerb('task', { address: 'ci@api', text: 'Test.', wait: '0' });
  expect(await listTools({ host: 'api' })).toMatchObject([
    { address: 'ci@api', role: 'runs the tests', tools: 'docker', open_tasks: 1 },
  ]);
  expect((await planner.requestVerb('peers', { words: 'tests' })).text).toBe(
    'ci@api  tool  1 open task\n  says role: runs the tests; tools: docker\n',
  );
  expect([await listTools({ words: 'deploy' }), await listTools({ status: 'idle' })]).toEqual([[], []]);

  await mesh.admin.roster.revokeToken({ name: 'ci' });
  expect(await listTools()).toEqual([]);
});
