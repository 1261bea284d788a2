import { connectDaemon } from '@arda/home';
import { Hold, roster } from '@arda/proto';
import { Client } from '@arda/sdk';
import { McpClient, SocketAgent, startTestMesh, waitUntil } from '@arda/testing';

const LOOP_LIMIT = 6;

let mesh, host, script, worker;
let nameCount = 0;

beforeAll(async () => {
  mesh = await startTestMesh({ env: { ARDA_LOOP_LIMIT: String(LOOP_LIMIT), ARDA_RATE_LIMIT: '1000' } });
  host = await mesh.addHost('titan');
  script = await host.startAgent('script');
});
beforeEach(async () => (worker = await joinAgent()));
afterAll(() => mesh?.[Symbol.asyncDispose]());

const joinAgent = () => SocketAgent.join(host, `agent-${++nameCount}`);
const sendTask = async (from, text = 'Review it.') =>
  (await from.runVerb('task', { address: worker.address, text, wait: '0' })).id;
const sendScriptTask = async (text = 'Review it.') =>
  (await script.ardaJson('task', worker.address, '--wait', '0', '--', text)).id;
const sendAnswer = (verb, id, text) => worker.runVerb(verb, { id, text, wait: '0' });
const getStatus = async (id) => (await worker.runVerb('status', { id })).status;
/** Returns the bodies that `inbox` gave to `agent`, as opposed to a wait. */
const listPrompts = (agent) => agent.received.flatMap(({ body }) => body ?? []);
const getLastReport = (agent) => agent.received.findLast(({ outcome }) => outcome);
const receiveTask = () => waitUntil(async () => (await worker.pull()).at(-1).id);

async function expectPrompts(agent, expectedBodies) {
  await worker.send(agent, 'marker', { wait: '0' });
  await waitUntil(() => expect(listPrompts(agent)).toEqual([...expectedBodies, 'marker']));
}

async function callControl(method) {
  using daemon = await connectDaemon(host.env);
  await daemon.control(method);
}

it('exits with 4, 5, 0 and 1 as tasks are open, asked about, done and rejected', async () => {
  const [first, second] = [await sendScriptTask('\nReview "a".\nIn detail.'), await sendScriptTask()];
  const runWait = (...args) => script.arda('wait', first.slice(0, 8), second, ...args);
  expect(await runWait('--timeout', '0')).toMatchObject({
    code: 4,
    stdout: expect.stringContaining(`call again: arda wait ${first} ${second}\n`),
  });

  const asked = runWait();
  await worker.send(script.address, 'Which branch?', { re: first, wait: '0' });
  expect(await asked).toMatchObject({
    code: 5,
    stdout: expect.stringMatching(
      /> Which branch\?\n.*a question.* your task "Review "a"\.", which is still open/,
    ),
  });

  const answered = runWait('--any');
  await sendAnswer('result', first, 'It is sound.');
  const { code, stdout } = await answered;
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^done: task [^]*> It is sound\./)]);
  expect(stdout).toMatch(/result of your task "Review "a"\."\.\n.* 1 of your tasks is still open/);
  expect(stdout).not.toContain('Which branch?');

  await sendAnswer('reject', second, 'No.');
  const rejected = await runWait('--json');
  expect([rejected.code, JSON.parse(rejected.stdout)]).toMatchObject([
    1,
    {
      outcome: 'failed',
      tasks: [
        { id: first, state: 'done', answer: { body: 'It is sound.' }, messages: [] },
        { id: second, state: 'rejected', answer: { body: 'No.' } },
      ],
    },
  ]);
  expect(await script.readInbox()).toEqual([]);
});

it("takes its tasks' messages from the prompts, and lets other messages pass", async () => {
  const requester = await joinAgent();
  requester.follow();
  const reply = requester.requestVerb('task', { address: worker.address, text: 'Build.', await: true });
  const id = await receiveTask();
  await sendAnswer('ack', id, 'On it.');
  await expectPrompts(requester, []);
  const result = await sendAnswer('result', id, 'Built.');

  expect(await reply).toMatchObject({ exit: 0 });
  expect(getLastReport(requester).tasks).toMatchObject([
    { answer: { body: 'Built.' }, messages: [{ body: 'On it.' }] },
  ]);
  expect(await getStatus(result.id)).toBe('delivered');
  await expectPrompts(requester, ['marker']);
});

