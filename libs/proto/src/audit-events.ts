import { fetchItems, type LimitedList } from '@arda/domain';
import type { CallOptions } from 'nice-grpc-common';
import type { AuditEvent } from './generated/arda/common/v1/common';
import type { ListAuditEventsRequest, RosterServiceClient } from './generated/arda/roster/v1/roster';

/** The services that keep an audit log. */
export const AUDITED_SERVICES = ['roster', 'messaging', 'delivery'] as const;

export type AuditedService = (typeof AUDITED_SERVICES)[number];
export type AuditFilter = Partial<Pick<ListAuditEventsRequest, 'since' | 'owner' | 'actionPrefix'>>;
type AuditClient = Pick<RosterServiceClient, 'listAuditEvents'>;

export const compareNewestEventFirst = (left: AuditEvent, right: AuditEvent): number =>
  Number(right.at) - Number(left.at);

/** Returns the newest `limit` events of one service that match `filter`, newest first. */
export function fetchServiceAuditEvents(
  client: AuditClient,
  filter: AuditFilter,
  limit: number,
  options?: CallOptions,
): Promise<LimitedList<AuditEvent>> {
  return fetchItems((page) => client.listAuditEvents({ ...page, ...filter }, options), 'events', limit);
}

/** Merges the services' audit logs, and returns the newest `limit` events that match `filter`, newest first. */
export async function fetchAuditEvents(
  clients: Readonly<Record<AuditedService, AuditClient>>,
  filter: AuditFilter,
  limit: number,
  options?: CallOptions,
): Promise<LimitedList<AuditEvent>> {
  const lists = await Promise.all(
    AUDITED_SERVICES.map((service) => fetchServiceAuditEvents(clients[service], filter, limit, options)),
  );
  const events = lists.flatMap(({ items }) => items).sort(compareNewestEventFirst);
  return {
    items: events.slice(0, limit),
    hasMore: events.length > limit || lists.some(({ hasMore }) => hasMore),
  };
}
