import { LIMITS, getPartitionIndex, groupBy, splitIntoBatches } from '@arda/domain';
import { DeliveryStatus, type delivery } from '@arda/proto';
import type { Context } from '../context';
import { toLocator } from '../locator';
import type { PartitionJobRunner } from '../partition-job-runner';
import type { TaskRecord } from '../store/task-record';
import { toRequestOutcome } from '../tasks/request-outcome';
import { listTaskMessageIds } from './retention';

/** Copies the outcomes of `locators`, which are in one delivery partition. */
async function saveOutcomes(
  { store, delivery }: Context,
  locators: readonly delivery.Locator[],
): Promise<void> {
  const shard = store.getHostShard(locators[0]?.hostId ?? '');
  const saved = await store.redis.getMany(
    shard.keys.outcomes,
    locators.map(({ messageId }) => messageId),
  );
  const unsettled = locators.filter((_, index) => saved[index]?.status !== DeliveryStatus.DELIVERED);
  if (unsettled.length === 0) return;
  const { states } = await delivery.inspect({ messages: unsettled });
  await shard.transact(({ tx, keys }) =>
    unsettled.forEach(({ messageId }, index) => {
      // A message that was requeued has no outcome again.
      if (states[index]?.status) tx.put(keys.outcomes, messageId, toRequestOutcome(states[index]));
    }),
  );
}

/**
 * Copies the outcomes of the messages of the open `tasks`, which outlive delivery's records. A task is checked at
 * least twice in a retention period, so this starts at a quarter of one. An unavailable partition's outcomes are
 * left to the next check.
 */
export async function saveThreadOutcomes(
  context: Context,
  tasks: readonly TaskRecord[],
  jobs: PartitionJobRunner,
): Promise<void> {
  const { store, config } = context;
  const agingTasks = tasks.filter(({ createdAt }) => store.redis.now() - createdAt >= config.retentionMs / 4);
  const messageIds = await listTaskMessageIds(store, agingTasks);
  for (const ids of splitIntoBatches(messageIds, { count: LIMITS.batchMessages })) {
    const locators = [...(await store.readHeaders(ids)).values()].map(({ message }) =>
      toLocator(message.id, message.to),
    );
    await Promise.all(
      [...groupBy(locators, ({ hostId }) => getPartitionIndex(hostId))].map(([partitionIndex, group]) =>
        jobs.run(partitionIndex, () => saveOutcomes(context, group)),
      ),
    );
  }
}
