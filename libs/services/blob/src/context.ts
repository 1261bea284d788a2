import type { PolicyCache } from '@arda/policy';
import type { messaging } from '@arda/proto';
import type { BlobConfig } from './config';
import type { BlobMetrics } from './metrics';
import type { ContentStorage } from './storage/content-storage';
import type { BlobStore } from './store/blob-store';

/** The dependencies that every part of the blob service shares. */
export interface Context {
  readonly config: BlobConfig;
  readonly store: BlobStore;
  readonly storage: ContentStorage;
  readonly metrics: BlobMetrics;
  readonly policy: PolicyCache;
  readonly messaging: messaging.MessagingServiceClient;
  /** Logs `error` as a failure of `activity`, at a limited rate. */
  warn(activity: string, error: unknown): void;
}
