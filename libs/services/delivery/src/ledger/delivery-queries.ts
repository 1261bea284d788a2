import { canReadOwner, type Caller } from '@arda/auth';
import { ArdaError, MESSAGE_ID, getOrCreate, groupBy, parseOwnerFilter, quote } from '@arda/domain';
import { DeliveryState, DeliveryStatus, Hold, type delivery } from '@arda/proto';
import { compareByKey, getPageSize } from '@arda/service-runtime';
import { STATUS_BY_STAGE, getDeliveryState, toDelivery, type RecipientState } from '../delivery-view';
import { STATUS_INDEXES, parseBatchKey, type IndexName, type StatusIndex } from '../store/keys';
import type { Partition, Partitions } from '../store/partition';
import type { DeliveryBatch, DeliveryRecord } from '../store/records';

interface IndexEntry {
  readonly partition: Partition;
  readonly member: string;
}

/** With a narrow filter, a page ends after this many batches have been read. */
const MAX_BATCHES_PER_PAGE = 5000;
const READ_BATCH_SIZE = 500;

export const canSeeRecord = (caller: Caller, { from, to }: DeliveryRecord, incomingOnly = false): boolean =>
  to.hostId === caller.id ||
  (!incomingOnly &&
    (from.hostId === caller.id || canReadOwner(caller, from.owner) || canReadOwner(caller, to.owner)));

function selectIndexes({ status, hold }: delivery.ListDeliveriesRequest): IndexName[] {
  if (hold)
    return [
      hold === Hold.AWAITING_APPROVAL ? 'approval' : hold === Hold.LOOP_GUARD ? 'loop_guard' : 'queued',
    ];
  const indexes = STATUS_INDEXES.filter((index) => STATUS_BY_STAGE[index] === status);
  return indexes.length > 0 ? indexes : ['all'];
}

/** Returns the newest `count` members of `indexes` that sort before `cursor`, newest first and each once. */
async function listNewestEntries(
  partitions: readonly Partition[],
  indexes: readonly IndexName[],
  cursor: string,
  count: number,
): Promise<IndexEntry[]> {
  const lists = partitions.map(async (partition) => {
    const { store, keys } = partition;
    const upperBound = cursor === '' ? '+' : `(${cursor}`;
    const members = indexes.map((index) =>
      store.read((redis) =>
        redis.zrevrangebylex(keys.getIndexKey(index), upperBound, '-', 'LIMIT', 0, count),
      ),
    );
    return [...new Set((await Promise.all(members)).flat())].map((member) => ({ partition, member }));
  });
  return (await Promise.all(lists))
    .flat()
    .sort(compareByKey(({ member }) => member))
    .reverse()
    .slice(0, count);
}

async function readBatchesByKey(entries: readonly IndexEntry[]): Promise<Map<string, DeliveryBatch>> {
  const reads = [...groupBy(entries, ({ partition }) => partition)].map(([partition, partitionEntries]) =>
    partition.readBatches(partitionEntries.map(({ member }) => parseBatchKey(member))),
  );
  return new Map((await Promise.all(reads)).flat().map((batch) => [batch.key, batch]));
}

/** Reads the ledger across its partitions, outside any transaction. */
export class DeliveryQueries {
  constructor(private readonly partitions: Partitions) {}

