import { parseAddress } from '@arda/domain';
import { Hold, MessageType, type Message, type messaging } from '@arda/proto';
import { formatVerbCall } from '@arda/verbs';
import type { Agent } from '../identity/agent';
import { describeDeliveryBlock } from '../inbox/delivery-block';
import { toLocalMessage, toLocalTask } from '../local/local-messages';
import type { PendingSend } from '../outbox/pending-send';
import type { SendStatus } from '../outbox/send-status';
import { isPastDeadline } from '../outbox/spooled-message';
import type { VerbContext } from './context';
import { toSentence } from './sentences';

/** Returns whether the spooled `send` is from `agent`, or has been delivered to `agent` locally. */
function isVisibleTo(agent: Agent, { message, isSpooled, localOutcome }: PendingSend): boolean {
  const isReceived = message.localRoute?.receiverKey === agent.key && localOutcome !== undefined;
  return isSpooled && (message.agentKey === agent.key || isReceived);
}

/** Returns send `id`, if the mesh has not recorded it and `agent` may see it. */
export function findSpooledSend({ spool }: VerbContext, agent: Agent, id: string): PendingSend | undefined {
  const send = spool.getPending(id);
  return send && isVisibleTo(agent, send) ? send : undefined;
}

/** Returns the sends that the mesh has not recorded and that `agent` may see, oldest first. */
export function listSpooledSends({ spool }: VerbContext, agent: Agent): PendingSend[] {
  return spool.listPending().filter((send) => isVisibleTo(agent, send));
}

/** Returns the message of `send` with its body. `agent` is its sender if it has no local route. */
export function readSpooledMessage(
  { spool, localRouter }: VerbContext,
  agent: Agent,
  send: PendingSend,
): Message {
  return toLocalMessage(spool, send, localRouter.toParty(agent));
}

/** Returns the task that `send` requests or answers, if its request is still spooled. */
export function findSpooledTask(
  context: VerbContext,
  agent: Agent,
  send: PendingSend,
): messaging.Task | undefined {
  const { id, type, re = '' } = send.message;
  if (type === MessageType.NOTE) return undefined;
  const request = findSpooledSend(context, agent, type === MessageType.TASK_REQUEST ? id : re);
  return request && toLocalTask(context.spool, readSpooledMessage(context, agent, request));
}

/** Returns a sentence that says why the local `send` cannot be delivered now, or undefined. */
function describeLocalHold(context: VerbContext, send: PendingSend): string | undefined {
  const { localQueue, directory, mailboxes, via } = context;
  const receiver = directory.getByKey(send.message.localRoute?.receiverKey);
  if (send.localOutcome || !receiver) return undefined;
  if (isPastDeadline(send.message)) return 'Its deadline has passed, so it will not be delivered.';
  if (localQueue.isHeldByLoopGuard(send))
    return `${toSentence(describeDeliveryBlock({ hold: Hold.LOOP_GUARD }))} It can be released when the mesh is reachable.`;
  const blockerId = localQueue.findBlocker(send, receiver)?.message.id;
  if (blockerId !== undefined)
    return `It waits behind your earlier message ${blockerId}, which needs the mesh. See: ${formatVerbCall(via, 'status', { id: blockerId })}`;
  const block = mailboxes.getMailbox(receiver.handle).getBlockReason();
  return block && toSentence(describeDeliveryBlock(block));
}

/** Waits up to `timeoutMs` until the local `send` is delivered or held, or the mesh has taken it over. */
export async function waitForLocalDelivery(
  context: VerbContext,
  send: PendingSend,
  timeoutMs: number,
): Promise<void> {
  const { localRoute } = send.message;
  if (!localRoute) return;
  const isSettled = (): boolean =>
    send.status.status !== 'spooled' || describeLocalHold(context, send) !== undefined;
  await context.mailboxes.getMailbox(localRoute.to.handle).changes.waitUntil(isSettled, timeoutMs);
}

/** Returns the status of a spooled `send` that has a local route, with the state of its task. */
export function getLocalStatus(context: VerbContext, agent: Agent, send: PendingSend): SendStatus {
  const { status } = send;
  const cause = describeLocalHold(context, send) ?? toSentence(status.reason);
  const outlook =
    status.status === 'spooled'
      ? 'The message is safe on this host, whose daemon can deliver it without the mesh.'
      : 'Only this host knows it so far; the mesh records it when it is reachable.';
  return {
    ...status,
    to: send.message.localRoute?.to.address ?? status.to,
    reason: `${outlook} ${cause}`.trim(),
    taskState: findSpooledTask(context, agent, send)?.state,
  };
}

/** Returns `status`, or for a message with a local route its status after waiting up to `timeoutMs` for delivery. */
export async function waitForLocalStatus(
  context: VerbContext,
  sender: Agent,
  status: SendStatus,
  timeoutMs: number,
): Promise<SendStatus> {
  const send = findSpooledSend(context, sender, status.id);
  if (!send?.message.localRoute) return status;
  await waitForLocalDelivery(context, send, timeoutMs);
  return send.isSpooled ? getLocalStatus(context, sender, send) : send.status;
}

/** Returns a line that offers the local address for a message that was spooled for its bare name, or no line. */
export function suggestLocalAddress(
  context: VerbContext,
  sender: Agent,
  { id, to, status }: SendStatus,
): string[] {
  const { link, localRouter, reporter, via } = context;
  if (status !== 'spooled' || !link.isUnreachable || to === '') return [];
  const address = parseAddress(to);
  const receiver =
    address.form === 'name' && !address.hostQualifier ? localRouter.findOnlyMatch(to) : undefined;
  if (!receiver || receiver.key === sender.key) return [];
  return [
    `Only the mesh can resolve a bare name. If you mean ${reporter.getAddress(receiver)} on this host, that address works now. Recall this message first, with: ${formatVerbCall(via, 'cancel', { id })}`,
  ];
}
