// Which messages have a blob. Messaging adds a reference before it stores a message, and is asked later whether the
// message exists, so no crash between the two services can lose a file or keep it forever.
import { MINUTE, groupBy } from '@arda/domain';
import type { Attachment } from '@arda/proto';
import { getIdleTimeoutMs } from './config';
import type { Context } from './context';
import { blobs, getBlobId, getReferencesKey, type BlobRecord } from './store/keys';

const REFERENCE_PAGE_SIZE = 200;
/** For how long after its `Retain` a message that messaging does not have may still be committed. */
const COMMIT_TIMEOUT_MS = MINUTE;

/**
 * Adds a reference for each of `attachments`, unless its message also has a file that `senderId` has not uploaded.
 * @returns For each of `attachments`, whether `senderId` has a complete upload of its hash and size.
 */
export function retainAttachments(
  { store }: Context,
  senderId: string,
  attachments: readonly Attachment[],
): Promise<boolean[]> {
  return store.redis.transact(async (tx) => {
    const ids = attachments.map(({ sha256 }) => getBlobId({ sha256, senderId }));
    const records = await tx.getMany(blobs, ids);
    const items = attachments.map(({ messageId = '', size }, index) => {
      const record = records[index];
      return { messageId, record: record?.state === 'complete' && record.size === size ? record : undefined };
    });
    for (const [messageId, messageItems] of groupBy(items, (item) => item.messageId)) {
      const messageRecords = messageItems.flatMap(({ record }) => record ?? []);
      if (messageRecords.length < messageItems.length) continue;
      for (const record of messageRecords) {
        store.update(tx, record, { awaitsDraft: false });
        tx.write('ZADD', getReferencesKey(getBlobId(record)), tx.now, messageId);
      }
    }
    return items.map(({ record }) => record !== undefined);
  });
}

export interface ReferenceCheck {
  readonly isNeeded: boolean;
  /** The references that were found to have no message. */
  readonly staleMessageIds: string[];
}

/**
 * Reads the references of `record` until it finds a message that needs the blob.
 * @param ignoresEnded - Whether a message that has ended, and is in no open task's thread, needs it no longer.
 */
export async function checkReferences(
  { store, messaging, config }: Context,
  record: BlobRecord,
  ignoresEnded: boolean,
): Promise<ReferenceCheck> {
  const commitCutoff = store.redis.now() - Math.min(COMMIT_TIMEOUT_MS, getIdleTimeoutMs(config));
  const staleMessageIds: string[] = [];
  for (let start = 0; ; start += REFERENCE_PAGE_SIZE) {
    const references = await store.listReferences(record, start, REFERENCE_PAGE_SIZE);
    if (references.length === 0) return { isNeeded: false, staleMessageIds };
    const { storedIds, endedIds } = await messaging.inspectReferences({
      senderId: record.senderId,
      messageIds: references.map(({ messageId }) => messageId),
      withEnded: ignoresEnded,
    });
    const staleReferences = references.filter(
      ({ messageId, retainedAt }) => retainedAt < commitCutoff && !storedIds.includes(messageId),
    );
    staleMessageIds.push(...staleReferences.map(({ messageId }) => messageId));
    if (staleReferences.length + endedIds.length < references.length)
      return { isNeeded: true, staleMessageIds };
  }
}
