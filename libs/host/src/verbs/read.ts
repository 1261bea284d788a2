import { ArdaError, LIMITS } from '@arda/domain';
import { Message, createMissingBodyError } from '@arda/proto';
import { EXIT, formatVerbCall, type VerbReply, type CallInterface } from '@arda/verbs';
import type { Agent } from '../identity/agent';
import {
  formatFileLines,
  formatFooter,
  toMessageJson,
  splitIntoPages,
  formatQuotedMessage,
  toAsciiJsonString,
} from '../inbox/envelope';
import {
  getFooterVia,
  getRegisteredCaller,
  createReply,
  markLocalOnly,
  type VerbContext,
  type VerbHandlers,
} from './context';
import { fetchFiles } from './fetch-files';
import { resolveId } from './ids';
import { findSpooledSend, listSpooledSends, readSpooledMessage } from './local-status';

const THREAD_PAGE_SIZE = 20;
const EXCERPT_BYTES = 1024;
const SPOOLED_NOTICE = "[arda] Read from this host's spool; the mesh has not recorded it yet.";

/** Formats `message` for a list, with its body truncated to `EXCERPT_BYTES`. */
export function formatExcerpt(message: Message, via: CallInterface): string[] {
  const [firstPage = '', secondPage] = splitIntoPages(
    message.body.slice(0, EXCERPT_BYTES + 1),
    EXCERPT_BYTES,
  );
  const truncationNotice = `[arda] Cut here. Read it whole with: ${formatVerbCall(via, 'read', { id: message.id })}`;
  return [
    ...formatQuotedMessage(message, firstPage, via),
    ...(secondPage === undefined ? [] : [truncationNotice]),
    ...formatFileLines(message, via),
  ];
}

function createPageError(page: number, pageCount: number): ArdaError {
  return new ArdaError('INVALID_ARGUMENT', `There is no page ${page}. The pages are 1 to ${pageCount}.`);
}

async function readThread(context: VerbContext, agent: Agent, id: string, page: number): Promise<VerbReply> {
  const request = { agent: agent.handle, id, pageSize: context.json ? LIMITS.pageSize : THREAD_PAGE_SIZE };
  let { messages, nextPageToken } = await context.link.mesh.messaging.listThread(request);
  for (let currentPage = 1; currentPage < page; currentPage++) {
    if (nextPageToken === '') throw createPageError(page, currentPage);
    ({ messages, nextPageToken } = await context.link.mesh.messaging.listThread({
      ...request,
      pageToken: nextPageToken,
    }));
  }
  return createThreadReply(context, messages, { id, page, more: nextPageToken !== '' });
}

function createThreadReply(
  context: VerbContext,
  thread: readonly Message[],
  { id, page, more }: { id: string; page: number; more: boolean },
): VerbReply {
  const messages = thread.map((message) => context.receivedFiles.addPaths(message));
  const nextPageHint = `[arda] The thread goes on: ${formatVerbCall(context.via, 'read', { id, thread: true, page: page + 1 })}`;
  const lines = [
    ...messages.flatMap((message) => formatExcerpt(message, context.via)),
    ...(more ? [nextPageHint] : []),
  ];
  return createReply(lines, { messages: messages.map(toMessageJson), more });
}

/** Returns one page of the spooled messages that `re` links to the spooled message `id`. */
function readSpooledThread(context: VerbContext, agent: Agent, id: string, page: number): VerbReply {
  const sends = listSpooledSends(context, agent);
  const rootIds = new Map<string, string>();
  for (const { message } of sends)
    rootIds.set(message.id, message.re ? (rootIds.get(message.re) ?? message.re) : message.id);
  const thread = sends.filter(({ message }) => rootIds.get(message.id) === rootIds.get(id));
  const pageCount = Math.ceil(thread.length / THREAD_PAGE_SIZE);
  if (page > pageCount) throw createPageError(page, pageCount);
  const messages = thread
    .slice((page - 1) * THREAD_PAGE_SIZE, page * THREAD_PAGE_SIZE)
    .map((send) => readSpooledMessage(context, agent, send));
  return markLocalOnly(
    createThreadReply(context, messages, { id, page, more: page < pageCount }),
    SPOOLED_NOTICE,
  );
}

export const READ_HANDLERS: VerbHandlers<'read'> = {
  async read(context, { thread, raw, page = 1, ...input }) {
    // A tool result is read by a model, so its exact text is escaped and paged.
    const printsBytes = raw && context.via !== 'mcp';
    if ((raw && thread) || (printsBytes && page !== 1))
      throw new ArdaError('USAGE', '--raw gives one whole message, so it takes no --thread or --page.');
    if (page === 0) throw new ArdaError('USAGE', '--page must be 1 or more; got 0.');
    const agent = await getRegisteredCaller(context);
    const id = await resolveId(context, agent, input.id);
    if (thread && findSpooledSend(context, agent, id)) return readSpooledThread(context, agent, id, page);
    if (thread) return readThread(context, agent, id, page);

    const spooledSend = findSpooledSend(context, agent, id);
    const { message: storedMessage = Message.create() } = spooledSend
      ? { message: readSpooledMessage(context, agent, spooledSend) }
      : await context.link.mesh.messaging.getMessage({ agent: agent.handle, id, withBody: true });
    if (raw && storedMessage.bodyErased) throw createMissingBodyError(storedMessage);
    if (printsBytes && !context.json) return { exit: EXIT.accepted, text: storedMessage.body };
    const { message, downloadNotices } = await fetchFiles(context, agent, storedMessage);
    const pages = splitIntoPages(message.body);
    const text = pages[page - 1];
    if (text === undefined) throw createPageError(page, pages.length);
    const nextPageHint =
      page < pages.length
        ? ` Go on with: ${formatVerbCall(context.via, 'read', { id, page: page + 1, raw: raw || undefined })}`
        : '';
    const lines = [
      ...formatQuotedMessage(message, raw ? toAsciiJsonString(text) : text, context.via),
      ...(raw ? ['[arda] The quoted line is a JSON string. Decode it to get the exact text.'] : []),
      ...(pages.length > 1 ? [`[arda] Page ${page} of ${pages.length}.${nextPageHint}`] : []),
      ...formatFileLines(message, context.via),
      ...downloadNotices,
      ...(message.from?.handle === agent.handle ? [] : formatFooter(message, getFooterVia(context, agent))),
    ];
    const reply = createReply(lines, toMessageJson(message));
    return spooledSend ? markLocalOnly(reply, SPOOLED_NOTICE) : reply;
  },
};
