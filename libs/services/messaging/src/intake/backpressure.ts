import { ArdaError, type Reason } from '@arda/domain';
import { toMilliseconds, type Party, type messaging } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import type { AddressedDraft } from './addressing';

/** These refusals depend on free space and not on the message, so the same key may be tried again. */
export const CAPACITY_REASONS: readonly Reason[] = ['INBOX_FULL', 'QUOTA_EXCEEDED', 'MESH_FULL'];

/** Returns the receiver's handle, or "#NAME" for a room, or `undefined` if the address finds nobody. */
function getReceiverKey({ target }: AddressedDraft): string | undefined {
  if (!target || target.address instanceof ArdaError) return undefined;
  return target.address.form === 'room' ? `#${target.address.room}` : target.resolution?.entry?.party?.handle;
}

/** In place of a receiver in `blockedPairs`: all of the agent's later posts must wait, or all of its later drafts. */
const [ALL_POSTS, ALL_DRAFTS] = ['#*', '*'];

const isRoomKey = (receiverKey: string | undefined): boolean => receiverKey?.startsWith('#') ?? false;

/** Keeps FIFO order per sender and receiver, within one batch, for daemons that retry spooled drafts. */
export class Backpressure {
  /** @param blockedPairs - "AGENT RECEIVER" for each pair that has an earlier draft waiting in the daemon's spool. */
  constructor(readonly blockedPairs: Set<string>) {}

  /** Returns the verdict for a draft that must wait behind an earlier one, or else `undefined`. */
  deferIfBlocked(addressed: AddressedDraft): messaging.Verdict | undefined {
    const { agent, retryPolicy, deadline, spooledFor } = addressed.draft;
    if (!retryPolicy) return undefined;
    for (const receiver of retryPolicy.blockedReceivers) this.blockedPairs.add(`${agent} ${receiver}`);
    // An expired task is refused for good, and so overtakes nothing.
    if (deadline && spooledFor && toMilliseconds(spooledFor) >= toMilliseconds(deadline)) return undefined;
    const blockedReceiver = getReceiverKey(addressed);
    if (blockedReceiver === undefined || this.blockedPairs.size === 0) return undefined;
    const blockingKeys = [blockedReceiver, ALL_DRAFTS, ...(isRoomKey(blockedReceiver) ? [ALL_POSTS] : [])];
    if (!blockingKeys.some((key) => this.blockedPairs.has(`${agent} ${key}`))) return undefined;
    if (isRoomKey(blockedReceiver)) this.blockedPairs.add(`${agent} ${ALL_DRAFTS}`);
    const error = new ArdaError('OUT_OF_ORDER', 'An earlier message to this receiver is waiting for space.');
    return { refusal: toRefusal(error), blockedReceiver };
  }

  /** Returns the handles of those `receivers` for which an earlier draft of `agent` waits, if there are any. */
  listBlockedHandles(agent: string, receivers: readonly Party[]): string[] | undefined {
    if (this.blockedPairs.size === 0) return undefined;
    const handles = receivers.flatMap(({ handle }) =>
      this.blockedPairs.has(`${agent} ${handle}`) ? handle : [],
    );
    return handles.length > 0 ? handles : undefined;
  }

  /** Returns the verdict for a draft whose attachments are not available. Only drafts to its receiver wait for it. */
  deferUntilUploaded(addressed: AddressedDraft, error: ArdaError): messaging.Verdict {
    const { agent, retryPolicy } = addressed.draft;
    if (!retryPolicy) return { refusal: toRefusal(error) };
    const blockedReceiver = getReceiverKey(addressed);
    this.blockedPairs.add(`${agent} ${blockedReceiver}`);
    return { refusal: toRefusal(error), blockedReceiver };
  }

  /** Returns the verdict for a spooled draft that its daemon will retry after `error`, or else `undefined`. */
  deferIfFull(addressed: AddressedDraft, error: ArdaError): messaging.Verdict | undefined {
    const { agent, retryPolicy, spooledFor } = addressed.draft;
    if (!retryPolicy || !spooledFor || !CAPACITY_REASONS.includes(error.reason)) return undefined;
    const blockedReceiver = getReceiverKey(addressed);
    this.blockedPairs.add(`${agent} ${blockedReceiver}`);
    // A post can have any receiver, so it is ordered with every other draft. A full inbox does not delay posts,
    // or one member could stop all of the agent's sends. That member does not get them.
    if (error.reason !== 'INBOX_FULL')
      this.blockedPairs.add(`${agent} ${isRoomKey(blockedReceiver) ? ALL_DRAFTS : ALL_POSTS}`);
    return { refusal: toRefusal(error), blockedReceiver };
  }
}
