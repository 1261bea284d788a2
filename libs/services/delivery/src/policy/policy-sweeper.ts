import { splitIntoBatches } from '@arda/domain';
import type { Policy, PolicyCache } from '@arda/policy';
import { isWaiting } from '../delivery-state-machine';
import type { HostQueues } from '../store/host-queues';
import type { Partition, Partitions } from '../store/partition';
import { enforcePolicy } from './enforce-policy';

const MAILBOX_BATCH_SIZE = 20;

async function sweepMailbox(queues: HostQueues, handle: string): Promise<void> {
  for (const record of await queues.listQueue(handle))
    if (isWaiting(record.progress.stage)) await enforcePolicy(queues, record);
}

async function sweepPartition(partition: Partition): Promise<void> {
  // A commit in flight may have used the previous policy.
  await partition.waitForCommits();
  const mailboxIds = await partition.store.read((redis) => redis.hkeys(partition.keys.mailboxes.key));
  for (const batch of splitIntoBatches(mailboxIds, { count: MAILBOX_BATCH_SIZE }))
    await Promise.all(
      batch.map((mailboxId) => {
        const [hostId = '', handle = ''] = mailboxId.split(' ');
        return partition.updateHost(hostId, (queues) => sweepMailbox(queues, handle));
      }),
    );
}

/**
 * Applies each change of the policy or of a group to all waiting messages. Every replica does so, also at its start,
 * which covers what it stored before it had the change and what a crashed replica left undone.
 */
export class PolicySweeper {
  private sweptPolicy: Policy | undefined;

  constructor(
    private readonly partitions: Partitions,
    private readonly cache: PolicyCache,
  ) {}

  /** Sweeps if the policy has changed since the last complete sweep. */
  async sweepIfChanged(): Promise<void> {
    const policy = this.cache.snapshot;
    if (policy === this.sweptPolicy) return;
    const errors: unknown[] = [];
    // One partition at a time leaves time for other messages. One that is unavailable must not stop the others.
    if (policy.ruleCount > 0 || this.sweptPolicy?.ruleCount)
      for (const partition of this.partitions.all)
        await sweepPartition(partition).catch((error: unknown) => errors.push(error));
    if (errors.length > 0) throw errors[0];
    this.sweptPolicy = policy;
  }
}
