import { ArdaError, DAY, SECOND } from '@arda/domain';
import { blob } from '@arda/proto';
import { readSettings, type Runtime, type ServiceModule } from '@arda/service-runtime';
import { removeRecordsWithoutContent } from './backup';
import { BlobHandlers } from './blob-service';
import { deleteExpiredBlobs, deleteOrphanedContent } from './cleanup';
import { BLOB_SETTINGS, getIdleTimeoutMs, type BlobConfig } from './config';
import type { Context } from './context';
import { deleteExpiredErasures } from './erasure';
import { registerMetrics } from './metrics';
import type { ContentStorage } from './storage/content-storage';
import { DirectoryStorage } from './storage/directory-storage';
import { BlobStore } from './store/blob-store';

export { BLOB_SETTINGS };

type StorageFactory = (config: BlobConfig) => Promise<ContentStorage>;

/** @throws ArdaError `BAD_CONFIG` if `config` has no usable directory. */
async function openDirectory({ directory }: BlobConfig): Promise<ContentStorage> {
  if (directory) return DirectoryStorage.open(directory);
  throw new ArdaError(
    'BAD_CONFIG',
    'ARDA_BLOB_DIRECTORY or ARDA_BLOB_S3_BUCKET must be set, to say where attachments are stored.',
  );
}

async function openBucketOrDirectory(config: BlobConfig): Promise<ContentStorage> {
  const { s3Bucket } = config;
  return s3Bucket
    ? new (await import('./storage/s3-storage')).S3Storage(s3Bucket, config)
    : openDirectory(config);
}

async function startBlob(runtime: Runtime, openStorage: StorageFactory): Promise<BlobHandlers> {
  const { background, peers } = runtime;
  const config = { ...runtime.config, ...readSettings(BLOB_SETTINGS, runtime.env) };
  const store = new BlobStore(runtime.store);
  const storage = await openStorage(config);
  const { restoreId } = runtime.store;
  if (restoreId !== '') await removeRecordsWithoutContent({ store, storage }, restoreId);
  const context: Context = {
    config,
    store,
    storage,
    metrics: registerMetrics(store, storage, runtime.metrics),
    policy: runtime.policy,
    messaging: peers.getMessagingClient(),
    warn: (activity, error) => background.warn(activity, error),
  };
  background.runPeriodically(
    'deleting blobs past retention',
    Math.min(10 * SECOND, getIdleTimeoutMs(config) / 4),
    async () => {
      await deleteExpiredErasures(context);
      return (await deleteExpiredBlobs(context)) && 'more';
    },
  );
  background.runPeriodically('deleting orphaned content', Math.min(DAY, config.retentionMs), () =>
    deleteOrphanedContent(context, background.signal),
  );
  return new BlobHandlers(context);
}

const { BlobServiceDefinition } = blob;

export const blobService: ServiceModule = {
  name: 'blob',
  definition: BlobServiceDefinition,
  start: (runtime) => startBlob(runtime, openBucketOrDirectory),
};

/** The blob service on a directory only. A bundle that uses it has no S3 client. */
export const directoryBlobService: ServiceModule = {
  name: 'blob',
  definition: BlobServiceDefinition,
  start: (runtime) => startBlob(runtime, openDirectory),
};
