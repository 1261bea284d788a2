import { HOUR, LIMITS } from '@arda/domain';
import { ATTACHMENT_ENTRY_BYTES, type ValidatedMessage, type delivery } from '@arda/proto';
import type { DeliveryEvent } from '../delivery-state-machine';
import { enforcePolicy, getPolicyEvent } from '../policy/enforce-policy';
import type { HostQueues } from '../store/host-queues';
import { isStopNote, type DeliveryRecord } from '../store/records';

const DEFAULT_PUSH_MESSAGES = 100;
/** The approximate size of a message's fields other than its body. */
const HEADER_BYTES = 400;
const MAX_ATTACHMENT_LIST_BYTES = LIMITS.batchBytes / 4;
/** For how long a queue waits for messaging to send a body again that a migration found missing. */
const MISSING_BODY_TIMEOUT_MS = HOUR;
const PUSH: DeliveryEvent = { kind: 'push' };

/** Returns whether `readiness` lets any message be pushed. */
export function acceptsPush(readiness: delivery.Readiness | undefined): readiness is delivery.Readiness {
  return readiness !== undefined && (!readiness.hold || readiness.acceptStopNotes);
}

/** Marks the head of an agent's queue as pushed, within the limits of `readiness`, and returns those messages. */
export async function takePush(
  queues: HostQueues,
  { handle, hold, maxMessages, maxBytes }: delivery.Readiness,
): Promise<{ push: delivery.Push; bytes: number }> {
  const messageLimit = Math.min(maxMessages || DEFAULT_PUSH_MESSAGES, LIMITS.batchMessages);
  const byteLimit = Math.min(maxBytes || Infinity, LIMITS.batchBytes);
  const records: DeliveryRecord[] = [];
  let bytes = 0;
  for (const record of await queues.listQueue(handle, 'queued')) {
    if (hold && !isStopNote(record)) break;
    // The sweep for a new policy may not have reached it, or its host may have returned it since.
    if (getPolicyEvent(queues, record) && (await enforcePolicy(queues, record))) continue;
    if (records.length > 0 && (records.length === messageLimit || bytes + record.bodyBytes > byteLimit))
      break;
    records.push(record);
    bytes += record.bodyBytes;
  }

  const storedMessages = await queues.cache.loadMessages(records);
  const messages: ValidatedMessage[] = [];
  const requeues: Record<string, number> = {};
  let listBytes = 0;
  for (const [index, record] of records.entries()) {
    const message = storedMessages[index];
    if (!message) {
      if (queues.unit.tx.now - record.batch.queuedAt < MISSING_BODY_TIMEOUT_MS) break;
      queues.applyEvent(record, { kind: 'abandon', reason: 'its body is no longer stored' });
      continue;
    }
    // A client may get each attachment twice: as a field, and in the body.
    listBytes += 2 * ATTACHMENT_ENTRY_BYTES * message.attachments.length;
    if (listBytes > MAX_ATTACHMENT_LIST_BYTES && messages.length > 0) break;
    const { resetsChainDepth, requeueCount } = record.progress.attributes;
    messages.push(resetsChainDepth ? { ...message, chainDepth: 0 } : message);
    if (requeueCount) requeues[message.id] = requeueCount;
    queues.applyEvent(record, PUSH);
  }
  return {
    push: { handle, messages, runs: [], requeues },
    bytes: bytes + listBytes + messages.length * HEADER_BYTES,
  };
}
