// Delivery's part of a restore.
import { isDeepStrictEqual } from 'node:util';
import type { Reconciliation } from '@arda/service-runtime';
import { isApproval, isSubjectToDecisions } from './ledger/sender-decisions';
import type { HostQueues } from './store/host-queues';
import { STATUS_INDEXES, parseBatchKey } from './store/keys';
import type { Partition, Partitions } from './store/partition';
import type { DeliveryRecord } from './store/records';

const PAGE_SIZE = 100;

/** Calls `update` for each record that was not delivered in the backup and has not changed since the restore. */
async function updateRestoredRecords<Page>(
  partition: Partition,
  restore: Reconciliation,
  readPage: (recordKeys: string[]) => Promise<Page>,
  update: (queues: HostQueues, record: DeliveryRecord, page: Page) => void,
): Promise<void> {
  const { store, keys } = partition;
  for (const index of STATUS_INDEXES) {
    for (let start = '-'; ;) {
      const members = await store.read((redis) =>
        redis.zrangebylex(keys.getIndexKey(index), start, '+', 'LIMIT', 0, PAGE_SIZE),
      );
      if (members.length === 0) break;
      start = `(${members.at(-1)}`;
      for (const { to, records } of await partition.readBatches(members.map(parseBatchKey))) {
        const page = await readPage(records.map(({ key }) => key));
        const references = records.map(({ messageId }) => ({ messageId, handle: to.handle }));
        await partition.updateHost(to.hostId, async (queues) => {
          for (const record of await queues.findRecords(references))
            if (record && (record.progress.timeline.at(-1)?.[0] ?? 0) < restore.startedAt)
              update(queues, record, page);
        });
      }
    }
  }
}

/** Gives each restored record the progress that it had just before the restore, so that no status goes back. */
function keepLaterProgress(partition: Partition, restore: Reconciliation): Promise<void> {
  const replacedBatches = restore.getReplacedTable(partition.keys.batches);
  return updateRestoredRecords(
    partition,
    restore,
    (recordKeys) => partition.readRecords(recordKeys, replacedBatches),
    (queues, record, replacedRecords) => {
      const progress = replacedRecords.get(record.key)?.progress;
      if (progress && !isDeepStrictEqual(progress, record.progress)) queues.replaceProgress(record, progress);
    },
  );
}

/** Deletes persistent approvals and ends other owners' waiting messages, since any may have been denied later. */
async function withdrawApprovals(partition: Partition, restore: Reconciliation): Promise<void> {
  const { store, keys } = partition;
  for (const hostId of await store.read((redis) => redis.hkeys(keys.hosts.key))) {
    const table = keys.getDecisionTable(hostId);
    await partition.updateHost(hostId, async (queues) => {
      for (const [id, decision] of await store.getAll(table)) {
        const decidedAt = typeof decision === 'boolean' ? 0 : decision.decidedAt;
        if (isApproval(decision) && decidedAt < restore.startedAt) queues.unit.tx.remove(table, id);
      }
      queues.markHostChanged();
    });
  }
  const reason = 'the mesh was restored from a backup, and it may have been denied since';
  await updateRestoredRecords(
    partition,
    restore,
    () => Promise.resolve(),
    (queues, record) => {
      if (isSubjectToDecisions(record) && record.progress.stage !== 'approval')
        queues.applyEvent(record, { kind: 'refuse', reason, withdrawsApproval: true });
    },
  );
}

/** Carries over what happened to deliveries after the backup. Persistent decisions are not rolled back at all. */
export async function reconcileDeliveries(partitions: Partitions, restore: Reconciliation): Promise<void> {
  await Promise.all(
    partitions.all.map(async (partition) => {
      if (restore.isIntact(partition.keys.prefix)) await keepLaterProgress(partition, restore);
      else if (!restore.trustsBackup) await withdrawApprovals(partition, restore);
    }),
  );
}
