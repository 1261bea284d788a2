import { ARDA_VERSION, LIMITS, SECOND, toKindLabel } from '@arda/domain';
import { roster, toMilliseconds, parseEnumName } from '@arda/proto';
import type { AgentDirectory } from '../agents/agent-directory';
import { CheckoutCache } from '../agents/checkout-cache';
import { ChangeEmitter, coalescePerTick } from '../change-emitter';
import { formatHandleAddress, isPresent, type Agent } from '../identity/agent';
import { getAgentStatus } from '../identity/routes';
import type { DaemonStore } from '../store/store';
import type { MeshLink } from './mesh-link';
import { RosterQueries } from './roster-queries';

const PUBLISH_TIMEOUT_MS = 3 * SECOND;

/** Converts `agent` to its entry in a snapshot. */
function toReportedAgent(agent: Agent, checkouts: CheckoutCache): roster.ReportedAgent {
  // The mesh sanitizes these fields.
  const getDisplayField = (field: 'title' | 'cwd', limit: number): string =>
    (agent.observations.find((observation) => observation[field])?.[field] ?? '').slice(0, limit);
  const cwd = getDisplayField('cwd', LIMITS.cwdCharacters);
  const checkout = isPresent(agent) ? checkouts.getCheckout(cwd) : undefined;
  return {
    key: agent.key,
    name: agent.name,
    namedBy: agent.namedBy === 'user' ? roster.NamedBy.USER : roster.NamedBy.AUTO,
    kind: toKindLabel(agent.kind),
    session: agent.pane?.session ?? '',
    paneId: agent.pane?.paneId ?? '',
    status: parseEnumName(roster.AgentStatus, getAgentStatus(agent)) ?? roster.AgentStatus.UNKNOWN,
    title: getDisplayField('title', LIMITS.titleCharacters),
    cwd,
    repository: checkout?.repository.slice(0, LIMITS.titleCharacters),
    branch: checkout?.branch.slice(0, LIMITS.titleCharacters),
    description: agent.description,
    left: !isPresent(agent),
  };
}

/** Sends the roster a complete snapshot on connecting, on every change and periodically, one at a time. */
export class RosterReporter {
  /** Emitted when the mesh acknowledges a snapshot, and when the stream closes. */
  readonly changes = new ChangeEmitter();
  /** Returns the keys of the agents, present or departed, that have spooled messages. */
  listSpoolingAgentKeys: () => Iterable<string> = () => [];
  private readonly checkouts = new CheckoutCache(() => this.invalidateSnapshot());
  private writeRequest: ((request: roster.ReportRequest) => void) | undefined;
  private queries: RosterQueries | undefined;
  private registrations = new Map<string, roster.Registration>();
  private sequence = 0;
  private isInFlight = false;
  private lastSnapshotJson = '';
  private isReportForced = false;
  private isStale = false;
  private periodicTimer: NodeJS.Timeout | undefined;
  private readonly scheduleReport = coalescePerTick(() => void this.sendSnapshot());

  constructor(
    private readonly link: MeshLink,
    private readonly directory: AgentDirectory,
    private readonly store: DaemonStore,
    private readonly host: string,
  ) {
    directory.changes.addListener(() => this.invalidateSnapshot());
  }

  start(): void {
    this.link.maintainStream<roster.ReportRequest, roster.ReportResponse>('Report', {
      openStream: (requests, options) => this.link.mesh.roster.report(requests, options),
      onOpen: (send) => {
        this.writeRequest = send;
        this.forceReport();
      },
      onResponse: (response) =>
        response.sequence === 0 ? this.queries?.handleResponse(response) : this.handleResponse(response),
      onIdle: () => this.forceReport(),
      onClose: () => {
        this.writeRequest = this.queries = undefined;
        this.isInFlight = false;
        this.registrations.clear();
        this.changes.emit();
      },
    });
  }

  /** Returns whether the last acknowledged snapshot has `agentKey`, which authorizes calls as that agent. */
  isRegistered(agentKey: string): boolean {
    return this.registrations.has(agentKey);
  }

  getAddress(agent: Agent): string {
    const { key, name } = agent;
    const registered = this.registrations.get(key)?.address;
    if (name === '') return registered ?? formatHandleAddress(agent);
    return registered?.startsWith(`${name}@`) ? registered : `${name}@${this.host}`;
  }

  getReportedAgent(agent: Agent): roster.ReportedAgent {
    return toReportedAgent(agent, this.checkouts);
  }

  invalidateSnapshot(): void {
    this.isStale = true;
    this.scheduleReport();
  }

  /** Resolves when the mesh has the current snapshot, the stream is down, or `PUBLISH_TIMEOUT_MS` passes. */
  waitUntilPublished(): Promise<void> {
    const isSettled = (): boolean => this.link.isDown('Report') || (!this.isStale && !this.isInFlight);
    return this.changes.waitUntil(isSettled, this.link.getRequestTimeoutMs(PUBLISH_TIMEOUT_MS));
  }

  /** Returns the agents in the mesh that match `filter`, after publishing the current snapshot. */
  async listAgents(filter: Partial<roster.ListAgentsRequest>): Promise<roster.ListAgentsResponse> {
    await this.waitUntilPublished();
    const query = {
      host: '',
      statuses: [],
      words: [],
      handle: '',
      handles: [],
      pageSize: 0,
      pageToken: '',
      ...filter,
    };
    return (await this.queries?.sendQuery(query)) ?? this.link.mesh.roster.listAgents(query);
  }

  private forceReport(): void {
    this.isReportForced = true;
    this.invalidateSnapshot();
  }

  private async sendSnapshot(): Promise<void> {
    const { writeRequest } = this;
    if (!writeRequest || this.isInFlight || !this.isStale) return;
    this.isStale = false;
    const departed = [...this.listSpoolingAgentKeys()]
      .flatMap((key) => this.directory.getByKey(key) ?? [])
      .filter((agent) => !isPresent(agent));
    const agents = [...this.directory.listPresent(), ...departed].map((agent) =>
      this.getReportedAgent(agent),
    );
    const snapshot = JSON.stringify(agents);
    if (snapshot === this.lastSnapshotJson && !this.isReportForced) return this.changes.emit();
    this.lastSnapshotJson = snapshot;
    this.isReportForced = false;
    this.isInFlight = true;
    // An agent's key must be on disk before the mesh derives a handle from it.
    await this.store.waitForWrites();
    if (this.writeRequest === writeRequest)
      writeRequest({ sequence: ++this.sequence, agents, daemonVersion: ARDA_VERSION });
  }

  private handleResponse({ registrations, reportInterval, takesQueries }: roster.ReportResponse): void {
    if (takesQueries && this.writeRequest) this.queries ??= new RosterQueries(this.writeRequest);
    this.isInFlight = false;
    this.registrations = new Map(registrations.map((registration) => [registration.key, registration]));
    const changedHandles = registrations.filter(
      ({ key, handle }) => this.directory.getByKey(key)?.handle !== handle,
    );
    for (const { key, handle } of changedHandles) this.directory.update(key, { handle });
    if (changedHandles.length > 0) void this.directory.scheduleRefresh();
    clearTimeout(this.periodicTimer);
    if (reportInterval)
      this.periodicTimer = setTimeout(() => this.forceReport(), toMilliseconds(reportInterval)).unref();
    if (this.isStale) this.scheduleReport();
    this.changes.emit();
  }
}
