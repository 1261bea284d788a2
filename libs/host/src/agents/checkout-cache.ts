import { SECOND } from '@arda/domain';
import { LRUCache } from 'lru-cache';
import { readGitCheckout, type GitCheckout } from './git-checkout';

const MAX_AGE_MS = SECOND;
const MAX_DIRECTORY_COUNT = 2000;

interface CacheEntry {
  checkout?: GitCheckout;
  /** A value of `performance.now()`. Infinite during a read, so that a hung file system takes one thread only. */
  readAt: number;
}

/** Caches the git checkouts of the agents' working directories, so that no snapshot waits for the disk. */
export class CheckoutCache {
  private readonly entries = new LRUCache<string, CacheEntry>({ max: MAX_DIRECTORY_COUNT });

  /** @param onChange Called when a read finds another repository or branch. */
  constructor(private readonly onChange: () => void) {}

  /** Returns the last known checkout of `directory`, and starts a read if that is older than `MAX_AGE_MS`. */
  getCheckout(directory: string): GitCheckout | undefined {
    const entry = this.entries.get(directory) ?? { readAt: -Infinity };
    if (performance.now() - entry.readAt > MAX_AGE_MS) void this.refreshEntry(directory, entry);
    return entry.checkout;
  }

  private async refreshEntry(directory: string, entry: CacheEntry): Promise<void> {
    this.entries.set(directory, Object.assign(entry, { readAt: Infinity }));
    const checkout = await readGitCheckout(directory).catch(() => undefined);
    const hasChanged = JSON.stringify(checkout) !== JSON.stringify(entry.checkout);
    Object.assign(entry, { checkout, readAt: performance.now() });
    if (hasChanged) this.onChange();
  }
}
