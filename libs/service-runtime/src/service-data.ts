import { DELIVERY_PARTITION_COUNT } from '@arda/domain';
import type { StoredFormat } from '@arda/redis';
import type { ServiceName } from './config';

/** What a service stores in Redis. */
export interface ServiceData {
  readonly format: StoredFormat;
  /** A backup holds every key `arda:{TAG}:*` of these. */
  readonly hashTags: readonly string[];
  /** Matches the keys that a restore does not roll back, unless they are lost. */
  readonly keptKeys: RegExp;
  /** Whether a restore is complete only after the service has called `RestoreParticipant.reconcile`. */
  readonly reconcilesRestore: boolean;
  /** Whether a mesh may run without the service. */
  readonly isOptional?: boolean;
}

const MESSAGING_SHARD_COUNT = 8;
const EVERY_KEY = /^/;

const listTags = (count: number, getTag: (index: number) => string): string[] =>
  Array.from({ length: count }, (_, index) => getTag(index));

/** Roster and naming read what format 1 stored as it is. */
export const SERVICE_DATA: Readonly<Record<ServiceName, ServiceData>> = {
  roster: {
    format: { version: 2, needsMigration: false },
    hashTags: ['roster'],
    keptKeys: EVERY_KEY,
    reconcilesRestore: true,
  },
  naming: {
    format: { version: 2, needsMigration: false },
    hashTags: ['naming'],
    keptKeys: EVERY_KEY,
    reconcilesRestore: false,
  },
  messaging: {
    format: { version: 3, needsMigration: true },
    hashTags: ['messaging', ...listTags(MESSAGING_SHARD_COUNT, (index) => `${index}-messaging`)],
    keptKeys: /\}:(audit|erasures)\b/,
    reconcilesRestore: true,
  },
  delivery: {
    format: { version: 3, needsMigration: true },
    hashTags: ['delivery', ...listTags(DELIVERY_PARTITION_COUNT, (index) => `delivery-${index}`)],
    keptKeys: /\}:(audit|decisions)\b/,
    reconcilesRestore: true,
  },
  blob: {
    format: { version: 1, needsMigration: false },
    hashTags: ['blob'],
    keptKeys: /\}:erasure/,
    reconcilesRestore: false,
    isOptional: true,
  },
};

export const SERVICE_NAMES = Object.keys(SERVICE_DATA) as readonly ServiceName[];
