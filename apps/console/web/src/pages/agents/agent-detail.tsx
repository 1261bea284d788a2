import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { formatHandle, toKindLabel } from '@arda/domain';
import { roster } from '@arda/proto';
import { useCanManage } from '../../api/managed-owners';
import { useCanCall, useSeesAllTraffic } from '../../api/session';
import { useList } from '../../api/use-list';
import { useMesh } from '../../api/use-mesh';
import { Address } from '../../ui/address';
import { SafeLine } from '../../ui/agent-text';
import { Pager } from '../../ui/data-table';
import { DetailPanel, PropertyList, Section } from '../../ui/detail-panel';
import { LoadingState } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { AgentStatus } from '../../ui/status';
import { TaskItem } from '../tasks/task-item';

/** Formats the location of an agent's terminal: its host and, if known, its pane and Herdr session. */
export function formatTerminalLocation({ paneId, session, host }: roster.Agent): string {
  if (paneId === '') return `its terminal on ${host}`;
  return `pane ${paneId}${session && ` of the Herdr session ${session}`} on ${host}`;
}

function OpenTasks({ handle, owner }: { handle: string; owner: string | undefined }): ReactNode {
  const isManaged = useCanManage()(owner);
  const emptyText =
    useSeesAllTraffic() || isManaged
      ? 'It owes nothing, and is owed nothing.'
      : 'It has no open task with this token, which cannot see its other tasks.';
  const { rows, error, pagination, isSearching } = useList('listTasks', {
    partyHandle: handle,
    pageSize: 10,
  });
  if (rows === undefined || isSearching) return <LoadingState error={error} />;
  return (
    <>
      {rows.length === 0 && !pagination.goToNext && <p className="muted">{emptyText}</p>}
      <ul className="items">
        {rows.map((task) => (
          <TaskItem key={task.id} task={task} />
        ))}
      </ul>
      <Pager pagination={pagination} />
    </>
  );
}

function AgentProperties({ agent }: { agent: roster.Agent }): ReactNode {
  const { role, tools, model } = agent.description ?? {};
  return (
    <>
      {agent.status === roster.AgentStatus.BLOCKED && (
        <p className="notice" data-tone="warning">
          It waits at an approval or a question. Answer it in {formatTerminalLocation(agent)}.
        </p>
      )}
      <PropertyList
        properties={{
          Status: <AgentStatus status={agent.status} />,
          Title: <SafeLine text={agent.title} />,
          Directory: agent.cwd && (
            <span className="mono">
              <SafeLine text={agent.cwd} />
            </span>
          ),
          Harness: <SafeLine text={agent.kind} />,
          Handle: (
            <span className="mono">
              {formatHandle({ ...agent, name: agent.name || toKindLabel(agent.kind) })}
            </span>
          ),
          Host: <Link href={`/agents?host=${agent.host}`}>{agent.host}</Link>,
          Owner: agent.owner,
          'Herdr session': agent.session && <SafeLine text={agent.session} />,
          Pane: agent.paneId && <SafeLine text={agent.paneId} />,
          'Last change': <RelativeTime at={agent.changedAt} />,
          'Last report': <RelativeTime at={agent.reportedAt} />,
        }}
      />
      <Section title="Description, in its own words">
        {role || tools || model ? (
          <PropertyList
            properties={{
              Role: <SafeLine text={role} />,
              Tools: <SafeLine text={tools} />,
              Model: <SafeLine text={model} />,
            }}
          />
        ) : (
          <p className="muted">
            It has not described itself. Ask it to run <code>arda describe</code>.
          </p>
        )}
      </Section>
    </>
  );
}

export function AgentDetail({ handle, onClose }: { handle: string; onClose: () => void }): ReactNode {
  const canCall = useCanCall();
  const { data, error } = useMesh('listAgents', { handle });
  const agent = data?.agents[0];
  const partyQuery = new URLSearchParams({ party: handle });
  return (
    <DetailPanel title={agent ? <Address address={agent.address} /> : 'Agent'} onClose={onClose}>
      {data === undefined && <LoadingState error={error} />}
      {data && !agent && (
        <p className="notice">This agent is not in the roster. It returns if its conversation is resumed.</p>
      )}
      {agent && <AgentProperties agent={agent} />}
      {canCall('listTasks') && (
        <Section title="Open tasks">
          <OpenTasks handle={handle} owner={agent?.owner} />
        </Section>
      )}
      <div className="button-row">
        {canCall('listTasks') && (
          <Link className="button" href={`/tasks?state=all&${partyQuery}`}>
            All its tasks
          </Link>
        )}
        {canCall('listDeliveries') && (
          <Link className="button" href={`/deliveries?${partyQuery}`}>
            Its messages
          </Link>
        )}
      </div>
    </DetailPanel>
  );
}
