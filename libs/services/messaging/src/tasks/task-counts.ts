import { ArdaError, HANDLE, LIMITS, groupBy, quote } from '@arda/domain';
import type { messaging } from '@arda/proto';
import { readRanges } from '@arda/redis';
import type { MessagingStore } from '../store/messaging-store';
import type { Shard } from '../store/shard';
import { parseTaskId } from './task-queries';

/** The entries of one agent's index that are read, which bounds the cost of a call. */
const MAX_TASKS_PER_AGENT = 1000;
const MAX_AGENT_COUNT = 2 * LIMITS.defaultPageSize;

/** Returns, by handle, the number of open tasks assigned to each of `handles`, whose hosts are in `shard`. */
async function countShardTasks(
  { store, keys }: Shard,
  handles: readonly string[],
): Promise<[string, number][]> {
  const requests = handles.map((handle) => ({ key: keys.getTaskIndexKey('open', handle), after: '' }));
  const idsByAgent = (await readRanges(store.redis, requests, MAX_TASKS_PER_AGENT)).map(({ members }) =>
    members.map(parseTaskId),
  );
  // An index also has the tasks that its agent requested. An assignee never changes, so a cached record will do.
  const uncachedIds = idsByAgent.flat().filter((id) => !store.getCachedTask(id));
  const assigneesById = new Map(
    idsByAgent.flat().map((id) => [id, store.getCachedTask(id)?.assignee.handle] as const),
  );
  for (const task of uncachedIds.length > 0 ? await store.redis.getMany(keys.tasks, uncachedIds) : [])
    if (task) assigneesById.set(task.id, task.assignee.handle);
  return handles.map((handle, index) => [
    handle,
    idsByAgent[index]?.filter((id) => assigneesById.get(id) === handle).length ?? 0,
  ]);
}

/**
 * Returns the number of open tasks assigned to each of `agents`, in order.
 * @throws ArdaError `LIMIT_EXCEEDED` above `MAX_AGENT_COUNT` agents; `INVALID_ARGUMENT` for a malformed one.
 */
export async function countAssignedTasks(
  store: MessagingStore,
  agents: readonly messaging.AgentRef[],
): Promise<number[]> {
  if (agents.length > MAX_AGENT_COUNT)
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `agents may have ${MAX_AGENT_COUNT} entries; got ${agents.length}.`,
    );
  const invalid = agents.find(({ handle, hostId }) => !HANDLE.test(handle) || !/^[0-9a-f]+$/.test(hostId));
  if (invalid)
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `agents must have a handle and a host_id as in the roster; got ${quote(invalid.handle)} and ${quote(invalid.hostId)}.`,
    );
  const countsByShard = [...groupBy(agents, ({ hostId }) => store.getHostShard(hostId))].map(
    ([shard, shardAgents]) => countShardTasks(shard, [...new Set(shardAgents.map(({ handle }) => handle))]),
  );
  const counts = new Map((await Promise.all(countsByShard)).flat());
  return agents.map(({ handle }) => counts.get(handle) ?? 0);
}
