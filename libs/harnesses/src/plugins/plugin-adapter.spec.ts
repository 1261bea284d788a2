import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createOpencodeAdapter } from '../opencode/adapter';

const prompt = { text: '[arda/1 note id=aa11 from=@a.1 to=@b]\n> hello', messageIds: ['aa11'] };
const header = prompt.text.split('\n')[0];
const advanceTime = (ms) => jest.advanceTimersByTimeAsync(ms);

let adapter, harness, outcomes;
beforeEach(async () => {
  jest.useFakeTimers();
  harness = spawn('cat');
  outcomes = [];
  adapter = createOpencodeAdapter({ env: {}, log: console, notifyChange: () => undefined });
  await adapter.start();
});
afterEach(async () => {
  await adapter.stop();
  harness.kill();
  jest.useRealTimers();
});

/** Simulates the plugin's connection to the daemon. */
function connect(answer = () => ({ result: 'taken' }), state = {}) {
  const closing = new AbortController();
  const caller = { ancestry: [harness.pid], env: {} };
  const connection = { caller, closed: closing.signal, request: async () => answer() };
  const plugin = {
    report: (status) => adapter.methods.report({ status, conversationId: 'ses_1', ...state }, connection),
    tell: (event) => adapter.methods.event(event, connection),
    close: () => closing.abort(),
  };
  plugin.report('idle');
  return plugin;
}

async function deliver() {
  adapter.deliver(String(harness.pid), prompt, ({ result }) => outcomes.push(result));
  await advanceTime(0);
}
const listErrors = async () =>
  (await adapter.checkHealth()).filter(({ ok }) => !ok).map(({ detail }) => detail);
const announce = () => adapter.methods.announce({ cwd: '/demo' }, { caller: { ancestry: [0, harness.pid] } });

it('never calls a push delivered that the harness took and dropped, and leaves that route (scenario 2)', async () => {
  connect();
  await deliver();
  await advanceTime(11_000);

  expect(outcomes).toEqual(['uncertain']);
  expect(adapter.list()[0].routeFailure).toMatch(/did not wake/);
  expect(await listErrors()).toEqual([expect.stringMatching(/did not wake.*ardactl setup/)]);

  await advanceTime(60_000);
  expect(adapter.list()[0].routeFailure).toBeUndefined();
});

it('keeps the route when Esc strands a push, and counts a late receipt', async () => {
  const plugin = connect();
  plugin.report('working');
  await deliver();
  await advanceTime(600_000);
  expect(outcomes).toEqual(['submitted']);

  plugin.report('idle');
  await advanceTime(11_000);
  expect(outcomes).toEqual(['submitted', 'uncertain']);
  expect(adapter.list()[0].routeFailure).toBeUndefined();
  expect(await listErrors()).toEqual([expect.stringContaining('no receipt')]);

  plugin.tell({ type: 'read', header });
  expect(outcomes).toEqual(['submitted', 'uncertain', 'delivered']);
  expect(await listErrors()).toEqual([]);
});

it.each([
  ['refuses', () => ({ result: 'failed', reason: 'no such method' }), 'failed'],
  ['throws', () => Promise.reject(new Error('broken')), 'uncertain'],
  ['hangs', () => new Promise(() => undefined), 'uncertain'],
  ['answers nonsense', () => 204, 'uncertain'],
])(
  'shows the fault of a harness that %s, and allows a resend only if nothing went in',
  async (_, answer, outcome) => {
    connect(answer);
    await deliver();
    await advanceTime(21_000);

    expect(outcomes).toEqual([outcome]);
    expect(await listErrors()).toHaveLength(1);
    expect(adapter.list()[0].routeFailure).toBeDefined();
  },
);

it('asks its plugin what was read while no daemon ran, and still hears of what is read later', async () => {
  const receipts = [];
  const plugin = connect(() => [header, '[arda/1 note id=dd44 re=cc33 from=@a.1 to=@b]']);
  for (const id of ['aa11', 'bb22', 'cc33'])
    adapter.awaitReceipt(String(harness.pid), id, () => receipts.push(id));
  await advanceTime(0);
  expect(receipts).toEqual(['aa11']);

  plugin.tell({ type: 'read', header: '[arda/1 note id=bb22 from=@a.1 to=@b]' });
  expect(receipts).toEqual(['aa11', 'bb22']);
});

it('leaves a message in the mesh while fifty prompts are unread, and takes back what a plugin returns', async () => {
  const plugin = connect();
  plugin.report('working');
  for (let sent = 0; sent <= 50; sent++) await deliver();
  expect(outcomes.splice(0)).toEqual([...Array(50).fill('submitted'), 'held']);
  expect(adapter.list()).toMatchObject([{ blockReason: { hold: 'agent_busy' } }]);

  plugin.tell({ type: 'returned', header });
  expect(outcomes).toEqual(['held']);
  expect(adapter.list()).toMatchObject([{ blockReason: undefined }]);
});

it('stays the same agent while its plugin reloads, and holds a message meanwhile', async () => {
  const plugin = connect();
  plugin.tell({ type: 'person_prompt' });
  const [before] = adapter.list();
  plugin.close();
  await deliver();
  expect(outcomes).toEqual(['held']);
  expect(adapter.list()).toMatchObject([{ status: 'unknown', blockReason: { hold: 'agent_not_ready' } }]);

  connect(undefined, { conversationId: 'ses_2' }).tell({ type: 'compaction' });
  expect(adapter.list()).toEqual([
    { ...before, conversationId: 'ses_2', userPromptCount: 1, compactionCount: 1 },
  ]);
});

it('lists a harness whose plugin never loads, with the reason', async () => {
  announce();
  expect(adapter.list()).toEqual([]);
  await advanceTime(21_000);
  expect(adapter.list()).toMatchObject([
    { cwd: '/demo', routeFailure: expect.stringContaining('not running') },
  ]);
  expect(await listErrors()).toHaveLength(1);
});

it('drops a killed harness whose MCP child lives on (scenario 13)', async () => {
  announce();
  connect().report('working');
  await deliver();
  harness.kill('SIGKILL');
  await once(harness, 'exit');
  await advanceTime(1000);

  expect(adapter.list()).toEqual([]);
  expect(outcomes).toEqual(['submitted', 'uncertain']);
  expect(announce).toThrow(/cannot find/);
});

it("takes `_session` for proof only where our plugin sets it, never on a model's word", async () => {
  connect();
  const call = (env) => adapter.identify({ ancestry: [0], env, mcp: { session: 'ses_1' } });
  expect(await call({ ARDA_HARNESS: 'opencode' })).toEqual({
    discoveryId: String(harness.pid),
    by: 'conversation',
  });
  expect(await call({})).toBeUndefined();
});
