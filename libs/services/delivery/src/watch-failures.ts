import { Hold, type delivery } from '@arda/proto';
import type { Store } from '@arda/redis';
import { HEARTBEAT_MS } from '@arda/service-runtime';
import { FAILURES_CHANNEL } from './store/keys';
import type { Partitions } from './store/partition';

const LOG_ENTRY_BATCH_SIZE = 2;
/** A watch ends after this many failures, because only the cursor of the next one shows that they were applied. */
const MAX_FAILURES_PER_WATCH = 5000;

/** Yields the delivery failures of `request.partitions`. The cursor is those of their logs, joined by commas. */
export async function* watchFailures(
  store: Store,
  { all }: Partitions,
  request: delivery.WatchSetbacksRequest,
  signal: AbortSignal,
): AsyncGenerator<delivery.WatchSetbacksResponse> {
  const { partitions } = request;
  const watched = all.filter((_, index) => partitions.length === 0 || partitions.includes(index));
  let cursors = request.afterCursor.split(',');
  await Promise.allSettled(watched.map(({ failures }, index) => failures.trimBefore(cursors[index] ?? '')));
  let failureCount = 0;
  for await (const readAgain of store.notifications.subscribeWithPolling(
    FAILURES_CHANNEL,
    HEARTBEAT_MS,
    signal,
  )) {
    const results = await Promise.allSettled(
      watched.map(({ failures }, index) => failures.readAfter(cursors[index] ?? '', LOG_ENTRY_BATCH_SIZE)),
    );
    if (results.every((result) => result.status === 'rejected')) throw results[0]?.reason;
    // A partition that is unavailable keeps its cursor, and does not stop the others.
    const pages = results.map((result, index) =>
      result.status === 'fulfilled' ? result.value : { entries: [], cursor: cursors[index] ?? '' },
    );
    if (pages.some(({ entries }) => entries.length === LOG_ENTRY_BATCH_SIZE)) readAgain();
    cursors = pages.map(({ cursor }) => cursor);
    const failures = pages
      .flatMap(({ entries }) => entries)
      .flatMap(({ at, entry }) =>
        entry.map(({ status, reason, ...subject }) => ({
          ...subject,
          state: { status, reason, hold: Hold.UNSPECIFIED, since: new Date(at) },
        })),
      );
    yield { cursor: cursors.join(), setbacks: failures, partitions };
    if ((failureCount += failures.length) >= MAX_FAILURES_PER_WATCH) return;
  }
}
