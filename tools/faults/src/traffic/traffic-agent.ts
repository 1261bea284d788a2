import { setTimeout as sleep } from 'node:timers/promises';
import { HANDLE, SECOND, SYSTEM_ADDRESS } from '@arda/domain';
import { maintainConnection, type DaemonClient } from '@arda/home';
import type { Arrival, Notice, Send } from '@arda/testing';
import type { PrintRequest, VerbReply } from '@arda/verbs';
import { getMonotonicTime } from '../clock';
import type { SeededRandom } from '../random';
import { createBody, parseHandleId, parseLabel, parseNotices } from './bodies';
import { ROOM, type AgentCommand, type AgentReport } from './agent-protocol';

interface VerbResponse {
  readonly id?: string;
  readonly status?: Send['reportedStatus'];
  readonly local_only?: boolean;
  readonly error?: { readonly reason: string };
}

type PlannedSend = Pick<Send, 'kind' | 'address' | 'taskLabel'> & { readonly taskId?: string };

const PANE_SEND_INTERVAL_MS = 2 * SECOND;
const MIN_BURST_WINDOW = 20;
const VERB_BY_KIND = {
  note: 'send',
  post: 'send',
  task: 'task',
  ack: 'ack',
  result: 'result',
  reject: 'reject',
};
/** The start of the stop note that a requester's cancel causes. No program sent it, so it has no label. */
const STOP_NOTE_PREFIX = 'Please stop work on task ';

/** An agent that sends in bursts, answers its tasks and follows its inbox, through its daemon's socket. */
export class TrafficAgent {
  private daemon: DaemonClient | undefined;
  private handle = '';
  private addresses: NonNullable<AgentCommand['addresses']> = { sameOwner: [], panes: [], otherOwners: [] };
  private maxBurstSize = 0;
  /**
   * Limits the next burst. It halves while the mesh does not keep up. At a fixed rate, a slow machine's spools would
   * grow until every name in them had passed on, and the run would test little but refusals.
   */
  private burstWindow = Infinity;
  private sendCount = 0;
  private lastPaneSendAt = 0;
  private readonly pendingFollowUps: PlannedSend[] = [];
  private readonly unreportedSends = new Map<string, Send>();

  constructor(
    private readonly label: string,
    private name: string,
    private readonly random: SeededRandom,
    private readonly sendReport: (report: AgentReport) => Promise<void>,
  ) {}

  async run(): Promise<never> {
    const methods = { print: (params: unknown) => this.handlePrint(params as PrintRequest) };
    const onConnect = (daemon: DaemonClient): Promise<void> => this.registerAgent(daemon);
    void maintainConnection(process.env, { methods, onConnect }, new AbortController().signal);
    for (;;) {
      if (this.maxBurstSize > 0) await this.sendBurst();
      else await this.sendReport({ isIdle: true }).then(() => sleep(100));
    }
  }

  async executeCommand({ addresses, maxBurstSize, nameToClaim, shouldExit }: AgentCommand): Promise<void> {
    this.addresses = addresses ?? this.addresses;
    this.maxBurstSize = maxBurstSize ?? this.maxBurstSize;
    if (nameToClaim) {
      const response = await this.callVerb('claim', { name: nameToClaim });
      const isClaimed = response !== undefined && !response.error;
      if (isClaimed) this.name = nameToClaim;
      await this.sendReport({ isClaimed });
    }
    if (!shouldExit) return;
    this.daemon?.close();
    await this.reportSends();
    process.exit();
  }

  private async registerAgent(daemon: DaemonClient): Promise<void> {
    const register = (name: string): Promise<{ handle: string }> =>
      daemon.control('register', { name, cwd: '/', title: this.label });
    // In a restored store, another agent may have this name.
    const handle = parseHandleId((await register(this.name).catch(() => register(this.label))).handle);
    const isNew = handle !== this.handle;
    [this.daemon, this.handle] = [daemon, handle];
    daemon.onClose(() => (this.daemon = undefined));
    daemon.request('verb', { verb: 'inbox', input: { follow: true }, json: true }).catch(() => undefined);
    await this.sendReport({ registered: { handle } });
    if (isNew) void this.joinRoom(handle);
  }

  private async joinRoom(handle: string): Promise<void> {
    while ((await this.callVerb('room join', { room: ROOM }))?.error) await sleep(200);
    await this.sendReport({ joinedHandle: handle });
  }

  /**
   * Calls `verb`, retrying across daemon restarts. Returns `undefined` if the agent's handle changes, since
   * idempotency keys are per handle.
   */
  private async callVerb(verb: string, input: object): Promise<VerbResponse | undefined> {
    for (const { handle } = this; this.handle === handle; await sleep(20)) {
      const reply = await this.daemon?.request('verb', { verb, input, json: true }).catch(() => undefined);
      if (reply) return (reply as VerbReply).json;
    }
  }

