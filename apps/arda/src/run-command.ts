import { ArdaError, hasReason } from '@arda/domain';
import {
  sendReadOnlyRequest,
  connectDaemon,
  createAttachmentMethods,
  readText,
  writeOutput,
  type ClientMethods,
  type OutputError,
} from '@arda/home';
import {
  EXIT,
  RECONNECT_DELAY_MS,
  callWait,
  isWaitRequest,
  toErrorReply,
  hasJsonFlag,
  parseCommandLine,
  createUncertainSendReply,
  getVerb,
  type PrintRequest,
  type VerbReply,
  type VerbRequest,
} from '@arda/verbs';

/** The first failed write of this process. */
let outputError: OutputError | undefined;
/** The exit status that came with the last output of the daemon. */
let printedExit: number | undefined;

const clientMethods: ClientMethods = {
  async print(params) {
    try {
      await writeOutput('stdout', (params as PrintRequest).text);
      printedExit = (params as PrintRequest).exit;
      return true;
    } catch (error) {
      outputError = error as OutputError;
      if (outputError.isPartial) throw error;
      return false;
    }
  },
};

async function callDaemon(request: VerbRequest): Promise<VerbReply> {
  const methods = {
    ...clientMethods,
    ...createAttachmentMethods(request.input.attach as string[], process.env),
  };
  const { response } = getVerb(request.verb).readOnly
    ? await sendReadOnlyRequest(process.env, 'verb', request)
    : { response: (await connectDaemon(process.env, methods)).request('verb', request) };
  try {
    return (await response) as VerbReply;
  } catch (error) {
    if (!hasReason(error, 'UNAVAILABLE') || isWaitRequest(request)) throw error;
    const { key } = request.input;
    if (key !== undefined)
      return createUncertainSendReply(
        `Repeat the command with --key ${String(key)}, which never sends it twice.`,
      );
    throw new ArdaError('UNAVAILABLE', 'The Arda daemon stopped before it answered. Try again.');
  }
}

/** Repeats `request` each time the daemon restarts. DAEMON_NOT_RUNNING is an error only on the first attempt. */
async function callDaemonWithReconnect(request: VerbRequest): Promise<VerbReply> {
  for (let isRetry = false; ; isRetry = true) {
    try {
      return await callDaemon(request);
    } catch (error) {
      if (!hasReason(error, 'UNAVAILABLE') && !(isRetry && hasReason(error, 'DAEMON_NOT_RUNNING')))
        throw error;
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
    }
  }
}

/** `isOutputEssential` is true if the command has no effect but its output, so that a failed write fails it. */
async function executeCommandLine(
  args: readonly string[],
  json: boolean,
): Promise<VerbReply & { isOutputEssential?: boolean }> {
  const commandLine = parseCommandLine(args);
  if ('help' in commandLine) return { exit: EXIT.accepted, text: commandLine.help };
  const { verb, file } = commandLine;
  const { params, readOnly } = getVerb(verb);
  const input = { ...commandLine.input };
  if (file !== undefined) input.text = await readText(file, process.env);
  if (params.key) input.key ??= Date.now().toString(36) + Math.random().toString(36).slice(2);
  const request = { verb, input, json };
  if (isWaitRequest(request))
    return {
      ...(await callWait(request, { callDaemon, getPrintedExit: () => printedExit })),
      isOutputEssential: true,
    };
  const reply = await (input.follow ? callDaemonWithReconnect : callDaemon)(request);
  return { ...reply, isOutputEssential: readOnly ?? verb === 'inbox' };
}

/** Runs the verb that `args` names, prints its reply, and returns the exit status. */
export async function runCommand(args: readonly string[]): Promise<number> {
  const json = hasJsonFlag(args);
  const reply = await executeCommandLine(args, json).catch(toErrorReply);
  const printsJson = json && reply.json !== undefined;
  const streamName = !printsJson && reply.json && 'error' in reply.json ? 'stderr' : 'stdout';
  await writeOutput(streamName, printsJson ? `${JSON.stringify(reply.json)}\n` : reply.text).catch(
    (error: OutputError) => (outputError ??= error),
  );
  // A reader that exits early, such as `head`, is not an error.
  if (!outputError || outputError.isReaderClosed) return reply.exit;
  await writeOutput('stderr', `error: Cannot write to standard output: ${outputError.message}\n`).catch(
    () => undefined,
  );
  return 'isOutputEssential' in reply && reply.isOutputEssential ? EXIT.refused : reply.exit;
}
