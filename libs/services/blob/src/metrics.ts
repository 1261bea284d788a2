import { Counter, Gauge, type Registry } from 'prom-client';
import type { ContentStorage } from './storage/content-storage';
import type { BlobStore } from './store/blob-store';

export type DeletionCause = 'retention' | 'quota' | 'disk' | 'erasure' | 'failed_upload';

export interface BlobMetrics {
  readonly transferredBytes: Counter<'direction'>;
  readonly deletions: Counter<'cause'>;
  readonly corruptions: Counter;
}

export function registerMetrics(store: BlobStore, storage: ContentStorage, registry: Registry): BlobMetrics {
  const registers = [registry];
  const addGauge = (name: string, help: string, read: () => Promise<number>): Gauge =>
    new Gauge({
      name,
      help,
      registers,
      async collect() {
        // A failed read must not fail the other metrics.
        this.set(await read().catch(() => NaN));
      },
    });
  addGauge('arda_blob_quota_used_bytes', 'The attachment quota that all senders use together.', async () =>
    (await store.listUsage()).reduce((sum, { usedBytes }) => sum + usedBytes, 0),
  );
  addGauge('arda_blob_free_bytes', "The free space on the directory's disk. Infinite for a bucket.", () =>
    storage.getFreeBytes(),
  );
  return {
    transferredBytes: new Counter({
      name: 'arda_blob_transferred_bytes_total',
      help: 'Bytes of attachments, by direction.',
      labelNames: ['direction'],
      registers,
    }),
    deletions: new Counter({
      name: 'arda_blob_deletions_total',
      help: 'Deleted files, by cause.',
      labelNames: ['cause'],
      registers,
    }),
    corruptions: new Counter({
      name: 'arda_blob_corruptions_total',
      help: 'Downloads that found stored content damaged or missing.',
      registers,
    }),
  };
}
