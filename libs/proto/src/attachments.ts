import type { Attachment, Message } from './generated/arda/common/v1/common';

/** The `attachments` of a message that has none. It is shared, so that such a message needs no array of its own. */
export const NO_ATTACHMENTS = Object.freeze<Attachment[]>([]) as Attachment[];

/** An upper bound on the size of one `Attachment` in a frame or a row, for the limits of batches. */
export const ATTACHMENT_ENTRY_BYTES = 400;

/** Returns the length of the body of a message or draft, plus the size of its list of attachments. */
export const getPayloadLength = ({ body, attachments }: Pick<Message, 'body' | 'attachments'>): number =>
  body.length + attachments.length * ATTACHMENT_ENTRY_BYTES;

/** Returns `message` as a token that may only read the ledger sees it. */
export function omitContent<Item extends Message>(message: Item): Item {
  return { ...message, body: '', attachments: NO_ATTACHMENTS };
}
