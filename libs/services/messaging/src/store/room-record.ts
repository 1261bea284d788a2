import type { messaging, Party } from '@arda/proto';

export interface RoomRecord {
  /** A room that is deleted and made again is another room. */
  readonly id: string;
  readonly name: string;
  readonly policy: messaging.RoomPolicy;
  /** For the operator, `handle` is empty, and so is `owner` unless one was given. Absent in a room that 0.2.0 or earlier stored. */
  readonly creator?: Pick<Party, 'handle' | 'owner'>;
  readonly createdAt: number;
  readonly memberCount: number;
  readonly lastSequence: number;
  /** The outbox order of its latest post. */
  readonly order?: number;
  /** Rises with each change of members, which makes this record their guard. */
  readonly revision: number;
}

/** Returns the owner of `room`, or the empty string if it has none. */
export const getRoomOwner = ({ creator }: RoomRecord): string => creator?.owner ?? '';

export interface MemberRecord {
  readonly party: Party;
  readonly mentionsOnly: boolean;
  readonly joinedAt: number;
}
