/** Appends to one stored content. */
export interface ContentWriter {
  /** May return before `chunk` is stored, so the caller must not change `chunk` afterwards. */
  append(chunk: Buffer): Promise<void>;
  /** Ends the content, and resolves once all of it is durable. */
  finish(): Promise<void>;
  /** Releases the writer. Without `finish`, a prefix of the appended bytes stays stored. Never throws. */
  close(): Promise<void>;
}

export interface StoredContent {
  readonly key: string;
  readonly modifiedAt: number;
}

/** Matches a content key: the content's SHA-256, a dot, and the id of its upload. */
export const CONTENT_KEY = /^[0-9a-f]{64}\.[0-9a-f]{16}$/;

/** The bytes of blobs, by content key. */
export interface ContentStorage {
  /** Returns how many bytes of `key` are stored from its start, which is 0 if it does not exist. */
  getStoredSize(key: string): Promise<number>;
  /** Yields the bytes of `key` from `start` to `end`, in new buffers. Ends early where bytes are missing. */
  read(key: string, start: number, end: number): AsyncIterable<Buffer>;
  /** @param start - 0, or a result of `getStoredSize` for an unfinished content. */
  openWriter(key: string, start: number): Promise<ContentWriter>;
  /** Deletes the content with the key `keyOrHash`, or every content with that SHA-256. */
  delete(keyOrHash: string): Promise<void>;
  /** Yields each content once. */
  list(): AsyncIterable<StoredContent>;
  getFreeBytes(): Promise<number>;
}
