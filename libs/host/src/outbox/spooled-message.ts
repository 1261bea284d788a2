import type { AttachmentInfo } from '@arda/domain';
import type { MessageType, Party } from '@arda/proto';

/** The fields of a message that its sender chooses, apart from the body. */
export interface MessageFields {
  /** The address as the sender wrote it. */
  /** Empty in an answer that is addressed by its task alone. */
  readonly to: string;
  readonly type: MessageType;
  readonly re?: string;
  readonly parent?: string;
  readonly deadlineMs?: number;
}

/** The parties of a message that the daemon may deliver itself, as they were at the time of the send. */
export interface LocalRoute {
  /** The id of the store that spooled the message. A copy of that store cannot know whether it was delivered. */
  readonly storeId: string;
  readonly receiverKey: string;
  readonly from: Party;
  readonly to: Party;
}

/** The attachments of a spooled message. */
export interface SpooledAttachments {
  /** The name of the directory that has the spool's copies. */
  readonly directory: string;
  readonly files: readonly AttachmentInfo[];
}

/** An outgoing message without its body. It is stored as JSON in the `letter` column of the `spool` table. */
export interface SpooledMessage extends MessageFields {
  readonly id: string;
  readonly idempotencyKey: string;
  readonly agentKey: string;
  readonly chainDepth: number;
  /** Absent in what 0.2.0 stored. */
  readonly chainWakeCount?: number;
  /** `Date.now()` at the time of the send. */
  readonly writtenAt: number;
  /** `getMonotonicMs()` at the time of the send. */
  readonly writtenAtTick: number;
  /** Set if the sender gave a key, so that a reuse of the key can be detected without the body. */
  readonly bodyDigest?: string;
  readonly attachments?: SpooledAttachments;
  /** Set if the message was sent to an agent of this host while the mesh was unreachable. */
  readonly localRoute?: LocalRoute;
  /** Marks a local stop note for task `re`. The mesh records it through a Cancel call, and never as a draft. */
  readonly cancel?: { readonly force: boolean };
}

/** Returns the system's monotonic clock in milliseconds. Unlike `performance.now()`, it spans processes. */
export const getMonotonicMs = (): number => Number(process.hrtime.bigint() / 1_000_000n);

/**
 * Returns the larger of the wall-clock and the monotonic age, and at least 1. The wall clock can be set
 * back, and the monotonic clock stops during a suspend and restarts at boot.
 */
export const getAgeMs = ({ writtenAt, writtenAtTick }: SpooledMessage): number =>
  Math.max(1, Date.now() - writtenAt, getMonotonicMs() - writtenAtTick);

/** Returns whether `message` is a task request whose deadline has passed. */
export const isPastDeadline = (message: SpooledMessage): boolean =>
  message.deadlineMs !== undefined && getAgeMs(message) >= message.deadlineMs;
