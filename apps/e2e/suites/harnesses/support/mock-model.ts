import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { waitForValue } from './polling';
import { WIRE_FORMATS, type ConversationEntry, type ModelReply, type Tool } from './wire-formats';

/** One request to the model. The agent stays busy until `respond` is called. */
interface ModelRequest {
  /** The input added since the model's last response. */
  readonly newInput: string;
  readonly tools: readonly Tool[];
  respond(reply: ModelReply): void;
}

const SHELL_TOOLS: Readonly<Record<string, string>> = {
  Bash: 'command',
  exec_command: 'cmd',
  bash: 'command',
  run_shell_command: 'command',
};

function extractText(value: unknown): string {
  if (typeof value === 'string') return value;
  return typeof value === 'object' && value !== null ? Object.values(value).map(extractText).join('\n') : '';
}

const joinEntryText = (entries: ConversationEntry[]): string =>
  extractText(entries.map((entry) => entry.content));

const createCallId = (): string => `call_${randomUUID().replaceAll('-', '')}`;

/** A turn in which the test acts as the model. Each tool call resolves to the harness's tool result. */
export class Turn {
  readonly prompt: string;

  constructor(
    private request: ModelRequest,
    private readonly waitForRequest: (trigger: string) => Promise<ModelRequest>,
  ) {
    this.prompt = request.newInput;
  }

  /** Answers the task in `prompt` with the command or MCP tool that its envelope specifies. */
  answerTask(verb: 'ack' | 'result', text?: string): Promise<string> {
    const command = new RegExp(`^\\[arda\\] +(\\S*arda ${verb} \\S+ \\w+)`, 'm').exec(this.prompt)?.[1];
    if (command) return this.runShell(text ? `${command} -- '${text}'` : command);
    const [, id, to] = /\[arda\/1 task_request id=(\w+) .*?from=(\S+)/.exec(this.prompt) ?? [];
    return this.callMcpTool(verb === 'ack' ? 'ack_task' : 'send_result', { to, id, message: text });
  }

  runShell(command: string, extraInput: object = {}): Promise<string> {
    const { tool, input } = this.createShellCall(command);
    return this.callTool(tool, { ...input, ...extraInput });
  }

  /** Starts `command` without waiting for its result. */
  startShellCommand(command: string): void {
    const { tool, input } = this.createShellCall(command);
    this.request.respond({ call: { ...tool, id: createCallId(), input } });
  }

  /** Calls Arda's MCP tool `name`, under any prefix that the harness adds. */
  async callMcpTool(name: string, input: object = {}): Promise<string> {
    const pattern = new RegExp(`arda_+${name}$`);
    const matches = (candidate: Tool): boolean =>
      pattern.test(`${candidate.namespace ?? ''}_${candidate.name}`);
    // Claude Code provides an MCP tool only after the model has searched for the tool.
    const search = this.request.tools.find((candidate) => candidate.name === 'ToolSearch');
    if (search && !this.request.tools.some(matches))
      await this.callTool(search, { query: `select:mcp__arda__${name}` });
    return this.callTool(this.findTool(name, matches), input);
  }

  /** Calls the harness's built-in tool `name`, in any namespace. */
  callNativeTool(name: string, input: object): Promise<string> {
    return this.callTool(
      this.findTool(name, (candidate) => candidate.name === name),
      input,
    );
  }

  async callTool({ name, namespace }: Tool, input: object): Promise<string> {
    const id = createCallId();
    const result = this.waitForRequest(id);
    this.request.respond({ call: { id, name, namespace, input } });
    this.request = await result;
    return this.request.newInput;
  }

  end(text = 'Done.'): void {
    this.request.respond({ text });
  }

  private createShellCall(command: string): { tool: Tool; input: object } {
    const tool = this.findTool('a shell', ({ name }) => name in SHELL_TOOLS);
    return { tool, input: { [SHELL_TOOLS[tool.name] as string]: command } };
  }

  private findTool(description: string, matches: (tool: Tool) => boolean): Tool {
    const tool = this.request.tools.find(matches);
    if (tool) return tool;
    throw new Error(
      `The model has no tool for ${description}: ${this.request.tools.map(({ name }) => name).join()}`,
    );
  }
}

/** A mock model server that responds "Noted." to every request that matches no trigger of `waitForTurn`. */
export class MockModel {
  private readonly server = createServer((request, response) => void this.serve(request, response));
  private readonly requestsByTrigger = new Map<string, ModelRequest | undefined>();
  private readonly pendingResponders = new Set<ModelRequest['respond']>();
  private readonly conversations: string[] = [];
  private readonly newInputs: string[] = [];

  static async start(): Promise<MockModel> {
    const model = new MockModel();
    await once(model.server.listen(0, '127.0.0.1'), 'listening');
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Resolves to the turn whose input contains `trigger`. Call before `trigger` can reach the model. */
  async waitForTurn(trigger: string): Promise<Turn> {
    return new Turn(await this.waitForRequest(trigger), (next) => this.waitForRequest(next));
  }

  /** Returns the maximum number of occurrences of `text` in any one conversation. */
  countOccurrences(text: string): number {
    return Math.max(0, ...this.conversations.map((conversation) => conversation.split(text).length - 1));
  }

  /** Returns the number of model requests whose new input contains any of `texts`. */
  countRequests(texts: readonly string[]): number {
    return this.newInputs.filter((input) => texts.some((text) => input.includes(text))).length;
  }

  async waitForText(text: string): Promise<void> {
    await waitForValue(`the model receives "${text}"`, () => this.countOccurrences(text) > 0);
  }

  /** Ends all open turns, so that a test that fails during a turn does not affect the next test. */
  endTurns(): void {
    for (const respond of this.pendingResponders) respond({ text: 'Done.' });
  }

  stop(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async waitForRequest(trigger: string): Promise<ModelRequest> {
    this.requestsByTrigger.set(trigger, undefined);
    try {
      return await waitForValue(`a model request contains "${trigger}"`, () =>
        this.requestsByTrigger.get(trigger),
      );
    } finally {
      this.requestsByTrigger.delete(trigger);
    }
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname } = new URL(request.url ?? '', this.url);
    const format = WIRE_FORMATS.find(({ path }) => path.test(pathname));
    const body = format && ((await json(request).catch(() => undefined)) as { model?: string } | undefined);
    if (!format || !body) return void response.writeHead(404).end();

    const respond = (reply: ModelReply): void => {
      if (!this.pendingResponders.delete(respond)) return;
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const event of format.createEvents(reply, body.model ?? '', `msg_${randomUUID()}`)) {
        if (typeof event === 'object' && 'type' in event) response.write(`event: ${String(event.type)}\n`);
        response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
      }
      response.end();
    };
    this.pendingResponders.add(respond);
    const { entries, tools } = format.parseRequest(body as never);
    // A request without a shell tool is an auxiliary request, such as title generation.
    if (!tools.some(({ name }) => name in SHELL_TOOLS)) return respond({ text: 'Title' });

    this.conversations.push(joinEntryText(entries.filter((entry) => !entry.isFromModel)));
    const newInput = joinEntryText(entries.slice(entries.findLastIndex((entry) => entry.isFromModel) + 1));
    this.newInputs.push(newInput);
    const trigger = [...this.requestsByTrigger].find(
      ([text, matchedRequest]) => !matchedRequest && newInput.includes(text),
    )?.[0];
    if (trigger === undefined) respond({ text: 'Noted.' });
    else this.requestsByTrigger.set(trigger, { newInput, tools, respond });
  }
}
