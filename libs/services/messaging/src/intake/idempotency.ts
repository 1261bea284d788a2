import { formatAttachmentKey, ArdaError, createKeyReusedError, digestBody, sha256Hex } from '@arda/domain';
import { MessageType, toMilliseconds, type messaging } from '@arda/proto';
import type { MessageRecord, SubmittedFields } from '../store/message-record';
import type { AddressedDraft } from './addressing';

// A repeated idempotency key is compared with the stored message, so a first send hashes no body.

/** Returns the fields of `draft` that its message does not keep as they were submitted. */
export function getSubmittedFields({ to, deadline, parent }: messaging.Draft): SubmittedFields {
  return { to, deadlineMs: deadline && toMilliseconds(deadline), parent: parent || undefined };
}

/** Returns a digest of the content of `draft`, for a refusal, which is stored without that content. */
export function digestDraft(id: string, draft: messaging.Draft): string {
  const { agent, type, re, body } = draft;
  const content = [agent, type || MessageType.NOTE, re, getSubmittedFields(draft), sha256Hex(body)];
  return digestBody(id, JSON.stringify(content) + formatAttachmentKey(draft.attachments));
}

/** Whether `body` is the body of `first`. A body that 0.2.0 removed has no digest, and matches any. */
export function hasSameBody({ message, bodyDigest }: MessageRecord, body: string): boolean {
  if (!message.bodyErased) return message.body === body;
  return bodyDigest === undefined || bodyDigest === digestBody(message.id, body);
}

function hasSameAttachments({ message, attachmentsDigest }: MessageRecord, draft: messaging.Draft): boolean {
  const key = formatAttachmentKey(draft.attachments);
  return attachmentsDigest === undefined
    ? key === formatAttachmentKey(message.attachments)
    : attachmentsDigest === digestBody(message.id, key);
}

/** The same address matches whoever holds it now, and another spelling matches if it finds the same receiver. */
function hasSameReceiver(
  { message: { to }, submitted, room }: MessageRecord,
  addressed: AddressedDraft,
): boolean {
  const { draft, target } = addressed;
  if (draft.to === submitted?.to) return true;
  if (!target) return submitted === undefined;
  const { address, resolution } = target;
  if (address instanceof ArdaError) return false;
  if (address.form === 'room') return room !== undefined && address.room === to.name;
  if (room) return false;
  const handle = address.form === 'handle' ? address.handle : resolution?.entry?.party?.handle;
  if (handle === to.handle) return true;
  // 0.2.0 did not store the submitted address, whose name or pane may have changed hands since.
  return !submitted && (address.form === 'pane' || (address.form === 'name' && address.name === to.name));
}

function findChangedField(first: MessageRecord, addressed: AddressedDraft): string | undefined {
  const { message, submitted } = first;
  const { draft, actor } = addressed;
  if (actor.handle !== message.from.handle) return 'agent';
  if ((draft.type || MessageType.NOTE) !== message.type) return 'type';
  if (draft.re !== message.re) return 're';
  if (!hasSameReceiver(first, addressed)) return 'to';
  if (!hasSameBody(first, draft.body)) return 'body';
  if (!hasSameAttachments(first, draft)) return 'attachments';
  const { deadlineMs, parent } = getSubmittedFields(draft);
  if (submitted && deadlineMs !== submitted.deadlineMs) return 'deadline';
  if (submitted && parent !== submitted.parent) return 'parent';
  return undefined;
}

/**
 * Compares a draft with the record that its idempotency key already has.
 *
 * @returns A KEY_REUSED error, or `undefined` if `addressed` is a retry of `first`.
 */
export function findKeyConflict(first: MessageRecord, addressed: AddressedDraft): ArdaError | undefined {
  const { refusal, message } = first;
  if (!refusal) {
    const field = findChangedField(first, addressed);
    return field === undefined ? undefined : createKeyReusedError(message.id, message.to.address, field);
  }
  if (refusal.draftDigest === undefined || refusal.draftDigest === digestDraft(message.id, addressed.draft))
    return undefined;
  return new ArdaError(
    'KEY_REUSED',
    `This key was already used for a different message, which was refused as ${refusal.reason}. Nothing was sent. Use a new key for a new message.`,
  );
}
