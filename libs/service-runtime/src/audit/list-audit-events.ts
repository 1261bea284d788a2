import { canManage, type Caller } from '@arda/auth';
import { LIMITS, parseOwnerFilter, sha256Hex } from '@arda/domain';
import type { AuditEvent, roster } from '@arda/proto';
import type { LogRecord } from '@arda/redis';
import { getPageSize } from '../paging';
import type { AuditLog, StoredAuditEvent } from './audit-log';

/** With a narrow filter, a page ends after this many events have been read. */
const MAX_EVENTS_READ_PER_PAGE = 5000;

/** Converts `record` of the log `logKey` to its API form. An event with no stored id gets one from its position. */
function toAuditEvent(logKey: string, { at, cursor, entry }: LogRecord<StoredAuditEvent>): AuditEvent {
  return {
    actorId: '',
    actorOwner: '',
    owner: '',
    details: {},
    ...entry,
    id: entry.id ?? sha256Hex(`${logKey} ${cursor}`).slice(0, 16),
    at: new Date(at),
  };
}

/**
 * Returns one page of the events of `logs` that match `request`, newest first. A manager gets only its own actions
 * and the events of the owners that it manages. The page token has a cursor for each stream.
 * @throws ArdaError `INVALID_ARGUMENT` or `INVALID_NAME` for a malformed `pageToken` or `owner`.
 */
export async function listAuditEvents(
  logs: readonly AuditLog[],
  caller: Caller,
  request: roster.ListAuditEventsRequest,
): Promise<roster.ListAuditEventsResponse> {
  const pageSize = getPageSize(request);
  const ownerFilter = parseOwnerFilter(request.owner);
  const matchesFilter = ({ owner = '', actorId, actorOwner, action }: StoredAuditEvent): boolean =>
    (canManage(caller, owner) || actorId === caller.id) &&
    (ownerFilter === undefined || owner === ownerFilter || actorOwner === ownerFilter) &&
    action.startsWith(request.actionPrefix ?? '');

  const streams = logs.flatMap(({ key, streams }) => Object.values(streams).map((log) => ({ key, log })));
  const cursors = request.pageToken.split(',', streams.length);
  const events: AuditEvent[] = [];
  for (
    let readCount = 0, count = pageSize + 1;
    readCount < MAX_EVENTS_READ_PER_PAGE;
    count = LIMITS.pageSize
  ) {
    const reads = streams.map(async ({ key, log }, streamIndex) => {
      const records = await log.readBefore(cursors[streamIndex] ?? '', count, request.since?.getTime());
      return records.map((record) => ({ key, streamIndex, record }));
    });
    const newest = (await Promise.all(reads))
      .flat()
      .sort((a, b) => b.record.at - a.record.at)
      .slice(0, count);
    for (const { key, streamIndex, record } of newest) {
      if (matchesFilter(record.entry)) {
        if (events.length === pageSize) return { events, nextPageToken: cursors.join() };
        events.push(toAuditEvent(key, record));
      }
      cursors[streamIndex] = record.cursor;
    }
    if (newest.length < count) return { events, nextPageToken: '' };
    readCount += count;
  }
  return { events, nextPageToken: cursors.join() };
}
