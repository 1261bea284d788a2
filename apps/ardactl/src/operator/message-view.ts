import { toSafeText } from '@arda/domain';
import { MessageType, describeMissingBody, getBodyRemoval, getEnumName, type Message } from '@arda/proto';
import { formatRelativeTime } from './view';

export function convertMessageToJson(message: Message): object {
  const { id, type, from, to, re, body, bodyErased, sentAt, roomSequence } = message;
  return {
    id,
    type: getEnumName(MessageType, type),
    from: from?.address,
    to: to?.address,
    re: re || undefined,
    body,
    attachments: message.attachments.map(({ name, size, sha256 }) => ({ name, size, sha256, path: null })),
    body_erased: bodyErased,
    body_removed: getBodyRemoval(message),
    sent_at: sentAt,
    sequence: roomSequence || undefined,
  };
}

/** Formats the heading and body of `message`. Each body line is prefixed with "> ", so it cannot imitate a heading. */
function formatHeadingAndBody(message: Message): string {
  const { id, type, from, to, body, bodyErased, sentAt, roomSequence } = message;
  const kind = roomSequence > 0 ? `post ${roomSequence}` : getEnumName(MessageType, type);
  const heading = `${kind} ${id} from ${from?.address} to ${to?.address}, ${formatRelativeTime(sentAt)}`;
  if (bodyErased) return `${heading} (its body ${describeMissingBody(message)})`;
  if (body !== '') {
    const safeBody = toSafeText(body);
    const warning =
      safeBody === body ? '' : '\n(The text shown is not exact. Add --json for the exact body.)';
    return `${heading}\n${safeBody.replace(/^/gm, '> ')}${warning}`;
  }
  // Only an ack can be sent without a body.
  return type === MessageType.ACK ? heading : `${heading} (this token may not read its body)`;
}

/** Formats `message` for a terminal, with a line for each attachment. */
export function formatMessage(message: Message): string {
  const attachmentLines = message.attachments.map(
    ({ name, size, sha256 }) =>
      `Attachment ${JSON.stringify(toSafeText(name))}, ${size} bytes, SHA-256 ${sha256}`,
  );
  return [formatHeadingAndBody(message), ...attachmentLines].join('\n');
}
