import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS, getErrorMessage, toSafeLine } from '@arda/domain';
import type { Message } from '@arda/proto';
import type { MessageWithPaths } from '../attachments/attachment-format';
import { DOWNLOAD_WAIT_MS } from '../attachments/downloader';
import type { Agent } from '../identity/agent';
import type { VerbContext } from './context';
import { toSentence } from './sentences';

/**
 * Puts the files of a `message` that `agent` reads on this host, unless `agent` sent it.
 * @returns `message` with the paths of its files, and a line that says why any is missing.
 */
export async function fetchFiles(
  { downloader, receivedFiles, json }: VerbContext,
  agent: Agent,
  message: Message,
): Promise<{ message: MessageWithPaths; downloadNotices: string[] }> {
  if (message.from?.handle === agent.handle)
    return { message: receivedFiles.addPaths(message), downloadNotices: [] };
  let messageWithPaths: MessageWithPaths = message;
  const downloadNotices: string[] = [];
  try {
    await Promise.race([
      downloader.download(message, agent.handle),
      sleep(DOWNLOAD_WAIT_MS, undefined, { ref: false }),
    ]);
    if (receivedFiles.needsDownload(message)) downloadNotices.push('[arda] They are still being downloaded.');
    else messageWithPaths = receivedFiles.provideAttachments(message);
  } catch (error) {
    downloadNotices.push(
      `[arda] ${toSentence(toSafeLine(`the ${getErrorMessage(error)}`, LIMITS.reasonCharacters))}`,
    );
  }
  return { message: json ? messageWithPaths : receivedFiles.provideBody(messageWithPaths), downloadNotices };
}
