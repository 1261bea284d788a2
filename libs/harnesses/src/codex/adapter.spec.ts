import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { waitUntil } from '@arda/testing';
import { WebSocketServer } from 'ws';
import { CodexAdapter } from './adapter';

const prompt = { text: '[arda/1 note id=aa11 from=@a.1 to=@b]\n> hello', messageIds: ['aa11'] };
const IDLE = { type: 'idle' };
const ACTIVE = { type: 'active', activeFlags: [] };

const processes = [];
/** Starts a process that imitates Codex: the process listens on a port, as a window does, and keeps `files` open. */
async function startCodexProcess(title, files = []) {
  const program = `process.title = ${JSON.stringify(title)};
    for (const file of ${JSON.stringify(files)}) fs.openSync(file, 'a');
    process.stdin.resume().on('end', () => process.exit());
    net.createServer().listen(0, '127.0.0.1', function () { console.log(this.address().port); });`;
  const child = spawn(process.execPath, ['-e', program], { env: {} });
  processes.push(child);
  return Object.assign(child, { port: parseInt(await once(child.stdout, 'data')) });
}

let sharedServer, left, right;
beforeAll(async () => {
  const titles = ['codex app-server --listen unix:// --managed-daemon', 'codex', 'codex'];
  [sharedServer, left, right] = await Promise.all(titles.map((title) => startCodexProcess(title)));
});
afterAll(() => processes.forEach((child) => child.kill()));

let directory, http, sockets, threads, queue, calls, responses, adapter, outcomes;
beforeEach(async () => {
  directory = mkdtempSync('/tmp/arda-codex-');
  for (const name of ['app-server-control', 'thread-writer-locks']) mkdirSync(join(directory, name));
  [threads, queue, calls, outcomes] = [new Map(), [], [], []];
  responses = {
    initialize: () => ({}),
    'thread/loaded/list': () => ({ data: [...threads.keys()] }),
    'thread/read': ({ threadId }) => ({ thread: threads.get(threadId) }),
    'mcpServerStatus/list': ({ threadId, serverName }) => ({
      data: threads.get(threadId).servers[serverName],
    }),
    'thread/queue/add': (entry) => ({ queuedSubmission: queue[queue.push({ id: 'ours', ...entry }) - 1] }),
    'thread/queue/list': ({ limit = 25 }) => ({ data: queue.slice(0, limit) }),
    'thread/queue/start': () => (logUserMessage('a', queue.shift().input[0].text), {}),
    'thread/queue/delete': () => ({ deleted: queue.pop() !== undefined }),
  };
  http = createServer();
  sockets = new WebSocketServer({ server: http }).on('connection', (socket) =>
    socket.on('message', (data) => {
      const { id, method, params } = JSON.parse(String(data));
      calls.push(method);
      const error = { code: -32601, message: 'no such method' };
      if (id === undefined) return;
      socket.send(
        JSON.stringify(responses[method] ? { id, result: responses[method](params) } : { id, error }),
      );
    }),
  );
  await once(http.listen(join(directory, 'app-server-control/app-server-control.sock')), 'listening');
  adapter = new CodexAdapter(
    { env: { HOME: '/nonexistent' }, log: console, notifyChange: () => undefined },
    150,
  );
  await adapter.start();
});
afterEach(async () => {
  await adapter.stop();
  http.close();
  rmSync(directory, { recursive: true });
});

const getLockPath = (id) => join(directory, `thread-writer-locks/${id}.lock`);
const getLogPath = (id) => join(directory, `rollout-${id}.jsonl`);
const appendLog = (id, type, payload, timestamp = new Date()) =>
  appendFileSync(getLogPath(id), `${JSON.stringify({ timestamp, type, payload })}\n`);
const logUserMessage = (id, text) =>
  appendLog(id, 'event_msg', { type: 'item_completed', item: { type: 'UserMessage', content: [{ text }] } });

