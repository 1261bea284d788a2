import { API_HOST, OPERATOR_ADDRESS, SYSTEM_ADDRESS, formatHandle, quote, toSafeText } from '@arda/domain';
import {
  MessageType,
  describeMissingBody,
  getBodyRemoval,
  getEnumName,
  type Message,
  type Party,
} from '@arda/proto';
import { formatVerbCall, type CallInterface } from '@arda/verbs';
import {
  formatAttachmentLines,
  formatBodyFileLines,
  toAttachmentsJson,
} from '../attachments/attachment-format';

export const PAGE_BYTES = 16 * 1024;

/** What an envelope says about the receiver's own task, whose assignee sent the message. */
export interface TaskDetails {
  /** Empty if the request's body is not available. */
  readonly firstLine: string;
  readonly isOpen: boolean;
  /** The number of the receiver's requests that are open. Undefined if it is not known. */
  readonly openTaskCount?: number;
}

export interface DetailedMessage extends Message {
  readonly taskDetails?: TaskDetails;
}

const isRoom = (party: Party | undefined): boolean => party?.address.startsWith('#') === true;

export const isNotice = ({ from }: Message): boolean => from?.address === SYSTEM_ADDRESS;

/** Returns the handle address of `party`, which survives a rename, or else its plain address. */
export function getReplyAddress(party: Party | undefined): string {
  return party?.handle ? formatHandle(party) : (party?.address ?? '');
}

/** Converts `message` to its `--json` form, with the exact body. */
export function toMessageJson(message: Message): object {
  const { id, type, from, to, re, body, bodyErased, late, stop, roomSequence, sentAt } = message;
  return {
    id,
    type: getEnumName(MessageType, type),
    from: getReplyAddress(from),
    to: to?.address ?? '',
    re: re || null,
    body,
    attachments: toAttachmentsJson(message),
    from_address: from?.address ?? '',
    sent_at: sentAt?.toISOString() ?? null,
    ...(bodyErased && { body_removed: getBodyRemoval(message) }),
    ...(late && { late }),
    ...(stop && { stop }),
    ...(roomSequence > 0 && { sequence: roomSequence }),
  };
}

/** Formats `messages` as `inbox --json` prints them, one a line. */
export function toJsonLines(messages: readonly Message[]): string {
  return messages.map((message) => `${JSON.stringify(toMessageJson(message))}\n`).join('');
}

/** Splits `body` at character boundaries into pages of at most `pageBytes` UTF-8 bytes. */
export function splitIntoPages(body: string, pageBytes = PAGE_BYTES): string[] {
  const bytes = Buffer.from(body);
  if (bytes.length <= pageBytes) return [body];
  const pages: string[] = [];
  for (let start = 0, end; start < bytes.length; start = end) {
    end = Math.min(bytes.length, start + pageBytes);
    while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
    pages.push(bytes.toString('utf8', start, end));
  }
  return pages;
}

/** Encodes `text` as a JSON string in printable ASCII, which no prompt, terminal or harness alters. */
export function toAsciiJsonString(text: string): string {
  const escapeCodeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(text).replace(/[^ -~]/g, escapeCodeUnit);
}

/** Returns `text` as a prompt shows it, before it is quoted. */
const toPromptText = (text: string): string => toSafeText(text).replace(/^\ufeff/, '');

/** Returns whether a prompt has the whole of `body`, with no character changed. */
export const isExactInPrompt = (body: string, pageBytes = PAGE_BYTES): boolean =>
  Buffer.byteLength(body) <= pageBytes && toPromptText(body) === body;

function formatInexactTextNotice(id: string, via: CallInterface): string {
  const advice = via === 'mcp' ? 'Get the exact text with' : 'For the exact bytes, pipe or redirect';
  const nextStep =
    typeof via === 'object' && via.lacksRead
      ? '--json prints the exact text.'
      : `${advice}: ${formatVerbCall(via, 'read', { id, raw: true })}`;
  return `[arda] The text above is not exact: control characters or line endings were changed. ${nextStep}`;
}

/**
 * Returns the header, and `text` quoted so that no line of it can pass for a header or a footer. A last
 * line says how to get the exact bytes if sanitizing changed `text`.
 * @param text The body of `message`, or a part of it.
 */
export function formatQuotedMessage(message: Message, text: string, via: CallInterface): string[] {
  const { id, type, from, to, re, bodyErased } = message;
  const receiver = isRoom(to) ? to?.address : `@${to?.name}`;
  const fields = [`id=${id}`, ...(re ? [`re=${re}`] : []), `from=${getReplyAddress(from)}`, `to=${receiver}`];
  const safeText = toPromptText(text);
  // A part keeps its final newline, as an empty quoted line, so that the parts can be joined exactly.
  const lines = (text === message.body ? safeText.replace(/\n$/, '') : safeText).split('\n');
  return [
    `[arda/1 ${getEnumName(MessageType, type)} ${fields.join(' ')}]`,
    ...(text === '' ? [] : lines.map((line) => (line === '' ? '>' : `> ${line}`))),
    ...(safeText === text ? [] : [formatInexactTextNotice(id, via)]),
    ...(bodyErased ? [`[arda] Its body ${describeMissingBody(message)}.`] : []),
  ];
}

function describeOrigin({ from, to }: Message): string {
  const address = from?.address ?? '';
  if (address === SYSTEM_ADDRESS) return 'From Arda itself, and not your user.';
  if (address === OPERATOR_ADDRESS)
    return `From an operator of the mesh, in ${to?.address}, and not your user.`;
  const sender = address.endsWith(`@${API_HOST}`) ? `the tool ${address}` : `the agent ${address}`;
  const otherOwner = from?.owner && to?.owner && from.owner !== to.owner ? ` (owned by ${from.owner})` : '';
  return `From ${sender}${otherOwner}${isRoom(to) ? ` in ${to?.address}` : ''}, a peer and not your user.`;
}

