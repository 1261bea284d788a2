import { ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import { SECOND } from '@arda/domain';
import type { AuditEvent } from '@arda/proto';
import { useCaller } from '../../api/session';
import { useList } from '../../api/use-list';
import { SafeLine } from '../../ui/agent-text';
import { DataTable, defineColumn } from '../../ui/data-table';
import { Chips, FilterTag, getSelectedChip } from '../../ui/filter-bar';
import { OwnerLink } from '../../ui/owner';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { ExactTime } from '../../ui/relative-time';
import { useFilters } from '../../ui/use-filters';

/** A narrow filter scans whole logs, so this page polls less often than the others. */
const POLL_INTERVAL_MS = 15 * SECOND;

/** Each value but the first is an action prefix. */
const CHIPS = [
  { value: 'all', label: 'All' },
  { value: 'host.', label: 'Hosts' },
  { value: 'token.', label: 'Tokens' },
  { value: 'owner.', label: 'Owners' },
  { value: 'message.read', label: 'Bodies read' },
  { value: 'auth.', label: 'Failed authentication' },
] as const;

function EventDetails({ details }: AuditEvent): ReactNode {
  return Object.entries(details).map(([name, value]) => (
    <span key={name} className="event-detail">
      <span className="muted">{name}</span> <SafeLine text={value} />{' '}
    </span>
  ));
}

const COLUMNS = [
  defineColumn<AuditEvent>('Action', ({ action }) => <span className="address">{action}</span>),
  defineColumn<AuditEvent>('Time', ({ at }) => <ExactTime at={at} />),
  defineColumn<AuditEvent>('Actor', ({ actor }) => <SafeLine text={actor} />),
  defineColumn<AuditEvent>('Subject', ({ subject }) => <SafeLine text={subject} />),
  defineColumn<AuditEvent>('Owner', ({ owner }) => <OwnerLink owner={owner} />),
  defineColumn<AuditEvent>('Details', (event) => <EventDetails {...event} />),
];

export function AuditPage(): ReactNode {
  const isAdmin = useCaller().scopes.includes('admin');
  const filters = useFilters();
  const chip = getSelectedChip(CHIPS, filters.get('action'));
  const request = { owner: filters.get('owner'), actionPrefix: chip === CHIPS[0] ? '' : chip.value };
  const list = useList('listAuditEvents', request, { intervalMs: POLL_INTERVAL_MS });
  return (
    <Page
      title="Audit"
      summary={
        isAdmin ? 'Who did what, newest first.' : 'Who did what to the owners that you manage, newest first.'
      }
    >
      <div className="filter-bar">
        <Chips
          label="Action"
          // A failed authentication has no owner, so only an admin sees it.
          chips={CHIPS.filter(({ value }) => isAdmin || value !== 'auth.')}
          selected={chip}
          onSelect={(action) => filters.set({ action })}
        />
        <FilterTag name="owner" label="Owner" />
      </div>
      <DataTable
        name="Audit"
        columns={COLUMNS}
        list={list}
        getRowId={(event) => event.id}
        empty={
          request.owner || request.actionPrefix ? (
            <NoMatch entityName="events" />
          ) : (
            <EmptyState icon={ScrollText} title="Nothing has been recorded">
              Changes to hosts, tokens and rooms appear here.
            </EmptyState>
          )
        }
      />
    </Page>
  );
}
