import { ArdaError, checkAttachmentNames, checkSha256, formatAttachmentKey, quote } from '@arda/domain';
import { NO_ATTACHMENTS, type Attachment, type Message } from '@arda/proto';
import type { Context } from '../context';

/** Refuses one draft whose files are not available yet. It leaves the key unused, and ends no batch. */
export class AttachmentRefusal extends ArdaError {}

/** Discards an attempt that accepted `messages` before their attachments were checked. */
export class UncheckedAttachments extends ArdaError {
  constructor(readonly messages: readonly Message[]) {
    super('UNKNOWN_ATTACHMENT', `The attachments of ${messages.length} messages are not checked yet.`);
  }
}

/**
 * Returns a draft's `attachments` as those of the message `messageId`.
 * @throws ArdaError `INVALID_ATTACHMENT` for more than `maxCount`, or for an invalid name or hash.
 */
export function toMessageAttachments(
  attachments: readonly Attachment[],
  messageId: string,
  maxCount: number,
): Attachment[] {
  if (attachments.length === 0) return NO_ATTACHMENTS;
  checkAttachmentNames(
    attachments.map(({ name }) => name),
    maxCount,
  );
  for (const { sha256 } of attachments) checkSha256(sha256);
  return attachments.map(({ name, size, sha256 }) => ({ name, size, sha256, messageId }));
}

const getCheckKey = ({ id, attachments }: Message): string => id + formatAttachmentKey(attachments);

/**
 * Checks with the blob service that one sender has uploaded the attachments of a batch. Only messages that pass every
 * other rule are checked, so a refused or repeated draft adds no reference to a blob, and does not need the service.
 */
export class UploadChecker {
  /** For each checked message, its refusal or undefined. */
  private readonly refusals = new Map<string, ArdaError | undefined>();

  constructor(
    private readonly context: Context,
    private readonly senderId: string,
  ) {}

  /** @throws ArdaError if `retain` has refused `message`. */
  throwIfRefused(message: Message): void {
    const refusal = this.refusals.get(getCheckKey(message));
    if (refusal) throw refusal;
  }

  /** @throws UncheckedAttachments if any of `messages` has attachments and has not been passed to `retain`. */
  throwIfUnchecked(messages: readonly Message[]): void {
    const unchecked = messages.filter(
      (message) => message.attachments.length > 0 && !this.refusals.has(getCheckKey(message)),
    );
    if (unchecked.length > 0) throw new UncheckedAttachments(unchecked);
  }

  /** Has the blob service keep the attachments of `messages`, and records the outcome for each message. */
  async retain(messages: readonly Message[]): Promise<void> {
    const attachments = messages.flatMap((message) => message.attachments);
    try {
      const { retained } = await this.context.getBlobClient().retain({
        senderId: this.senderId,
        attachments: attachments.map((attachment) => ({ ...attachment, name: '' })),
      });
      const missingAttachments = new Set(attachments.filter((_, index) => !retained[index]));
      for (const message of messages) {
        const missing = message.attachments.find((attachment) => missingAttachments.has(attachment));
        this.refusals.set(getCheckKey(message), missing && createNotUploadedError(missing));
      }
    } catch (error) {
      if (!(error instanceof ArdaError)) throw error;
      const refusal = error.transient
        ? new AttachmentRefusal(
            'UNAVAILABLE',
            "The mesh's blob service is not answering, so a message with attachments must wait.",
          )
        : error;
      for (const message of messages) this.refusals.set(getCheckKey(message), refusal);
    }
  }
}

function createNotUploadedError({ name, size }: Attachment): ArdaError {
  return new AttachmentRefusal(
    'UNKNOWN_ATTACHMENT',
    `This host or token has no complete upload with the sha256 of ${quote(name)} and ${size} bytes. Store it with BlobService.Upload or CopyAttachment, and send the message again.`,
  );
}
