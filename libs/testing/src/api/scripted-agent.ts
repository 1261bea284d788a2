import { formatHandle } from '@arda/domain';
import {
  DeliveryStatus,
  Hold,
  MessageType,
  messaging,
  type Message,
  type delivery,
  type roster,
} from '@arda/proto';
import type { Connection } from '@arda/sdk';

/** What an agent needs of its host. */
interface AgentHost {
  readonly api: Connection;
  readonly agents: Set<unknown>;
  report(): Promise<void>;
  sendAttachRequest(request: { readiness: Partial<delivery.Readiness>[] }): Promise<void>;
}

/** An agent of a `ScriptedHost`. By default the agent accepts every push immediately and reports it as delivered. */
export class HostedAgent<Host extends AgentHost> {
  handle = '';
  address = '';
  readonly messages: Message[] = [];
  /** The status reported for each pushed message. If undefined, messages stay unacknowledged. */
  outcome: DeliveryStatus | undefined = DeliveryStatus.DELIVERED;
  onMessages = (messages: Message[]): void => void this.messages.push(...messages);
  private hold = Hold.UNSPECIFIED;

  constructor(
    readonly host: Host,
    readonly reported: Partial<roster.ReportedAgent>,
  ) {}

  get handleAddress(): string {
    return formatHandle({ name: this.reported.name || 'agent', handle: this.handle });
  }

  get bodies(): string[] {
    return this.messages.map(({ body }) => body);
  }

  get notices(): Message[] {
    return this.messages.filter(({ from }) => from?.address === '@arda');
  }

  get readiness(): Partial<delivery.Readiness> {
    return { handle: this.handle, hold: this.hold, maxMessages: 1000 };
  }

  /** Passes `messages` to `onMessages`, and returns the outcomes and readiness for `ScriptedHost` to send. */
  handlePush(messages: Message[]): {
    outcomes: Partial<delivery.Outcome>[];
    readiness: Partial<delivery.Readiness>;
  } {
    this.onMessages(messages);
    const { outcome: status, handle } = this;
    return {
      outcomes: status === undefined ? [] : messages.map(({ id }) => ({ messageId: id, handle, status })),
      readiness: this.readiness,
    };
  }

  pause(hold = Hold.AGENT_BUSY): Promise<void> {
    this.hold = hold;
    return this.host.sendAttachRequest({ readiness: [this.readiness] });
  }

  resume(): Promise<void> {
    return this.pause(Hold.UNSPECIFIED);
  }

  leave(): Promise<void> {
    this.host.agents.delete(this);
    return this.host.report().then(() => this.pause(Hold.AGENT_GONE));
  }

  async send(to: string, body: string, draft: Partial<messaging.Draft> = {}): Promise<messaging.Acceptance> {
    const { acceptance } = await this.host.api.messaging.sendMessage({
      draft: { agent: this.handle, to, body, ...draft },
    });
    return messaging.Acceptance.create(acceptance);
  }

  sendTask(to: string, body: string, draft: Partial<messaging.Draft> = {}): Promise<messaging.Acceptance> {
    return this.send(to, body, { type: MessageType.TASK_REQUEST, ...draft });
  }

  answer(type: MessageType, re: string, body = 'answer'): Promise<messaging.Acceptance> {
    return this.send('', body, { type, re });
  }

  cancel(id: string, request: Partial<messaging.CancelRequest> = {}): Promise<messaging.CancelResponse> {
    return this.host.api.messaging.cancel({ agent: this.handle, id, ...request });
  }

  getStatus(id: string): Promise<messaging.GetMessageResponse> {
    return this.host.api.messaging.getMessage({ agent: this.handle, id, withBody: true });
  }
}