  /** A page token is a batch's index member, followed within a batch by the index of a record. */
  async listDeliveries(
    caller: Caller,
    request: delivery.ListDeliveriesRequest,
  ): Promise<delivery.ListDeliveriesResponse> {
    const { status, hold, partyHandle, incomingOnly, pageToken } = request;
    const search = request.search.toLowerCase().replace(/^@/, '');
    const ownerFilter = parseOwnerFilter(request.owner);
    const matchesFilter = (record: DeliveryRecord): boolean => {
      const { messageId, from, to, progress } = record;
      return (
        canSeeRecord(caller, record, incomingOnly) &&
        (status === DeliveryStatus.UNSPECIFIED || STATUS_BY_STAGE[progress.stage] === status) &&
        (ownerFilter === undefined || from.owner === ownerFilter || to.owner === ownerFilter) &&
        (partyHandle === '' || from.handle === partyHandle || to.handle === partyHandle) &&
        (messageId.startsWith(search) ||
          `${from.address} ${to.address} #${progress.attributes.room ?? ''}`.toLowerCase().includes(search))
      );
    };

    const pageSize = getPageSize(request);
    const partitions = incomingOnly ? [this.partitions.getPartition(caller.id)] : this.partitions.all;
    const getRecipientState = this.createRecipientReader();
    const deliveries: delivery.Delivery[] = [];
    let [cursor, lastToken] = [pageToken, pageToken];
    for (let readCount = 0, count = pageSize + 1; readCount < MAX_BATCHES_PER_PAGE; count = READ_BATCH_SIZE) {
      const entries = await listNewestEntries(partitions, selectIndexes(request), cursor, count);
      const batches = await readBatchesByKey(entries);
      for (const { member } of entries) {
        const records = batches.get(parseBatchKey(member))?.records ?? [];
        for (let index = records.length - 1; index >= 0; index--) {
          const record = records[index] as DeliveryRecord;
          const token = `${member} ${String(index).padStart(3, '0')}`;
          if (!matchesFilter(record) || (pageToken !== '' && token >= pageToken)) continue;
          const recipient = await getRecipientState(record);
          if (hold && getDeliveryState(record, recipient).hold !== hold) continue;
          if (deliveries.length === pageSize) return { deliveries, nextPageToken: lastToken };
          deliveries.push(toDelivery(record, recipient));
          lastToken = token;
        }
        cursor = member;
      }
      if (entries.length < count) return { deliveries, nextPageToken: '' };
      readCount += count;
    }
    return { deliveries, nextPageToken: cursor };
  }

  /**
   * Returns the records of `messageId` that `caller` may see.
   * @throws ArdaError `UNKNOWN_MESSAGE` if there are none.
   */
  async findRecords(caller: Caller, messageId: string): Promise<DeliveryRecord[]> {
    const found = MESSAGE_ID.test(messageId)
      ? await Promise.all(this.partitions.all.map((partition) => partition.readMessageRecords(messageId)))
      : [];
    const records = found.flat().filter((record) => canSeeRecord(caller, record));
    if (records.length === 0) {
      throw new ArdaError(
        'UNKNOWN_MESSAGE',
        `The ledger has no message ${quote(messageId)} that this token may see. Give its whole id.`,
      );
    }
    return records;
  }

  async getDeliveries(caller: Caller, messageId: string): Promise<delivery.Delivery[]> {
    const getRecipientState = this.createRecipientReader();
    const records = await this.findRecords(caller, messageId);
    return Promise.all(records.map(async (record) => toDelivery(record, await getRecipientState(record))));
  }

  /** Returns the state of each of `locators`, whose status is unset if the ledger has no such record. */
  async getStates(locators: readonly delivery.Locator[]): Promise<DeliveryState[]> {
    const reads = [...groupBy(locators, ({ hostId }) => this.partitions.getPartition(hostId))].map(
      async ([partition, partitionLocators]) => {
        const keys = partitionLocators.flatMap(({ messageId, handle }) => [messageId, messageId + handle]);
        return [partition, await partition.readRecords(keys)] as const;
      },
    );
    const recordsByPartition = new Map(await Promise.all(reads));
    const getRecipientState = this.createRecipientReader();
    return Promise.all(
      locators.map(async ({ hostId, handle, messageId }) => {
        const records = recordsByPartition.get(this.partitions.getPartition(hostId));
        const record = records?.get(messageId) ?? records?.get(messageId + handle);
        return record?.to.handle === handle && record.to.hostId === hostId
          ? getDeliveryState(record, await getRecipientState(record))
          : DeliveryState.create();
      }),
    );
  }

  /** Returns the number of records in each status index. */
  async countByIndex(): Promise<Record<StatusIndex, number>> {
    const countsByPartition = await Promise.all(
      this.partitions.all.map(({ store, keys }) => store.getMany(keys.counts, STATUS_INDEXES)),
    );
    const totals = STATUS_INDEXES.map((name, index) => [
      name,
      countsByPartition.reduce((sum, counts) => sum + (counts[index] ?? 0), 0),
    ]);
    return Object.fromEntries(totals) as Record<StatusIndex, number>;
  }

  /** Returns a function that reads each receiver's state once, and only for a record that is queued. */
  private createRecipientReader(): (record: DeliveryRecord) => Promise<RecipientState> {
    const statesByHandle = new Map<string, Promise<RecipientState>>();
    return async ({ progress, to }) =>
      STATUS_BY_STAGE[progress.stage] === DeliveryStatus.QUEUED
        ? getOrCreate(statesByHandle, to.handle, () =>
            this.partitions.getPartition(to.hostId).readRecipientState(to),
          )
        : { isAttached: true, mailbox: undefined };
  }
}
