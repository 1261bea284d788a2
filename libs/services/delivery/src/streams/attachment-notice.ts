import type { Message } from '@arda/proto';

/** Returns `message` with its attachments listed at the end of its body, for a client that would ignore them. */
export function addAttachmentNotice(message: Message): Message {
  const { body, attachments } = message;
  if (attachments.length === 0) return message;
  const list = attachments.map(({ name, size }) => `${JSON.stringify(name)} (${size} bytes)`).join(', ');
  const notice = `[arda: This message has attachments that were not downloaded, because this host's Arda or this program is too old: ${list}. Upgrade it and ask the sender to send them again, or ask for them in another way.]`;
  return { ...message, body: `${body}\n\n${notice}` };
}
