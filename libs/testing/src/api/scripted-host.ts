import { EventEmitter, once, setMaxListeners } from 'node:events';
import { generateId, generateTokenSecret } from '@arda/domain';
import { roster, toMilliseconds, type DeliveryState, type delivery } from '@arda/proto';
import { Duplex, connect, type Connection } from '@arda/sdk';
import { HostedAgent } from './scripted-agent';

export type ScriptedAgent = HostedAgent<ScriptedHost>;

type AttachRequest = Parameters<typeof delivery.AttachRequest.create>[0] & object;
type ReportRequest = Parameters<typeof roster.ReportRequest.create>[0] & object;

const IDLE_TIMEOUT_MS = 40_000;

/** A fake daemon that tests and benchmarks drive over the gRPC API. Never reconnects automatically. */
export class ScriptedHost implements Disposable {
  readonly agents = new Set<ScriptedAgent>();
  /** The latest receipt of each sent message, by message id. */
  readonly receipts = new Map<string, DeliveryState>();
  storeId = generateId();
  /** The error that ended the streams, if any. */
  failure: unknown;
  private streams:
    | {
        abort: AbortController;
        report: Duplex<ReportRequest, roster.ReportResponse>;
        attach: Duplex<AttachRequest, delivery.AttachResponse>;
      }
    | undefined;
  private readonly responses = new EventEmitter().setMaxListeners(0);
  private sequence = 0;

  constructor(
    readonly id: string,
    readonly name: string,
    readonly token: string,
    readonly api: Connection,
  ) {}

  static async enrol(
    mesh: { readonly address: string; readonly admin: Connection },
    name: string,
    owner = '',
  ): Promise<ScriptedHost> {
    const { code } = await mesh.admin.roster.createInvite({ host: name, owner });
    const token = generateTokenSecret();
    const { host } = await mesh.admin.roster.enroll({ code, token });
    return new ScriptedHost(host?.id ?? '', name, token, connect({ address: mesh.address, token }));
  }

  /** Adds an agent that is listed from the next snapshot on. */
  add(name: string, fields: Partial<roster.ReportedAgent> = {}): ScriptedAgent {
    const agent = new HostedAgent<ScriptedHost>(this, {
      key: generateId(),
      name,
      kind: 'claude',
      status: roster.AgentStatus.IDLE,
      ...fields,
    });
    this.agents.add(agent);
    return agent;
  }

  /** Adds the agent `name`, and resolves once it is listed and ready for messages. */
  async join(name: string, fields: Partial<roster.ReportedAgent> = {}): Promise<ScriptedAgent> {
    const agent = this.add(name, fields);
    if (!this.streams) await this.connect();
    else await this.report().then(() => agent.resume());
    return agent;
  }

  async connect(open: Partial<delivery.Open> = {}): Promise<void> {
    this.disconnect();
    this.failure = undefined;
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    const options = { signal: abort.signal, idleTimeoutMs: IDLE_TIMEOUT_MS };
    const report = new Duplex<ReportRequest, roster.ReportResponse>(
      (...call) => this.api.roster.report(...call),
      { ...options, onIdle: () => undefined },
    );
    const attach: Duplex<AttachRequest, delivery.AttachResponse> = new Duplex(
      (...call) => this.api.delivery.attach(...call),
      { ...options, onIdle: () => attach.send({}) },
    );
    this.streams = { abort, report, attach };
    const fail = (error: unknown): void => {
      if (abort.signal.aborted) return;
      this.failure = error;
      abort.abort(error);
    };
    this.readReports(report).catch(fail);
    await this.report();
    // Attach opens after the first report, so that no keepalive request can precede `open`.
    this.readAttachResponses(attach).catch(fail);
    await this.sendAttachRequest({
      open: { storeId: this.storeId, readsAttachments: true, ...open },
      readiness: [...this.agents].map((agent) => agent.readiness),
    });
  }

  disconnect(): void {
    this.streams?.abort.abort();
    this.streams = undefined;
  }

  /** Sends a snapshot of `agents`, and resolves once roster has applied it. */
  report(): Promise<void> {
    const sequence = ++this.sequence;
    this.streams?.report.send({
      sequence,
      daemonVersion: 'scripted',
      agents: [...this.agents].map(({ reported }) => reported),
    });
    return this.waitForResponse(sequence);
  }

  /** Sends a request on the Attach stream, and resolves once it is stored. */
  sendAttachRequest(request: AttachRequest): Promise<void> {
    const sequence = ++this.sequence;
    this.streams?.attach.send({ ...request, sequence });
    return this.waitForResponse(sequence);
  }

  [Symbol.dispose](): void {
    this.disconnect();
    this.api.close();
  }

  private async waitForResponse(sequence: number): Promise<void> {
    const signal =
      this.streams?.abort.signal ?? AbortSignal.abort(new Error(`${this.name} is not connected.`));
    await once(this.responses, String(sequence), { signal }).catch(() => signal.throwIfAborted());
  }

  private async readReports(stream: AsyncIterable<roster.ReportResponse>): Promise<void> {
    let next: NodeJS.Timeout | undefined;
    try {
      for await (const { sequence, registrations, reportInterval } of stream) {
        const byKey = new Map(registrations.map((registration) => [registration.key, registration]));
        for (const agent of this.agents) Object.assign(agent, byKey.get(agent.reported.key ?? ''));
        this.responses.emit(String(sequence));
        clearTimeout(next);
        if (reportInterval)
          next = setTimeout(() => void this.report().catch(() => undefined), toMilliseconds(reportInterval));
      }
    } finally {
      clearTimeout(next);
    }
  }

  private async readAttachResponses(stream: AsyncIterable<delivery.AttachResponse>): Promise<void> {
    for await (const { sequence, pushes, receipts } of stream) {
      for (const { messageId, state } of receipts) if (state) this.receipts.set(messageId, state);
      const byHandle = new Map(
        pushes.length > 0 ? [...this.agents].map((agent) => [agent.handle, agent]) : [],
      );
      const replies = pushes.flatMap(
        ({ handle, messages }) => byHandle.get(handle)?.handlePush(messages) ?? [],
      );
      if (replies.length > 0) {
        this.streams?.attach.send({
          outcomes: replies.flatMap(({ outcomes }) => outcomes),
          readiness: replies.map(({ readiness }) => readiness),
        });
      }
      this.responses.emit(String(sequence));
    }
  }
}
