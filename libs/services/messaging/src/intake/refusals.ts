import { ArdaError, LIMITS, toSafeLine } from '@arda/domain';
import { DeliveryState, MessageType, getRefusalStatus, type Party, type messaging } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import { notifySendersOfFailures } from '../failure-notices';
import type { DeliveryFailure } from '../notices';
import { createMessage, type MessageRecord, type StoredRefusal } from '../store/message-record';
import type { ShardUnit } from '../store/shard-unit';
import { CAPACITY_REASONS } from './backpressure';
import { digestDraft } from './idempotency';
import { getLocalAdmission } from './local-status';

/** The verdict in place of a refusal that there is no space to store. It promises nothing, so the sender retries. */
function createUnstoredVerdict(error: ArdaError): messaging.Verdict {
  const message = `The mesh's store has no space to record the outcome of this send. Retry it later with the same key. For now it is refused: ${error.message}`;
  return { refusal: toRefusal(new ArdaError('UNAVAILABLE', message)) };
}

/** The refusals of one batch. An agent that was told "spooled" is no longer waiting, so it gets a notice. */
export class Refusals {
  private readonly failures: DeliveryFailure[] = [];

  /** @param hasSpace - False if no refusal or notice may be stored. */
  constructor(
    private readonly unit: ShardUnit,
    private readonly hasSpace = true,
  ) {}

  /**
   * Returns the verdict that refuses `draft` with `error`. It stores the refusal without the body, so that a copy
   * that is still in transit cannot be accepted later.
   */
  refuse(id: string, from: Party, draft: messaging.Draft, error: ArdaError): messaging.Verdict {
    const { reason, choices } = error;
    const verdict = { refusal: toRefusal(error) };
    // The message has arrived or may have, so neither its status nor a notice may say that it was not delivered.
    if (getLocalAdmission(draft) !== undefined) return verdict;
    if (!draft.spooledFor && (draft.idempotencyKey === '' || CAPACITY_REASONS.includes(reason)))
      return verdict;
    if (!this.hasSpace) return createUnstoredVerdict(error);
    const address = toSafeLine(draft.to, LIMITS.addressCharacters).replaceAll(' ', '_');
    const to = { handle: '', name: '', address, hostId: '', owner: '' };
    const type = draft.type in MessageType ? draft.type || MessageType.NOTE : MessageType.NOTE;
    const message = createMessage({ id, type, from, to, body: '', sentAt: new Date(this.unit.tx.now) });
    const notified = draft.spooledFor && (true as const);
    const refusal = {
      reason,
      message: error.message,
      choices: [...choices],
      draftDigest: digestDraft(id, draft),
      notified,
    };
    this.unit.addMessage({ message, refusal });
    if (notified) this.addFailure({ message }, refusal);
    return verdict;
  }

  /** Returns the verdict for a `draft` whose key was refused before, perhaps while its sender still waited. */
  replay(first: MessageRecord, refusal: StoredRefusal, draft: messaging.Draft): messaging.Verdict {
    if (draft.spooledFor && !refusal.notified) {
      this.addFailure(first, refusal);
      this.unit.tx.put(this.unit.keys.messages, first.message.id, {
        ...first,
        refusal: { ...refusal, notified: true },
      });
    }
    const { reason, choices } = refusal;
    const message = `This is a replay of the refusal that this key got at ${first.message.sentAt.toISOString()}; use a new key to try again. ${refusal.message}`;
    return { refusal: { reason, message, choices, retryAfter: undefined, replayed: true } };
  }

  /** Refuses a `draft` from `sender` that reuses the key of `first`, which stays as it is. */
  refuseReusedKey(
    first: MessageRecord,
    sender: Party | undefined,
    draft: messaging.Draft,
    error: ArdaError,
  ): messaging.Verdict {
    if (draft.spooledFor && sender) {
      if (!this.hasSpace) return createUnstoredVerdict(error);
      this.failures.push({
        messageId: first.message.id,
        sender,
        receiverAddress: toSafeLine(draft.to, LIMITS.addressCharacters) || 'its receiver',
        state: DeliveryState.create({
          status: getRefusalStatus(error),
          reason: `a second message was spooled under its key, and then refused. ${error.message.replace(/\.$/, '')}`,
          since: new Date(this.unit.tx.now),
        }),
      });
    }
    return { refusal: toRefusal(error) };
  }

  sendNotices(): void {
    notifySendersOfFailures(this.unit, this.failures);
  }

  private addFailure({ message }: MessageRecord, refusal: StoredRefusal): void {
    this.failures.push({
      messageId: message.id,
      sender: message.from,
      receiverAddress: message.to.address || 'its receiver',
      state: DeliveryState.create({
        status: getRefusalStatus(refusal),
        reason: `it was spooled, and then refused. ${refusal.message.replace(/\.$/, '')}`,
      }),
    });
  }
}
