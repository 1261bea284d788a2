import { randomUUID } from 'node:crypto';
import { closeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ArdaError,
  SECOND,
  formatHandle,
  getBackoffDelayMs,
  hasReason,
  parseAddress,
  quote,
} from '@arda/domain';
import { ATTACH_OPTION, openPermittedFile } from '@arda/home';
import { createStatusReply, toStatusFields, type SendStatus } from '@arda/host/client-support';
import { DeliveryState, DeliveryStatus, MessageType, type messaging } from '@arda/proto';
import {
  EXIT,
  formatVerbCall,
  parseSendOptions,
  parseWaitOptions,
  toErrorReply,
  type Input,
  type VerbReply,
} from '@arda/verbs';
import { resolveHandle, resolveMessageId, resolveTaskId } from '../operator/id-resolution';
import { printProgress } from '../terminal/report';
import { ARDACTL_VIA, type ToolHandlers, type ToolSession } from './tool-session';
import { waitForTasks } from './wait';

const STATUS_POLL_BACKOFF = { initialDelayMs: 10, maxDelayMs: SECOND / 2 };

type CommonInput = Pick<Input<'send'>, 'wait' | 'key' | 'attach'>;
type Submit = (options: { key: string; attachments?: readonly string[] }) => Promise<messaging.Acceptance>;

/** Returns the status of an accepted message once it has left the queue or is held, or else after `waitMs`. */
async function waitForStatus(
  { client }: ToolSession,
  type: MessageType,
  acceptance: messaging.Acceptance,
  waitMs: number,
): Promise<SendStatus> {
  const { id, to, hold, taskState, duplicate, roomSequence } = acceptance;
  const deadline = performance.now() + (roomSequence > 0 ? 0 : waitMs);
  let fields = toStatusFields(DeliveryState.create({ status: DeliveryStatus.QUEUED, hold }));
  const isUnsettled = (): boolean =>
    fields.status === 'queued' && !fields.held && performance.now() < deadline;
  for (let pollCount = 0; isUnsettled() || (duplicate && pollCount === 0); pollCount++) {
    await sleep(getBackoffDelayMs(pollCount, STATUS_POLL_BACKOFF));
    // The message is stored, so a failed lookup does not fail the command.
    const { state } = await client.mesh.messaging.getMessage({ id }).catch(() => ({ state: undefined }));
    if (state?.status) fields = toStatusFields(state);
  }
  return {
    ...fields,
    id,
    type,
    to: to?.address ?? '',
    pinnedTo: to?.handle ? formatHandle(to) : undefined,
    taskState,
  };
}

/**
 * Calls `submit`, and passes its acceptance to `onAccepted`. If the mesh stops answering first, returns the exit
 * status `uncertain` and the key with which the command can be repeated.
 */
async function submitMessage(
  { key = randomUUID(), attach }: CommonInput,
  submit: Submit,
  onAccepted: (acceptance: messaging.Acceptance) => Promise<VerbReply>,
): Promise<VerbReply> {
  for (const path of attach ?? []) closeSync(openPermittedFile(path, ATTACH_OPTION, process.env));
  return submit({ key, attachments: attach }).then(onAccepted, (error: unknown) => {
    if (!hasReason(error, 'UNAVAILABLE', 'TIMED_OUT')) throw error;
    const message = `The mesh did not say whether it has the message. ${error.message}\nRepeat the command with --key ${key}, which never sends it twice.`;
    return { ...toErrorReply(new ArdaError(error.reason, message)), exit: EXIT.uncertain };
  });
}

function sendMessage(
  session: ToolSession,
  type: MessageType,
  input: CommonInput,
  submit: Submit,
): Promise<VerbReply> {
  const { waitMs } = parseSendOptions(input);
  return submitMessage(input, submit, async (acceptance) => {
    const waitCall = formatVerbCall(ARDACTL_VIA, 'wait', { ids: [acceptance.id] });
    return createStatusReply({ via: ARDACTL_VIA }, await waitForStatus(session, type, acceptance, waitMs), [
      ...(acceptance.duplicate ? ['That key was used before, so nothing new was sent.'] : []),
      ...(type === MessageType.TASK_REQUEST ? [`Wait for its answer with: ${waitCall}`] : []),
    ]);
  });
}

/** @throws ArdaError `WRONG_REQUESTER` unless `address` means the requester of the task `taskId`. */
async function checkRequester({ client }: ToolSession, taskId: string, address: string): Promise<void> {
  const { task } = await client.status(taskId);
  if (!task?.requester || address === task.requester.address) return;
  if (
    parseAddress(address).form !== 'room' &&
    (await resolveHandle(client.mesh, address)) === task.requester.handle
  )
    return;
  throw new ArdaError(
    'WRONG_REQUESTER',
    `${quote(address)} is not the requester of task ${taskId}. Answer to ${formatHandle(task.requester)}, or leave the address out.`,
  );
}

const ANSWER_TYPES = { ack: MessageType.ACK, result: MessageType.RESULT, reject: MessageType.REJECT };

async function answerTask(
  session: ToolSession,
  verb: keyof typeof ANSWER_TYPES,
  input: Input<'ack'>,
): Promise<VerbReply> {
  const { client } = session;
  const taskId = await resolveTaskId(client.mesh, input.id);
  if (input.address !== undefined) await checkRequester(session, taskId, input.address);
  return sendMessage(session, ANSWER_TYPES[verb], input, (options) =>
    client.answer(taskId, verb, input.text, options),
  );
}

export const SEND_HANDLERS: ToolHandlers<'send' | 'task' | 'ack' | 'result' | 'reject'> = {
  async send(session, input) {
    const { client } = session;
    const re = input.re === undefined ? undefined : await resolveMessageId(client.mesh, input.re);
    return sendMessage(session, MessageType.NOTE, input, (options) =>
      client.send(input.address, input.text, { ...options, re }),
    );
  },

  async task(session, input) {
    const { client } = session;
    const [{ deadlineMs }, waitOptions] = [parseSendOptions(input), parseWaitOptions(input)];
    const parent = input.parent === undefined ? undefined : await resolveTaskId(client.mesh, input.parent);
    const submit: Submit = (options) =>
      client.handOver(input.address, input.text, { ...options, deadlineMs, parent });
    if (!input.await) return sendMessage(session, MessageType.TASK_REQUEST, input, submit);
    return submitMessage(input, submit, ({ id, to }) => {
      printProgress(`Waiting for task ${id} to ${to?.address}.`);
      return waitForTasks(session, [id], waitOptions);
    });
  },

  ack: (session, input) => answerTask(session, 'ack', input),
  result: (session, input) => answerTask(session, 'result', input),
  reject: (session, input) => answerTask(session, 'reject', input),
};