function change(threadId, changes) {
  threads.set(threadId, { ...threads.get(threadId), ...changes });
  for (const client of sockets.clients)
    client.send(JSON.stringify({ method: 'thread/status/changed', params: { threadId } }));
}
function load(id, window, overrides = {}) {
  writeFileSync(getLockPath(id), '');
  utimesSync(getLockPath(id), 0, threads.size + 1);
  const servers = {
    arda: [{}],
    codex_tui: window ? [{ httpUrl: `http://127.0.0.1:${window.port}/mcp` }] : [],
  };
  change(id, { id, cwd: '/demo', status: IDLE, path: getLogPath(id), servers, ...overrides });
}
/** Every child of the shared server inherits the first window's variables. */
const createChildCaller = (parent) => ({
  ancestry: [process.pid, parent.pid, left.pid],
  env: { CODEX_HOME: directory, HERDR_PANE_ID: 'w1:p1' },
});
const announce = (parent = sharedServer) =>
  adapter.methods.announce({ cwd: '/demo' }, { caller: createChildCaller(parent) });
async function deliverToNewThread(window = left, overrides = {}) {
  load('a', window, overrides);
  await announce();
  adapter.deliver('a', prompt, outcomes.push.bind(outcomes));
}
const waitForOutcomes = (...results) =>
  waitUntil(() => expect(outcomes.map(({ result }) => result)).toEqual(results));
const waitForAgents = (discoveredAgents) =>
  waitUntil(() => expect(adapter.list()).toMatchObject(discoveredAgents));
const listErrors = async () =>
  (await adapter.checkHealth()).filter(({ ok }) => !ok).map(({ detail }) => detail);

it('finds the receipts for what an earlier daemon pushed, in the log so far and in what follows', async () => {
  const receipts = [];
  logUserMessage('a', prompt.text);
  load('a', left);
  await announce();
  await waitForAgents([{ id: 'a' }]);

  for (const id of ['aa11', 'bb22', 'cc33']) adapter.awaitReceipt('a', id, () => receipts.push(id));
  await waitUntil(() => expect(receipts).toEqual(['aa11']));
  logUserMessage('a', `[arda/1 note id=bb22 re=cc33 from=@a.1 to=@b]`);

  await waitUntil(() => expect(receipts).toEqual(['aa11', 'bb22']));
});

it('keeps a stop note queued, in order, during a turn that cannot be steered, and steers the next turn', async () => {
  const stopNote = { text: '[arda/1 note id=bb22 re=aa11]', messageIds: ['bb22'], hasStopNote: true };
  const steered = [];
  let entryCount = 0;
  Object.assign(responses, {
    'thread/turns/list': () => ({ data: [{ id: 'compaction', status: 'inProgress' }] }),
    'thread/queue/add': (entry) => ({
      queuedSubmission: queue[queue.push({ id: `entry-${entryCount++}`, ...entry }) - 1],
    }),
  });
  await deliverToNewThread(left, { status: ACTIVE });
  await waitForOutcomes('submitted');
  adapter.deliver('a', stopNote, outcomes.push.bind(outcomes));
  await waitForOutcomes('submitted', 'submitted');
  expect(calls).toContain('turn/steer');
  expect(queue.map(({ input }) => input[0].text)).toEqual([prompt.text, stopNote.text]);

  responses['turn/steer'] = (params) => (steered.push(params), logUserMessage('a', params.input[0].text), {});
  responses['thread/turns/list'] = () => ({ data: [{ id: 'next', status: 'inProgress' }] });
  change('a', {});
  await waitForOutcomes('submitted', 'submitted', 'delivered', 'delivered');
  expect(steered).toMatchObject([
    { expectedTurnId: 'next', input: [{ text: `${prompt.text}\n\n${stopNote.text}` }] },
  ]);
  expect(queue).toEqual([]);
});