it('gives an answer to the prompts if the client ends before it confirms its output', async () => {
  const requester = await joinAgent();
  requester.follow();
  requester.onPrint = ([{ outcome }]) => outcome && requester.disconnect();
  const reply = requester.requestVerb('task', { address: worker.address, text: 'Build.', await: true });
  await sendAnswer('result', await receiveTask(), 'Built.');
  await expect(reply).rejects.toMatchObject({ reason: 'UNAVAILABLE' });

  await requester.connect();
  requester.follow();
  await waitUntil(() => expect(listPrompts(requester)).toEqual(['Built.']));
});

it('fails, and leaves the answer queued, if its output cannot be written', async () => {
  const id = await sendScriptTask();
  await sendAnswer('result', id, 'Built.');
  expect(await script.sh(`arda wait ${id} 1</dev/null`)).toMatchObject({ code: 1 });
  expect(await script.receive()).toMatchObject([{ body: 'Built.' }]);
});

it('reports an expired task, and refuses what is not a task of the caller', async () => {
  const expired = await script.arda('task', worker.address, '--deadline', '1ms', '--await', '--', 'Hurry.');
  expect(expired).toMatchObject({ code: 1, stdout: expect.stringMatching(/^expired: .* deadline passed/) });

  const [requester, stranger] = await Promise.all([joinAgent(), joinAgent()]);
  const [id, note] = [await sendTask(requester), await requester.send(worker, 'Hello.', { wait: '0' })];
  const getReason = async (agent, input) => (await agent.runVerb('wait', input)).error.reason;
  expect(await getReason(worker, { ids: [id] })).toBe('NOT_SENDER');
  expect(await getReason(stranger, { ids: [id] })).toBe('UNKNOWN_TASK');
  expect(await getReason(requester, { ids: [note.id] })).toBe('UNKNOWN_TASK');
  expect(await getReason(requester, { ids: [] })).toBe('USAGE');
  expect(await getReason(requester, { ids: [id], timeout: '5' })).toBe('USAGE');
});

it('prints nothing while the host is paused', async () => {
  const requester = await joinAgent();
  const id = await sendTask(requester);
  await callControl('pause');
  await sendAnswer('result', id, 'Built.');
  const paused = await requester.requestVerb('wait', { ids: [id], timeout: '0' });
  const reportWhilePaused = getLastReport(requester);
  const resumed = requester.requestVerb('wait', { ids: [id] });
  await callControl('resume');
  expect([paused, reportWhilePaused.tasks]).toMatchObject([{ exit: 4 }, [{ answer: null }]]);
  expect(await resumed).toMatchObject({ exit: 0 });
});

it('tells a caller to wait only if no message can wake it', async () => {
  const requester = await joinAgent();
  const input = { address: worker.address, text: 'Build.', wait: '0' };
  expect((await requester.requestVerb('task', input)).text).toMatch(/wait for its answer.*arda wait \w{20}/);
  requester.follow();
  expect((await requester.requestVerb('task', input)).text).toContain('Do not wait');
});

it('ends an MCP call at its limit, and fits large answers into one tool result', async () => {
  host.env.ARDA_MCP_WAIT_LIMIT = '100ms';
  await using client = await McpClient.startAsAgent(host, 'planner').finally(
    () => delete host.env.ARDA_MCP_WAIT_LIMIT,
  );
  const ids = [await sendTask(client.agent), await sendTask(client.agent), await sendTask(client.agent)];
  const timedOut = client.call('wait_for_tasks', { ids, timeout: '1h' });
  expect(await timedOut).toContain(`call again: wait_for_tasks(ids: ${JSON.stringify(ids)})`);

  await sendAnswer('reject', ids[0], 'No.');
  for (const id of ids.slice(1)) await sendAnswer('result', id, 'x'.repeat(16_000));
  const text = await client.call('wait_for_tasks', { ids });
  expect(text).toMatch(/^rejected: [^]*> No\.\n[^]*(Cut here.*read_message[^]*){2}/);
  expect(text.length).toBeLessThan(25_000);
  await waitUntil(async () =>
    expect(
      await client.agent.runVerb('status', {
        id: (await client.agent.runVerb('tasks', { all: true })).tasks[0].answer,
      }),
    ).toMatchObject({ status: 'delivered' }),
  );
});

