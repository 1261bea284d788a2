import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { roster } from '@arda/proto';
import { useCanManage } from '../../api/managed-owners';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCanCall } from '../../api/session';
import { useList } from '../../api/use-list';
import { ActionDialog } from '../../ui/actions';
import { SafeLine } from '../../ui/agent-text';
import { DataTable, defineColumn } from '../../ui/data-table';
import { Creator, OwnerFilter, OwnerLink } from '../../ui/owner';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { Status } from '../../ui/status';
import { useFilters } from '../../ui/use-filters';
import { formatCountWithNoun, formatCount } from '../../ui/format';
import { InviteHost } from './invite-host';

function HostState({ host }: { host: roster.Host }): ReactNode {
  if (host.connected) return <Status tone="good">Connected</Status>;
  return <Status tone="absent">{host.reportedAt ? 'Offline' : 'Never connected'}</Status>;
}

function RevokeHost({ host }: { host: roster.Host }): ReactNode {
  if (!useCanManage()(host.owner)) return null;
  return (
    <ActionDialog
      trigger={
        <button className="button" aria-label={`Revoke ${host.name}`}>
          Revoke…
        </button>
      }
      title={`Revoke ${host.name}?`}
      description={`It is cut off at once, with its ${formatCountWithNoun(host.agentCount, 'agent')}. Their open tasks fail, and their waiting mail is not delivered. To return, it needs a new invite.`}
      submitLabel="Revoke"
      destructive
      action={() => mutateMesh('revokeHost', { host: host.name, expectedId: host.id })}
      success={`${host.name} is revoked.`}
    />
  );
}

const COLUMNS = [
  defineColumn<roster.Host>('Host', ({ name, shortLived }) => (
    <>
      <Link className="plain-link row-link address" href={`/agents?host=${name}`} title={name}>
        {name}
      </Link>{' '}
      {shortLived && <span className="tag">Short-lived</span>}
    </>
  )),
  defineColumn<roster.Host>('State', (host) => <HostState host={host} />),
  defineColumn<roster.Host>('Owner', ({ owner }) => <OwnerLink owner={owner} />),
  defineColumn<roster.Host>('Creator', (host) => <Creator {...host} />),
  defineColumn<roster.Host>('Agents', ({ agentCount }) => formatCount(agentCount)),
  defineColumn<roster.Host>('Version', ({ daemonVersion }) => <SafeLine text={daemonVersion} />),
  defineColumn<roster.Host>('Last report', ({ reportedAt }) => <RelativeTime at={reportedAt} />),
  defineColumn<roster.Host>('Actions', (host) => <RevokeHost host={host} />),
];

export function HostsPage(): ReactNode {
  const canInvite = useCanCall()('createInvite');
  const owner = useFilters().get('owner');
  const list = useList('listHosts', { owner });
  const { total, connected = 0 } = list.response ?? {};
  return (
    <Page
      title="Hosts"
      summary={
        total
          ? `${formatCount(connected)} of ${formatCountWithNoun(total, 'host')} connected.`
          : 'The machines that are enrolled in the mesh.'
      }
      actions={canInvite && <InviteHost />}
    >
      <OwnerFilter />
      <DataTable
        name="Hosts"
        columns={COLUMNS}
        list={list}
        getRowId={(host) => host.id}
        empty={
          owner ? (
            <NoMatch entityName="hosts" />
          ) : (
            <EmptyState icon={Server} title="No hosts yet">
              {canInvite ? 'Invite a host' : 'Ask an admin for an invite'}, then run{' '}
              <code>ardactl enroll</code> with the invite on that machine.
            </EmptyState>
          )
        }
      />
    </Page>
  );
}
