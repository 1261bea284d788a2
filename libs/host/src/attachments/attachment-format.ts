import { LIMITS, toSafeLine } from '@arda/domain';
import type { Message } from '@arda/proto';
import { formatVerbCall, type CallInterface } from '@arda/verbs';

/** A message, with the paths of those of its files that are on this host. */
export interface MessageWithPaths extends Message {
  /** One for each of `attachments`. */
  readonly attachmentPaths?: readonly string[];
  /** The file with the exact body. Set only if a prompt would cut or alter the body. */
  readonly bodyPath?: string;
}

/** Returns the `attachments` key of the `--json` form of `message`. */
export function toAttachmentsJson({ attachments, attachmentPaths }: MessageWithPaths): object[] {
  return attachments.map(({ name, size, sha256 }, index) => ({
    name,
    size,
    sha256,
    path: attachmentPaths?.[index] ?? null,
  }));
}

/**
 * Returns the envelope's lines for the attachments of `message`. A name is quoted as JSON, so it cannot end its line
 * or pass for a path, and a path is quoted so that a harness does not take a pasted one for an image to load.
 */
export function formatAttachmentLines(
  { id, attachments, attachmentPaths }: MessageWithPaths,
  via: CallInterface,
): string[] {
  const lines = attachments.map(({ name, size }, index) => {
    const path = attachmentPaths?.[index];
    // Some harnesses load the file that follows an "@" into the prompt.
    const quotedName = JSON.stringify(toSafeLine(name, LIMITS.attachmentNameBytes)).replaceAll(
      '@',
      '\\u0040',
    );
    const location = path === undefined ? '' : ` at ${JSON.stringify(path)}`;
    return `[arda] Attachment ${quotedName}${location} (${size} bytes)`;
  });
  if (lines.length === 0 || attachmentPaths || (typeof via === 'object' && via.lacksRead)) return lines;
  return [...lines, `[arda] A receiver gets the files with: ${formatVerbCall(via, 'read', { id })}`];
}

/** Returns the envelope's line for the file with the exact body of `message`, or no line. */
export function formatBodyFileLines({ bodyPath }: MessageWithPaths): string[] {
  return bodyPath === undefined
    ? []
    : [`[arda] The whole, exact text is in the file ${JSON.stringify(bodyPath)}.`];
}
