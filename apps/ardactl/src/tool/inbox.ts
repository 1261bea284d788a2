import { Readable } from 'node:stream';
import { LIMITS, hasReason } from '@arda/domain';
import { formatEnvelope, toJsonLines } from '@arda/host/client-support';
import { DeliveryStatus, delivery, type Message } from '@arda/proto';
import { retryCall, type Connection } from '@arda/sdk';
import { EXIT, RECENT_PAGE_SIZE, checkInboxInput } from '@arda/verbs';
import { resolveHandle } from '../operator/id-resolution';
import { printProgress } from '../terminal/report';
import { addPaths, saveAttachments } from './saved-files';
import {
  ARDACTL_VIA,
  RETRY_OPTIONS,
  printAndConfirm,
  type ToolHandlers,
  type ToolSession,
} from './tool-session';

/** Saves the files of `message`, and returns it with their paths. Files that the mesh has lost get a warning. */
async function receiveFiles({ client }: ToolSession, message: Message): Promise<Message> {
  try {
    await saveAttachments(client.mesh, message, RETRY_OPTIONS);
    return addPaths(message);
  } catch (error) {
    // No retry can succeed, and a failure would block the later messages.
    if (
      !hasReason(
        error,
        'ATTACHMENT_CORRUPTED',
        'ATTACHMENT_ERASED',
        'ATTACHMENT_EVICTED',
        'UNKNOWN_ATTACHMENT',
      )
    )
      throw error;
    printProgress(`warning: The files of message ${message.id} were not saved. ${error.message}`);
    return message;
  }
}

async function printMessages(session: ToolSession, messages: readonly Message[]): Promise<void> {
  const received: Message[] = [];
  for (const message of messages) received.push(await receiveFiles(session, message));
  const text = session.json
    ? toJsonLines(received)
    : received.map((message) => `${formatEnvelope(message, ARDACTL_VIA, Infinity)}\n\n`).join('');
  await printAndConfirm(session, text, messages);
}

/** Returns the head of the tool's queue. The next call returns the unconfirmed messages again. */
async function pullBatch(mesh: Connection): Promise<Message[]> {
  const request = delivery.AttachRequest.create({
    sequence: 1,
    open: { skipReceipts: true },
    readiness: [{ maxMessages: LIMITS.defaultPageSize }],
  });
  const messages: Message[] = [];
  for await (const { pushes } of mesh.delivery.attach(Readable.from([request])))
    messages.push(...pushes.flatMap((push) => push.messages));
  return messages;
}

/** Returns page `page` of the messages that the tool has confirmed, oldest first. Page 1 has the latest. */
async function listRecentMessages(
  { client: { mesh }, address }: ToolSession,
  page: number,
): Promise<Message[]> {
  const partyHandle = await resolveHandle(mesh, address);
  const ids: string[] = [];
  let pageToken = '';
  do {
    const listing = await mesh.delivery.listDeliveries({
      status: DeliveryStatus.DELIVERED,
      partyHandle,
      pageToken,
    });
    ids.push(
      ...listing.deliveries.filter(({ to }) => to?.handle === partyHandle).map(({ messageId }) => messageId),
    );
    pageToken = listing.nextPageToken;
  } while (pageToken !== '' && ids.length < page * RECENT_PAGE_SIZE);
  const pageIds = ids.slice((page - 1) * RECENT_PAGE_SIZE, page * RECENT_PAGE_SIZE).reverse();
  const responses = pageIds.map((id) =>
    mesh.messaging.getMessage({ id, withBody: true }).catch((error: unknown) => {
      if (!hasReason(error, 'UNKNOWN_MESSAGE')) throw error;
    }),
  );
  return (await Promise.all(responses)).flatMap((response) => response?.message ?? []);
}

export const INBOX_HANDLERS: ToolHandlers<'inbox'> = {
  async inbox(session, input) {
    checkInboxInput(input);
    const { client, json } = session;
    // `inbox()` ends only by throwing.
    if (input.follow) for await (const { message } of client.inbox()) await printMessages(session, [message]);
    let messageCount = 0;
    let messages: Message[];
    do {
      messages = await retryCall(
        () => (input.recent ? listRecentMessages(session, input.page ?? 1) : pullBatch(client.mesh)),
        RETRY_OPTIONS,
      );
      await printMessages(session, messages);
      messageCount += messages.length;
    } while (!input.recent && messages.length > 0);
    const emptyText = input.recent ? 'There are no recent messages.\n' : 'No messages wait for you.\n';
    return { exit: EXIT.accepted, text: messageCount === 0 && !json ? emptyText : '' };
  },
};
