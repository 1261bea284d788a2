import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { ArdaError, hasReason, quote, sha256Hex } from '@arda/domain';
import type { Attachment } from '@arda/proto';
import type { Connection } from '../connect';
import { withIdleTimeout } from '../duplex';
import { retryStream, type RetryOptions } from '../reconnect';
import { FileAppender, hashFileStart, toFileError } from './files';

export interface DownloadOptions extends RetryOptions {
  /** The handle for which a host acts. */
  readonly agent?: string;
  /** The file's permissions. 0o600 by default. */
  readonly mode?: number;
}

/**
 * Yields the bytes of `attachment` from `start` to its end, and resumes after each transient error. It does not
 * check the hash.
 * @param options - With `verify` and a `start` of 0, the mesh checks the hash.
 * @throws ArdaError `UNKNOWN_MESSAGE`, also for a held or denied message; `UNKNOWN_ATTACHMENT`, `ATTACHMENT_ERASED`,
 *   `ATTACHMENT_EVICTED` or `ATTACHMENT_CORRUPTED`.
 */
export function streamAttachment(
  connection: Connection,
  { messageId, sha256 }: Pick<Attachment, 'messageId' | 'sha256'>,
  start: number,
  options: DownloadOptions & { readonly verify?: boolean } = {},
): AsyncGenerator<Buffer> {
  let offset = start;
  return retryStream(async function* (onHealthy) {
    const request = {
      agent: options.agent,
      messageId,
      sha256,
      offset,
      verify: options.verify && offset === 0,
    };
    for await (const { data } of withIdleTimeout((signal) => connection.blob.download(request, { signal }), {
      signal: options.signal,
      idleTimeoutMs: connection.keepaliveMs * 2,
    })) {
      onHealthy();
      offset += data.length;
      yield data;
    }
  }, options);
}

/** Appends the rest of `attachment` to the partial `file`, and returns whether the whole has the expected hash. */
async function completeFile(
  connection: Connection,
  attachment: Attachment,
  file: FileHandle,
  options: DownloadOptions & { readonly verify: boolean },
): Promise<boolean> {
  const hash = createHash('sha256');
  const start = (await file.stat()).size;
  if (start > attachment.size) return false;
  await hashFileStart(file, hash, start);
  const appender = new FileAppender(file, start);
  for await (const chunk of streamAttachment(connection, attachment, start, options)) {
    await appender.append(chunk);
    hash.update(chunk);
  }
  await appender.flush();
  return hash.digest('hex') === attachment.sha256;
}

/**
 * Saves `attachment` of a message as the file `path`, in constant memory. `path` appears only once its content is
 * verified and on disk. Until then the data is in a hidden file beside it, from which a later call resumes.
 * @param attachment - As a message has it, with its `messageId`.
 * @param path - Its directory must exist. An existing file is replaced.
 * @throws ArdaError `DISK_FULL` or `FILE_REFUSED` if `path` cannot be written, and the errors of `streamAttachment`.
 */
export async function downloadAttachment(
  connection: Connection,
  attachment: Attachment,
  path: string,
  options: DownloadOptions = {},
): Promise<void> {
  const partialPath = join(
    dirname(path),
    `.arda-${sha256Hex(attachment.sha256 + basename(path)).slice(0, 16)}.partial`,
  );
  let file: FileHandle | undefined;
  try {
    file = await open(partialPath, constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
    if (!(await completeFile(connection, attachment, file, { ...options, verify: false }))) {
      // The damage is in the partial file or in the mesh's copy. A second pass repairs the one and detects the other.
      await file.truncate();
      if (!(await completeFile(connection, attachment, file, { ...options, verify: true })))
        throw new ArdaError(
          'ATTACHMENT_CORRUPTED',
          `The download of ${quote(attachment.name)} does not match its sha256. Ask its sender to send it again.`,
        );
    }
    // The rename comes first, because a later call could not resume from a read-only partial file.
    await rename(partialPath, path);
    await file.chmod(options.mode ?? 0o600);
  } catch (error) {
    if (file && !hasReason(error, 'UNAVAILABLE', 'TIMED_OUT', 'CANCELLED'))
      await rm(partialPath, { force: true });
    throw toFileError(error, path);
  } finally {
    await file?.close();
  }
}