it("appends to its queue entry while Codex has it, and withdraws all of it, but not an earlier daemon's entry", async () => {
  const createPrompt = (id) => ({ text: `[arda/1 note id=${id} from=@a.1 to=@b]`, messageIds: [id] });
  const [earlier, second, third] = ['0000', 'bb22', 'cc33'].map(createPrompt);
  const listTexts = () => queue.map(({ input }) => input[0].text);
  queue.push({ id: 'earlier', clientUserMessageId: 'arda:0000', input: [{ text: earlier.text }] });
  responses['thread/queue/add'] = (entry) => ({
    queuedSubmission: queue[queue.push({ id: `entry-${calls.length}`, ...entry }) - 1],
  });
  responses['thread/queue/update'] = ({ queuedSubmissionId, input }) =>
    Object.assign(
      queue.find(({ id }) => id === queuedSubmissionId),
      { input },
    );
  await deliverToNewThread(left, { status: ACTIVE });
  adapter.awaitReceipt('a', '0000', () => undefined);
  await waitForOutcomes('submitted');
  adapter.deliver('a', second, outcomes.push.bind(outcomes));
  await waitForOutcomes('submitted', 'submitted');
  responses['thread/queue/update'] = undefined;
  adapter.deliver('a', third, outcomes.push.bind(outcomes));
  await waitForOutcomes('submitted', 'submitted', 'submitted');
  expect(listTexts()).toEqual([earlier.text, `${prompt.text}\n\n${second.text}`, third.text]);

  await adapter.withdrawPrompts('a');

  expect(outcomes.slice(3).map(({ result }) => result)).toEqual(['held', 'held', 'held']);
  expect(listTexts()).toEqual([earlier.text]);
});

it('withdraws a queued stop note that it could not steer into the turn', async () => {
  responses['thread/queue/add'] = (entry) => ({
    queuedSubmission: queue[queue.push({ id: `entry-${calls.length}`, ...entry }) - 1],
  });
  responses['thread/turns/list'] = () => ({ data: [{ id: 'review', status: 'inProgress' }] });
  load('a', left, { status: ACTIVE });
  await announce();
  adapter.deliver('a', { ...prompt, hasStopNote: true }, outcomes.push.bind(outcomes));
  await waitForOutcomes('submitted');
  expect(queue).toHaveLength(1);

  await adapter.withdrawPrompts('a');

  expect(outcomes.map(({ result }) => result)).toEqual(['submitted', 'held']);
  expect(queue).toEqual([]);
});

it("restarts a stopped queue for an earlier daemon's entry too", async () => {
  const receipts = [];
  queue.push({ id: 'ours', clientUserMessageId: 'arda:aa11', input: [{ text: prompt.text }] });
  load('a', left);
  await announce();
  adapter.awaitReceipt('a', 'aa11', () => receipts.push('aa11'));
  await waitUntil(() => expect(receipts).toEqual(['aa11']));
});

it.each([
  [
    'the older form of history',
    () => appendLog('a', 'event_msg', { type: 'user_message', message: prompt.text }),
  ],
  [
    'the log that it has just moved to',
    () => (logUserMessage('a_2', prompt.text), change('a', { path: getLogPath('a_2') })),
  ],
])("finds a thread's receipt in %s", async (_, read) => {
  await deliverToNewThread(left, { status: ACTIVE });
  await waitForOutcomes('submitted');
  read();
  await waitForOutcomes('submitted', 'delivered');
});

it('keeps listing a thread that its window has moved on from but keeps loaded, also through a turn', async () => {
  load('b', left);
  await announce();
  load('a', left);
  await waitForAgents([{ id: 'a' }]);

  const now = Date.now.bind(Date);
  using _clock = jest.spyOn(Date, 'now').mockImplementation(() => now() + 80_000);
  const getRetainedAgent = (status) =>
    waitForAgents([{ id: 'b', status, blockReason: undefined }, { id: 'a' }]);
  await getRetainedAgent('idle');
  change('b', { status: ACTIVE });
  await getRetainedAgent('working');
  change('b', { status: IDLE });
  await getRetainedAgent('idle');
});

