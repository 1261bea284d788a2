import { createKeyReusedError, digestBody, formatAttachmentKey } from '@arda/domain';
import type { KeyedContent, SendRecord } from './send-status';
import type { SpooledAttachments } from './spooled-message';

/** Returns `KeyedContent.attachmentsDigest` for message `id`. */
export const digestAttachments = (
  id: string,
  attachments: SpooledAttachments | undefined,
): string | undefined => attachments && digestBody(id, formatAttachmentKey(attachments.files));

function findChangedField(first: SendRecord, retry: KeyedContent): string | undefined {
  const { content } = first;
  if (retry.type !== first.type) return 'type';
  if (!content) return undefined;
  if (retry.re !== content.re) return 're';
  if (![content.to, first.to, first.pinnedTo].includes(retry.to)) return 'to';
  if (retry.bodyDigest !== content.bodyDigest) return 'body';
  if (retry.attachmentsDigest !== content.attachmentsDigest) return 'attachments';
  if (retry.deadlineMs !== content.deadlineMs) return 'deadline';
  return retry.parent === content.parent ? undefined : 'parent';
}

/**
 * Checks that `retry` repeats the message that was first sent with its key.
 *
 * @throws ArdaError KEY_REUSED, naming the first field that differs.
 */
export function assertSameContent(first: SendRecord, retry: KeyedContent): void {
  const field = findChangedField(first, retry);
  if (field !== undefined) throw createKeyReusedError(first.id, first.to, field);
}
