import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  TestMachine,
  waitUntil,
  resolveRepoPath,
  startTestMesh,
  type TestAgent,
  type TestMesh,
} from '@arda/testing';

const page = readFileSync(resolveRepoPath('docs/api.md'), 'utf8');
const blocks = [...page.matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, code]) => ({
  language,
  code: code!,
}));
const getCodeBlock = (language: string, prefix = '') =>
  blocks.find((candidate) => candidate.language === language && candidate.code.startsWith(prefix))!.code;

let mesh: TestMesh;
let reviewer: TestAgent;
let job: TestMachine;

beforeAll(async () => {
  mesh = await startTestMesh();
  reviewer = await (await mesh.addHost('desk')).startAgent('reviewer');

  await using operator = new TestMachine();
  await operator.run(['ardactl', 'login', mesh.address], { input: mesh.adminToken });
  const created = await operator.sh(getCodeBlock('sh', 'ardactl tokens'));
  job = new TestMachine({ ARDA_ADDRESS: mesh.address, ARDA_TOKEN: created.stdout.trim() });
  job.env.PATH = `${job.bin}:${process.env.ARDA_API_TOOLS}/bin:/usr/bin:/bin`;
});

afterAll(async () => {
  await job[Symbol.asyncDispose]();
  await mesh[Symbol.asyncDispose]();
});

/** Runs `code` with `program`, answers its task as the reviewer, and returns the script's standard output. */
async function runExampleScript(program: string, file: string, code: string) {
  writeFileSync(join(job.home, file), code);
  const script = job.run([program, file]);
  const prematureExit = script.then(({ stderr }) =>
    Promise.reject(new Error(`The script exited before it sent a task: ${stderr}`)),
  );
  const [task] = await Promise.race([reviewer.receive(), prematureExit]);
  expect(task).toMatchObject({
    type: 'task_request',
    from_address: 'ci@api',
    body: 'Review the branch fix-retry.',
  });
  await reviewer.arda('ack', task!.from, task!.id);
  const answer = await reviewer.ardaJson('result', task!.from, task!.id, '--', 'Looks right.');

  const { code: exit, stdout, stderr } = await script;
  expect({ exit, stderr }).toEqual({ exit: 0, stderr: '' });
  await waitUntil(async () =>
    expect(await reviewer.ardaJson('status', answer.id)).toMatchObject({ status: 'delivered' }),
  );
  return stdout;
}

it('hands a task over and gets its result with the SDK', async () => {
  mkdirSync(join(job.home, 'node_modules'));
  symlinkSync(resolveRepoPath('.'), join(job.home, 'node_modules/arda'));
  expect(await runExampleScript('node', 'job.mjs', getCodeBlock('js'))).toBe('done Looks right.\n');
});

it('does the same with grpcurl, by reflection', async () => {
  expect(await runExampleScript('bash', 'job.sh', getCodeBlock('bash'))).toBe(
    'TASK_STATE_DONE Looks right.\n',
  );
  const { stdout } = await job.run(['grpcurl', '-plaintext', mesh.address, 'list']);
  expect(stdout.match(/^arda\.\w+/gm)).toEqual([
    'arda.blob',
    'arda.delivery',
    'arda.messaging',
    'arda.naming',
    'arda.roster',
  ]);
});

it('does the same with a Python client generated from proto/', async () => {
  symlinkSync(resolveRepoPath('proto'), join(job.home, 'proto'));
  expect(await job.sh(getCodeBlock('sh', 'python'))).toMatchObject({ code: 0 });
  expect(await runExampleScript('python', 'job.py', getCodeBlock('python'))).toBe(
    'TASK_STATE_DONE Looks right.\n',
  );
});
