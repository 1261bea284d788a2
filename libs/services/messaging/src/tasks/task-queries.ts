import { canManage, canReadAll, isManager, type Caller } from '@arda/auth';
import { LIMITS, parseOwnerFilter } from '@arda/domain';
import type { messaging } from '@arda/proto';
import { compareByKey, getPageSize } from '@arda/service-runtime';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { filterVisibleTasks } from '../queries/visibility';
import type { MessagingStore } from '../store/messaging-store';
import type { Shard } from '../store/shard';
import { isOpen, type TaskRecord } from '../store/task-record';
import { toTaskViews } from './task-view';

/** With a narrow filter, a page ends after this many tasks have been read. */
const MAX_TASKS_READ_PER_PAGE = 5000;
const SCAN_PAGE_SIZE = 500;

/** Returns up to `count` members of the index `key` that sort before `cursor`, newest first. A member is "TIME ID". */
function readIndex({ store }: Shard, key: string, cursor: string, count: number): Promise<string[]> {
  return store.redis.read((redis) =>
    redis.zrevrangebylex(key, cursor === '' ? '+' : `(${cursor}`, '-', 'LIMIT', 0, count),
  );
}

export const parseTaskId = (member: string): string => member.slice(member.indexOf(' ') + 1);

/** Yields, one page at a time and newest first, the ids of the open tasks in `shard` of a handle or host id. */
export async function* scanOpenTaskIds(shard: Shard, partyId: string): AsyncGenerator<string[]> {
  const key = shard.keys.getTaskIndexKey('open', partyId);
  for (let cursor: string | undefined = ''; cursor !== undefined;) {
    const members = await readIndex(shard, key, cursor, SCAN_PAGE_SIZE);
    if (members.length > 0) yield members.map(parseTaskId);
    cursor = members[SCAN_PAGE_SIZE - 1];
  }
}

export async function countOpenTasks({ redis, shards }: MessagingStore): Promise<number> {
  const counts = shards.map(({ keys }) =>
    redis.read((client) => client.zcard(keys.getTaskIndexKey('open', 'all'))),
  );
  return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
}

/** Returns the number of open tasks in the mesh, or for a manager those of its owners' hosts and tools. */
async function countVisibleOpenTasks({ store, readTokenOwners }: Context, caller: Caller): Promise<number> {
  if (canReadAll(caller)) return countOpenTasks(store);
  if (!isManager(caller)) return 0;
  const hostIds = [...(await readTokenOwners())].flatMap(([id, owner]) =>
    canManage(caller, owner) ? id : [],
  );
  if (hostIds.length === 0) return 0;
  const unions = store.shards.map(({ keys }) =>
    store.redis.read((redis) =>
      redis.zunion(
        hostIds.length,
        hostIds.map((id) => keys.getTaskIndexKey('open', id)),
      ),
    ),
  );
  return (await Promise.all(unions)).reduce((sum, members) => sum + members.length, 0);
}

export async function listTasks(
  context: Context,
  actor: Actor,
  request: messaging.ListTasksRequest,
): Promise<messaging.ListTasksResponse> {
  const { store } = context;
  const { caller } = actor;
  const { states, includeClosed, partyHandle, idPrefix } = request;
  const scope = (states.length > 0 ? states.every((state) => isOpen({ state })) : !includeClosed)
    ? 'open'
    : 'any';
  const partyId =
    request.agent || partyHandle || (canReadAll(caller) || isManager(caller) ? 'all' : caller.id);
  const ownerFilter = parseOwnerFilter(request.owner);
  const openTotal = await countVisibleOpenTasks(context, caller);
  const matchesFilter = (task: TaskRecord): boolean =>
    (states.length === 0 || states.includes(task.state)) &&
    (ownerFilter === undefined || [task.requester.owner, task.assignee.owner].includes(ownerFilter)) &&
    (partyHandle === '' || [task.requester.handle, task.assignee.handle].includes(partyHandle));

  const pageSize = getPageSize(request);
  const tasks: TaskRecord[] = [];
  const createPage = async (nextPageToken: string): Promise<messaging.ListTasksResponse> => ({
    tasks: await toTaskViews(context, actor, tasks),
    nextPageToken,
    openTotal,
  });
  let cursor = request.pageToken;
  for (
    let readCount = 0, count = pageSize + 1;
    readCount < MAX_TASKS_READ_PER_PAGE;
    count = LIMITS.pageSize
  ) {
    const entriesByShard = store.shards.map(async (shard) =>
      (await readIndex(shard, shard.keys.getTaskIndexKey(scope, partyId), cursor, count)).map((member) => ({
        shard,
        member,
      })),
    );
    const entries = (await Promise.all(entriesByShard))
      .flat()
      .sort(compareByKey(({ member }) => member))
      .reverse()
      .slice(0, count);
    const found = await Promise.all(
      entries
        .filter(({ member }) => parseTaskId(member).startsWith(idPrefix))
        .map(({ shard, member }) => store.redis.get(shard.keys.tasks, parseTaskId(member))),
    );
    const matchingTasks = new Map(
      (await filterVisibleTasks(context, actor, found)).filter(matchesFilter).map((task) => [task.id, task]),
    );
    for (const { member } of entries) {
      const task = matchingTasks.get(parseTaskId(member));
      if (task && tasks.length === pageSize) return createPage(cursor);
      if (task) tasks.push(task);
      cursor = member;
    }
    if (entries.length < count) return createPage('');
    readCount += count;
  }
  return createPage(cursor);
}