it('tells two conversations apart that share a server and a pane id (scenario 16)', async () => {
  load('a', left);
  load('b', right);
  load('title', right, { ephemeral: true });
  load('helper', right, { parentThreadId: 'b' });
  load('side', right, { attachedToThreadId: 'b', threadSource: 'tui_side_chat', status: ACTIVE });
  await announce();
  const caller = createChildCaller(sharedServer);
  const identifyByTool = (meta) => adapter.identify({ ...caller, mcp: { meta } });
  const identifyByCommand = (id) =>
    adapter.identify({ ...caller, env: { ...caller.env, CODEX_THREAD_ID: id } });

  expect(Object.fromEntries(adapter.list().map(({ id, process }) => [id, process.pid]))).toEqual({
    a: left.pid,
    b: right.pid,
  });
  for (const id of ['a', 'b']) {
    expect(await identifyByTool({ threadId: id })).toEqual({ discoveryId: id, by: 'conversation' });
    expect(await identifyByCommand(id)).toEqual({ discoveryId: id, by: 'conversation' });
  }
  expect(await identifyByTool({ threadId: 'helper', sessionId: 'b' })).toMatchObject({ discoveryId: 'b' });
  expect(await identifyByTool({ threadId: 'title' })).toHaveProperty('rejectionReason');
});

it('never calls a push delivered that Codex dropped, and shows the fault (scenario 2)', async () => {
  responses['thread/queue/list'] = () => ({ data: [] });
  await deliverToNewThread();
  await waitForOutcomes('uncertain');
  await waitForAgents([{ routeFailure: expect.stringContaining('did not wake') }]);
  expect(await listErrors()).toEqual([expect.stringContaining('did not wake')]);
  expect(queue).toHaveLength(1);
});

it.each([
  ['has no queue', undefined, 'failed'],
  ['answers in a new shape', () => ({}), 'uncertain'],
  ['hangs up', () => sockets.clients.forEach((client) => client.terminate()), 'uncertain'],
])('allows another try only if nothing went in, when Codex %s', async (_, answer, result) => {
  responses['thread/queue/add'] = answer;
  await deliverToNewThread();
  await waitForOutcomes(result);
  expect(await listErrors()).toHaveLength(1);
});

it('queues nothing behind an approval', async () => {
  await deliverToNewThread(left, { status: { type: 'active', activeFlags: ['waitingOnApproval'] } });
  await waitForOutcomes('held');
  expect(queue).toEqual([]);
});

it('restarts a queue that Esc has stopped, but not while it holds a prompt of the user', async () => {
  await deliverToNewThread(left, { status: ACTIVE });
  await waitForOutcomes('submitted');
  queue.push(...Array(30).fill({ id: 'older', clientUserMessageId: 'arda:bb22' }));
  queue.push({ id: 'theirs', clientUserMessageId: 'typed' });
  change('a', { status: IDLE });
  await waitUntil(() => calls.includes('thread/queue/list'));
  await announce();
  expect(calls).not.toContain('thread/queue/start');

  queue.splice(1);
  await announce();
  await waitForOutcomes('submitted', 'uncertain', 'delivered');
});

it('takes a message back from a thread whose window has closed, and lists it only until its turn ends', async () => {
  const window = await startCodexProcess('codex');
  await deliverToNewThread(window, { status: ACTIVE });
  await waitForOutcomes('submitted');
  window.kill('SIGKILL');
  await once(window, 'exit');
  await announce();

  await waitForOutcomes('submitted', 'held');
  expect(queue).toEqual([]);
  await waitForAgents([{ id: 'a', process: undefined, blockReason: { hold: 'agent_not_ready' } }]);
  change('a', { status: IDLE });
  await waitForAgents([]);
});

