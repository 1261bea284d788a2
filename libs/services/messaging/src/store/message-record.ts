import { OPERATOR_ADDRESS, SYSTEM_ADDRESS, getPartitionIndex } from '@arda/domain';
import {
  ATTACHMENT_ENTRY_BYTES,
  MessageType,
  NO_ATTACHMENTS,
  type Party,
  type Refusal,
  type ValidatedMessage,
  type delivery,
} from '@arda/proto';

export const SYSTEM: Party = { handle: '', name: 'arda', address: SYSTEM_ADDRESS, hostId: '', owner: '' };
export const OPERATOR: Party = {
  handle: '',
  name: 'operator',
  address: OPERATOR_ADDRESS,
  hostId: '',
  owner: '',
};

export interface Thread {
  /** The id of its first message. */
  readonly id: string;
  /** The host of that message's receiver. The thread, and its task, are stored in that host's shard. */
  readonly hostId: string;
  readonly isTask: boolean;
}

export interface StoredRefusal extends Pick<Refusal, 'reason' | 'message' | 'choices'> {
  /** Whether the sender has been sent a notice of this refusal. */
  readonly notified?: true;
  /** Identifies the refused content. Absent in what 0.2.0 stored. */
  readonly draftDigest?: string;
}

/** The fields of a draft that are resolved on acceptance, as submitted. A retry must repeat them. */
export interface SubmittedFields {
  readonly to: string;
  readonly deadlineMs?: number;
  readonly parent?: string;
}

/** A message with the result of its send, which is what any retry of it gets. */
export interface MessageRecord {
  readonly message: ValidatedMessage;
  /** Absent for the first message of a thread, and for one in none. */
  readonly thread?: Thread;
  readonly admissions?: delivery.Admission[];
  readonly room?: { readonly id: string; readonly receivers: Party[] };
  /** The receivers of a post whose mailboxes count as full, since an earlier message of its sender waits for them. */
  readonly fullHandles?: string[];
  /** The message was refused, and has no body. */
  readonly refusal?: StoredRefusal;
  /** Absent for notices and operators' posts, and in what 0.2.0 stored. */
  readonly submitted?: SubmittedFields;
  /** `digestBody` of a body that was removed. Absent if 0.2.0 removed it. */
  readonly bodyDigest?: string;
  /** `digestBody` of the key of attachments that were erased. */
  readonly attachmentsDigest?: string;
}

/** A record as read from Redis. */
export interface StoredMessage extends MessageRecord {
  readonly shardIndex: number;
  /** The size of the stored body, also if only the header was read. */
  readonly bodyBytes: number;
}

/** The approximate size in Redis of a message's records for one receiver, without its body. */
export const RECORD_BYTES = 512;
/** The approximate size in Redis of a task's record, indexes and timer. */
const TASK_BYTES = 1536;

/** Returns the host or token whose log and quota hold `record`. It is empty for notices, stop notes and operators' posts. */
export const getSenderId = ({ message: { from, stop } }: MessageRecord): string => (stop ? '' : from.hostId);

export const listReceivers = ({ message, room, refusal }: MessageRecord): readonly Party[] =>
  refusal ? [] : (room?.receivers ?? [message.to]);

export const listParties = (record: MessageRecord): Party[] => [
  record.message.from,
  ...listReceivers(record),
];

/** Returns the approximate size in Redis of `record` without its body, and of the task that it starts. */
export function getRecordBytes({ message, room }: MessageRecord): number {
  const listBytes = message.attachments.length * ATTACHMENT_ENTRY_BYTES;
  if (message.type === MessageType.TASK_REQUEST) return RECORD_BYTES + TASK_BYTES + listBytes;
  return RECORD_BYTES * Math.max(1, room?.receivers.length ?? 1) + listBytes;
}

/**
 * Returns how much of its sender's quota `record` uses, which is nothing once its body is removed. Delivery stores
 * a post's body once in each partition that has a receiver.
 */
export function getQuotaBytes(
  record: MessageRecord,
  bodyBytes = Buffer.byteLength(record.message.body),
): number {
  const { message, room } = record;
  if (message.bodyErased) return 0;
  if (!room) return bodyBytes + getRecordBytes(record);
  const partitionCount = new Set(room.receivers.map(({ hostId }) => getPartitionIndex(hostId))).size;
  return bodyBytes * Math.max(1, partitionCount) + getRecordBytes(record);
}

export const getThread = ({ message, thread }: MessageRecord): Thread =>
  thread ?? { id: message.id, hostId: message.to.hostId, isTask: message.type === MessageType.TASK_REQUEST };

/** Returns the id of the task that `record` starts or belongs to. */
export function getTaskId(record: MessageRecord): string | undefined {
  const { id, isTask } = getThread(record);
  return isTask && !record.refusal ? id : undefined;
}

/** Returns a note with `fields`, and the default value in every other field. */
export function createMessage(
  fields: Pick<ValidatedMessage, 'id' | 'from' | 'to' | 'body' | 'sentAt'> & Partial<ValidatedMessage>,
): ValidatedMessage {
  return {
    id: fields.id,
    type: fields.type ?? MessageType.NOTE,
    from: fields.from,
    to: fields.to,
    re: fields.re ?? '',
    body: fields.body,
    sentAt: fields.sentAt,
    deadline: fields.deadline,
    roomSequence: 0,
    late: false,
    stop: fields.stop ?? false,
    chainDepth: fields.chainDepth ?? 0,
    chainWakeCount: fields.chainWakeCount,
    about: fields.about ?? [],
    owed: fields.owed ?? [],
    bodyErased: false,
    attachments: fields.attachments ?? NO_ATTACHMENTS,
  };
}