it('gives an answer to the prompts once its MCP call is cancelled', async () => {
  await using client = await McpClient.startAsAgent(host, `agent-${++nameCount}`);
  const ids = [await sendTask(client.agent), await sendTask(client.agent)];
  const call = {
    id: 'cancelled',
    method: 'tools/call',
    params: { name: 'wait_for_tasks', arguments: { ids } },
  };
  const writeFrame = (frame) =>
    client.process.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
  writeFrame(call);
  await sendAnswer('result', ids[0], 'Built.');
  writeFrame({ method: 'notifications/cancelled', params: { requestId: call.id } });
  await client.call('whoami');
  await sendAnswer('result', ids[1], 'Tested.');

  client.agent.follow();
  await waitUntil(() => expect(listPrompts(client.agent).sort()).toEqual(['Built.', 'Tested.']));
});

describe('the loop guard', () => {
  const findHeldMessage = async (agent) => {
    const filter = { hold: Hold.LOOP_GUARD, partyHandle: agent.handle.split('.')[1] };
    return (await mesh.admin.delivery.listDeliveries(filter)).deliveries[0]?.messageId;
  };

  it('stops questions and replies that pass through waits, until a release', async () => {
    const requester = await joinAgent();
    worker.onPrint = ([{ id }]) => void worker.send(requester, 'Why?', { re: id, wait: '0' });
    worker.follow();
    const id = await sendTask(requester);
    let noteCount = 0;
    const loop = (async () => {
      while ((await requester.requestVerb('wait', { ids: [id] })).exit === 5) {
        noteCount++;
        await requester.send(worker, 'Because.', { re: id, wait: '0' });
      }
    })();

    const messageId = await waitUntil(async () => (await findHeldMessage(requester)) ?? false);
    const countWhenHeld = noteCount;
    await mesh.admin.delivery.release({ messageId });
    await waitUntil(() => noteCount > countWhenHeld);
    await sendAnswer('result', id, 'Done.');
    await loop;
    expect(countWhenHeld).toBeLessThanOrEqual(LOOP_LIMIT / 2);
  });

  it("stops a tool that replies without re, but not a tool's tasks that each get a note", async () => {
    const { secret } = await mesh.admin.roster.createToken({ name: 'echo', scopes: [roster.Scope.SEND] });
    using tool = new Client({ address: mesh.address, token: secret });
    worker.onPrint = async ([{ id, from, type }]) => {
      await worker.send(from, 'Again.', { re: id, wait: '0' });
      if (type === 'task_request') await sendAnswer('result', id, 'Done.');
    };
    worker.follow();
    for (let count = 0; count < LOOP_LIMIT; count++)
      await tool.result((await tool.handOver(worker.address, 'Next.')).id, { onNote: () => undefined });
    expect(await findHeldMessage(worker)).toBeUndefined();

    worker.received.length = 0;
    const echoMessages = async () => {
      for await (const { confirm } of tool.inbox())
        await confirm().then(() => tool.send(worker.address, 'Again.'));
    };
    echoMessages().catch(() => undefined);
    await tool.send(worker.address, 'Start.');
    const messageId = await waitUntil(async () => (await findHeldMessage(worker)) ?? false);
    expect(worker.received).toHaveLength(LOOP_LIMIT / 2 + 1);
    await mesh.admin.delivery.release({ messageId });
    await waitUntil(() => worker.received.length > LOOP_LIMIT);
  });
});

it('waits through kill -9 of the daemon, and then for tasks on its host with no mesh', async () => {
  const restarted = script.arda('task', worker.address, '--await', '--', 'Build.');
  const id = await receiveTask();
  await host.killDaemon();
  await host.startDaemon();
  await worker.connect();
  await sendAnswer('result', id, 'Built.');
  expect(await restarted).toMatchObject({ code: 0, stdout: expect.stringContaining('> Built.') });
  expect(await worker.pull()).toHaveLength(1);

  const earlierId = await sendScriptTask('Sent before the outage.');
  await worker.pull();
  const unblock = mesh.faults.block({ from: host });
  for (const verb of ['peers', 'tasks'] as const)
    await waitUntil(async () => (await worker.runVerb(verb)).local_only === true);
  const localId = await sendScriptTask('Sent during the outage.');
  await worker.pull();
  const offline = script.arda('wait', earlierId, localId);
  const answers = [
    await sendAnswer('result', earlierId, 'One.'),
    await sendAnswer('result', localId, 'Two.'),
  ];
  expect(await offline).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/> One\.[^]*> Two\.\n.*"Sent during the outage\."/),
  });

  unblock();
  await waitUntil(async () => expect(await host.getStatus()).toMatchObject({ connected: true, spooled: 0 }));
  for (const answer of answers) expect(await getStatus(answer.id)).toBe('delivered');
  expect(await script.readInbox()).toEqual([]);
});
