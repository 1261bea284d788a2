import { ArdaError, HOUR, LIMITS, SECOND } from '@arda/domain';
import { Hold, type Message } from '@arda/proto';
import { EXIT, checkInboxInput, formatVerbCall, type PrintRequest, type VerbReply } from '@arda/verbs';
import { DOWNLOAD_WAIT_MS } from '../attachments/downloader';
import { PAGE_BYTES, formatPrompt, toJsonLines } from '../inbox/envelope';
import type { Mailbox } from '../inbox/mailbox';
import { describeDeliveryBlock, type DeliveryBlock } from '../inbox/delivery-block';
import type { BatchLimits } from '../inbox/delivery-routes';
import { addTaskDetails } from '../inbox/task-details';
import {
  formatCount,
  getFooterVia,
  getRegisteredCaller,
  type VerbContext,
  type VerbHandlers,
} from './context';
import { listRecentMessages } from './recent-messages';

const JSON_LIMITS: BatchLimits = { maxMessages: LIMITS.batchMessages, maxBytes: LIMITS.batchBytes };
/** A harness truncates a longer tool result. */
const TEXT_LIMITS: BatchLimits = { maxMessages: 20, maxBytes: PAGE_BYTES };
const BUSY_TIMEOUT_MS = 15 * SECOND;
const EMPTY_REPLY: VerbReply = { exit: EXIT.accepted, text: '' };

const MESH_UNREACHABLE: DeliveryBlock = { hold: Hold.HOST_OFFLINE };
const OFFLINE_NOTICE = 'The mesh is unreachable, so messages that it holds for you are not shown.';

const createTextReply = (text: string): VerbReply => ({ ...EMPTY_REPLY, text: `${text}\n` });

async function printMessages(
  context: VerbContext,
  { agent }: Mailbox,
  messages: readonly Message[],
  trailer = '',
): Promise<boolean> {
  const footerVia = agent ? getFooterVia(context, agent) : context.via;
  const detailedMessages = agent && !context.json ? await addTaskDetails(context, agent, messages) : messages;
  if (!context.client.isOpen) return false;
  const text = context.json
    ? toJsonLines(messages)
    : `${formatPrompt(
        detailedMessages.map((message) => context.receivedFiles.provideBody(message)),
        footerVia,
      )}\n\n${trailer}`;
  return (await context.client.request('print', { text } satisfies PrintRequest)) === true;
}

/** Pulls and prints one batch. Resolves to whether a batch was printed, or to the reason for a block. */
async function pullBatch(context: VerbContext, mailbox: Mailbox): Promise<boolean | DeliveryBlock> {
  let block: DeliveryBlock | undefined;
  let printed: Promise<boolean> | undefined;
  const removePuller = mailbox.addPuller({
    isFollowing: false,
    limits: context.json ? JSON_LIMITS : TEXT_LIMITS,
    print(messages) {
      removePuller();
      const { waitingCount: waiting } = mailbox;
      const remainderNotice = `[arda] ${waiting} more ${waiting === 1 ? 'waits' : 'wait'}. Go on with: ${formatVerbCall(context.via, 'inbox', {})}\n`;
      return (printed = printMessages(context, mailbox, messages, waiting > 0 ? remainderNotice : ''));
    },
  });
  try {
    // With a puller registered, AWAITING_PULL is only the short backoff after a pull that printed nothing.
    const isReady = (): boolean => !mailbox.isBusy && mailbox.getBlockReason()?.hold !== Hold.AWAITING_PULL;
    await mailbox.changes.waitUntil(() => printed !== undefined || isReady(), BUSY_TIMEOUT_MS);
    const downloadDeadline = performance.now() + DOWNLOAD_WAIT_MS;
    // A batch of duplicates is answered from the journal, which consumes the readiness and prints nothing.
    for (let pushCount = -1; !printed && pushCount < mailbox.pushCount;) {
      block = mailbox.getBlockReason();
      if (block) break;
      pushCount = mailbox.pushCount;
      if (!(await context.deliveryStream.waitForAcknowledgement())) {
        block = MESH_UNREACHABLE;
        break;
      }
      const isSettled = (): boolean => printed !== undefined || !mailbox.downloads.isDownloading;
      await mailbox.changes.waitUntil(isSettled, downloadDeadline - performance.now());
      await mailbox.changes.waitUntil(() => !mailbox.isBusy, BUSY_TIMEOUT_MS);
    }
  } finally {
    removePuller();
  }
  if (!printed) return block ?? false;
  const isConfirmed = await printed;
  // Wait until the mesh has stored the outcome, so that a following `status` reports "delivered".
  await mailbox.changes.waitUntil(() => !mailbox.isBusy, BUSY_TIMEOUT_MS);
  await context.deliveryStream.waitForAcknowledgement();
  return isConfirmed;
}

async function followInbox(context: VerbContext, mailbox: Mailbox): Promise<VerbReply> {
  const { closed } = context.client;
  let hasPrintFailed = false;
  const removePuller = mailbox.addPuller({
    isFollowing: true,
    limits: context.json ? JSON_LIMITS : TEXT_LIMITS,
    async print(messages) {
      let isPrinted = false;
      try {
        return (isPrinted = await printMessages(context, mailbox, messages));
      } finally {
        hasPrintFailed = !isPrinted;
        if (hasPrintFailed) removePuller();
      }
    },
  });
  const isFinished = (): boolean => closed.aborted || hasPrintFailed || !mailbox.agent;
  closed.addEventListener('abort', removePuller);
  while (!isFinished()) await mailbox.changes.waitUntil(isFinished, HOUR);
  removePuller();
  if (mailbox.agent) return EMPTY_REPLY;
  throw new ArdaError('NOT_AN_AGENT', 'The agent that this process belonged to has left the roster.');
}

export const INBOX_HANDLERS: VerbHandlers<'inbox'> = {
  async inbox(context, input) {
    checkInboxInput(input);
    const { handle } = await getRegisteredCaller(context);
    if (input.recent) return listRecentMessages(context, handle, input.page ?? 1);
    const mailbox = context.mailboxes.getMailbox(handle);
    if (input.follow) return followInbox(context, mailbox);
    let pullResult = await pullBatch(context, mailbox);
    // JSON output drains the queue. Text output is one batch, to bound the use of the model's context.
    while (context.json && pullResult === true && mailbox.waitingCount > 0)
      pullResult = await pullBatch(context, mailbox);
    if (context.json) return EMPTY_REPLY;
    if (pullResult === true)
      return context.link.isDown('Attach') ? createTextReply(`[arda] ${OFFLINE_NOTICE}`) : EMPTY_REPLY;
    if (pullResult === MESH_UNREACHABLE)
      return createTextReply(`No messages wait for you on this host. ${OFFLINE_NOTICE}`);
    if (pullResult)
      return createTextReply(`Nothing can be pulled now: ${describeDeliveryBlock(pullResult)}.`);
    const { messageCount, failureReason } = mailbox.downloads;
    if (messageCount > 0)
      return createTextReply(
        `${formatCount(messageCount, 'message')} for you cannot be pulled yet: ${failureReason ?? 'attachments are being downloaded.'} Try again shortly.`,
      );
    const { gated } = mailbox.backlog;
    return createTextReply(
      `No messages wait for you.${gated > 0 ? ` ${formatCount(gated, 'message')} must first be allowed by this host's owner.` : ''}`,
    );
  },
};