  /** Reports the printed messages to the runner, and only then confirms them to the daemon. */
  private async handlePrint({ text }: PrintRequest): Promise<true> {
    const [arrivals, notices]: [Arrival[], Notice[]] = [[], []];
    const at = getMonotonicTime();
    for (const line of text.trimEnd().split('\n')) {
      const { id, type, from, body } = JSON.parse(line) as Record<'id' | 'type' | 'from' | 'body', string>;
      if (from === SYSTEM_ADDRESS) notices.push(...parseNotices(body, this.label));
      else if (!body.startsWith(STOP_NOTE_PREFIX))
        arrivals.push({
          label: parseLabel(body),
          receiver: this.label,
          receiverHandle: this.handle,
          from: parseHandleId(from),
          at,
        });
      if (type === 'task_request')
        this.pendingFollowUps.push({
          kind: 'ack',
          address: parseHandleId(from),
          taskId: id,
          taskLabel: parseLabel(body),
        });
    }
    await this.sendReport({ arrivals, notices });
    return true;
  }

  private planBurst(): PlannedSend[] {
    const { random, addresses } = this;
    const receivers = [
      random.pick(addresses.sameOwner),
      random.pick(addresses.sameOwner),
      random.pick(addresses.sameOwner),
    ];
    this.burstWindow = Math.min(this.maxBurstSize, Math.max(MIN_BURST_WINDOW, this.burstWindow));
    const plannedSends = Array.from({ length: random.nextInteger(1, this.burstWindow) }, (): PlannedSend => {
      if (random.isOneIn(200)) return { kind: 'post', address: ROOM };
      if (random.isOneIn(50))
        return { kind: random.isOneIn(3) ? 'task' : 'note', address: random.pick(addresses.otherOwners) };
      return { kind: random.isOneIn(100) ? 'task' : 'note', address: random.pick(receivers) };
    });
    if (addresses.panes.length === 0 || getMonotonicTime() - this.lastPaneSendAt < PANE_SEND_INTERVAL_MS)
      return [...this.pendingFollowUps.splice(0), ...plannedSends];
    this.lastPaneSendAt = getMonotonicTime();
    return [
      { kind: 'note', address: random.pick(addresses.panes) },
      ...this.pendingFollowUps.splice(0),
      ...plannedSends,
    ];
  }

  /**
   * Sends one burst concurrently. Only the last send waits for its delivery status, which throttles the
   * sender.
   */
  private async sendBurst(): Promise<void> {
    const plannedSends = this.planBurst();
    const sends = await Promise.all(
      plannedSends.map((plannedSend, index) =>
        this.send(plannedSend, index === plannedSends.length - 1 ? '1s' : '0'),
      ),
    );
    const noteToCancel = this.random.isOneIn(10) && sends.find(({ kind, id }) => kind === 'note' && id);
    if (noteToCancel) await this.cancelSend(noteToCancel);
    const taskToCancel = this.random.isOneIn(10) && sends.find(({ kind, id }) => kind === 'task' && id);
    if (taskToCancel) await this.cancelSend(taskToCancel);
    await this.reportSends();
    const { reportedStatus, errorReason } = sends.at(-1) ?? {};
    const isBacklogged = reportedStatus === 'spooled' || errorReason === 'SPOOL_FULL';
    this.burstWindow = Math.ceil(this.burstWindow * (isBacklogged ? 0.5 : 2));
    if (reportedStatus !== 'delivered') await sleep(isBacklogged ? 2 * SECOND : 100);
  }

  private async send({ kind, address, taskId, taskLabel }: PlannedSend, wait: string): Promise<Send> {
    const label = `${this.label}.${++this.sendCount}`;
    const pendingSend: Send = {
      label,
      sender: this.label,
      kind,
      address,
      taskLabel,
      sentAt: getMonotonicTime(),
    };
    this.unreportedSends.set(label, pendingSend);
    const response = await this.callVerb(VERB_BY_KIND[kind], {
      address: HANDLE.test(address) ? `@agent.${address}` : address,
      [kind === 'note' ? 're' : 'id']: taskId,
      ...{ text: createBody(label), key: label, wait },
    });
    if (!response || response.error?.reason === 'UNAVAILABLE') return pendingSend;
    const { id, status = 'refused', error } = response;
    const send: Send = {
      ...pendingSend,
      respondedAt: getMonotonicTime(),
      reportedStatus: status,
      id,
      errorReason: error?.reason,
      isLocal: response.local_only,
    };
    this.unreportedSends.set(label, send);
    if (kind === 'task' || kind === 'ack')
      this.planFollowUps({ kind, address, taskId: taskId ?? id, taskLabel: taskLabel ?? label });
    return send;
  }

  /** After a request or an ack, queues a thread note for some tasks. After an ack, queues an answer for most. */
  private planFollowUps(sent: PlannedSend): void {
    if (sent.taskId === undefined) return;
    if (this.random.isOneIn(3)) this.pendingFollowUps.push({ ...sent, kind: 'note' });
    // A task with no answer must expire.
    if (sent.kind === 'ack' && !this.random.isOneIn(8))
      this.pendingFollowUps.push({ ...sent, kind: this.random.isOneIn(8) ? 'reject' : 'result' });
  }

  private async cancelSend(send: Send): Promise<void> {
    this.unreportedSends.set(send.label, { ...send, isCancelled: true });
    const { id, status } =
      (await this.callVerb('cancel', {
        id: send.id,
        force: send.kind === 'task' && this.random.isOneIn(2),
      })) ?? {};
    if (id && status === 'recalled') await this.sendReport({ notices: [{ agent: this.label, id, status }] });
  }

  private reportSends(): Promise<void> {
    const sends = [...this.unreportedSends.values()];
    this.unreportedSends.clear();
    return this.sendReport({ sends });
  }
}
