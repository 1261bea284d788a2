import { formatHandle, toKindLabel } from '@arda/domain';
import { roster, parseEnumName, getEnumName, listEnumNames } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { createMeshAction } from '../operator/mesh-action';
import { createOwnerFilterOption } from '../operator/options';
import { fetchItems, createLimitOption } from '../operator/paging';
import { defineView, createListReport, formatRelativeTime } from '../operator/view';
import type { CommandReport } from '../terminal/report';

const agentView = defineView({
  listKey: 'agents',
  toJson: (agent: roster.Agent) => ({
    address: agent.address,
    name: agent.name,
    host: agent.host,
    handle: formatHandle({ name: agent.name || toKindLabel(agent.kind), handle: agent.handle }),
    owner: agent.owner,
    kind: agent.kind,
    status: getEnumName(roster.AgentStatus, agent.status),
    named_by: getEnumName(roster.NamedBy, agent.namedBy),
    session: agent.session,
    pane_id: agent.paneId,
    title: agent.title,
    cwd: agent.cwd,
    repository: agent.repository,
    branch: agent.branch,
    role: agent.description?.role,
    tools: agent.description?.tools,
    model: agent.description?.model,
    reported_at: agent.reportedAt,
  }),
  columns: {
    Address: ({ address }) => address,
    Harness: ({ kind }) => kind,
    Status: ({ status }) => status,
    Named: (agent) => agent.named_by,
    Role: ({ role }) => role,
    Title: ({ title }) => title,
    Updated: (agent) => formatRelativeTime(agent.reported_at),
  },
  truncatableColumns: ['Role', 'Title'],
  emptyText: 'No agent matches. `ardactl setup` connects the harnesses on a host.',
});

async function listAgents(
  mesh: Connection,
  searchTerms: string[],
  { host, owner, status, limit }: { host?: string; owner?: string; status?: string; limit: number },
): Promise<CommandReport> {
  const requestedStatus = parseEnumName(roster.AgentStatus, status ?? '');
  const filter = { host, owner, words: searchTerms, statuses: requestedStatus ? [requestedStatus] : [] };
  return createListReport(
    agentView,
    await fetchItems((page) => mesh.roster.listAgents({ ...page, ...filter }), 'agents', limit),
  );
}

export function registerCommand(program: Command): void {
  const agents = defineCommand(program, 'agents', {
    summary: "List the mesh's agents.",
    examples: ['ardactl agents'],
  });
  defineCommand(agents, 'list [words...]', {
    summary: 'List the agents in which all these words occur.',
    examples: ['ardactl agents list --status blocked', 'ardactl agents list --host titan review'],
    isDefault: true,
  })
    .option('--host <place>', 'only on this host, or HOST.SESSION')
    .addOption(
      new Option('--status <status>', 'only with this status').choices(listEnumNames(roster.AgentStatus)),
    )
    .addOption(createOwnerFilterOption())
    .addOption(createLimitOption())
    .action(createMeshAction(listAgents));
}
