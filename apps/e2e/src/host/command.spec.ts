import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { createHelloParams } from '@arda/home';
import {
  McpClient,
  SocketAgent,
  TestMachine,
  waitUntil,
  resolveRepoPath,
  startTestMesh,
} from '@arda/testing';

let mesh, titan, planner, reviewer;

beforeAll(async () => {
  mesh = await startTestMesh();
  titan = await mesh.addHost('titan');
  [planner, reviewer] = await Promise.all([titan.startAgent('planner'), SocketAgent.join(titan, 'reviewer')]);
});
afterAll(() => mesh?.[Symbol.asyncDispose]());

const getLastBody = async () => (await reviewer.pullBodies()).at(-1);

function write(name, content) {
  const path = join(titan.home, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

describe('arda', () => {
  it('gives the stable keys with --json', async () => {
    await planner.arda('describe', '--role', 'plans', '--tools', 'git', '--model', 'm-1');
    const { id } = await reviewer.runVerb('task', { address: '@planner', text: 'Plan it' });

    expect(await planner.ardaJson('whoami')).toMatchObject({
      ...{ address: 'planner@titan', name: 'planner', host: 'titan', connected: true },
      handle: expect.stringMatching(/^@planner\.[0-9a-f]{8}$/),
    });
    expect(await planner.ardaJson('peers', '--host', 'titan', '--status', 'idle', 'PLANS')).toEqual({
      total: 1,
      tools: [],
      agents: [
        {
          ...{
            address: 'planner@titan',
            name: 'planner',
            host: 'titan',
            handle: planner.handle,
            kind: 'program',
          },
          ...{ status: 'idle', named_by: 'user', pane_id: '', title: expect.any(String), cwd: titan.home },
          ...{ repository: expect.any(String), branch: expect.any(String), open_tasks: 1 },
          ...{ role: 'plans', tools: 'git', model: 'm-1' },
        },
      ],
    });
    expect(await planner.readInbox()).toMatchObject([
      { id, type: 'task_request', from: reviewer.handle, to: 'planner@titan', re: null, body: 'Plan it' },
    ]);
    expect(await planner.ardaJson('ack', reviewer.handle, id, '--wait', '0')).toMatchObject({
      ...{ id: expect.stringMatching(/^[0-9a-f]{20}$/), status: 'queued', to: 'reviewer@titan' },
      ...{ reason: expect.any(String), task_state: 'accepted' },
    });
    expect(await planner.ardaJson('sned')).toEqual({
      error: { reason: 'USAGE', message: expect.stringContaining('sned'), choices: [] },
    });
  });

  it.each([
    [1, ['send', '@nobody', '--', 'hi'], /nobody/],
    [1, ['send', '@reviewer', '--', ''], /empty/],
    [1, ['status', 'abc'], /not an id/],
    [1, ['status', 'abcdef'], /None of your.*arda tasks --all/],
    [1, ['describe', '--role', 'two\nlines'], /one line/],
    [1, ['describe', '--model', 'auto'], /cannot find a conversation log/],
    [2, ['send', '@reviewer', 'hi'], /after --/],
    [2, ['send', '@reviewer', '--wait', '5', '--', 'hi'], /not a duration/],
  ])('exits with %i and the cause on standard error for %j', async (code, args, cause) => {
    expect(await planner.arda(...args)).toEqual({ code, stdout: '', stderr: expect.stringMatching(cause) });
  });

  it('tells a caller that is no agent what to do, and still shows it the peers', async () => {
    expect(await titan.arda('whoami')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('ardactl run'),
    });
    expect(await titan.arda('peers')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('planner@titan'),
    });
  });

  it('says how to see everyone when a search finds nobody', async () => {
    expect((await planner.arda('peers', 'nobody')).stdout).toBe(
      'No agent matches. See them all with: arda peers\n',
    );
  });

  it('refuses a wrong or huge search of the peers, and stays connected', async () => {
    const huge = '\u20ac'.repeat(1_000_000);

    expect((await reviewer.runVerb('peers', { host: 'nowhere' })).error).toMatchObject({
      reason: 'UNKNOWN_HOST',
    });
    const before = titan.daemon.log.length;
    expect((await reviewer.runVerb('peers', { host: huge, words: huge })).error).toBeDefined();

    expect((await reviewer.runVerb('peers', { words: 'reviewer' })).total).toBe(1);
    expect(titan.daemon.log.slice(before)).not.toContain('"Report"');
  });

  it('acts as the innermost of two programs that were made agents', async () => {
    const { stdout } = await planner.ardactl('run', '--name', 'inner', '--', 'arda', 'whoami', '--json');

    expect(JSON.parse(stdout).name).toBe('inner');
  });

  it('carries a mebibyte of awkward bytes exactly, and reads it in pages', async () => {
    const start = '\ufeff\x1b[201~`$(x)`\'"\r\n\0日本';
    const body = start + '\x01'.repeat(1024 * 1024 - Buffer.byteLength(start));

    const { stdout } = await planner.run(['arda', 'send', '@reviewer', '--file', '-', '--json'], {
      input: body,
    });
    const { id } = JSON.parse(stdout);

    expect((await getLastBody()) === body).toBe(true);
    expect((await planner.arda('read', id, '--raw')).stdout === body).toBe(true);
    expect((await planner.arda('read', id, '--page', '63')).stdout).toContain(
      `Page 63 of 64. Go on with: arda read ${id} --page 64`,
    );
  });

  it('takes one bounded batch of mail at a time, and says that more waits', async () => {
    for (let note = 0; note < 21; note++) await reviewer.send(planner, `note ${note}`);

    expect((await planner.arda('inbox')).stdout).toMatch(/> note 19\n(?!.*note 20).*1 more waits/s);
    expect((await planner.arda('inbox')).stdout).toContain('> note 20\n');
    expect((await planner.arda('inbox')).stdout).toBe('No messages wait for you.\n');
  });

  it('names the sandbox and the MCP tools when the socket is denied (scenario 20)', async () => {
    const denial = write(
      'deny-sockets.cjs',
      `require('node:net').Socket.prototype.connect = function () {
        return this.destroy(Object.assign(new Error('connect EPERM'), { code: 'EPERM' }));
      };`,
    );

    const { code, stderr } = await planner.run(['arda', 'whoami'], {
      env: { NODE_OPTIONS: `--require ${denial}` },
    });

    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/sandbox.*Operation not permitted.*MCP tools/s),
    ]);
  });

  it('works with an older daemon, or says what to restart (scenario 21)', async () => {
    const bundle = readFileSync(resolveRepoPath('dist/arda.cjs'), 'utf8').replace(/var version = "/, '$&9');
    const run = (source, ...args) => planner.run([process.execPath, write('newer.cjs', source), ...args]);
    const restart = { code: 1, stderr: expect.stringContaining('`ardactl daemon restart`') };

    expect(await run(bundle, 'whoami')).toMatchObject({ code: 0 });
    expect(await run(bundle.replace('whoami: {', 'novel: {'), 'novel')).toMatchObject(restart);
    expect(await run(bundle.replace('all: {', 'novel: {'), 'tasks', '--novel')).toMatchObject(restart);
    expect(await run(bundle.replace('SOCKET_PROTOCOL = 1', 'SOCKET_PROTOCOL = 2'), 'whoami')).toMatchObject(
      restart,
    );
  });

  it('prints all of a long text to a pipe that does not block', async () => {
    const text = '\u20ac'.repeat(300_000);
    const { id } = await reviewer.send(planner, text, { wait: '0' });
    await planner.readInbox();
    // Creating the stream makes the pipe non-blocking.
    const preload = write('stream.cjs', 'process.stdout;');

    const { stdout } = await planner.run([
      'node',
      '-r',
      preload,
      resolveRepoPath('bin/arda'),
      'read',
      id,
      '--raw',
    ]);

    expect(stdout === text).toBe(true);
  });

  it('loads no library that would slow its start', () => {
    const bundled = readFileSync(resolveRepoPath('dist/arda.cjs'), 'utf8').matchAll(
      /^\/\/ .*node_modules\/([^/]+)/gm,
    );

    expect([...new Set([...bundled].map(([, name]) => name))].sort()).toEqual(['fastest-levenshtein', 'ms']);
  });
});

