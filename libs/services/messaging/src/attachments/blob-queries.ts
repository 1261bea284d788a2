// The calls that the blob service makes.
import { isAdmin, isHost, type Caller } from '@arda/auth';
import { ArdaError, MANUAL_REJECTION_REASONS } from '@arda/domain';
import { Hold, type messaging } from '@arda/proto';
import { Actor } from '../actor';
import { ENDED_STATUSES, filterEvictable } from '../cleanup/evictable';
import type { Context } from '../context';
import { toLocator } from '../locator';
import { inspectAfterRelay } from '../queries/delivery-states';
import { isHiddenByDenial } from '../queries/denials';
import { createUnknownMessageError, listReaders, omitUnapprovedMessages } from '../queries/visibility';
import { listReceivers, type StoredMessage } from '../store/message-record';

const isErased = ({ message }: StoredMessage): boolean => message.bodyErased && !message.bodyEvicted;

function toCaller({ groupOwners, ...fields }: messaging.DownloadCaller): Caller {
  return { ...fields, createdAt: 0, isGroupMember: (owner) => groupOwners.includes(owner) };
}

/** Returns whether `record` is held or denied for every receiver that `actor` acts for. */
async function isWithheld(context: Context, actor: Actor, record: StoredMessage): Promise<boolean> {
  const { caller } = actor;
  const receivers = listReceivers(record).filter((receiver) => actor.is(receiver));
  if (receivers.length === 0) return (await omitUnapprovedMessages(context, actor, [record])).length === 0;
  const states = await inspectAfterRelay(
    context,
    receivers.map((receiver) => toLocator(record.message.id, receiver)),
  );
  for (const [index, { hold, reason }] of states.entries()) {
    if (
      hold === Hold.AWAITING_APPROVAL ||
      hold === Hold.LOOP_GUARD ||
      reason === MANUAL_REJECTION_REASONS.denied
    )
      continue;
    const receiver = isHost(caller) ? new Actor(caller, receivers[index]?.handle ?? '') : actor;
    if ((await omitUnapprovedMessages(context, receiver, [record])).length > 0) return false;
  }
  return true;
}

/**
 * Checks that the caller of a download may read the attachment, and audits the download of one who is no party.
 * @throws ArdaError `UNKNOWN_MESSAGE`, also while the message is held or denied; `ATTACHMENT_ERASED`;
 *   `UNKNOWN_ATTACHMENT`.
 */
export async function authorizeDownload(
  context: Context,
  { caller: downloadCaller, agent, messageId, sha256, isDownload }: messaging.AuthorizeDownloadRequest,
): Promise<messaging.AuthorizeDownloadResponse> {
  const { store } = context;
  const record = await store.readHeader(messageId);
  if (!record || !downloadCaller) throw createUnknownMessageError(messageId);
  const caller = toCaller(downloadCaller);
  const actor = new Actor(caller, agent);
  const { from, sentAt, attachments } = record.message;
  const readers = await listReaders(store, record, actor.handle);
  if (!actor.canRead(readers)) throw createUnknownMessageError(messageId);
  if (isErased(record))
    throw new ArdaError('ATTACHMENT_ERASED', `An admin erased message ${messageId} and its attachments.`);
  const isParty = readers.some((party) => actor.is(party));
  // A host keeps its copy after a later denial, and must still learn of an erasure.
  if (
    isDownload &&
    isParty &&
    !actor.is(from) &&
    !isAdmin(caller) &&
    (await isWithheld(context, actor, record))
  )
    throw createUnknownMessageError(messageId);
  if (isDownload && (await isHiddenByDenial(context, actor, record, readers)))
    throw createUnknownMessageError(messageId);
  if (!attachments.some((attachment) => attachment.sha256 === sha256))
    throw new ArdaError(
      'UNKNOWN_ATTACHMENT',
      `Message ${messageId} has no attachment with the sha256 ${sha256}.`,
    );
  if (isDownload && !isParty) {
    const event = { action: 'blob.read', subject: messageId, owner: from.owner, category: 'read' } as const;
    await store.getShard(record.shardIndex).audit.commit(caller, event);
  }
  return { sender: from, sentAt };
}

/** Returns which of `messageIds` have attachments, which of those have ended, and which are erased. */
export async function inspectReferences(
  context: Context,
  { senderId, messageIds, withEnded }: messaging.InspectReferencesRequest,
): Promise<messaging.InspectReferencesResponse> {
  const { store } = context;
  const shards = senderId === '' ? store.shards : [store.getHostShard(senderId)];
  // Unlike `store.readHeaders`, this includes a post that has no number yet.
  const headers = (await Promise.all(shards.map((shard) => shard.readHeaders(messageIds))))
    .flat()
    .filter((record) => record !== undefined);
  const records = headers.filter(({ message }) => message.attachments.length > 0);
  const endedRecords = withEnded ? await filterEvictable(context, records, ENDED_STATUSES) : [];
  const listIds = (list: readonly StoredMessage[]): string[] => list.map(({ message }) => message.id);
  return {
    storedIds: listIds(records),
    endedIds: listIds(endedRecords),
    erasedIds: listIds(headers.filter(isErased)),
  };
}
