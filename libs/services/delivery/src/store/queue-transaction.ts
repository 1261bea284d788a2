import type { PolicyCache } from '@arda/policy';
import type { Transaction } from '@arda/redis';
import type { DeliveryConfig } from '../config';
import type { DeliveryEvent, DeliveryProgress } from '../delivery-state-machine';
import type { BatchWriter } from './batch-writer';
import type { PartitionReader, StoredFailure } from './partition-reader';
import type { DeliveryRecord } from './records';
import type { TrafficCounts } from './traffic';

/** A partition as the rules see it: they can read it, and cannot start another transaction. */
export interface PartitionView extends PartitionReader {
  readonly config: DeliveryConfig;
  readonly policy: PolicyCache;
  readonly replicaId: string;
  /** By host id, the Attach streams that are open on this replica. */
  readonly streams: ReadonlyMap<string, unknown>;
}

/** What the `Queues` of all hosts in one transaction share. */
export interface QueueTransaction<Queues> {
  readonly partition: PartitionView;
  readonly tx: Transaction;
  readonly traffic: TrafficCounts;
  readonly failures: StoredFailure[];
  readonly batchWriter: BatchWriter;
  getQueues(hostId: string): Promise<Queues>;
  getNextProgress(progress: DeliveryProgress, event: DeliveryEvent): DeliveryProgress | undefined;
  addReceipt(record: DeliveryRecord, queues: Queues): void;
  addErasureReceipt(record: DeliveryRecord, queues: Queues): void;
  onFinish(listener: (committed: boolean) => void): void;
}
