import { randomUUID } from 'node:crypto';
import { ArdaError, checkBody, getErrorMessage, parseAddress } from '@arda/domain';
import { MessageType } from '@arda/proto';
import {
  formatVerbCall,
  parseSendOptions,
  parseWaitOptions,
  type Input,
  type SendOptionsInput,
  type VerbReply,
} from '@arda/verbs';
import type { Agent } from '../identity/agent';
import { TaskWait } from '../wait/task-wait';
import { getFooterVia, markLocalOnly, type VerbContext, type VerbHandlers } from './context';
import { resolveId } from './ids';
import { suggestLocalAddress, waitForLocalStatus, findSpooledSend } from './local-status';
import { createStatusReply } from './status-reply';

interface SendInput extends SendOptionsInput {
  /** An answer may have none. */
  readonly address?: string;
  readonly text?: string;
  readonly re?: string;
  readonly parent?: string;
  readonly attach?: readonly string[];
}

/** Returns the sentence that tells `agent` how the answer to its task `id` will reach it. */
function formatWaitAdvice(context: VerbContext, agent: Agent, id: string): string {
  return context.mailboxes.getMailbox(agent.handle).canWakeAgent
    ? 'Its answer will come to you as a message. Do not wait or poll.'
    : `No message can wake you, so wait for its answer before you finish: ${formatVerbCall(getFooterVia(context, agent), 'wait', { ids: [id] })}`;
}

async function sendMessage(context: VerbContext, type: MessageType, input: SendInput): Promise<VerbReply> {
  const { address, text: body = '', key } = input;
  const { waitMs, deadlineMs } = parseSendOptions(input);
  // Validate locally first, so that an invalid message is never reported as spooled.
  const parsedAddress = address === undefined ? undefined : parseAddress(address);
  if (parsedAddress?.form === 'room' && type !== MessageType.NOTE) {
    throw new ArdaError(
      'INVALID_ADDRESS',
      `${address} is a room, which takes only notes. Send a task, or its answer, to one agent.`,
    );
  }
  checkBody(body, { mayBeEmpty: type === MessageType.ACK });

  const agent = await context.identifyCaller();
  const re = input.re === undefined ? undefined : await resolveId(context, agent, input.re);
  const parent = input.parent === undefined ? undefined : await resolveId(context, agent, input.parent);
  const attachments = input.attach?.length
    ? await context.outgoingFiles.copyFromClient(context.client, input.attach)
    : undefined;
  // A receiver on this host may have appeared, left or been renamed a moment ago.
  context.directory.refresh();
  await context.reporter.waitUntilPublished();
  context.mailboxes.getMailbox(agent.handle).toolChains.recordSend(agent, type, parsedAddress);
  const { status: outboxStatus, isDuplicate } = await context.outbox
    .send(agent, { to: address ?? '', type, body, re, parent, deadlineMs, key, attachments }, waitMs)
    .finally(() => attachments && context.spool.deleteUnlessSpooled(attachments));
  const sendStatus = await waitForLocalStatus(context, agent, outboxStatus, waitMs);
  // Awaited, so that the agent's turn cannot end and start another for the obsolete note.
  if (re !== undefined && (type === MessageType.RESULT || type === MessageType.REJECT))
    await context.mailboxes
      .getMailbox(agent.handle)
      .withdrawStopNote(re)
      .catch((error: unknown) =>
        context.log.warn(`The stop note of task ${re} was not withdrawn: ${getErrorMessage(error)}`),
      );
  // A client that has disconnected does not receive the status.
  if (!context.client.closed.aborted) context.outbox.markStatusReported(agent, sendStatus);
  const awaitsAnswer =
    type === MessageType.TASK_REQUEST &&
    ['spooled', 'queued', 'submitted', 'delivered'].includes(sendStatus.status);
  const reply = createStatusReply(context, sendStatus, [
    ...suggestLocalAddress(context, agent, sendStatus),
    ...(isDuplicate ? ['That key was used before, so nothing new was sent.'] : []),
    ...(awaitsAnswer ? [formatWaitAdvice(context, agent, sendStatus.id)] : []),
  ]);
  return findSpooledSend(context, agent, sendStatus.id)?.message.localRoute ? markLocalOnly(reply) : reply;
}

/** Sends a task and waits for it. The wait starts first, so that no answer can become a prompt in between. */
async function sendTaskAndWait(
  context: VerbContext,
  { key = randomUUID(), ...input }: Input<'task'>,
): Promise<VerbReply> {
  const agent = await context.identifyCaller();
  using wait = new TaskWait(
    context,
    agent,
    [context.outbox.getMessageId(agent, key)],
    parseWaitOptions(input),
  );
  await sendMessage(context, MessageType.TASK_REQUEST, { ...input, key });
  return await wait.run();
}

export const SEND_HANDLERS: VerbHandlers<'send' | 'task' | 'ack' | 'result' | 'reject'> = {
  send: (context, input) => sendMessage(context, MessageType.NOTE, input),
  task: (context, input) =>
    input.await ? sendTaskAndWait(context, input) : sendMessage(context, MessageType.TASK_REQUEST, input),
  ack: (context, input) => sendMessage(context, MessageType.ACK, { ...input, re: input.id }),
  result: (context, input) => sendMessage(context, MessageType.RESULT, { ...input, re: input.id }),
  reject: (context, input) => sendMessage(context, MessageType.REJECT, { ...input, re: input.id }),
};