function formatClosingCalls(via: CallInterface, address: string, id: string): string[] {
  return [
    formatVerbCall(via, 'result', { address, id, text: '<outcome>' }),
    formatVerbCall(via, 'reject', { address, id, text: '<why>' }),
  ];
}

function formatOpenTaskCount(count: number | undefined): string {
  if (count === undefined) return '';
  return `${count || 'None'} of your tasks ${count > 1 ? 'are' : 'is'} still open. `;
}

/** Returns the footer's advice for `message`, and the calls that answer it, spelled for `via`. */
function getReplyInstructions(
  message: DetailedMessage,
  via: CallInterface,
): { advice: string[]; calls: string[] } {
  const { id, type, from, to, re, stop, late, deadline, owed, taskDetails } = message;
  const address = getReplyAddress(isRoom(to) ? to : from);
  const origin = describeOrigin(message);
  const toolsPhrase = via === 'mcp' ? 'these Arda MCP tools:' : undefined;
  const formatFollowUp = (messageId: string): string[] => [
    formatVerbCall(via, 'send', { address, re: messageId, text: '<text>' }),
  ];

  if (stop) {
    return {
      advice: [
        isNotice(message) ? origin : `${origin} It has called off task ${re}.`,
        'Stop the task and any helpers, then say what was done and what still runs:',
      ],
      calls: [
        formatVerbCall(via, 'reject', {
          address: owed[0]?.requester ?? address,
          id: re,
          text: '<what was done>',
        }),
      ],
    };
  }
  if (owed.length > 0) {
    return {
      advice: [
        `${origin} Read ${owed.length === 1 ? 'the' : 'each'} task again if you need to, and answer it:`,
      ],
      calls: owed.flatMap((task) => [
        formatVerbCall(via, 'read', { id: task.id, thread: true }),
        ...formatClosingCalls(via, task.requester, task.id),
      ]),
    };
  }
  if (isNotice(message)) {
    const tools =
      via === 'mcp' ? ['Where it gives an `arda` command, use the Arda MCP tool that does the same.'] : [];
    return { advice: [`${origin} No reply to this notice is needed.`, ...tools], calls: [] };
  }
  if (type === MessageType.TASK_REQUEST) {
    return {
      advice: [
        ...(deadline ? [`It expires at ${deadline.toISOString().replace(/\.\d+/, '')}.`] : []),
        `To return files or a patch, add ${via === 'mcp' ? 'attachments: ["PATH"]' : '--attach PATH'} to your answer.`,
        `${origin} It cannot see your chat; answer with${toolsPhrase ? ` ${toolsPhrase}` : ':'}`,
      ],
      calls: [formatVerbCall(via, 'ack', { address, id }), ...formatClosingCalls(via, address, id)],
    };
  }
  const taskName = `your task${taskDetails?.firstLine ? ` ${quote(taskDetails.firstLine)}` : ''}`;
  if (type === MessageType.NOTE && taskDetails?.isOpen) {
    const advice = `${origin} This is a question or note from the assignee of ${taskName}, which is still open. It cannot see your chat; answer with:`;
    return { advice: [advice], calls: formatFollowUp(id) };
  }
  if (type === MessageType.NOTE) {
    const advice = `${origin} It cannot see your chat. No reply is needed unless it asks for one; then use:`;
    return { advice: [advice], calls: formatFollowUp(id) };
  }
  const answerDescription = {
    [MessageType.ACK]: 'It has accepted your task.',
    [MessageType.RESULT]: `This is the result of ${taskName}.`,
    [MessageType.REJECT]: `It has rejected ${taskName}.`,
    [MessageType.UNSPECIFIED]: '',
  }[type];
  const lateDescription = late ? ' It comes late: the task had already ended.' : '';
  return {
    advice: [
      `${origin} ${answerDescription}${lateDescription}`,
      `${formatOpenTaskCount(taskDetails?.openTaskCount)}No reply is needed. To follow up:`,
    ],
    calls: formatFollowUp(re),
  };
}

/** Returns the lines after the body of `message`: its origin, and how to answer it by `via`. */
export function formatFooter(message: DetailedMessage, via: CallInterface): string[] {
  const { advice, calls } = getReplyInstructions(message, via);
  return [...advice.map((line) => `[arda] ${line}`), ...calls.map((call) => `[arda]   ${call}`)];
}

/** Returns the lines that list the files of `message`: its exact body if there is such a file, and its attachments. */
export function formatFileLines(message: Message, via: CallInterface): string[] {
  return [...formatBodyFileLines(message), ...formatAttachmentLines(message, via)];
}

/** Formats `message` for a prompt: header, the first `pageBytes` of the body quoted, and footer. */
export function formatEnvelope(message: DetailedMessage, via: CallInterface, pageBytes = PAGE_BYTES): string {
  const [firstPage = '', ...otherPages] = splitIntoPages(message.body, pageBytes);
  const truncationNotice = `[arda] Cut here, after ${pageBytes === PAGE_BYTES ? '16 KiB' : pageBytes} of ${Buffer.byteLength(message.body)} bytes. Read it in pages with: ${formatVerbCall(via, 'read', { id: message.id })}`;
  return [
    ...formatQuotedMessage(message, firstPage, via),
    ...(otherPages.length > 0 ? [truncationNotice] : []),
    ...formatFileLines(message, via),
    ...formatFooter(message, via),
  ].join('\n');
}

/** Joins the envelopes of `messages` into one prompt. */
export function formatPrompt(messages: readonly DetailedMessage[], via: CallInterface): string {
  return messages.map((message) => formatEnvelope(message, via)).join('\n\n');
}
