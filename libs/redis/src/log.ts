import { ArdaError, quote } from '@arda/domain';
import type { Store } from './store';
import type { Transaction } from './transaction';

export interface LogRecord<Entry> {
  readonly cursor: string;
  /** The time of the append, in milliseconds since the Unix epoch. */
  readonly at: number;
  readonly entry: Entry;
}

export interface LogPage<Entry> {
  readonly entries: LogRecord<Entry>[];
  /** The cursor for the next `readAfter` call. */
  readonly cursor: string;
  /** Whether the requested cursor is missing from the log, in which case `entries` starts at the first entry. */
  readonly isCursorInvalid: boolean;
}

export interface LogOptions {
  /** The approximate maximum number of entries. If undefined, entries remain until `remove` is called. */
  readonly maxLength?: number;
  /** The pub/sub channel that is notified of each append. */
  readonly channel?: string;
}

const CURSOR = /^\d{1,16}-\d{1,16}$/;

/**
 * An ordered log in a Redis stream. A cursor is an entry's id, and the empty cursor is the start. A cursor is valid
 * only while its entry exists, so a reader detects trimming, a failover or a restore, and skips no entry.
 */
export class Log<Entry> {
  constructor(
    private readonly store: Store,
    private readonly key: string,
    private readonly options: LogOptions = {},
  ) {}

  /** @param timeMs - The entry's time, if it is not now. It must not be before that of the last entry. */
  append(tx: Transaction, entry: Entry, timeMs?: number): void {
    const { maxLength, channel } = this.options;
    const trim = maxLength === undefined ? [] : ['MAXLEN', '~', maxLength];
    tx.write(
      'XADD',
      this.key,
      ...trim,
      timeMs === undefined ? '*' : `${timeMs}-*`,
      'entry',
      JSON.stringify(entry),
    );
    if (channel) tx.publish(channel);
  }

  remove(tx: Transaction, cursor: string): void {
    tx.write('XDEL', this.key, cursor);
  }

  /** Deletes the entries before the one at `cursor`, unless that is not in the log. */
  async trimBefore(cursor: string): Promise<void> {
    if (cursor !== '' && !(await this.readAfter(cursor, 1)).isCursorInvalid)
      await this.store.transact((tx) => tx.write('XTRIM', this.key, 'MINID', cursor));
  }

  /** Deletes the entries before `timeMs`. The newest entry stays, so a reader that is up to date keeps its cursor. */
  async trimOlderThan(timeMs: number): Promise<void> {
    const [newest] = await this.readBefore('', 1);
    if (!newest) return;
    const minId = newest.at < timeMs ? newest.cursor : Math.max(0, Math.floor(timeMs));
    await this.store.transact((tx) => tx.write('XTRIM', this.key, 'MINID', minId));
  }

  async readAfter(cursor: string, count: number): Promise<LogPage<Entry>> {
    if (CURSOR.test(cursor)) {
      const [first, ...rest] = await this.readRange(cursor, count + 1);
      if (first?.[0] === cursor)
        return {
          entries: this.parseEntries(rest),
          cursor: rest.at(-1)?.[0] ?? cursor,
          isCursorInvalid: false,
        };
    }
    const fromStart = await this.readRange('-', count);
    return {
      entries: this.parseEntries(fromStart),
      cursor: fromStart.at(-1)?.[0] ?? '',
      isCursorInvalid: cursor !== '',
    };
  }

  /**
   * Returns up to `count` entries before `cursor`, newest first. The empty cursor is the end of the log.
   * @param sinceMs - The time of the oldest entry to return.
   * @throws ArdaError `INVALID_ARGUMENT` if `cursor` is malformed.
   */
  async readBefore(cursor: string, count: number, sinceMs = 0): Promise<LogRecord<Entry>[]> {
    if (cursor !== '' && (!CURSOR.test(cursor) || /^0+-0+$/.test(cursor))) {
      throw new ArdaError(
        'INVALID_ARGUMENT',
        `page_token must be the next_page_token of an earlier response; got ${quote(cursor)}.`,
      );
    }
    const end = cursor === '' ? '+' : `(${cursor}`;
    return this.parseEntries(
      await this.store.read((redis) =>
        redis.xrevrange(this.key, end, Math.max(0, sinceMs) || '-', 'COUNT', count),
      ),
    );
  }

  async readOlderThan(time: number, count: number): Promise<LogRecord<Entry>[]> {
    return this.parseEntries(await this.readRange('-', count, String(Math.max(0, time))));
  }

  private readRange(start: string, count: number, end = '+'): Promise<[string, string[]][]> {
    return this.store.read((redis) => redis.xrange(this.key, start, end, 'COUNT', count));
  }

  private parseEntries(replies: [string, string[]][]): LogRecord<Entry>[] {
    return replies.map(([cursor, [, text = '']]) => ({
      cursor,
      at: parseInt(cursor),
      entry: JSON.parse(text) as Entry,
    }));
  }
}
