import { getOrCreate } from '@arda/domain';
import type { Table } from './table';

type Argument = string | number;
type WriteCommand =
  | 'SET'
  | 'HSET'
  | 'HDEL'
  | 'HINCRBY'
  | 'ZADD'
  | 'ZREM'
  | 'ZAPPEND'
  | 'SADD'
  | 'SREM'
  | 'XADD'
  | 'XDEL'
  | 'XTRIM'
  | 'RENAME'
  | 'UNLINK'
  | 'PEXPIRE';

interface Write {
  readonly command: WriteCommand;
  readonly args: Argument[];
}

/** The KEYS and ARGV of commit.lua. */
export interface Commit {
  readonly keys: string[];
  readonly args: Argument[];
}

/** What a transaction has read from one hash and written to it. */
interface TableChanges {
  readonly table: Table<unknown>;
  /** By id, the text that the field must have at commit. The empty text means that it must not exist. */
  readonly guards: Map<string, string>;
  /** By id, the new row, or undefined to delete it. */
  readonly rows: Map<string, unknown>;
}

const VARIADIC = new Set<WriteCommand>(['HSET', 'HDEL', 'ZADD', 'ZREM', 'ZAPPEND', 'SADD', 'SREM', 'XDEL']);
/** Lua's `unpack` fails near 8,000 values. */
const MAX_ARGUMENTS = 4000;
/** Arguments up to this length are faster in the plan's JSON than in ARGV. */
const MAX_INLINE_LENGTH = 64;

function* splitArguments<Item>(items: Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += MAX_ARGUMENTS)
    yield items.length <= MAX_ARGUMENTS ? items : items.slice(start, start + MAX_ARGUMENTS);
}

/**
 * An optimistic transaction. It reads rows and collects writes, and its commit applies the writes atomically,
 * only if none of the rows has changed. All of its keys must share a hash tag.
 */
export class Transaction {
  private readonly tables = new Map<string, TableChanges>();
  private readonly writes = new Map<string, Write[]>();
  private readonly notifications: [channel: string, payload: string][] = [];
  private readonly commitListeners: (() => void)[] = [];

  /**
   * @param now - Redis's time at the start of the transaction, in milliseconds.
   * @param firstAttempt - False after a conflict, when an assumed row may be the cause.
   */
  constructor(
    private readonly readFields: (key: string, ids: string[]) => Promise<(string | null)[]>,
    readonly now: number,
    readonly firstAttempt: boolean,
  ) {}

  /** Returns the row of each of `ids`, including this transaction's own `put` and `remove`. */
  async getMany<Row>(table: Table<Row>, ids: readonly string[]): Promise<(Row | undefined)[]> {
    const { guards, rows } = this.getChanges(table);
    const unread = ids.filter((id) => !guards.has(id) && !rows.has(id));
    if (unread.length > 0) {
      const texts = await this.readFields(table.key, unread);
      unread.forEach((id, index) => guards.has(id) || guards.set(id, texts[index] ?? ''));
    }
    return ids.map((id) => {
      if (rows.has(id)) return rows.get(id) as Row | undefined;
      const text = guards.get(id);
      return text ? table.decode(text, id) : undefined;
    });
  }

  async get<Row>(table: Table<Row>, id: string): Promise<Row | undefined> {
    return (await this.getMany(table, [id]))[0];
  }

  /** Treats `row` as read, without a round trip. If Redis holds another value, the commit conflicts. */
  expectRow<Row>(table: Table<Row>, id: string, row: Row | undefined): void {
    const { guards } = this.getChanges(table);
    if (!guards.has(id)) guards.set(id, row === undefined ? '' : table.encode(row));
  }

  /** Sets the row of `id`, or deletes it if `row` is undefined. The row is encoded at commit. */
  put<Row>(table: Table<Row>, id: string, row: Row | undefined): void {
    this.getChanges(table).rows.set(id, row);
  }

  remove<Row>(table: Table<Row>, id: string): void {
    this.put(table, id, undefined);
  }

  /**
   * Adds a command, which runs after the rows are written and in order for each key. Consecutive uses of one
   * variadic command become one call. `ZAPPEND` adds each new member after the last one of a sorted set.
   */
  write(command: WriteCommand, key: string, ...args: Argument[]): void {
    const writes = getOrCreate(this.writes, key, () => []);
    const last = writes.at(-1);
    if (last?.command === command && VARIADIC.has(command) && last.args.length < MAX_ARGUMENTS)
      last.args.push(...args);
    else writes.push({ command, args });
  }

  publish(channel: string, payload = ''): void {
    this.notifications.push([channel, payload]);
  }

  /** Registers `listener`, which is called only if this attempt of the transaction commits. */
  afterCommit(listener: () => void): void {
    this.commitListeners.push(listener);
  }

  notifyCommitListeners(): void {
    for (const listener of this.commitListeners) listener();
  }

  /** Returns the input of commit.lua. If `withWrites` is false, the commit only checks the guards. */
  toCommit(withWrites: boolean): Commit {
    const keyIndexes = new Map<string, number>();
    const getKeyIndex = (key: string): number => getOrCreate(keyIndexes, key, () => keyIndexes.size + 1);
    const plan = { absences: [] as unknown[], guards: [] as number[][], writes: [] as unknown[] };
    const args: Argument[] = [''];
    const addWrite = (command: string, keyIndex: number, writeArgs: Argument[]): void => {
      const isSmall = writeArgs.every((arg) => typeof arg === 'number' || arg.length <= MAX_INLINE_LENGTH);
      plan.writes.push([command, keyIndex, isSmall ? writeArgs : writeArgs.length]);
      if (!isSmall) args.push(...writeArgs);
    };

    for (const [key, { guards }] of this.tables) {
      const [absentIds, ids, texts]: [string[], string[], string[]] = [[], [], []];
      for (const [id, text] of guards) {
        if (text === '') absentIds.push(id);
        else {
          ids.push(id);
          texts.push(text);
        }
      }
      for (const chunk of splitArguments(absentIds)) plan.absences.push([getKeyIndex(key), chunk]);
      for (const chunk of splitArguments(ids)) {
        plan.guards.push([getKeyIndex(key), chunk.length]);
        args.push(...chunk, ...texts.splice(0, chunk.length));
      }
    }
    if (withWrites) {
      for (const [key, { table, rows }] of this.tables) {
        const [smallRows, largeRows, deletedIds]: [string[], string[], string[]] = [[], [], []];
        for (const [id, row] of rows) {
          if (row === undefined) deletedIds.push(id);
          else {
            const text = table.encode(row);
            (text.length <= MAX_INLINE_LENGTH ? smallRows : largeRows).push(id, text);
          }
        }
        for (const chunk of [...splitArguments(smallRows), ...splitArguments(largeRows)])
          addWrite('HSET', getKeyIndex(key), chunk);
        for (const chunk of splitArguments(deletedIds)) addWrite('HDEL', getKeyIndex(key), chunk);
      }
      for (const [key, writes] of this.writes)
        for (const write of writes) addWrite(write.command, getKeyIndex(key), write.args);
      for (const notification of this.notifications) addWrite('PUBLISH', 0, notification);
    }
    args[0] = JSON.stringify(plan);
    return { keys: [...keyIndexes.keys()], args };
  }

  private getChanges(table: Table<unknown>): TableChanges {
    let changes = this.tables.get(table.key);
    if (!changes) this.tables.set(table.key, (changes = { table, guards: new Map(), rows: new Map() }));
    return changes;
  }
}
