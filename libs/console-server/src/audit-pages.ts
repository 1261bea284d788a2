import type { CallOptions } from 'nice-grpc-common';
import { ArdaError, LIMITS, quote } from '@arda/domain';
import { fetchAuditEvents, type roster } from '@arda/proto';
import type { Connection } from '@arda/sdk';

/** Each page reads all earlier ones again, so paging ends here. `ardactl audit` has no such limit. */
const MAX_OFFSET = 10_000;

/**
 * Returns one page of the merged audit logs of all services. Its page token is an offset.
 * @throws ArdaError `INVALID_ARGUMENT` if `pageToken` is not one that this function returned.
 */
export async function fetchAuditPage(
  mesh: Connection,
  { pageSize, pageToken, ...filter }: roster.ListAuditEventsRequest,
  options: CallOptions,
): Promise<roster.ListAuditEventsResponse> {
  const offset = Number(pageToken);
  if (!/^\d*$/.test(pageToken) || offset > MAX_OFFSET)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `page_token must be an offset of at most ${MAX_OFFSET}; got ${quote(pageToken)}.`,
    );
  const end = offset + Math.min(pageSize || LIMITS.defaultPageSize, LIMITS.pageSize);
  const { items, hasMore } = await fetchAuditEvents(mesh, filter, end, options);
  return { events: items.slice(offset), nextPageToken: hasMore && end <= MAX_OFFSET ? String(end) : '' };
}
