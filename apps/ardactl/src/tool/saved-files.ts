import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ArdaError, MESSAGE_ID, quote } from '@arda/domain';
import { listFileNames, type MessageWithPaths } from '@arda/host/client-support';
import type { Message } from '@arda/proto';
import { downloadAttachment, toFileError, type Connection, type RetryOptions } from '@arda/sdk';

const DEFAULT_DIRECTORY = 'arda-attachments';

/** @throws ArdaError `INVALID_ARGUMENT` if `messageId` is not a message id, and so could choose a path. */
function getMessageDirectory(messageId: string): string {
  if (!MESSAGE_ID.test(messageId))
    throw new ArdaError('INVALID_ARGUMENT', `${quote(messageId)} is not a message id.`);
  return resolve(process.env.ARDA_ATTACHMENTS_DIR || DEFAULT_DIRECTORY, messageId);
}

/** Returns `message` with the paths at which `saveAttachments` puts its files. */
export function addPaths(message: Message): MessageWithPaths {
  if (message.attachments.length === 0 || message.bodyErased) return message;
  const fileNames = listFileNames(message.attachments.map(({ name }) => name));
  return {
    ...message,
    attachmentPaths: fileNames.map((name) => join(getMessageDirectory(message.id), name)),
  };
}

/**
 * Downloads and verifies the attachments of `message`.
 * @throws ArdaError `DISK_FULL`, `FILE_REFUSED`, or the mesh's refusal.
 */
export async function saveAttachments(
  mesh: Connection,
  message: Message,
  options: RetryOptions,
): Promise<void> {
  const { attachmentPaths } = addPaths(message);
  if (!attachmentPaths) return;
  const directory = getMessageDirectory(message.id);
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw toFileError(error, directory);
  }
  for (const [index, attachment] of message.attachments.entries())
    await downloadAttachment(
      mesh,
      { ...attachment, messageId: message.id },
      attachmentPaths[index] ?? '',
      options,
    );
}
