import { Mails } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { DeliveryStatus, Hold, MessageType, parseEnumName, listEnumNames, type delivery } from '@arda/proto';
import { useVisibilityClause } from '../../api/managed-owners';
import { useSeesAllTraffic } from '../../api/session';
import { useList } from '../../api/use-list';
import { PartyLink } from '../../ui/address';
import { Reason } from '../../ui/agent-text';
import { DataTable, RowLink, defineColumn } from '../../ui/data-table';
import { Chips, FilterTag, SearchBox, getSelectedChip, type Chip } from '../../ui/filter-bar';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { MessageStatus } from '../../ui/status';
import { useFilters } from '../../ui/use-filters';
import { getEnumLabel, toSentenceCase, formatShortId } from '../../ui/format';
import { DeliveryDetail } from './delivery-detail';
import { PrimaryDeliveryAction, getDeliveryRowId } from './delivery-actions';

const CHIPS: [Chip, ...Chip[]] = [
  { value: 'all', label: 'All' },
  ...listEnumNames(DeliveryStatus).map((value) => ({ value, label: toSentenceCase(value) })),
];

const COLUMNS = [
  defineColumn<delivery.Delivery>('Message', ({ messageId, to, type, room }) => (
    <RowLink searchParams={{ message: messageId, to: to?.handle ?? '' }}>
      <span className="mono row-id">{formatShortId(messageId)}</span>{' '}
      <span className="muted" title={room || undefined}>
        {room ? `#${room.replace(/^#/, '')}` : getEnumLabel(MessageType, type)}
      </span>
    </RowLink>
  )),
  defineColumn<delivery.Delivery>('From', ({ from }) => <PartyLink party={from} />),
  defineColumn<delivery.Delivery>('To', ({ to }) => <PartyLink party={to} />),
  defineColumn<delivery.Delivery>('Status', ({ state }) => <MessageStatus status={state?.status} />),
  defineColumn<delivery.Delivery>('Reason', ({ state }) =>
    state?.hold ? getEnumLabel(Hold, state.hold) : state?.reason && <Reason text={state.reason} />,
  ),
  defineColumn<delivery.Delivery>('Sent', ({ queuedAt }) => <RelativeTime at={queuedAt} />),
  defineColumn<delivery.Delivery>('Actions', (row) => <PrimaryDeliveryAction row={row} />),
];

export function DeliveriesPage(): ReactNode {
  const seesAllTraffic = useSeesAllTraffic();
  const visibilityClause = useVisibilityClause();
  const filters = useFilters();
  const hold = parseEnumName(Hold, filters.get('hold'));
  const chip = getSelectedChip(CHIPS, hold ? 'queued' : filters.get('status'));
  const request = {
    status: parseEnumName(DeliveryStatus, chip.value),
    hold,
    search: filters.get('q').trim(),
    partyHandle: filters.get('party'),
  };
  const selectedMessageId = filters.get('message');
  const list = useList('listDeliveries', request);

  return (
    <Page
      title="Deliveries"
      summary={`${seesAllTraffic ? 'Where every message stands.' : `Only the messages ${visibilityClause}.`} Delivered means that it arrived, not that it was accepted.`}
    >
      <div className="filter-bar">
        <Chips
          label="Status"
          chips={CHIPS}
          selected={chip}
          onSelect={(status) => filters.set({ status, hold: undefined })}
        />
        {chip.value === 'queued' && (
          <select
            aria-label="Hold"
            value={hold ? filters.get('hold') : ''}
            onChange={(event) => filters.set({ status: 'queued', hold: event.target.value })}
          >
            <option value="">Any hold</option>
            {listEnumNames(Hold).map((holdName) => (
              <option key={holdName} value={holdName}>
                {toSentenceCase(holdName)}
              </option>
            ))}
          </select>
        )}
        <FilterTag name="party" label="Agent" />
        <SearchBox label="Search by id or address" />
      </div>
      <DataTable
        name="Deliveries"
        columns={COLUMNS}
        list={list}
        getRowId={getDeliveryRowId}
        empty={
          Object.values(request).some(Boolean) ? (
            <NoMatch entityName="messages" />
          ) : (
            <EmptyState icon={Mails} title="No messages yet">
              Ask one of your <Link href="/agents">agents</Link> to write to another. It does that with{' '}
              <code>arda send</code>.
            </EmptyState>
          )
        }
      />
      {selectedMessageId && (
        <DeliveryDetail
          key={selectedMessageId}
          id={selectedMessageId}
          receiverHandle={filters.get('to')}
          onClose={() => filters.set({ message: undefined, to: undefined })}
        />
      )}
    </Page>
  );
}
