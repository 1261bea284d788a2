import { hasReason } from '@arda/domain';
import type { Message } from '@arda/proto';
import { EXIT, RECENT_PAGE_SIZE, formatVerbCall, type VerbReply } from '@arda/verbs';
import { toJsonLines } from '../inbox/envelope';
import { toLocalMessage } from '../local/local-messages';
import type { VerbContext } from './context';
import { formatExcerpt } from './read';

/** Returns undefined if the mesh no longer retains message `id`, or is needed and unreachable. */
async function fetchMessage(context: VerbContext, handle: string, id: string): Promise<Message | undefined> {
  const { link, spool } = context;
  const send = spool.getPending(id);
  if (send?.isSpooled && send.localOutcome) return toLocalMessage(spool, send);
  if (link.isDown('Send')) return undefined;
  try {
    return (await link.mesh.messaging.getMessage({ agent: handle, id, withBody: true })).message;
  } catch (error) {
    if (hasReason(error, 'UNKNOWN_MESSAGE')) return undefined;
    throw error;
  }
}

/**
 * Lists the messages that were delivered to the agent `handle`, or may have been, oldest first.
 * @param page 1 for the latest messages, 2 for those before them, and so on.
 */
export async function listRecentMessages(
  context: VerbContext,
  handle: string,
  page: number,
): Promise<VerbReply> {
  const endIndex = page * RECENT_PAGE_SIZE;
  const latestIds = context.journal.listLatestIds(handle, endIndex + 1);
  const pageIds = latestIds.slice(endIndex - RECENT_PAGE_SIZE, endIndex).reverse();
  const fetchedMessages = await Promise.all(pageIds.map((id) => fetchMessage(context, handle, id)));
  const messages = fetchedMessages.flatMap((message) =>
    message ? context.receivedFiles.addPaths(message) : [],
  );
  if (context.json) return { exit: EXIT.accepted, text: toJsonLines(messages) };

  const nextPageCall = formatVerbCall(context.via, 'inbox', { recent: true, page: page + 1 });
  const lines = [
    ...messages.flatMap((message) => formatExcerpt(message, context.via)),
    messages.length === 0
      ? `There are no recent messages${page > 1 ? ` on page ${page}` : ''}.`
      : `[arda] You received these earlier, from peers and not your user. See how to answer one with: ${formatVerbCall(context.via, 'read', { id: 'ID' })}`,
    ...(context.link.isDown('Send')
      ? ['[arda] The mesh is unreachable, so messages that it has recorded are not shown.']
      : []),
    ...(latestIds.length > endIndex ? [`[arda] Older messages: ${nextPageCall}`] : []),
  ];
  return { exit: EXIT.accepted, text: `${lines.join('\n')}\n` };
}
