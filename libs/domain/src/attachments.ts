import { ArdaError } from './arda-error';
import { LIMITS } from './limits';
import { quote, toSafeText } from './text';

export const SHA256_HEX = /^[0-9a-f]{64}$/;

/** The fields that identify an attachment. */
export interface AttachmentInfo {
  readonly name: string;
  readonly size: number;
  readonly sha256: string;
}

const createInvalidAttachmentError = (message: string): ArdaError =>
  new ArdaError('INVALID_ATTACHMENT', message);

/** @throws ArdaError `INVALID_ATTACHMENT` unless `name` is a file name that cannot select a directory. */
export function checkAttachmentName(name: string): void {
  const hasValidLength = name !== '' && Buffer.byteLength(name) <= LIMITS.attachmentNameBytes;
  if (hasValidLength && !/^\.\.?$|[/\\\t\n]/.test(name) && toSafeText(name) === name) return;
  throw createInvalidAttachmentError(
    `An attachment's name must be a file name of 1 to ${LIMITS.attachmentNameBytes} bytes, with no "/", "\\" or control character, and not "." or ".."; got ${quote(name)}.`,
  );
}

/** @throws ArdaError `INVALID_ATTACHMENT` unless `sha256` has 64 lowercase hex digits. */
export function checkSha256(sha256: string): void {
  if (!SHA256_HEX.test(sha256))
    throw createInvalidAttachmentError(`sha256 must be 64 lowercase hex digits; got ${quote(sha256)}.`);
}

/** @throws ArdaError `ATTACHMENT_TOO_LARGE` if `size` exceeds `maxBytes`. */
export function checkAttachmentSize(size: number, maxBytes: number): void {
  if (size <= maxBytes) return;
  throw new ArdaError(
    'ATTACHMENT_TOO_LARGE',
    `The file has ${size} bytes, and the limit for an attachment is ${maxBytes} bytes. Compress or split it.`,
  );
}

/**
 * Checks the attachment names of one message.
 * @throws ArdaError `INVALID_ATTACHMENT` for more than `maxCount` names, an invalid name, or two names that a
 *   case-insensitive file system would take for one.
 */
export function checkAttachmentNames(names: readonly string[], maxCount: number): void {
  if (names.length > maxCount)
    throw createInvalidAttachmentError(`A message may have ${maxCount} attachments; got ${names.length}.`);
  const foldedNames = new Set<string>();
  for (const name of names) {
    checkAttachmentName(name);
    const foldedName = name.toLowerCase().toUpperCase().normalize('NFD');
    if (foldedNames.has(foldedName))
      throw createInvalidAttachmentError(`Two attachments have the name ${quote(name)}. Rename one of them.`);
    foldedNames.add(foldedName);
  }
}

/** Returns a text that identifies `attachments` and their order, for the comparison of repeated requests. */
export const formatAttachmentKey = (attachments: readonly AttachmentInfo[]): string =>
  attachments.map(({ name, size, sha256 }) => `/${name}/${size}/${sha256}`).join('');
