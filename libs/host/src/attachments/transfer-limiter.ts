import { Semaphore } from 'async-mutex';

/** The number of transfers that the blob service allows one token. */
const MAX_TRANSFERS = 8;
/** Lower than `MAX_TRANSFERS`, so that a message with many large files does not delay the files of others. */
const MAX_TRANSFERS_PER_MESSAGE = 3;

/** Bounds the number of concurrent uploads and downloads, and so their memory. */
export class TransferLimiter {
  private readonly semaphore = new Semaphore(MAX_TRANSFERS);

  /**
   * Calls `transfer` for each of one message's `files`, and settles when no call is running.
   * @throws The first error of `transfer`, after which no further call starts.
   */
  async transferAll<File>(
    files: readonly File[],
    transfer: (file: File, index: number) => Promise<void>,
  ): Promise<void> {
    const remaining = [...files.entries()];
    const errors: unknown[] = [];
    const runWorker = async (): Promise<void> => {
      for (let entry; errors.length === 0 && (entry = remaining.shift());) {
        const [index, file] = entry;
        await this.semaphore.runExclusive(() => transfer(file, index)).catch((error) => errors.push(error));
      }
    };
    await Promise.all(Array.from({ length: MAX_TRANSFERS_PER_MESSAGE }, runWorker));
    if (errors.length > 0) throw errors[0];
  }
}
