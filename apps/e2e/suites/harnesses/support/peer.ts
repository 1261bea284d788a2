import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { resolveRepoPath, TestProcess } from '@arda/testing';
import type { Machine } from './machine';
import type { Turn } from './mock-model';
import { retryUntilSuccess, waitForValue } from './polling';

export interface ListedAgent {
  readonly address: string;
  readonly handle: string;
  readonly kind: string;
  readonly status: string;
  readonly cwd: string;
  readonly model: string;
}

export interface MessageStatus {
  readonly id: string;
  readonly status: string;
  readonly reason: string;
  readonly task_state: string;
  readonly stop_note?: { readonly status: string } | null;
}

export interface ReceivedMessage {
  readonly id: string;
  readonly type: string;
  readonly from: string;
  readonly re: string;
  readonly body: string;
  readonly attachments: readonly { readonly name: string; readonly path: string }[];
}

/** Returns `label` with a random suffix. */
export const createUniqueText = (label: string): string => `${label}-${randomUUID().slice(0, 8)}`;

/** The other agent in a test: a program that reaches the harness only through `arda`. */
export class Peer {
  readonly address = '@peer';
  private readonly program: TestProcess;
  private readonly outputs: AsyncIterator<string, string>;
  private readonly received: ReceivedMessage[] = [];

  constructor(machine: Machine) {
    const program = [process.execPath, join(__dirname, 'peer-program.mjs')];
    this.program = new TestProcess(
      [process.execPath, resolveRepoPath('bin/ardactl'), 'run', '--name', 'peer', '--', ...program],
      { env: machine.env, cwd: machine.project },
    );
    this.outputs = createInterface({ input: this.program.child.stdout })[Symbol.asyncIterator]();
  }

  /** Runs `arda VERB --json`, and returns each parsed output line. */
  async runArda<Output>(verb: string, ...args: string[]): Promise<Output[]> {
    this.program.child.stdin.write(`${JSON.stringify([verb, '--json', ...args])}\n`);
    const line = await this.outputs.next();
    if (line.done) throw new Error(this.program.log);
    const printed = JSON.parse(line.value) as string;
    if (printed.startsWith('{"error"')) throw new Error(printed);
    return printed.split('\n').flatMap((json) => (json ? [JSON.parse(json) as Output] : []));
  }

  async listAgents(kind: string): Promise<ListedAgent[]> {
    const [page] = await this.runArda<{ agents: ListedAgent[] }>('peers');
    return page?.agents.filter((agent) => agent.kind === kind) ?? [];
  }

  /** Waits for an agent of `kind` that is not in `knownAgents`. */
  waitForNewAgent(kind: string, knownAgents: readonly ListedAgent[] = []): Promise<ListedAgent> {
    return waitForValue(`a new ${kind} is listed`, async () =>
      (await this.listAgents(kind)).find(
        ({ handle }) => !knownAgents.some((agent) => agent.handle === handle),
      ),
    );
  }

  async waitForAgentStatus(agent: ListedAgent, status: string | RegExp): Promise<void> {
    await retryUntilSuccess(async () => {
      const listed = (await this.listAgents(agent.kind)).find(({ handle }) => handle === agent.handle);
      if (!(listed?.status ?? 'gone').match(status))
        throw new Error(`${agent.handle} is ${listed?.status ?? 'gone'}, not ${String(status)}.`);
    });
  }

  /** Resolves to the message's id once it is stored. */
  async send(to: ListedAgent, text: string, verb: 'send' | 'task' = 'send'): Promise<string> {
    const [sent] = await this.runArda<MessageStatus>(verb, to.handle, '--wait', '0', '--', text);
    return (sent as MessageStatus).id;
  }

  /** Makes the agent of `turn` hand `taskCount` tasks to this peer, and returns their ids. */
  async receiveTasks(turn: Turn, taskCount: number): Promise<string[]> {
    const taskIds: string[] = [];
    while (taskIds.length < taskCount) {
      const reply = await turn.callMcpTool('send_task', {
        to: this.address,
        message: createUniqueText('part'),
      });
      taskIds.push(...(/(?<=task )[0-9a-f]{20}/.exec(reply) ?? [reply]));
    }
    return taskIds;
  }

  /** Answers each of `taskIds` with the text at the same index of `texts`. */
  async sendResults(taskIds: readonly string[], texts: readonly string[]): Promise<MessageStatus[]> {
    const results: MessageStatus[] = [];
    for (const [index, id] of taskIds.entries())
      results.push(
        ...(await this.runArda<MessageStatus>('result', id, '--wait', '0', '--', texts[index] ?? '')),
      );
    return results;
  }

  /** Waits until "STATUS: REASON" of message `id` matches `expected`. */
  waitForMessageStatus(id: string, expected: RegExp): Promise<MessageStatus> {
    return retryUntilSuccess(async () => {
      const [messageStatus] = await this.runArda<MessageStatus>('status', id);
      if (!messageStatus || !expected.test(`${messageStatus.status}: ${messageStatus.reason}`))
        throw new Error(`The status is not ${String(expected)}: ${JSON.stringify(messageStatus)}`);
      return messageStatus;
    });
  }

  /** Waits until `arda status` of task `id` shows its stop note with `expectedStatus`. */
  waitForStopNoteStatus(id: string, expectedStatus: string): Promise<MessageStatus> {
    return retryUntilSuccess(async () => {
      const [messageStatus] = await this.runArda<MessageStatus>('status', id);
      if (messageStatus?.stop_note?.status !== expectedStatus)
        throw new Error(`The stop note is not ${expectedStatus}: ${JSON.stringify(messageStatus)}`);
      return messageStatus;
    });
  }

  /** Returns the messages in the thread of message `id`. */
  async readThread(id: string): Promise<ReceivedMessage[]> {
    const [page] = await this.runArda<{ messages: ReceivedMessage[] }>('read', id, '--thread');
    return page?.messages ?? [];
  }

  waitForMessage(text: string): Promise<ReceivedMessage> {
    return waitForValue(`the peer receives "${text}"`, async () => {
      this.received.push(...(await this.runArda<ReceivedMessage>('inbox')));
      return this.received.find(({ body }) => body.includes(text));
    });
  }

  async stop(): Promise<void> {
    await this.program.kill();
  }
}
