import { getErrorMessage } from '@arda/domain';
import type { DeliveryOutcome } from '@arda/harnesses';
import { Hold, type Message, type delivery } from '@arda/proto';
import type { CallInterface } from '@arda/verbs';
import type { AgentDirectory } from '../agents/agent-directory';
import type { MessageWithPaths } from '../attachments/attachment-format';
import type { ReceivedFiles } from '../attachments/received-files';
import { getObservationKey, type Agent, type AgentObservation } from '../identity/agent';
import { getReplyVia, isReconnecting, findPushRoute } from '../identity/routes';
import { PAGE_BYTES, formatPrompt } from './envelope';
import { toDeliveryBlock, type DeliveryBlock } from './delivery-block';

export type BatchLimits = Pick<delivery.Readiness, 'maxMessages' | 'maxBytes'>;

/** Large enough for the messages that were held during one turn to start only one more. */
export const PROMPT_LIMITS: BatchLimits = { maxMessages: 50, maxBytes: 4 * PAGE_BYTES };

/** A running `arda inbox` command. */
export interface Puller {
  /** True for `--follow`, whose output starts a turn of the agent, as a prompt does. */
  readonly isFollowing: boolean;
  readonly limits: BatchLimits;
  /** Resolves to whether `messages` were printed. Rejects if the outcome is unknown. */
  print(messages: readonly Message[]): Promise<boolean>;
}

/** A route to an agent: its own `arda inbox` command, or an adapter. */
export type DeliveryRoute = { readonly agent: Agent } & (
  { readonly puller: Puller } | { readonly observation: AgentObservation }
);

/** Returns a key that is equal for two routes through the same observation, or for two pulls. */
export const getRouteKey = (route: DeliveryRoute): string =>
  'observation' in route ? getObservationKey(route.observation) : 'pull';

/**
 * Returns the preferred route to `agent` (`puller`, native, then typing), or the reason that it is blocked.
 */
export function selectDeliveryRoute(
  agent: Agent,
  puller: Puller | undefined,
  isTypingEnabled: boolean,
): DeliveryRoute | DeliveryBlock {
  if (puller) return { agent, puller };
  if (isReconnecting(agent))
    return { hold: Hold.AGENT_NOT_READY, reason: 'it has not reconnected since its daemon restarted' };
  const observation = findPushRoute(agent, isTypingEnabled);
  if (observation)
    return observation.blockReason ? toDeliveryBlock(observation.blockReason) : { agent, observation };
  const isTypingDisabled = agent.observations.some(({ route }) => route === 'typing') && !isTypingEnabled;
  const failure = agent.observations.find(({ routeFailure }) => routeFailure)?.routeFailure;
  return {
    hold: Hold.AWAITING_PULL,
    reason: failure ?? (isTypingDisabled ? 'typing is turned off on its host' : undefined),
  };
}

/** Returns the route that takes a stop note while `agent` takes no other message, if it has one. */
export function selectStopNoteRoute(agent: Agent): DeliveryRoute | undefined {
  const observation = agent.observations.find(
    ({ acceptsStopNotes, routeFailure }) => acceptsStopNotes && !routeFailure,
  );
  return observation && { agent, observation };
}

/** Delivers `messages` by `route`, and calls `report` with each outcome. */
export function deliverByRoute(
  route: DeliveryRoute,
  receivedMessages: readonly Message[],
  {
    directory,
    defaultVia,
    receivedFiles,
  }: { directory: AgentDirectory; defaultVia: CallInterface; receivedFiles: ReceivedFiles },
  report: (outcome: DeliveryOutcome) => void,
): void {
  let messages: MessageWithPaths[];
  try {
    messages = receivedMessages.map((message) => receivedFiles.provideAttachments(message));
  } catch (error) {
    return report({
      result: 'failed',
      reason: `its attachments cannot be stored: ${getErrorMessage(error)}`,
    });
  }
  if ('puller' in route) {
    const toOutcome = (isPrinted: boolean): DeliveryOutcome =>
      isPrinted
        ? { result: 'delivered', reason: 'the agent pulled it' }
        : { result: 'held', blockReason: { hold: 'awaiting_pull' } };
    return void route.puller.print(messages).then(
      (isPrinted) => report(toOutcome(isPrinted)),
      () =>
        report({
          result: 'uncertain',
          reason: 'the agent began to pull it, and did not confirm',
        }),
    );
  }
  const { agent, observation } = route;
  // The observation may have passed to another agent during the journal write.
  directory.refresh();
  const isSameAgent = directory.getByObservation(observation)?.key === agent.key;
  const adapter = isSameAgent ? directory.getAdapter(observation) : undefined;
  if (!adapter?.deliver) return report({ result: 'held', blockReason: { hold: 'agent_not_ready' } });
  const via = getReplyVia(agent, defaultVia);
  adapter.deliver(
    observation.id,
    {
      text: formatPrompt(
        messages.map((message) => receivedFiles.provideBody(message)),
        via,
      ),
      messageIds: messages.map(({ id }) => id),
      hasStopNote: messages.some(({ stop }) => stop),
    },
    report,
  );
}
