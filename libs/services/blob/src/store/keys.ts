import { defineTable } from '@arda/redis';

/** One sender's copy of one content. Senders share nothing, so an upload reveals nothing about another's files. */
export interface BlobRecord {
  readonly sha256: string;
  /** The host or token that uploaded it. */
  readonly senderId: string;
  readonly owner: string;
  readonly size: number;
  /** Random, so that deleting the content of a removed record cannot affect a later upload. */
  readonly uploadId: string;
  /** A "damaged" blob was complete. Its messages keep their references, and a new upload repairs it. */
  readonly state: 'unfinished' | 'complete' | 'damaged';
  /** No draft has named it since its last upload. */
  readonly awaitsDraft: boolean;
  readonly usedAt: number;
  /** Rises with each change, and so guards the blob's references too. */
  readonly version: number;
}

/** When the copies of one content were last erased: those of every sender, and those of single owners. */
export interface ErasureRecord {
  readonly erasedAt: number;
  readonly ownerErasures: [owner: string, erasedAt: number][];
}

export const getBlobId = ({ sha256, senderId }: Pick<BlobRecord, 'sha256' | 'senderId'>): string =>
  `${sha256}.${senderId}`;

export const getContentKey = ({ sha256, uploadId }: BlobRecord): string => `${sha256}.${uploadId}`;

const PREFIX = 'arda:{blob}:';

/** By blob id. A row lasts while a message has the blob, unless it is evicted or erased. */
export const blobs = defineTable<BlobRecord>(`${PREFIX}blobs`);
/** By sender id, the bytes of its quota that are in use. A row lasts while the sender has a blob. */
export const usage = defineTable<number>(`${PREFIX}usage`);
/** By SHA-256. A row lasts for two retention periods. */
export const erasures = defineTable<ErasureRecord>(`${PREFIX}erasures`);

/** By restore id, once the records whose content that restore lacked have been removed. Permanent. */
export const reconciledRestores = defineTable<true>(`${PREFIX}reconciled-restores`);

/** The blob ids, by the time of their next retention check. */
export const BLOB_TIMERS_KEY = `${PREFIX}blob-timers`;
/** The hashes in `erasures`, by the time at which their rows expire. */
export const ERASURE_TIMERS_KEY = `${PREFIX}erasure-timers`;

/** A sorted set of the ids of the messages that have the blob, by the time of their `Retain`. */
export const getReferencesKey = (blobId: string): string => `${PREFIX}references:${blobId}`;
/** A sorted set of a sender's blob ids, by `usedAt`. */
export const getSenderBlobsKey = (senderId: string): string => `${PREFIX}sender-blobs:${senderId}`;
/** A set of the ids of the blobs with one hash. */
export const getCopiesKey = (sha256: string): string => `${PREFIX}copies:${sha256}`;
