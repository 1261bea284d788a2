import {
  AwaitedTasks,
  createWaitReport,
  formatEnvelope,
  formatWaitJson,
  formatWaitText,
  listReportMessages,
  toMessageJson,
} from '@arda/host/client-support';
import { parseTaskIds, parseWaitOptions, type VerbReply, type WaitOptions } from '@arda/verbs';
import { resolveTaskId } from '../operator/id-resolution';
import { addPaths, saveAttachments } from './saved-files';
import { ARDACTL_VIA, printAndConfirm, type ToolHandlers, type ToolSession } from './tool-session';

/** Waits for the tasks `taskIds`, prints the report with whole bodies, and returns the exit status. */
export async function waitForTasks(
  session: ToolSession,
  taskIds: readonly string[],
  { timeoutMs, endsAtFirst }: WaitOptions,
): Promise<VerbReply> {
  const { mesh } = session.client;
  using awaited = new AwaitedTasks(taskIds, endsAtFirst, mesh, {
    agentHandle: '',
    matchesParty: ({ hostId }) => hostId === session.tokenId,
    downloadFiles: (message, signal) => saveAttachments(mesh, message, { signal }),
  });
  for (const task of awaited.tasks) awaited.watchTask(task);
  const report = createWaitReport(awaited, await awaited.waitForOutcome(timeoutMs));
  const text = session.json
    ? formatWaitJson(report, (message) => toMessageJson(addPaths(message)))
    : formatWaitText(report, ARDACTL_VIA, (message) =>
        formatEnvelope(addPaths(message), ARDACTL_VIA, Infinity),
      );
  await printAndConfirm(session, text, listReportMessages(report));
  return { exit: report.exit, text: '' };
}

export const WAIT_HANDLERS: ToolHandlers<'wait'> = {
  async wait(session, input) {
    const [idTexts, options] = [parseTaskIds(input.ids), parseWaitOptions(input)];
    const taskIds = await Promise.all(idTexts.map((text) => resolveTaskId(session.client.mesh, text)));
    return waitForTasks(session, taskIds, options);
  },
};
