import { SECOND } from '@arda/domain';
import type { roster } from '@arda/proto';
import type { MeshLink } from './mesh-link';

const COUNT_TIMEOUT_MS = SECOND;
const MAX_COUNT_AGE_MS = SECOND;

type ListedAgent = Pick<roster.Agent, 'handle' | 'hostId'>;

/** By handle, the number of open tasks assigned to an agent. An agent is absent if the mesh did not answer. */
export type OpenTaskCounts = ReadonlyMap<string, number>;

/** Counts the open tasks of the agents in a listing. */
export class OpenTaskCounter {
  private lastListedAgents: readonly ListedAgent[] = [];
  /** The counts for an earlier listing, and the value of `performance.now()` at which they were requested. */
  private cache: { readonly counts: Promise<OpenTaskCounts>; readonly requestedAt: number } | undefined;

  constructor(private readonly link: MeshLink) {}

  /** Discards the cached counts, so that a listing shows the effect of this host's latest verb. */
  invalidate(): void {
    this.cache = undefined;
  }

  /**
   * Returns the counts for the agents of `listing`, at most `MAX_COUNT_AGE_MS` old. A listing usually repeats the
   * previous one, whose agents are therefore counted while `listing` is pending, which saves a round trip.
   */
  async countTasks(listing: Promise<readonly ListedAgent[]>): Promise<OpenTaskCounts> {
    const requestedAt = performance.now();
    if (!this.cache || requestedAt - this.cache.requestedAt > MAX_COUNT_AGE_MS)
      this.cache = { counts: this.fetchCounts(this.lastListedAgents), requestedAt };
    const [agents, expectedCounts] = await Promise.all([listing, this.cache.counts]);
    this.lastListedAgents = agents;
    const otherAgents = agents.filter(({ handle }) => !expectedCounts.has(handle));
    return new Map([...expectedCounts, ...(await this.fetchCounts(otherAgents))]);
  }

  private async fetchCounts(listedAgents: readonly ListedAgent[]): Promise<OpenTaskCounts> {
    if (listedAgents.length === 0 || this.link.isUnreachable) return new Map();
    const agents = listedAgents.map(({ handle, hostId }) => ({ handle, hostId }));
    const { counts } = await this.link.mesh.messaging
      .countOpenTasks({ agents }, { signal: AbortSignal.timeout(COUNT_TIMEOUT_MS) })
      .catch(() => ({ counts: [] }));
    return new Map(counts.map((count, index) => [agents[index]?.handle ?? '', count]));
  }
}
