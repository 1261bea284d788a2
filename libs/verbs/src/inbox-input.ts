import { ArdaError } from '@arda/domain';
import type { Input } from './verbs';

/** The number of messages on a page of `inbox --recent`. */
export const RECENT_PAGE_SIZE = 20;

/** @throws ArdaError USAGE if the options of `inbox` contradict each other. */
export function checkInboxInput({ recent, follow, page = 1 }: Input<'inbox'>): void {
  if (recent && follow) throw new ArdaError('USAGE', '--recent cannot be used with --follow.');
  if (page > 1 && !recent) throw new ArdaError('USAGE', `--page ${page} needs --recent.`);
  if (page < 1 && recent) throw new ArdaError('USAGE', `--page must be 1 or more; got ${page}.`);
}