describe('--file', () => {
  const send = (path, cwd) => planner.run(['arda', 'send', '@reviewer', '--file', path], { cwd });

  it('reads a file under the working directory, even a hidden one', async () => {
    write('.checkout/notes/plan.md', 'the plan\n');

    expect((await send('notes/plan.md', join(titan.home, '.checkout'))).code).toBe(0);
    expect(await getLastBody()).toBe('the plan\n');
  });

  it.each([
    ['a hidden file', () => write('.env', 'secret')],
    [
      'a link to a hidden file',
      () => (symlinkSync(write('.ssh/key', 'secret'), join(titan.home, 'link')), 'link'),
    ],
    ['a file elsewhere', () => '/etc/hosts'],
    ['a pipe', () => (execFileSync('mkfifo', [join(titan.home, 'pipe')]), 'pipe')],
  ])('refuses %s, and points to standard input', async (_, prepare) => {
    expect(await send(prepare())).toMatchObject({ code: 1, stderr: expect.stringContaining('--file -') });
  });

  it("refuses the host's token, even from its own directory", async () => {
    const { stderr } = await send('enrolment.json', titan.paths.stateDirectory);

    expect(stderr).toContain("Arda's own files");
  });

  it.each([
    [() => 'missing.txt', /no such file.\nCheck the path/],
    [() => write('utf16.txt', Buffer.from('\ufefftext', 'utf16le')), /not UTF-8/],
    [() => write('large.txt', 'x'.repeat(1024 * 1024 + 1)), /1 MiB/],
  ])('names what is wrong with a file that cannot be sent (%#)', async (prepare, cause) => {
    expect(await send(prepare())).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  });
});