it("gives a window's process to its newest thread alone, and lists a thread that has no window", async () => {
  load('a', left);
  load('in-editor', undefined);
  await announce();
  load('b', left);
  await waitForAgents([
    { id: 'in-editor', process: undefined, blockReason: undefined },
    { id: 'b', process: { pid: left.pid } },
  ]);
  expect((await adapter.checkHealth()).slice(1)).toMatchObject([
    { subject: 'Codex (conversation in-editor)', detail: expect.stringContaining('terminal is not known') },
  ]);
});

it('names the MCP tools only to a thread that has them', async () => {
  load('a', left);
  load('before-setup', undefined, { servers: { arda: [], codex_tui: [] } });
  load('turned-off', undefined, { servers: { arda: [{ runtimeStatus: 'disabled' }], codex_tui: [] } });
  await announce();
  const transports = Object.fromEntries(adapter.list().map(({ id, answersWith }) => [id, answersWith]));
  expect(transports).toStrictEqual({ a: 'mcp', 'before-setup': undefined, 'turned-off': undefined });
});

it('does not publish the start of a message as the title of the thread that it began', async () => {
  load('a', left, { name: prompt.text });
  await announce();
  expect(adapter.list()).toMatchObject([{ title: undefined }]);
  change('a', { name: 'Fix the build' });
  await waitForAgents([{ title: 'Fix the build' }]);
});

it('carries its agents as unknown while the server does not answer', async () => {
  load('a', left);
  await announce();
  const { initialize } = responses;
  responses.initialize = undefined;
  sockets.clients.forEach((client) => client.terminate());
  await announce();
  expect(adapter.list()).toMatchObject([
    { id: 'a', status: 'unknown', blockReason: { hold: 'agent_not_ready' } },
  ]);
  expect(await listErrors()).toHaveLength(1);

  responses.initialize = initialize;
  await announce();
  expect(adapter.list()).toMatchObject([{ id: 'a', status: 'idle', blockReason: undefined }]);
});

it('still lists the threads of a server that has an incompatible API, so that they can pull', async () => {
  responses['thread/loaded/list'] = undefined;
  await announce(await startCodexProcess('codex app-server --listen unix://', [getLockPath('a')]));
  expect(adapter.list()).toMatchObject([
    { id: 'a', routeFailure: expect.stringContaining('no such method') },
  ]);
  expect(await listErrors()).toEqual([expect.stringContaining('no such method')]);
});

it('follows a Codex without the shared server by its log', async () => {
  appendLog('a', 'session_meta', { cwd: '/project', source: 'cli' });
  appendLog('a', 'turn_context', { model: 'exact' });
  load('a');
  appendLog('a', 'event_msg', { type: 'task_started' });
  const window = await startCodexProcess('codex --no-daemon', [getLockPath('a'), getLogPath('a')]);
  await announce(window);
  expect(adapter.list()).toMatchObject([
    { cwd: '/project', status: 'working', process: { pid: window.pid }, blockReason: { hold: 'agent_busy' } },
  ]);

  logUserMessage('a', 'Fix the build');
  logUserMessage('a', prompt.text);
  appendLog('a', 'compacted', {});
  appendLog('a', 'event_msg', { type: 'turn_aborted' });
  expect(await adapter.readModel('a')).toBe('exact');
  expect(adapter.list()).toMatchObject([
    {
      status: 'idle',
      userPromptCount: 1,
      compactionCount: 1,
      routeFailure: expect.stringContaining('after Esc'),
    },
  ]);
  expect(await listErrors()).toEqual([]);
});

it('does not take a turn that died with an earlier process for one that runs', async () => {
  appendLog('a', 'session_meta', { cwd: '/project', source: 'cli' });
  appendLog('a', 'event_msg', { type: 'task_started' }, new Date(0));
  await announce(await startCodexProcess('codex --no-daemon resume', [getLockPath('a'), getLogPath('a')]));
  expect(adapter.list()).toMatchObject([{ status: 'idle', blockReason: undefined }]);
});
