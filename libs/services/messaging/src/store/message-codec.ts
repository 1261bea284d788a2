import type { delivery } from '@arda/proto';
import type { Codec } from '@arda/redis';
import { packHeader, packParty, unpackMessage, unpackParty, type PackedHeader } from '@arda/service-runtime';
import type { MessageRecord, StoredMessage, StoredRefusal, SubmittedFields } from './message-record';

/** The fields that few records have. Each is stored only if it is set, so a release can add more. */
interface RareFields extends Omit<SubmittedFields, 'to'> {
  readonly thread?: [id: string, hostId: string, isTask: boolean];
  readonly admissions?: delivery.Admission[];
  readonly room?: [id: string, ...receivers: string[]];
  readonly fullHandles?: string[];
  readonly refusal?: StoredRefusal;
  readonly removal?: 'erased' | 'evicted';
  readonly bodyDigest?: string;
  readonly attachmentsDigest?: string;
}

/** `submittedTo` is 1 where it equals the receiver's address, and 0 where the record has no submitted fields. */
type PackedRecord = [header: PackedHeader, bodyBytes: number, submittedTo: string | 0 | 1, rare?: RareFields];

function encodeRecord(record: MessageRecord): string {
  const { message, thread, admissions, room, refusal, submitted, bodyDigest } = record;
  const submittedTo = !submitted ? 0 : submitted.to === message.to.address ? 1 : submitted.to;
  const packed: PackedRecord = [packHeader(message), Buffer.byteLength(message.body), submittedTo];
  if (
    thread ??
    admissions ??
    room ??
    refusal ??
    submitted?.deadlineMs ??
    submitted?.parent ??
    message.bodyErased
  ) {
    packed.push({
      thread: thread && [thread.id, thread.hostId, thread.isTask],
      admissions,
      room: room && [room.id, ...room.receivers.map(packParty)],
      fullHandles: record.fullHandles,
      refusal,
      deadlineMs: submitted?.deadlineMs,
      parent: submitted?.parent,
      removal: message.bodyErased ? (message.bodyEvicted ? 'evicted' : 'erased') : undefined,
      bodyDigest,
      attachmentsDigest: record.attachmentsDigest,
    });
  }
  return `${JSON.stringify(packed)}\n${message.body}`;
}

/** Decodes a row of the shard `shardIndex`, or only its first line, in which case the body is empty. */
export function decodeRecord(text: string, id: string, shardIndex: number): StoredMessage {
  const bodyStart = text.indexOf('\n') + 1;
  const [header, bodyBytes, submittedTo, rare = {}] = JSON.parse(text.slice(0, bodyStart)) as PackedRecord;
  const { thread, admissions, room, refusal, deadlineMs, parent, removal, bodyDigest } = rare;
  const message = unpackMessage(id, header, text.slice(bodyStart));
  message.bodyErased = removal !== undefined;
  if (removal === 'evicted') message.bodyEvicted = true;
  return {
    message,
    thread: thread && { id: thread[0], hostId: thread[1], isTask: thread[2] },
    admissions,
    room: room && { id: room[0], receivers: room.slice(1).map(unpackParty) },
    fullHandles: rare.fullHandles,
    refusal,
    submitted:
      submittedTo === 0
        ? undefined
        : { to: submittedTo === 1 ? message.to.address : submittedTo, deadlineMs, parent },
    bodyDigest,
    attachmentsDigest: rare.attachmentsDigest,
    shardIndex,
    bodyBytes,
  };
}

/** A row is one line of JSON, and then the body as it is, which spares escaping it. */
export const createMessageCodec = (shardIndex: number): Codec<MessageRecord> => ({
  encode: encodeRecord,
  decode: (text, id) => decodeRecord(text, id, shardIndex),
});
