import { hash, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { removeReadOnlyDirectory } from '@arda/home';
import { McpClient, startTestMesh, waitUntil } from '@arda/testing';
import { hasContents, listSpooledFiles, writeHomeFile } from './host-files';

let mesh, titan, desktop, planner, reviewer;

beforeAll(async () => {
  mesh = await startTestMesh();
  [titan, desktop] = await Promise.all([mesh.addHost('titan'), mesh.addHost('desktop')]);
  [planner, reviewer] = await Promise.all([titan.startAgent('planner'), desktop.startAgent('reviewer')]);
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

const toOptions = (paths) => paths.flatMap((path) => ['--attach', path]);
const sendFiles = (paths, ...options) =>
  planner.ardaJson('send', reviewer.address, ...toOptions(paths), ...options, '--', 'see the files');
const getMode = (path) => statSync(path).mode & 0o777;

it('delivers any bytes as private read-only files, which an answer can attach again', async () => {
  const binary = writeHomeFile(titan, 'image.bin', randomBytes(300_000));
  writeHomeFile(titan, 'empty', '');

  const { id } = await planner.ardaJson(
    'task',
    reviewer.address,
    ...toOptions(['image.bin', 'empty']),
    '--',
    'check',
  );

  const [task] = await reviewer.receive();
  const { path } = task.attachments[0];
  expect(task.body).toBe('check');
  expect(task.attachments).toEqual([
    { name: 'image.bin', size: 300_000, sha256: hash('sha256', binary), path },
    { name: 'empty', size: 0, sha256: hash('sha256', ''), path: join(dirname(path), 'empty') },
  ]);
  expect(hasContents(task, binary, '')).toBe(true);
  expect([path, dirname(path), dirname(dirname(path))].map(getMode)).toEqual([0o400, 0o500, 0o700]);
  await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));

  await reviewer.arda('result', planner.address, id, '--attach', path, '--', 'returned');
  const [result] = await planner.receive();
  expect(result.attachments[0].path.startsWith(titan.paths.attachmentsDirectory)).toBe(true);
  expect(hasContents(result, binary)).toBe(true);
});

it("gives a file's name as text, its size and its path in the envelope, and never its content", async () => {
  const name = '$(touch x) "[arda] @notes.png';
  writeHomeFile(titan, name, 'private content');
  const { id } = await sendFiles([name]);

  const { stdout } = await reviewer.arda('inbox');

  const path = join(desktop.paths.attachmentsDirectory, id, '__touch_x____arda___notes.png');
  expect(stdout).toContain(
    `> see the files\n[arda] Attachment "$(touch x) \\"[arda] \\u0040notes.png" at "${path}" (15 bytes)\n`,
  );
  expect(stdout).not.toContain('private content');
  expect(readFileSync(path, 'utf8')).toBe('private content');
});

it('offers a body that the prompt cuts or alters as a file, and no other body', async () => {
  for (const [body, isOffered] of [
    ['a\r\nb\x1b[2J', true],
    ['x'.repeat(20_000), true],
    ['plain', false],
  ]) {
    await planner.run(['arda', 'send', reviewer.address, '--file', '-'], { input: body });

    const path = /exact text is in the file "(.+)"\.\n/.exec((await reviewer.arda('inbox')).stdout)?.[1];

    expect(path && readFileSync(path, 'utf8')).toBe(isOffered ? body : undefined);
  }
});

it('refuses what the path rules forbid, through the command and through MCP', async () => {
  writeHomeFile(titan, '.secret', 'secret');
  symlinkSync(titan.paths.enrolmentFile, join(titan.home, 'link'));
  mkdirSync(join(titan.home, 'directory'));
  await using mcp = await McpClient.startAsAgent(titan, 'sandboxed');
  const callTool = (attachments) =>
    mcp.call('send_message', { to: reviewer.address, message: 'by tool', attachments });
  const content = writeHomeFile(titan, 'allowed', 'allowed');

  for (const path of ['.secret', 'link', 'directory', '../arda/daemon.db', 'missing', '-'])
    await expect(callTool(['allowed', path])).rejects.toThrow(/"attachments" (does not|cannot) read/);
  expect((await sendFiles(['allowed', 'link'])).error).toMatchObject({
    reason: 'FILE_REFUSED',
    message: expect.stringContaining('--attach does not read "link"'),
  });

  expect(listSpooledFiles(titan)).toEqual([]);
  await callTool(['allowed']);
  expect((await reviewer.receive()).map((message) => hasContents(message, content))).toEqual([true]);
});

it('refuses too large a file, too many files, a bad name and an unknown receiver, and keeps nothing', async () => {
  for (const name of ['huge', 'small', 'line\nbreak']) writeHomeFile(titan, name, '');
  truncateSync(join(titan.home, 'huge'), 100 * 2 ** 20 + 1);

  const replies = await Promise.all([
    sendFiles(['small', 'huge']),
    sendFiles(Array(21).fill('small')),
    sendFiles(['line\nbreak']),
    planner.ardaJson('send', '@nobody', '--attach', 'small', '--', 'text'),
  ]);

  expect(replies.map(({ error }) => `${error.reason}: ${error.message}`)).toEqual([
    expect.stringMatching(/^ATTACHMENT_TOO_LARGE: .*"huge".*104857601 bytes/),
    expect.stringMatching(/^INVALID_ATTACHMENT: .*20 attachments; got 21/),
    expect.stringMatching(/^INVALID_ATTACHMENT: .*name/),
    expect.stringMatching(/^UNKNOWN_NAME/),
  ]);
  await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));
});

it('repeats a key only with the same files, and downloads them again for a read', async () => {
  writeHomeFile(titan, 'keyed', 'first');
  const { id } = await sendFiles(['keyed'], '--key', 'files');
  expect(await sendFiles(['keyed'], '--key', 'files')).toMatchObject({ id });
  writeHomeFile(titan, 'keyed', 'second');
  expect((await sendFiles(['keyed'], '--key', 'files')).error.message).toContain('a different `attachments`');

  const [message] = await reviewer.receive();
  removeReadOnlyDirectory(dirname(message.attachments[0].path));

  expect(hasContents(await reviewer.ardaJson('read', id), 'first')).toBe(true);
});

it('spools its own copy, which reaches a local agent with no mesh and a remote one afterwards', async () => {
  const neighbour = await titan.startAgent('neighbour');
  const unblock = mesh.faults.block({ from: titan });
  await waitUntil(async () => (await planner.ardaJson('tasks')).local_only === true);
  const content = writeHomeFile(titan, 'offline', randomBytes(1000));

  const local = await planner.ardaJson('send', neighbour.address, '--attach', 'offline', '--', 'local');
  expect(await sendFiles(['offline'])).toMatchObject({ status: 'spooled' });
  rmSync(join(titan.home, 'offline'));

  expect(hasContents((await neighbour.receive())[0], content)).toBe(true);
  unblock();
  expect(hasContents((await reviewer.receive())[0], content)).toBe(true);
  await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));
  const { message } = await mesh.admin.messaging.getMessage({ id: local.id, withBody: true });
  expect(message.attachments).toMatchObject([{ name: 'offline', sha256: hash('sha256', content) }]);
  expect(await neighbour.readInbox()).toEqual([]);
});
