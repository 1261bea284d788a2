import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { SECOND, hasReason } from '@arda/domain';
import { Hold, MessageType, type delivery } from '@arda/proto';
import { useMesh } from '../../api/use-mesh';
import { PartyLink } from '../../ui/address';
import { MessageBody, Reason } from '../../ui/agent-text';
import { AttachmentList } from '../../ui/attachment-list';
import { DetailPanel, PropertyList, Section } from '../../ui/detail-panel';
import { LoadingState } from '../../ui/placeholders';
import { ExactTime, RelativeTime } from '../../ui/relative-time';
import { MessageStatus } from '../../ui/status';
import { formatCountWithNoun, getEnumLabel, toSentenceCase, formatShortId } from '../../ui/format';
import { SecondaryDeliveryActions, PrimaryDeliveryAction } from './delivery-actions';

function Timeline({ events }: { events: readonly delivery.TimelineEvent[] }): ReactNode {
  return (
    <ol className="timeline">
      {events.map(({ at, event, reason }, index) => (
        <li key={index}>
          <strong>{toSentenceCase(event)}</strong>
          <span className="muted">
            <ExactTime at={at} />
          </span>
          {reason && (
            <p className="muted">
              <Reason text={reason} />
            </p>
          )}
        </li>
      ))}
    </ol>
  );
}

function MessageContent({ id }: { id: string }): ReactNode {
  const { data, error } = useMesh('getMessage', { id, withBody: true }, { intervalMs: 15 * SECOND });
  if (hasReason(error, 'WRONG_SCOPE')) return <p className="muted">This token cannot read bodies.</p>;
  if (data?.message === undefined) return <LoadingState error={error} />;
  const { body, bodyErased } = data.message;
  return (
    <>
      {body === '' && !bodyErased && <p className="muted">It has no body.</p>}
      <MessageBody message={data.message} />
      <AttachmentList message={data.message} />
      {data.task && (
        <div className="button-row">
          <Link className="button" href={`/tasks?task=${data.task.id}`}>
            Open its task
          </Link>
        </div>
      )}
    </>
  );
}

interface DeliveryDetailProps {
  readonly id: string;
  /** Selects one receiver of a room post. An empty string selects the first. */
  readonly receiverHandle: string;
  readonly onClose: () => void;
}

export function DeliveryDetail({ id, receiverHandle, onClose }: DeliveryDetailProps): ReactNode {
  const { data, error } = useMesh('getDelivery', { messageId: id });
  const row = data?.deliveries.find(({ to }) => receiverHandle === '' || to?.handle === receiverHandle);
  const receiverCount = data?.deliveries.length ?? 0;
  return (
    <DetailPanel title={`Message ${formatShortId(id)}`} onClose={onClose}>
      {data === undefined && <LoadingState error={error} />}
      {data && !row && <p className="notice">The ledger has no row for this message and receiver.</p>}
      {row && (
        <>
          <PropertyList
            properties={{
              Status: <MessageStatus status={row.state?.status} />,
              Hold: row.state?.hold ? getEnumLabel(Hold, row.state.hold) : undefined,
              Reason: row.state?.reason && <Reason text={row.state.reason} />,
              Since: <RelativeTime at={row.state?.since} />,
              From: <PartyLink party={row.from} />,
              To: <PartyLink party={row.to} />,
              Room: row.room && (
                <>
                  <Link href={`/rooms?room=${row.room.replace(/^#/, '')}`}>
                    #{row.room.replace(/^#/, '')}
                  </Link>
                  , to{' '}
                  <Link href={`/deliveries?q=${row.messageId}`}>
                    {formatCountWithNoun(receiverCount, 'member')}
                  </Link>
                </>
              ),
              Type: getEnumLabel(MessageType, row.type),
              Size: formatCountWithNoun(row.bodyBytes, 'byte'),
              'Failed attempts': row.failedAttempts,
              Id: <span className="mono">{row.messageId}</span>,
            }}
          />
          <div className="button-row">
            <PrimaryDeliveryAction row={row} />
            <SecondaryDeliveryActions row={row} />
          </div>
          <Section title="Timeline">
            <Timeline events={row.timeline} />
          </Section>
          <Section title="Body">
            <MessageContent id={row.messageId} />
          </Section>
        </>
      )}
    </DetailPanel>
  );
}
