import { ArdaError, HANDLE } from '@arda/domain';
import type { PolicyCache } from '@arda/policy';
import type { blob, delivery, naming, Party } from '@arda/proto';
import { fromRefusal } from '@arda/sdk';
import type { Runtime } from '@arda/service-runtime';
import type { LRUCache } from 'lru-cache';
import type { MessagingConfig } from './config';
import type { KeyedMutex } from './keyed-mutex';
import type { Outbox } from './outbox/outbox';
import type { MessagingStore } from './store/messaging-store';
import type { ThreadIndexer } from './threads/thread-indexer';

/** The dependencies that every part of messaging shares. */
export interface Context {
  readonly config: MessagingConfig;
  readonly store: MessagingStore;
  readonly outbox: Outbox;
  readonly policy: PolicyCache;
  readonly threads: ThreadIndexer;
  /** By owner, so that concurrent calls cannot all pass the room limits. */
  readonly roomCreationMutex: KeyedMutex;
  readonly readTokenOwners: Runtime['readTokenOwners'];
  /** The indexes of the delivery partitions that eviction skips for now, since a call to them has failed. */
  readonly failedPartitions: LRUCache<number, true>;
  readonly naming: naming.NamingServiceClient;
  readonly delivery: delivery.DeliveryServiceClient;
  /** @throws ArdaError `BAD_CONFIG` if the mesh has no blob service. */
  getBlobClient(): blob.BlobServiceClient;
}

/** What naming knows of an agent or tool. */
export type NamingEntry = naming.Entry & { readonly party: Party };

export function indexByHandle(entries: readonly naming.Entry[]): Map<string, NamingEntry> {
  return new Map(entries.map((entry) => [entry.party?.handle ?? '', entry as NamingEntry]));
}

/** Returns, by handle, the current entries of `handles`, whether they are listed or not. */
export async function lookUpHandles(
  { naming }: Context,
  handles: readonly string[],
): Promise<Map<string, NamingEntry>> {
  const validHandles = [...new Set(handles)].filter((handle) => HANDLE.test(handle));
  return indexByHandle(
    validHandles.length === 0 ? [] : (await naming.resolveBatch({ handles: validHandles })).entries,
  );
}

/** @throws ArdaError for the refusal of `resolution`, if it has no entry. */
export function getResolvedEntry({ entry, refusal }: Partial<naming.Resolution> = {}): NamingEntry {
  if (entry) return entry as NamingEntry;
  throw refusal
    ? fromRefusal(refusal)
    : new ArdaError('UNAVAILABLE', 'The address was not resolved. Try again.');
}