describe('arda mcp', () => {
  it('offers every verb in under 8 KB, none with a sender, and acts as its agent', async () => {
    await using mcp = await McpClient.startAsAgent(titan, 'tooled');
    const { tools } = await mcp.request('tools/list');
    const args = tools.flatMap(({ inputSchema }) => Object.keys(inputSchema.properties));

    expect(Buffer.byteLength(JSON.stringify(tools))).toBeLessThan(8000);
    expect(tools.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['whoami', 'claim_name', 'list_agents']),
    );
    expect(args.filter((arg) => /from|sender|session/.test(arg))).toEqual([]);
    expect(await mcp.call('send_message', { to: '@reviewer', message: 'by tool', _session: 's' })).toMatch(
      /^queued/,
    );
    expect((await reviewer.pull()).at(-1)).toMatchObject({ body: 'by tool', from_address: 'tooled@titan' });

    const { id } = await reviewer.runVerb('task', { address: '@tooled', text: 'Answer by tool' });
    expect(await mcp.call('read_inbox')).toContain(`ack_task(to: "${reviewer.handle}", id: "${id}")`);
    await waitUntil(async () => (await reviewer.runVerb('status', { id })).status === 'delivered');
  });

  it('refuses bad input with the cause, and carries on', async () => {
    await using mcp = await McpClient.startAsAgent(titan, 'clumsy');

    await expect(mcp.call('send_message', { to: '@reviewer' })).rejects.toThrow(/"message" is missing/);
    await expect(mcp.call('send_message', { to: '@reviewer', message: '\ud800' })).rejects.toThrow(
      /surrogate/,
    );
    await expect(mcp.call('send_message', { to: '@reviewer', message: 'x'.repeat(9e6) })).rejects.toThrow(
      /1 MiB/,
    );
    expect(await mcp.call('whoami')).toContain('clumsy@titan');
  });

  it("answers what is no call of a tool with the protocol's own errors, and ends with its input", async () => {
    const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
    const lines = [
      'not json',
      '[]',
      request(1, 'prompts/list'),
      request(2, 'tools/call', { name: 'nonsense' }),
      request(3, 'tools/call', { name: 7 }),
      request(4, 'tools/call', { name: 'whoami' }),
    ];

    const { code, stdout } = await planner.run(['arda', 'mcp'], { input: `${lines.join('\n')}\n` });

    const replies = stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(code).toBe(0);
    expect(replies.map(({ id = 0, error }) => [id, error?.code]).sort(([a], [b]) => a - b)).toEqual([
      [0, -32700],
      [0, -32600],
      [1, -32601],
      [2, -32602],
      [3, -32602],
      [4, undefined],
    ]);
  });

  it('serves a client of revision 2026-07-28, which has no handshake', async () => {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientInfo': { name: 'test', version: '1' },
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const input = [
      { id: 0, method: 'server/discover', params: { _meta } },
      { id: 1, method: 'tools/call', params: { _meta, name: 'whoami' } },
    ].map((frame) => `${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);

    const { stdout } = await planner.run(['arda', 'mcp'], { input: input.join('') });

    expect(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line).result),
    ).toMatchObject([
      {
        supportedVersions: expect.arrayContaining(['2026-07-28']),
        instructions: expect.stringContaining('[arda/1'),
      },
      { resultType: 'complete', content: [{ text: expect.stringContaining('planner@titan') }] },
    ]);
  });

  it('sends nothing for a call that is cancelled before it reaches the daemon', async () => {
    const params = { name: 'send_message', arguments: { to: '@reviewer', message: 'called off' } };
    const input = [
      { id: 1, method: 'tools/call', params },
      { method: 'notifications/cancelled', params: { requestId: 1 } },
    ].map((frame) => `${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);

    expect(await planner.run(['arda', 'mcp'], { input: input.join('') })).toMatchObject({
      code: 0,
      stdout: '',
    });
    expect(await reviewer.pullBodies()).not.toContain('called off');
  });

  it('does not keep a killed agent in the roster by living on (scenario 13)', async () => {
    await using mcp = await McpClient.startAsAgent(titan, 'mortal');
    const isListed = async () => (await reviewer.runVerb('peers', { words: 'mortal' })).total > 0;
    expect(await isListed()).toBe(true);

    await mcp.agent.leave();

    await waitUntil(async () => !(await isListed()));
    await expect(mcp.call('send_message', { to: '@reviewer', message: 'a ghost' })).rejects.toThrow(
      /does not belong/,
    );
  });
});

