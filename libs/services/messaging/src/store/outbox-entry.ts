import { RECORD_BYTES, type MessageRecord } from './message-record';

/** One message that one delivery partition has yet to store. */
export interface OutboxItem {
  readonly messageId: string;
  /** The host or token whose messages must stay in order. */
  readonly senderId: string;
  /** The size of its body, in UTF-16 code units. */
  readonly bodyLength: number;
  /** For a post: its room, and its receivers in all partitions and in this one. */
  readonly post?: readonly [roomId: string, totalReceiverCount: number, receiverCount: number];
  /** The record, while this replica has it in memory. */
  record?: MessageRecord;
}

/** The items that one commit added for one partition. They are one member of that partition's outbox. */
export interface OutboxEntry {
  readonly shardIndex: number;
  readonly partitionIndex: number;
  /** A hybrid logical time in microseconds. It rises along each sender's messages and each room's posts. */
  readonly order: number;
  readonly items: readonly OutboxItem[];
  readonly member: string;
  /** Delivery may have stored its items already. */
  readonly isRetry: boolean;
}

type PackedItem = [messageId: string, senderId: string, bodyLength: number, post?: OutboxItem['post']];

export function encodeOutboxMember(order: number, items: readonly OutboxItem[]): string {
  const packedItems = items.map(({ messageId, senderId, bodyLength, post }): PackedItem =>
    post ? [messageId, senderId, bodyLength, post] : [messageId, senderId, bodyLength],
  );
  return `${order} ${JSON.stringify(packedItems)}`;
}

export const parseOutboxOrder = (member: string): number => parseInt(member);

export function decodeOutboxMember(member: string, shardIndex: number, partitionIndex: number): OutboxEntry {
  const items = (JSON.parse(member.slice(member.indexOf(' '))) as PackedItem[]).map(
    ([messageId, senderId, bodyLength, post]) => ({ messageId, senderId, bodyLength, post }),
  );
  return { shardIndex, partitionIndex, order: parseOutboxOrder(member), items, member, isRetry: true };
}

/** Returns the approximate memory that delivery takes to store `item`. */
export const getDeliveryBytes = ({ bodyLength, post }: OutboxItem): number =>
  bodyLength + RECORD_BYTES * (post?.[2] ?? 1);
