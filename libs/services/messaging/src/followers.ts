import { ArdaError, DELIVERY_PARTITION_COUNT, SECOND } from '@arda/domain';
import { DeliveryState, DeliveryStatus, type delivery, type naming } from '@arda/proto';
import { withIdleTimeout } from '@arda/sdk';
import type { Context } from './context';
import { notifySendersOfFailures } from './failure-notices';
import type { DeliveryFailure } from './notices';
import { scheduleRemovals } from './rooms/member-timers';
import { SHARD_COUNT } from './store/keys';
import type { Shard } from './store/shard';
import type { ShardUnit } from './store/shard-unit';
import { dispatchTaskEvent } from './tasks/task-commits';
import { scanOpenTaskIds } from './tasks/task-queries';

const IDLE_TIMEOUT_MS = 20 * SECOND;
/** With a host's id, the field of `cursors` that marks a revoked host whose queues delivery has yet to close. */
const UNCLOSED_PREFIX = 'unclosed:';

interface LogFollower<Update> {
  /** The field of the shard's `cursors` table. */
  readonly cursorName: 'failures' | 'retirements';
  watch(afterCursor: string, signal: AbortSignal): AsyncIterable<Update>;
  /** Runs before the cursor moves, and so must be idempotent. */
  prepare?(update: Update): Promise<void>;
  /** Runs in the transaction that moves the cursor, so only one replica applies each update. */
  apply?(unit: ShardUnit, update: Update): Promise<void>;
}

/** Follows another service's log. It returns when another replica has moved the cursor differently. */
async function followLog<Update extends { cursor: string }>(
  shard: Shard,
  follower: LogFollower<Update>,
  signal: AbortSignal,
): Promise<void> {
  const { cursorName } = follower;
  let cursor = (await shard.store.redis.get(shard.keys.cursors, cursorName)) ?? '';
  const updates = withIdleTimeout((callSignal) => follower.watch(cursor, callSignal), {
    signal,
    idleTimeoutMs: IDLE_TIMEOUT_MS,
  });
  for await (const update of updates) {
    if (update.cursor === cursor) continue;
    await follower.prepare?.(update);
    const isInStep = await shard.transact(async (unit) => {
      const storedCursor = (await unit.tx.get(unit.keys.cursors, cursorName)) ?? '';
      if (storedCursor !== cursor) return storedCursor === update.cursor;
      await follower.apply?.(unit, update);
      unit.tx.put(unit.keys.cursors, cursorName, update.cursor);
      return true;
    });
    if (!isInStep) return;
    cursor = update.cursor;
  }
}

/** Passes the failure of a task's request to that task, and notifies the sender of any other failure. */
async function applyFailures(unit: ShardUnit, { setbacks }: delivery.WatchSetbacksResponse): Promise<void> {
  const failures: DeliveryFailure[] = [];
  await unit.tasks.loadMany(setbacks.map(({ messageId }) => messageId));
  for (const { messageId, receiverAddress, sender, state = DeliveryState.create() } of setbacks) {
    if (!sender) continue;
    const failure = { messageId, receiverAddress, state, sender };
    const task = await unit.tasks.load(messageId);
    if (task) dispatchTaskEvent(unit, task, { type: 'requestFailed', failure });
    // Apart from a request, only a withdrawn stop note is reported as recalled, and that is no failure.
    else if (state.status !== DeliveryStatus.RECALLED) failures.push(failure);
  }
  notifySendersOfFailures(unit, failures);
}

/** Returns the delivery partitions of the hosts whose tasks are in the shard `shardIndex`. */
export const listShardPartitions = (shardIndex: number): number[] =>
  Array.from(
    { length: DELIVERY_PARTITION_COUNT / SHARD_COUNT },
    (_, index) => shardIndex + index * SHARD_COUNT,
  );

/** Follows the delivery failures of the hosts whose tasks are in `shard`. */
export function followFailures({ delivery }: Context, shard: Shard, signal: AbortSignal): Promise<void> {
  const partitions = listShardPartitions(shard.index);
  const follower: LogFollower<delivery.WatchSetbacksResponse> = {
    cursorName: 'failures',
    watch: (afterCursor, callSignal) =>
      delivery.watchSetbacks({ afterCursor, partitions }, { signal: callSignal }),
    prepare: (update) =>
      update.partitions.length > 0
        ? Promise.resolve()
        : Promise.reject(
            new ArdaError('UNAVAILABLE', 'This replica of delivery ignores `partitions`. Upgrade it.'),
          ),
    apply: applyFailures,
  };
  return followLog(shard, follower, signal);
}

/** Orders every open task in `shard` of the revoked host `hostId` to stop, in one commit per page. Idempotent. */
async function stopTasksOfRevokedHost(shard: Shard, hostId: string): Promise<void> {
  for await (const ids of scanOpenTaskIds(shard, hostId)) {
    await shard.transact(async (unit) => {
      for (const task of await unit.tasks.loadMany(ids))
        dispatchTaskEvent(unit, task, {
          type: 'partyRevoked',
          role: task.assignee.hostId === hostId ? 'assignee' : 'requester',
        });
    });
  }
}

/** Has delivery close the queues of `hostId`. If that fails, it is left to `closeUnclosedHosts`. */
async function closeOrMarkHost({ store, delivery }: Context, hostId: string): Promise<void> {
  try {
    await delivery.closeHost({ hostId });
  } catch {
    // Waiting for an unavailable partition would delay the revocation of every later host.
    await store
      .getShard(0)
      .transact(({ tx, keys }) => tx.put(keys.cursors, UNCLOSED_PREFIX + hostId, hostId));
  }
}

/** @throws The first error of a call to delivery. The other hosts are closed regardless. */
export async function closeUnclosedHosts({ store, delivery }: Context): Promise<void> {
  const shard = store.getShard(0);
  const marks = [...(await store.redis.getAll(shard.keys.cursors))].filter(([field]) =>
    field.startsWith(UNCLOSED_PREFIX),
  );
  await Promise.all(
    marks.map(async ([field, hostId]) => {
      await delivery.closeHost({ hostId });
      await shard.transact(({ tx, keys }) => tx.remove(keys.cursors, field));
    }),
  );
}

/** Ends a revoked host's messages and tasks, and schedules the removal of its agents from their rooms. */
export function followRetirements(context: Context, signal: AbortSignal): Promise<void> {
  const { store, naming } = context;
  const follower: LogFollower<naming.WatchRetirementsResponse> = {
    cursorName: 'retirements',
    watch: (afterCursor, callSignal) => naming.watchRetirements({ afterCursor }, { signal: callSignal }),
    async prepare({ hostIds, handles }) {
      await Promise.all(
        hostIds.map(async (hostId) => {
          await closeOrMarkHost(context, hostId);
          await Promise.all(store.shards.map((shard) => stopTasksOfRevokedHost(shard, hostId)));
        }),
      );
      await Promise.all(store.shards.map((shard) => scheduleRemovals(context, shard, handles)));
    },
  };
  return followLog(store.getShard(0), follower, signal);
}
