import { roster } from '@arda/proto';
import { ReplicatedCache } from '@arda/redis';
import { compareByKey } from '@arda/service-runtime';
import * as keys from './store/keys';
import type { AgentRecord, RosterChange, HostRecord, ToolRecord } from './store/records';
import type { RosterStore } from './store/roster-store';

export interface CachedAgent extends AgentRecord {
  readonly handle: string;
  readonly sortKey: string;
}

/** A host and its agents. `summary` caches their order and status counts until the next `update`. */
export class CachedHost {
  readonly agents = new Map<string, CachedAgent>();
  reportedAt: number | undefined;
  private derived: { sorted: CachedAgent[]; counts: Map<roster.AgentStatus, number> } | undefined;

  constructor(public record: HostRecord) {}

  getAgentStatus(agent: CachedAgent): roster.AgentStatus {
    return this.record.offlineSince === undefined ? agent.state.status : roster.AgentStatus.OFFLINE;
  }

  get summary(): NonNullable<CachedHost['derived']> {
    if (!this.derived) {
      const counts = new Map<roster.AgentStatus, number>();
      for (const agent of this.agents.values())
        counts.set(this.getAgentStatus(agent), (counts.get(this.getAgentStatus(agent)) ?? 0) + 1);
      this.derived = {
        sorted: [...this.agents.values()].sort(compareByKey(({ sortKey }) => sortKey)),
        counts,
      };
    }
    return this.derived;
  }

  update(record: HostRecord, agents: Iterable<readonly [string, AgentRecord | undefined]>): void {
    this.record = record;
    this.derived = undefined;
    for (const [handle, agent] of agents) {
      if (agent)
        this.agents.set(handle, { handle, sortKey: `${agent.state.name || '~'} ${handle}`, ...agent });
      else this.agents.delete(handle);
    }
  }
}

/** In-memory cache of the roster, updated from the change log, so that a list request costs one Redis read. */
export class RosterView extends ReplicatedCache<RosterChange> {
  readonly hosts = new Map<string, CachedHost>();
  /** The number of agents with each status, over all hosts. */
  readonly counts = new Map<roster.AgentStatus, number>();
  private sorted: CachedHost[] | undefined;
  private tools = new Map<string, ToolRecord>();
  private sortedTools: ToolRecord[] | undefined;

  constructor(private readonly store: RosterStore) {
    super(store.changes);
  }

  get hostsByName(): readonly CachedHost[] {
    return (this.sorted ??= [...this.hosts.values()].sort(compareByKey(({ record }) => record.name)));
  }

  get toolsByName(): readonly ToolRecord[] {
    return (this.sortedTools ??= [...this.tools.values()].sort(compareByKey(({ name }) => name)));
  }

  private async reloadTools(names: readonly string[]): Promise<void> {
    const records = await this.store.redis.getMany(keys.toolDescriptions, names);
    for (const name of names) this.tools.delete(name);
    for (const record of records) if (record) this.tools.set(record.name, record);
    this.sortedTools = undefined;
  }

  private updateCounts(host: CachedHost | undefined, sign: 1 | -1): void {
    for (const [status, each] of host?.summary.counts ?? []) {
      const total = (this.counts.get(status) ?? 0) + sign * each;
      if (total === 0) this.counts.delete(status);
      else this.counts.set(status, total);
    }
  }

  protected async reload(): Promise<void> {
    const { redis } = this.store;
    const [records, reportTimes] = await Promise.all([
      redis.getAll(keys.hosts),
      redis.getAll(keys.reportTimes),
    ]);
    const hosts = await Promise.all(
      [...records.values()].map(async (record) => {
        const host = new CachedHost(record);
        host.update(record, await redis.getAll(keys.getAgentsTable(record.id)));
        host.reportedAt = reportTimes.get(record.id);
        return host;
      }),
    );
    this.tools = await redis.getAll(keys.toolDescriptions);
    this.sortedTools = undefined;
    this.hosts.clear();
    this.counts.clear();
    for (const host of hosts) {
      this.hosts.set(host.record.id, host);
      this.updateCounts(host, 1);
    }
    this.sorted = undefined;
  }

  protected async apply(changes: readonly RosterChange[]): Promise<void> {
    const { redis } = this.store;
    const toolNames = changes.flatMap((change) => ('reported' in change && change.toolName) || []);
    if (toolNames.length > 0) await this.reloadTools(toolNames);
    const changedHandles = new Map<string, Set<string>>();
    const reported = new Set<string>();
    for (const change of changes) {
      for (const hostId of 'reported' in change ? change.reported : [change.hostId]) reported.add(hostId);
      if ('hostId' in change)
        changedHandles.set(
          change.hostId,
          new Set([...(changedHandles.get(change.hostId) ?? []), ...change.handles]),
        );
    }
    const [records, agentLists, reportTimes] = await Promise.all([
      redis.getMany(keys.hosts, [...changedHandles.keys()]),
      Promise.all(
        [...changedHandles].map(([hostId, handles]) =>
          redis.getMany(keys.getAgentsTable(hostId), [...handles]),
        ),
      ),
      redis.getMany(keys.reportTimes, [...reported]),
    ]);
    [...changedHandles].forEach(([hostId, handles], index) => {
      const record = records[index];
      if (!record || !this.hosts.has(hostId)) this.sorted = undefined;
      this.updateCounts(this.hosts.get(hostId), -1);
      if (!record) return void this.hosts.delete(hostId);
      const host = this.hosts.get(hostId) ?? new CachedHost(record);
      host.update(
        record,
        [...handles].map((handle, handleIndex) => [handle, agentLists[index]?.[handleIndex]] as const),
      );
      this.hosts.set(hostId, host);
      this.updateCounts(host, 1);
    });
    [...reported].forEach((hostId, index) => {
      const host = this.hosts.get(hostId);
      if (host) host.reportedAt = reportTimes[index];
    });
  }
}
