import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { roster } from '@arda/proto';
import { TestMachine, resolveRepoPath, startTestMesh, waitUntil } from '@arda/testing';

let mesh, reviewer, job, bot;

async function createToolMachine(name, scope = roster.Scope.SEND) {
  const { secret } = await mesh.admin.roster.createToken({ name, scopes: [scope] });
  return new TestMachine({ ARDA_ADDRESS: mesh.address, ARDA_TOKEN: secret });
}

beforeAll(async () => {
  mesh = await startTestMesh();
  reviewer = await (await mesh.addHost('desk')).startAgent('reviewer');
  [job, bot] = await Promise.all([createToolMachine('ci'), createToolMachine('bot')]);
});
afterAll(async () => {
  for (const resource of [job, bot, mesh]) await resource?.[Symbol.asyncDispose]();
});

const receiveAsTool = (machine) =>
  waitUntil(async () => JSON.parse((await machine.ardactl('inbox', '--json')).stdout));

it.each([
  ['result', 0, 'done'],
  ['reject', 1, 'rejected'],
])('runs the CI step of docs/ardactl.md, which a %s ends with %i', async (verb, code, state) => {
  const [, step] = /^ +- run: (ardactl task .*)$/m.exec(
    readFileSync(resolveRepoPath('docs/ardactl.md'), 'utf8'),
  );
  const patch = randomBytes(1000);
  writeFileSync(join(job.home, 'change.patch'), patch);
  const finished = job.sh(step);
  const [task] = await reviewer.receive();
  expect(task).toMatchObject({ type: 'task_request', from_address: 'ci@api' });
  expect(readFileSync(task.attachments[0].path)).toEqual(patch);
  await reviewer.arda(
    verb,
    task.id,
    '--wait',
    '0',
    '--attach',
    task.attachments[0].path,
    '--',
    'My verdict.',
  );

  const { stdout, ...exit } = await finished;
  expect(exit).toMatchObject({ code, stderr: expect.stringContaining(task.id) });
  expect(stdout).toMatch(new RegExp(`^${state}: task ${task.id} to reviewer@desk[^]*> My verdict`));
  expect(readFileSync(/ at "(\S+arda-attachments\S+)"/.exec(stdout)[1])).toEqual(patch);
  expect(await job.ardactl('inbox')).toMatchObject({ code: 0, stdout: 'No messages wait for you.\n' });
});

it('passes a task, a question and a result between two tools', async () => {
  const sent = await job.run(['ardactl', 'task', 'bot@api', '--file', '-', '--wait', '0'], {
    input: 'Test it.\r\n',
  });
  const [, id] = /^queued: task (\w+) to bot@api[^]*ardactl wait \1\n$/.exec(sent.stdout);
  expect((await bot.ardactl('inbox')).stdout).toMatch(
    new RegExp(`> Test it.\n.*--json prints[^]* ardactl result @ci\\.\\w+ ${id}`),
  );
  expect(await bot.ardactlJson('inbox', '--recent')).toMatchObject({ id, body: 'Test it.\r\n' });
  expect(await bot.ardactlJson('ack', id.slice(0, 6), '--wait', '0')).toMatchObject({
    task_state: 'accepted',
  });
  expect(await job.ardactl('wait', id, '--timeout', '0')).toMatchObject({
    code: 4,
    stdout: expect.stringMatching(/^accepted/),
  });

  await bot.ardactl('send', 'ci@api', '--re', id.slice(0, 8), '--wait', '0', '--', 'Which branch?');
  expect(await job.ardactl('wait', id)).toMatchObject({
    code: 5,
    stdout: expect.stringContaining('> Which branch?'),
  });
  expect((await bot.ardactlJson('result', '@reviewer', id, '--', 'No.')).error.reason).toBe(
    'WRONG_REQUESTER',
  );
  const text = 'Passed. '.repeat(5000);
  await bot.ardactl('result', 'ci@api', id, '--wait', '0', '--', text);

  expect(await job.sh(`ardactl wait ${id} 1</dev/null`)).toMatchObject({ code: 1 });
  expect(await receiveAsTool(job)).toMatchObject({ type: 'result', body: text });
  expect(await job.ardactlJson('wait', id)).toMatchObject({
    outcome: 'done',
    tasks: [{ answer: { body: text }, messages: [] }],
  });
});

it('follows its inbox, reports a delivery, sends a key once and is listed once described', async () => {
  const follower = bot.spawn(['ardactl', 'inbox', '--follow', '--json']);
  const sendNote = () => job.ardactlJson('send', 'bot@api', '--key', 'once', '--wait', '1m', '--', 'Hello.');
  const first = await sendNote();
  expect([first, await sendNote()]).toMatchObject(Array(2).fill({ id: first.id, status: 'delivered' }));
  await follower.waitForOutput(/"body":"Hello\."/);
  await follower.kill();

  await bot.ardactl('describe', '--role', 'runs the tests');
  expect((await reviewer.ardaJson('peers')).tools).toMatchObject([
    { address: 'bot@api', role: 'runs the tests' },
  ]);
});

it('names what is wrong with its arguments or credentials', async () => {
  await using observer = await createToolMachine('observer', roster.Scope.READ);
  writeFileSync(join(job.home, '.env'), 'SECRET=1');
  const sendArguments = ['ardactl', 'send', '@reviewer', '--', 'Hello.'];
  const results = await Promise.all([
    job.ardactl('send', '@reviewer', 'Hello.'),
    job.ardactl('task', '@reviewer', '--timeout', '1m', '--', 'Hello.'),
    job.ardactl('send', '@reviewer', '--attach', '.env', '--', 'Hello.'),
    job.run(sendArguments, { env: { ARDA_TOKEN: '' } }),
    observer.run(sendArguments),
  ]);
  expect(results.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual([
    expect.stringMatching(/^2 .*after --\.\nUsage: ardactl send ADDRESS/),
    expect.stringMatching(/^2 .*needs --await/),
    expect.stringMatching(/^1 .*--attach does not read/),
    expect.stringMatching(/^1 .*ARDA_TOKEN is empty/),
    expect.stringMatching(/^1 .*lacks the scope send/),
  ]);
  expect(await reviewer.readInbox()).toEqual([]);
});
