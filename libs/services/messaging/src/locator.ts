import type { Party, delivery } from '@arda/proto';

/** Returns the key by which delivery finds the message `messageId` in the mailbox of a party. */
export function toLocator(messageId: string, { hostId, handle }: Party): delivery.Locator {
  return { messageId, hostId, handle };
}
