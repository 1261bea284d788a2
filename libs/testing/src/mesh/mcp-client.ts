import { createInterface } from 'node:readline';
import { SocketAgent } from './socket-agent';
import type { JsonOutput } from '../shell';
import type { TestProcess } from '../test-process';
import type { TestHost } from './test-host';

// The shell simulates a harness. Its child inherits the test's pipes, so that the child can outlive the shell.
const HARNESS = 'exec 3<&0; arda mcp <&3 & wait';

/** A JSON-RPC client of an `arda mcp` child process. */
export class McpClient implements AsyncDisposable {
  private readonly pendingRequests = new Map<number, (result: JsonOutput) => void>();
  private nextId = 0;

  private constructor(
    readonly process: TestProcess,
    readonly agent: SocketAgent,
    /** The parent process of `arda mcp`. */
    readonly harnessPid: number,
  ) {
    createInterface({ input: process.child.stdout }).on('line', (line) => {
      const { id, result } = JSON.parse(line) as { id: number; result: JsonOutput };
      this.pendingRequests.get(id)?.(result);
    });
  }

  static async startAsAgent(host: TestHost, name: string): Promise<McpClient> {
    const process = host.spawn([
      '/bin/sh',
      '-c',
      `exec 3<&0; /bin/sh -c '${HARNESS}' <&3 & echo $! >&2; exec sleep 600`,
    ]);
    const pid = Number(await process.waitUntil(() => /^\d+/.exec(process.stderr)?.[0] ?? false));
    const agent = await SocketAgent.join(host, name, {
      pid,
      kill: () => globalThis.process.kill(pid, 'SIGKILL'),
    });
    const client = new McpClient(process, agent, pid);
    const clientInfo = { name: 'test', version: '1' };
    await client.request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
    return client;
  }

  request(method: string, params: object = {}): Promise<JsonOutput> {
    const id = this.nextId++;
    this.process.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    return new Promise((resolve) => this.pendingRequests.set(id, resolve));
  }

  /** Calls the tool `name` with `args`, and returns its text. Throws that text if the result has `isError`. */
  async call(name: string, args: object = {}): Promise<string> {
    const result = await this.request('tools/call', { name, arguments: args });
    const text = (result.content as { text: string }[]).map((part) => part.text).join('');
    if (result.isError) throw new Error(text);
    return text;
  }

  /** Closes the child's stdin, which makes it exit. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.process.child.stdin.end();
    await this.process.kill();
  }
}
