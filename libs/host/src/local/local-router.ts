import { ArdaError, formatHandle, toKindLabel, parseAddress } from '@arda/domain';
import type { Enrolment } from '@arda/home';
import { MessageType, isAnswer, type Party } from '@arda/proto';
import type { AgentDirectory } from '../agents/agent-directory';
import type { Agent } from '../identity/agent';
import { matchesAddress } from '../identity/match-address';
import type { Journal } from '../inbox/journal';
import type { RosterReporter } from '../mesh/roster-reporter';
import type { SendRecord } from '../outbox/send-status';
import type { Spool } from '../outbox/spool';
import type { LocalRoute, MessageFields } from '../outbox/spooled-message';

/** Decides which messages the daemon may deliver itself while the mesh is unreachable. */
export class LocalRouter {
  constructor(
    private readonly spool: Spool,
    private readonly journal: Journal,
    private readonly directory: AgentDirectory,
    private readonly reporter: RosterReporter,
    private readonly enrolment: Enrolment,
    private readonly storeId: string,
  ) {}

  /**
   * Returns the route of a message whose address is certainly local, and whose `re` and `parent` this daemon
   * can verify. Returns undefined if only the mesh can decide.
   *
   * @throws ArdaError SELF_ADDRESSED, or ALREADY_ANSWERED for a second ack or final answer.
   */
  findRoute(sender: Agent, fields: MessageFields): LocalRoute | undefined {
    if (fields.to === '') {
      const requester = this.directory
        .listPresent()
        .find((agent) => agent.key !== sender.key && this.hasValidReferences(sender, agent, fields));
      return requester && this.createRoute(sender, requester);
    }
    const address = parseAddress(fields.to);
    if (address.form === 'name' && !address.hostQualifier) return undefined;
    const receiver = this.findOnlyMatch(fields.to);
    if (!receiver) return undefined;
    // A pane id with no qualifier refers to the sender's own Herdr session.
    const isBarePaneId = address.form === 'pane' && !address.hostQualifier;
    if (isBarePaneId && sender.pane && sender.pane.session !== receiver.pane?.session) return undefined;
    if (receiver.key === sender.key)
      throw new ArdaError(
        'SELF_ADDRESSED',
        `${fields.to} is you. Run \`arda peers\` to see who else is here.`,
      );
    return this.hasValidReferences(sender, receiver, fields) ? this.createRoute(sender, receiver) : undefined;
  }

  /** Returns the present agent that `addressText` matches on this host, unless there are several. */
  findOnlyMatch(addressText: string): Agent | undefined {
    const address = parseAddress(addressText);
    const matches = this.directory
      .listPresent()
      .filter((agent) => matchesAddress(agent, address, this.enrolment.host));
    return matches.length === 1 ? matches[0] : undefined;
  }

  /** Returns the local agent, present or departed, that the message of `record` was resolved to. */
  findReceiver({ id, pinnedTo }: SendRecord): Agent | undefined {
    const route = this.spool.getPending(id)?.message.localRoute;
    if (route) return this.directory.getByKey(route.receiverKey);
    return pinnedTo === undefined ? undefined : this.findOnlyMatch(pinnedTo);
  }

  createRoute(sender: Agent, receiver: Agent): LocalRoute {
    const { storeId } = this;
    return { storeId, receiverKey: receiver.key, from: this.toParty(sender), to: this.toParty(receiver) };
  }

  toParty(agent: Agent): Party {
    const { hostId, owner } = this.enrolment;
    const name = agent.name || toKindLabel(agent.kind);
    return { handle: agent.handle, name, address: this.reporter.getAddress(agent), hostId, owner };
  }

  private hasValidReferences(sender: Agent, receiver: Agent, { type, re, parent }: MessageFields): boolean {
    if (parent !== undefined && !this.hasReceived(sender, parent)) return false;
    if (re === undefined) return true;
    if (!isAnswer(type)) return this.hasReceived(sender, re) || !!this.spool.getRecord(re, sender.key);
    const request = this.spool.getRecord(re, receiver.key);
    if (request?.type !== MessageType.TASK_REQUEST || !this.hasReceived(sender, re)) return false;
    const previous = this.spool
      .listAnswers(re)
      .find((answer) => answer.type !== MessageType.ACK || type === MessageType.ACK);
    if (!previous) return true;
    throw new ArdaError(
      'ALREADY_ANSWERED',
      `Task ${re} already has your answer ${previous.id}. To add to it, send a note: arda send ${formatHandle(this.toParty(receiver))} --re ${re} -- '<text>'`,
    );
  }

  private hasReceived({ handle }: Agent, id: string): boolean {
    return this.journal.findPreviousAttempts({ handle, ids: [id], requeues: {} }).has(id);
  }
}
