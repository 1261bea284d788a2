import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { ArdaError, checkAttachmentName, checkAttachmentNames, hasReason } from '@arda/domain';
import type { Attachment } from '@arda/proto';
import type { Connection } from '../connect';
import { retryCall, type RetryOptions } from '../reconnect';
import { digestFile } from './files';
import { copyAttachment, uploadContent } from './upload';

/**
 * A file to attach: its path; `{ path, name }` for another name; `{ name, data }` with a `Uint8Array`; or an
 * `Attachment` of a message that this tool sent or received.
 */
export type AttachmentSource =
  | string
  | { readonly path: string; readonly name?: string }
  | { readonly name: string; readonly data: Uint8Array }
  | Attachment;

interface PreparedAttachment {
  readonly attachment: Attachment;
  /** Stores its content in the mesh. */
  store(): Promise<void>;
}

async function prepareAttachment(
  connection: Connection,
  source: AttachmentSource,
  retry: RetryOptions,
): Promise<PreparedAttachment> {
  if (typeof source === 'string') return prepareAttachment(connection, { path: source }, retry);
  if ('sha256' in source)
    return { attachment: source, store: () => copyAttachment(connection, source, retry) };
  if ('data' in source && !ArrayBuffer.isView(source.data))
    throw new ArdaError(
      'INVALID_ATTACHMENT',
      `An attachment's data must be a Uint8Array; got ${typeof source.data}.`,
    );
  const name = 'data' in source ? source.name : (source.name ?? basename(source.path));
  checkAttachmentName(name);
  const [content, digest] =
    'data' in source
      ? [source.data, { size: source.data.byteLength, sha256: hash('sha256', source.data) }]
      : [source.path, await digestFile(source.path)];
  return { attachment: { name, ...digest }, store: () => uploadContent(connection, content, digest, retry) };
}

/**
 * Calls `send` with the attachments of `sources`. If the mesh lacks their content, stores it and calls `send` again.
 * So a message that is refused or is a duplicate causes no transfer.
 */
export async function sendWithAttachments<Result>(
  connection: Connection,
  sources: readonly AttachmentSource[],
  send: (attachments: Attachment[]) => Promise<Result>,
  retry: RetryOptions,
): Promise<Result> {
  const prepared: PreparedAttachment[] = [];
  for (const source of sources) prepared.push(await prepareAttachment(connection, source, retry));
  const attachments = prepared.map(({ attachment }) => attachment);
  checkAttachmentNames(
    attachments.map(({ name }) => name),
    Infinity,
  );
  const sendWithRetries = (): Promise<Result> => retryCall(() => send(attachments), retry);
  try {
    return await sendWithRetries();
  } catch (error) {
    if (!hasReason(error, 'UNKNOWN_ATTACHMENT')) throw error;
  }
  for (const each of prepared) await each.store();
  return sendWithRetries();
}
