import type { Message } from '@arda/proto';

/** Returns whether a message that follows the message `re` belongs to an awaited task. */
export type ReservationFilter = (re: string) => boolean;

/** The messages of one mailbox that running waits will print, and that no other route may deliver meanwhile. */
export class Reservations {
  private readonly filters = new Set<ReservationFilter>();
  /** By id, the reserved messages that the mesh has pushed. Without an outcome, a new stream queues them again. */
  private readonly pushedMessages = new Map<string, Message>();

  add(filter: ReservationFilter): void {
    this.filters.add(filter);
  }

  /** Removes `filter`, and returns the pushed messages that are no longer reserved. */
  remove(filter: ReservationFilter): Message[] {
    this.filters.delete(filter);
    const released = [...this.pushedMessages.values()].filter(({ re }) => !this.isReserved(re));
    for (const { id } of released) this.pushedMessages.delete(id);
    return released;
  }

  isReserved(re: string): boolean {
    return this.filters.size > 0 && [...this.filters].some((filter) => filter(re));
  }

  /** Keeps the pushed `message` if it is reserved, and returns whether it is. */
  withhold(message: Message): boolean {
    if (!this.isReserved(message.re)) return false;
    this.pushedMessages.set(message.id, message);
    return true;
  }

  clearPushedMessages(): void {
    this.pushedMessages.clear();
  }
}
