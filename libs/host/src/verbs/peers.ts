import { API_HOST, ArdaError, hasReason, quote, toSafeLine, LIMITS, parseHostQualifier } from '@arda/domain';
import { roster, parseEnumName, getEnumName, listEnumNames } from '@arda/proto';
import { formatVerbCall } from '@arda/verbs';
import { EMPTY_DESCRIPTION, formatHandleAddress } from '../identity/agent';
import { createReply, formatCount, markLocalOnly, type VerbHandlers, type VerbContext } from './context';
import { formatDescriptionLines } from './self';

const PAGE_SIZE = { text: 30, json: 100 };
const EMPTY_ROSTER_MESSAGE =
  'No agent is in the mesh yet. Start a coding agent after `ardactl setup`, or a program with `ardactl run`.';

function parseStatusFilter(statusName: string | undefined): roster.AgentStatus[] {
  if (statusName === undefined) return [];
  const status = parseEnumName(roster.AgentStatus, statusName);
  if (status !== undefined) return [status];
  throw new ArdaError(
    'USAGE',
    `${quote(statusName)} is not a status. Use one of ${listEnumNames(roster.AgentStatus).join(', ')}.`,
  );
}

function toAgentJson(agent: roster.Agent, openTaskCount: number | undefined): object {
  const { address, name, host, kind, status, namedBy, paneId, title, cwd, description } = agent;
  return {
    address,
    name,
    host,
    handle: formatHandleAddress(agent),
    kind,
    status: getEnumName(roster.AgentStatus, status),
    named_by: getEnumName(roster.NamedBy, namedBy),
    pane_id: paneId,
    title,
    cwd,
    repository: agent.repository ?? '',
    branch: agent.branch ?? '',
    open_tasks: openTaskCount ?? null,
    ...(description ?? EMPTY_DESCRIPTION),
  };
}

function formatAgentLines(agent: roster.Agent, isCaller: boolean, openTaskCount = 0): string[] {
  const { address, kind, host, status, cwd, repository = '', branch, title, description } = agent;
  const cells = [
    `${address}${isCaller ? ' (you)' : ''}`,
    kind,
    host !== API_HOST && getEnumName(roster.AgentStatus, status),
    openTaskCount > 0 && formatCount(openTaskCount, 'open task'),
    toSafeLine(cwd, 100),
    toSafeLine(repository, 100) + (branch ? ` on ${toSafeLine(branch, 100)}` : ''),
    title && quote(title),
  ];
  const descriptionText = formatDescriptionLines(description ?? EMPTY_DESCRIPTION).join('; ');
  return [cells.filter(Boolean).join('  '), ...(descriptionText ? [`  says ${descriptionText}`] : [])];
}

/** Returns the agents of this host that match `filter`, as the roster would list them. */
function listLocalAgents(
  { directory, reporter, enrolment }: VerbContext,
  filter: Pick<roster.ListAgentsRequest, 'host' | 'statuses' | 'words' | 'pageSize'>,
): Pick<roster.ListAgentsResponse, 'agents' | 'tools' | 'total'> {
  const { host = enrolment.host, session } = filter.host === '' ? {} : parseHostQualifier(filter.host);
  const matchesFilter = (agent: roster.Agent): boolean => {
    const { address, kind, paneId, title, cwd, description = EMPTY_DESCRIPTION } = agent;
    const searchText = [
      address,
      kind,
      paneId,
      title,
      cwd,
      agent.repository,
      agent.branch,
      description.role,
      description.tools,
      description.model,
    ]
      .join('\n')
      .toLowerCase();
    return (
      host === agent.host &&
      (session === undefined || session === agent.session.toLowerCase()) &&
      (filter.statuses.length === 0 || filter.statuses.includes(agent.status)) &&
      filter.words.every((word) => searchText.includes(word.toLowerCase()))
    );
  };
  const agents = directory
    .listPresent()
    .map((agent) => {
      const reported = reporter.getReportedAgent(agent);
      return roster.Agent.create({
        ...reported,
        title: toSafeLine(reported.title, LIMITS.titleCharacters),
        cwd: toSafeLine(reported.cwd, LIMITS.cwdCharacters),
        repository: toSafeLine(reported.repository ?? '', LIMITS.titleCharacters),
        branch: toSafeLine(reported.branch ?? '', LIMITS.titleCharacters),
        handle: agent.handle,
        address: reporter.getAddress(agent),
        host: enrolment.host,
      });
    })
    .filter(matchesFilter)
    .sort((a, b) => a.address.localeCompare(b.address));
  return { agents: agents.slice(0, filter.pageSize), tools: [], total: agents.length };
}

export const PEER_HANDLERS: VerbHandlers<'peers'> = {
  async peers(context, { host = '', status, words = '' }) {
    const statuses = parseStatusFilter(status);
    // A caller that is not an agent may also list peers.
    const caller = await context.identifyCaller().catch((error: unknown) => {
      if (!hasReason(error, 'NOT_AN_AGENT')) throw error;
    });
    const filter = {
      host,
      statuses,
      withTools: true,
      words: words.split(/\s+/).filter(Boolean),
      pageSize: context.json ? PAGE_SIZE.json : PAGE_SIZE.text,
    };
    await context.reporter.waitUntilPublished();
    const isOffline = context.link.isDown('Report');
    const listing = isOffline
      ? Promise.resolve(listLocalAgents(context, filter))
      : context.reporter.listAgents(filter);
    const counts = await context.openTaskCounter.countTasks(
      listing.then((page) => [...page.agents, ...page.tools]),
    );
    const { agents, tools, total } = await listing;
    const lines = [...agents, ...tools].flatMap((agent) =>
      formatAgentLines(agent, agent.handle === caller?.handle, counts.get(agent.handle)),
    );
    if (tools.length === filter.pageSize)
      lines.push(
        `These are the first ${tools.length} tools. Search them with: ${formatVerbCall(context.via, 'peers', { host: API_HOST, words: 'WORD' })}`,
      );
    if (lines.length === 0)
      lines.push(
        host || status || words
          ? `No agent matches. See them all with: ${formatVerbCall(context.via, 'peers', {})}`
          : EMPTY_ROSTER_MESSAGE,
      );
    if (total > agents.length) {
      const filteredCall = formatVerbCall(context.via, 'peers', {
        host: 'HOST',
        status: 'idle',
        words: 'WORD',
      });
      lines.push(`These are the first ${agents.length} of ${total}. Narrow the list, as in: ${filteredCall}`);
    }
    const toJson = (agent: roster.Agent): object => toAgentJson(agent, counts.get(agent.handle));
    const reply = createReply(lines, { total, agents: agents.map(toJson), tools: tools.map(toJson) });
    return isOffline
      ? markLocalOnly(reply, 'The mesh is unreachable, so only the agents of this host are listed.')
      : reply;
  },
};
