import { canListAllOwners, canListOwner, type Caller } from '@arda/auth';
import {
  API_HOST,
  ArdaError,
  LIMITS,
  parseHostQualifier,
  parseOwnerFilter,
  type HostQualifier,
} from '@arda/domain';
import type { roster } from '@arda/proto';
import { getPage } from '@arda/service-runtime';
import type { RosterView, CachedAgent, CachedHost } from './roster-view';
import { getSearchText, toAgent } from './agent-visibility';
import { listTools } from './tool-descriptions';

const MAX_SEARCH_WORDS = 20;

type Counts = ReadonlyMap<roster.AgentStatus, number>;
type AgentPredicate = (host: CachedHost, agent: CachedAgent) => boolean;

function getHostByName(view: RosterView, caller: Caller, { host: name }: HostQualifier): CachedHost {
  const host = view.hostsByName.find(({ record }) => record.name === name);
  if (host && canListOwner(caller, host.record.owner)) return host;
  throw new ArdaError('UNKNOWN_HOST', `No host is named "${name}". Leave the host out to see them all.`);
}

/** @throws ArdaError `LIMIT_EXCEEDED` if `words` or `handles` has too many entries. */
function checkListLimits({ words, handles }: roster.ListAgentsRequest): void {
  if (words.length > MAX_SEARCH_WORDS)
    throw new ArdaError('LIMIT_EXCEEDED', `words may have ${MAX_SEARCH_WORDS} entries; got ${words.length}.`);
  if (handles.length > LIMITS.pageSize)
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `handles may have ${LIMITS.pageSize} entries; got ${handles.length}.`,
    );
}

/** Returns the filter for `words`, `handle`, `handles` and `session`, or undefined if none is set. */
function createSearchPredicate(
  caller: Caller,
  { words, handle, handles }: roster.ListAgentsRequest,
  session?: string,
): AgentPredicate | undefined {
  const handleSet = new Set(handles);
  if (words.length === 0 && handle === '' && handleSet.size === 0 && session === undefined) return undefined;
  const searchWords = words.map((word) => word.toLowerCase());
  return (host, agent) =>
    (handle === '' || agent.handle === handle) &&
    (handleSet.size === 0 || handleSet.has(agent.handle)) &&
    (session === undefined || agent.state.session.toLowerCase() === session) &&
    searchWords.every((word) => getSearchText(caller, host, agent).includes(word));
}

function countMatches(hosts: readonly CachedHost[], matches: AgentPredicate): Counts {
  const counts = new Map<roster.AgentStatus, number>();
  for (const host of hosts) {
    for (const agent of host.summary.sorted)
      if (matches(host, agent))
        counts.set(host.getAgentStatus(agent), (counts.get(host.getAgentStatus(agent)) ?? 0) + 1);
  }
  return counts;
}

function sumCounts(hosts: readonly CachedHost[]): Counts {
  const counts = new Map<roster.AgentStatus, number>();
  for (const host of hosts)
    for (const [status, count] of host.summary.counts) counts.set(status, (counts.get(status) ?? 0) + count);
  return counts;
}

/** Yields `callerHost`, the other hosts of the caller's owner, and then the rest, each with its page token prefix. */
function* orderHosts(
  caller: Caller,
  callerHost: CachedHost | undefined,
  hosts: readonly CachedHost[],
): Generator<[CachedHost, string]> {
  if (callerHost && hosts.includes(callerHost)) yield [callerHost, '0 '];
  for (const host of hosts)
    if (host !== callerHost && host.record.owner === caller.owner) yield [host, `1 ${host.record.name} `];
  for (const host of hosts)
    if (host !== callerHost && host.record.owner !== caller.owner) yield [host, `2 ${host.record.name} `];
}

/** Returns one page of the agents that match `request`. Only a search scans agents beyond that page. */
export function listAgents(
  view: RosterView,
  caller: Caller,
  request: roster.ListAgentsRequest,
): roster.ListAgentsResponse {
  checkListLimits(request);
  const tools = listTools(view, caller, request);
  if (request.withTools && request.host === API_HOST)
    return { agents: [], nextPageToken: '', total: 0, counts: [], tools };
  const hostQualifier = request.host === '' ? undefined : parseHostQualifier(request.host);
  const selectedHost = hostQualifier && getHostByName(view, caller, hostQualifier);
  const ownerFilter = parseOwnerFilter(request.owner);
  const isWholeRoster = !selectedHost && ownerFilter === undefined && canListAllOwners(caller);
  const hosts = isWholeRoster
    ? view.hostsByName
    : (selectedHost ? [selectedHost] : view.hostsByName).filter(
        ({ record: { owner } }) => canListOwner(caller, owner) && (ownerFilter ?? owner) === owner,
      );
  const search = createSearchPredicate(caller, request, hostQualifier?.session);
  const isRequestedStatus = (status: roster.AgentStatus): boolean =>
    request.statuses.length === 0 || request.statuses.includes(status);

  function* listRows(): Generator<{ key: string; host: CachedHost; agent: CachedAgent }> {
    for (const [host, hostKey] of orderHosts(caller, view.hosts.get(caller.id), hosts)) {
      if (`${hostKey}~~` < request.pageToken) continue;
      for (const agent of host.summary.sorted) {
        if (isRequestedStatus(host.getAgentStatus(agent)) && (search?.(host, agent) ?? true))
          yield { key: hostKey + agent.sortKey, host, agent };
      }
    }
  }
  const { items, nextPageToken } = getPage(listRows(), ({ key }) => key, request);
  const counts = [...(search ? countMatches(hosts, search) : isWholeRoster ? view.counts : sumCounts(hosts))];
  return {
    agents: items.map(({ host, agent }) => toAgent(caller, host, agent)),
    tools,
    nextPageToken,
    total: counts.reduce((total, [status, count]) => total + (isRequestedStatus(status) ? count : 0), 0),
    counts: counts.map(([status, count]) => ({ status, count })),
  };
}
