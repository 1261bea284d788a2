import { ArdaError, hasReason, quote } from '@arda/domain';
import {
  checkInput,
  toErrorReply,
  isVerbName,
  getVerb,
  type AnyInput,
  type VerbName,
  type VerbReply,
  type VerbRequest,
} from '@arda/verbs';
import type { DaemonComponents } from '../components';
import type { ClientConnection } from '../socket/client-connection';
import type { VerbContext, VerbHandlers } from './context';
import { INBOX_HANDLERS } from './inbox';
import { PEER_HANDLERS } from './peers';
import { READ_HANDLERS } from './read';
import { ROOM_HANDLERS } from './rooms';
import { SELF_HANDLERS } from './self';
import { SEND_HANDLERS } from './send';
import { TRACKING_HANDLERS } from './tracking';
import { WAIT_HANDLERS } from './wait';

const HANDLERS: VerbHandlers<VerbName> = {
  ...SELF_HANDLERS,
  ...PEER_HANDLERS,
  ...SEND_HANDLERS,
  ...TRACKING_HANDLERS,
  ...WAIT_HANDLERS,
  ...INBOX_HANDLERS,
  ...READ_HANDLERS,
  ...ROOM_HANDLERS,
};

function parseRequest(params: unknown, client: ClientConnection): VerbRequest {
  const { verb, input = {}, json, mcp } = (params ?? {}) as Partial<Record<keyof VerbRequest, unknown>>;
  if (!isVerbName(verb))
    throw client.createUnsupportedError(`The daemon has no verb ${quote(String(verb))}.`);
  const { meta, session } = (mcp ?? {}) as Record<string, unknown>;
  const mcpContext = {
    meta: typeof meta === 'object' && meta !== null ? (meta as Record<string, unknown>) : undefined,
    session: typeof session === 'string' ? session : undefined,
  };
  try {
    return {
      verb,
      input: checkInput(getVerb(verb).params, input),
      json: json === true,
      mcp: mcp ? mcpContext : undefined,
    };
  } catch (error) {
    throw hasReason(error, 'USAGE') ? client.createUnsupportedError(error.message) : error;
  }
}

/**
 * Runs the verb in `params`. An error is returned as a reply, so that `client` can distinguish it from a
 * disconnection.
 */
export async function runVerb(
  components: DaemonComponents,
  params: unknown,
  client: ClientConnection,
): Promise<VerbReply> {
  try {
    const { verb, input, json = false, mcp } = parseRequest(params, client);
    const context: VerbContext = {
      client,
      json,
      via: mcp ? 'mcp' : 'command',
      identifyCaller: () =>
        mcp
          ? components.callerIdentifier.identify({ mcp, ...client.caller })
          : components.callerIdentifier.identifyClient(client),
      ...components,
    };
    const handler = HANDLERS[verb] as (context: VerbContext, input: AnyInput) => Promise<VerbReply>;
    const reply = await handler(context, input);
    if (!getVerb(verb).readOnly) components.openTaskCounter.invalidate();
    return reply;
  } catch (error) {
    if (!(error instanceof ArdaError)) components.log.error({ err: error }, 'a verb failed');
    return toErrorReply(error);
  }
}
