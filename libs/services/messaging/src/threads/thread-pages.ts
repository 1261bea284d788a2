import { LIMITS } from '@arda/domain';
import { omitContent } from '@arda/proto';
import { readRanges } from '@arda/redis';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { omitUnapprovedMessages } from '../queries/visibility';
import { listParties, type MessageRecord } from '../store/message-record';
import type { MessagingStore } from '../store/messaging-store';
import type { MessagePage } from '../store/shard-set';
import type { Shard } from '../store/shard';
import type { TaskRecord } from '../store/task-record';

export interface ThreadRange {
  readonly threadId: string;
  /** The thread's task, whose parties may read all of it, including what the system sent to one of them. */
  readonly task: TaskRecord | undefined;
  /** The id of the last message that was returned. If Redis has lost it, the thread starts again and skips nothing. */
  readonly cursor: string;
}

export interface ThreadPage {
  /** What `actor` may see, with an empty body where it may not read that. */
  readonly records: MessageRecord[];
  readonly cursor: string;
  readonly hasMore: boolean;
}

/** Answers and notices are in the thread's own `shard`, so the others are read only if that lacks a message. */
async function readFromLikelyShard(
  store: MessagingStore,
  shard: Shard,
  ids: readonly string[],
): Promise<MessagePage> {
  const page = await store.readPage(ids, [shard]);
  return page.records.length === page.readCount ? page : store.readPage(ids);
}

/**
 * Reads the next page of each of `ranges`, whose threads are in `shard`. The pages together fit in one response.
 * @param options.withFirst - Whether a page at the start of a thread includes its first message.
 */
export async function readThreadPages(
  context: Context,
  actor: Actor,
  shard: Shard,
  ranges: readonly ThreadRange[],
  { pageSize, withFirst }: { readonly pageSize: number; readonly withFirst: boolean },
): Promise<ThreadPage[]> {
  const { store } = context;
  const requests = ranges.map(({ threadId, cursor }) => ({
    key: shard.keys.getThreadKey(threadId),
    after: cursor,
  }));
  const idsByRange = (await readRanges(store.redis, requests, pageSize + 1)).map(
    ({ isAfterFound, members }, index) => {
      const { threadId, cursor } = ranges[index] as ThreadRange;
      return withFirst && !isAfterFound && cursor !== threadId ? [threadId, ...members] : members;
    },
  );
  const pageIds = idsByRange.flatMap((ids) => ids.slice(0, pageSize)).slice(0, LIMITS.pageSize);
  const page = await readFromLikelyShard(store, shard, pageIds);
  const visibleRecords = await omitUnapprovedMessages(context, actor, page.records);
  const recordsById = new Map(visibleRecords.map((record) => [record.message.id, record]));

  let remainingCount = page.readCount;
  return ranges.map(({ task, cursor }, index) => {
    const ids = idsByRange[index] as string[];
    const readIds = ids.slice(0, Math.min(pageSize, remainingCount));
    remainingCount -= readIds.length;
    const taskParties = task ? [task.requester, task.assignee] : [];
    const records = readIds
      .flatMap((id) => recordsById.get(id) ?? [])
      .map((record) =>
        actor.canRead([...taskParties, ...listParties(record)])
          ? record
          : { ...record, message: omitContent(record.message) },
      );
    return { records, cursor: readIds.at(-1) ?? cursor, hasMore: ids.length > readIds.length };
  });
}