describe("the daemon's socket", () => {
  it('is private', () => {
    const modes = [titan.paths.daemonSocket, titan.paths.daemonStore, titan.paths.stateDirectory].map(
      (path) => statSync(path).mode & 0o077,
    );

    expect(modes).toEqual([0, 0, 0]);
  });

  it('answers each kind of bad input with its reason, and carries on', async () => {
    const socket = createConnection(titan.paths.daemonSocket).on('error', () => undefined);
    const replies = createInterface({ input: socket }).on('error', () => undefined);
    const getFailureReason = async (line) => {
      socket.write(`${typeof line === 'string' ? line : JSON.stringify({ id: 1, ...line })}\n`);
      const { error, result } = JSON.parse((await once(replies, 'line'))[0]);
      return error?.data.reason ?? result.json?.error.reason;
    };
    const verb = (params) => ({ method: 'verb', params });

    for (const line of [
      '{',
      'null',
      '[]',
      verb({ verb: 'whoami' }),
      { method: 'hello', params: { protocol: 1 } },
    ]) {
      expect(await getFailureReason(line)).toBe('USAGE');
    }
    expect(await getFailureReason({ method: 'hello', params: createHelloParams({}) })).toBeUndefined();
    for (const line of [
      { method: 'toString' },
      { method: 'control.register', params: { name: 7 } },
      verb(null),
      verb({ verb: '__proto__' }),
      verb({ verb: 'send', input: { address: '@planner', text: 'hi', from: '@reviewer' } }),
    ]) {
      expect(await getFailureReason(line)).toBe('USAGE');
    }
    expect(await getFailureReason('x'.repeat(9e6))).toBe('LIMIT_EXCEEDED');
    socket.destroy();
    expect((await reviewer.runVerb('whoami')).connected).toBe(true);
  });
});

describe('when the daemon stops', () => {
  it('a send that it had not answered exits with 3, and repeating it as told sends it once', async () => {
    let release;
    reviewer.onPrint = () => new Promise((resolve) => (release = resolve));
    reviewer.follow();
    const sending = planner.arda('send', '@reviewer', '--', 'cut short');
    await waitUntil(() => release !== undefined);

    await titan.killDaemon();
    const { code, stderr } = await sending;

    expect(code).toBe(3);
    expect(await planner.arda('whoami')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('ardactl daemon start'),
    });
    expect(await titan.run(['arda', 'hook', 'claude', 'Stop'], { input: '{}' })).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
    await titan.startDaemon();
    await reviewer.connect();
    const again = await planner.arda(
      'send',
      '@reviewer',
      '--key',
      /--key (\w+)/.exec(stderr)[1],
      '--',
      'cut short',
    );
    expect(again).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/^uncertain.*nothing new was sent/s),
    });
    expect((await reviewer.pullBodies()).filter((body) => body === 'cut short')).toHaveLength(1);
  });

  it('`inbox --follow` carries on with the next one', async () => {
    const follower = titan.spawn(['ardactl', 'run', '--name', 'follower', '--', 'arda', 'inbox', '--follow']);
    await waitUntil(async () => (await reviewer.send('@follower', 'before')).id !== undefined);
    await follower.waitForOutput(/> before/);

    await titan.restartDaemon();
    await reviewer.connect();
    await reviewer.send('@follower', 'after');

    await follower.waitForOutput(/> before.*> after/s);
  });

  it('`arda mcp` carries on with the next one', async () => {
    await using mcp = await McpClient.startAsAgent(titan, 'lasting');
    await mcp.call('whoami');

    await titan.restartDaemon();
    await mcp.agent.connect();

    expect(await mcp.call('whoami')).toContain('lasting@titan');
  });

  it('a machine that was never enrolled is told how to join', async () => {
    await using machine = new TestMachine();

    expect((await machine.ardaJson('whoami')).error).toMatchObject({
      reason: 'NOT_ENROLLED',
      message: expect.stringContaining('ardactl up'),
    });
  });
});
