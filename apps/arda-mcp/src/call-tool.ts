import { SECOND, hasReason, parseDuration, quote } from '@arda/domain';
import { ATTACH_OPTION, connectDaemon, createAttachmentMethods, type FileOption } from '@arda/home';
import {
  EXIT,
  callWait,
  toErrorReply,
  parseToolArguments,
  createUncertainSendReply,
  getVerb,
  findVerbByToolName,
  type PrintRequest,
  type VerbName,
  type VerbReply,
  type VerbRequest,
} from '@arda/verbs';
import {
  ProtocolError,
  ProtocolErrorCode,
  type CallToolRequest,
  type CallToolResult,
} from '@modelcontextprotocol/server';
import type { ConnectionPool } from './connection-pool';

type ToolCallParams = CallToolRequest['params'];

/** Below 60 seconds, the shortest default tool timeout of the supported harnesses and of the MCP SDK. */
const DEFAULT_WAIT_LIMIT_MS = 50 * SECOND;

export interface ToolCallContext {
  readonly connectionPool: ConnectionPool;
  /** Aborted when the client cancels the call. */
  readonly cancelSignal: AbortSignal;
  /** Resolves to whether the call's response was written, and rejects if that is unknown. */
  readonly waitForResponseWrite: () => Promise<boolean>;
}

const ATTACHMENTS_ARGUMENT: FileOption = { ...ATTACH_OPTION, name: 'The argument "attachments"' };

function toVerbRequest(
  verb: VerbName,
  { arguments: { _session, ...args } = {}, _meta }: ToolCallParams,
): VerbRequest {
  const session = typeof _session === 'string' ? _session : undefined;
  return { verb, input: parseToolArguments(verb, args), mcp: { meta: _meta, session } };
}

/**
 * Runs `inbox`, and calls `onReply` with the messages that the daemon prints, or else with its reply. The
 * connection stays open after a cancellation, to tell the daemon that nothing was printed.
 */
async function pullMessages(
  request: VerbRequest,
  { cancelSignal, waitForResponseWrite }: ToolCallContext,
  onReply: (reply: VerbReply) => void,
): Promise<void> {
  using daemon = await connectDaemon(process.env, {
    print(params) {
      if (cancelSignal.aborted) return false;
      onReply({ exit: EXIT.accepted, text: (params as PrintRequest).text });
      return waitForResponseWrite();
    },
  });
  onReply((await daemon.request('verb', request)) as VerbReply);
}

/** Runs `wait`, and calls `onReply` with the report that the daemon prints, or else with its reply. */
async function waitForTasks(
  request: VerbRequest,
  { cancelSignal, waitForResponseWrite }: ToolCallContext,
  onReply: (reply: VerbReply) => void,
): Promise<void> {
  let printedExit: number | undefined;
  async function callDaemon(attempt: VerbRequest): Promise<VerbReply> {
    using daemon = await connectDaemon(process.env, {
      print(params) {
        if (cancelSignal.aborted) return false;
        // A task that was rejected, or is still open, is no error of the call.
        onReply({ exit: (printedExit = EXIT.accepted), text: (params as PrintRequest).text });
        return waitForResponseWrite();
      },
    });
    cancelSignal.throwIfAborted();
    // The closed connection ends the wait, whose messages then arrive as prompts.
    cancelSignal.addEventListener('abort', () => printedExit ?? daemon.close());
    return (await daemon.request('verb', attempt)) as VerbReply;
  }
  const limit = process.env.ARDA_MCP_WAIT_LIMIT;
  const limitMs = limit ? parseDuration(limit) : DEFAULT_WAIT_LIMIT_MS;
  onReply(await callWait(request, { callDaemon, getPrintedExit: () => printedExit }, limitMs));
}

async function callVerb(
  verb: VerbName,
  params: ToolCallParams,
  context: ToolCallContext,
): Promise<VerbReply> {
  const request = toVerbRequest(verb, params);
  if (verb === 'inbox' || verb === 'wait') {
    const receiveMessages = verb === 'inbox' ? pullMessages : waitForTasks;
    return new Promise((resolve, reject) => void receiveMessages(request, context, resolve).catch(reject));
  }
  const { connectionPool, cancelSignal } = context;
  const paths = request.input.attach as readonly string[] | undefined;
  // A pooled connection serves no files, so that the daemon can read only those of the current call.
  const daemon = paths
    ? await connectDaemon(process.env, createAttachmentMethods(paths, process.env, ATTACHMENTS_ARGUMENT))
    : await connectionPool.acquire();
  // The closed connection tells the daemon that its reply will not be read.
  const disconnect = (): void => daemon.close();
  cancelSignal.addEventListener('abort', disconnect);
  try {
    cancelSignal.throwIfAborted();
    return (await daemon.request('verb', request)) as VerbReply;
  } catch (error) {
    if (!hasReason(error, 'UNAVAILABLE') || !getVerb(verb).params.key) throw error;
    return createUncertainSendReply('Ask the receiver whether it came, and resend only on a no.');
  } finally {
    cancelSignal.removeEventListener('abort', disconnect);
    if (paths) daemon.close();
    else connectionPool.release(daemon);
  }
}

/**
 * Runs the tool `params.name`. A failure is returned as a result with `isError`, which the model can act on.
 * @throws ProtocolError if there is no such tool.
 */
export async function callTool(params: ToolCallParams, context: ToolCallContext): Promise<CallToolResult> {
  const verb = findVerbByToolName(params.name);
  if (!verb)
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${quote(params.name)}.`);
  const { exit, text } = await callVerb(verb, params, context).catch(toErrorReply);
  // `EXIT.uncertain` is not an error, because a model would retry and might send a duplicate.
  const isError = exit === EXIT.refused || exit === EXIT.usage;
  return { content: [{ type: 'text', text: text.trimEnd() }], isError };
}
