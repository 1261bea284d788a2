import type { Reason } from '@arda/domain';
import {
  DeliveryStatus,
  Hold,
  HOLD_DESCRIPTIONS,
  messaging,
  getEnumName,
  type DeliveryState,
  type MessageType,
} from '@arda/proto';
import type { MessageFields } from './spooled-message';

/** The status of one sent message, as last known to this daemon. */
export interface SendStatus {
  readonly id: string;
  readonly type: MessageType;
  readonly status: 'spooled' | Lowercase<keyof typeof DeliveryStatus>;
  /** The receiver's address. */
  readonly to: string;
  readonly reason: string;
  readonly since: number;
  /** The message is queued with a known hold. */
  readonly held?: boolean;
  readonly taskState?: messaging.TaskState;
  /** Set if the mesh refused the message. */
  readonly refusal?: Reason;
  /** The receiver's handle address, which no later holder of its name matches. */
  readonly pinnedTo?: string;
}

/** The content that a retry with the same key must repeat. */
export interface KeyedContent extends MessageFields {
  readonly bodyDigest: string;
  /** Absent for a message with no attachments. */
  readonly attachmentsDigest?: string;
}

/** A status as it is stored, as JSON, in the `sent` history. */
export interface SendRecord extends SendStatus {
  readonly agentKey: string;
  /** For an ack, result or reject: its task. Absent in what 0.2.0 stored. */
  readonly answeredTaskId?: string;
  /** The sender has seen the failure in a reply, so a notice of the same failure need not prompt it. */
  readonly endingTold?: true;
  /** Set if the sender gave a key. Absent in what 0.2.0 stored. */
  readonly content?: KeyedContent;
  /** An admin erased the body before the final status. */
  readonly bodyErased?: true;
}

/** Whether the daemon expects no further receipt for the message. */
export function isFinalStatus({ status }: SendStatus): boolean {
  return status !== 'spooled' && status !== 'queued' && status !== 'submitted';
}

/** Converts the mesh's `state` to the corresponding fields of a `SendStatus`. */
export function toStatusFields(
  state: DeliveryState,
): Pick<SendStatus, 'status' | 'reason' | 'since' | 'held'> {
  const isQueued = state.status === DeliveryStatus.QUEUED;
  return {
    status: getEnumName(DeliveryStatus, state.status),
    reason: state.reason || (isQueued ? HOLD_DESCRIPTIONS[state.hold] : ''),
    since: state.since?.getTime() ?? Date.now(),
    held: (isQueued && state.hold !== Hold.UNSPECIFIED && state.hold !== Hold.DOWNLOADING) || undefined,
  };
}
