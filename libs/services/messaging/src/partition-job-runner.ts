import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '@arda/domain';

/** Runs one job at a time for each delivery partition, so that a partition that fails or hangs delays no other. */
export class PartitionJobRunner {
  private readonly busyPartitions = new Set<number>();

  constructor(
    private readonly onError: (error: unknown) => void,
    private readonly maxWaitMs = SECOND,
  ) {}

  /**
   * Starts `job`, unless the last job of `partitionIndex` still runs, and waits for at most `maxWaitMs`.
   * @returns Whether `job` has succeeded by then.
   */
  async run(partitionIndex: number, job: () => Promise<void>): Promise<boolean> {
    if (this.busyPartitions.has(partitionIndex)) return false;
    this.busyPartitions.add(partitionIndex);
    const timeout = new AbortController();
    const completion = job()
      .then(
        () => true,
        (error: unknown) => (this.onError(error), false),
      )
      .finally(() => this.busyPartitions.delete(partitionIndex));
    return Promise.race([completion, sleep(this.maxWaitMs, false, { signal: timeout.signal })]).finally(() =>
      timeout.abort(),
    );
  }
}
