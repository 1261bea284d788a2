import * as z from 'zod';
import type { Prompt } from '../adapter';
import { isErrorResponse, type AppServerClient } from './app-server';

const CLIENT_ID_PREFIX = 'arda:';
/** The capacity of a queue. Without `limit`, Codex lists only 25 entries. */
const MAX_QUEUE_LENGTH = 100;
const queueEntrySchema = z.object({
  id: z.string(),
  clientUserMessageId: z.string(),
  input: z.array(z.object({ text: z.string().optional() })).default([]),
});
const turnPageSchema = z.object({ data: z.array(z.object({ id: z.string(), status: z.string() })) });

/** One of Arda's prompts in a thread's queue. */
export interface QueuedPrompt extends Prompt {
  readonly entryId: string;
}

const joinPrompts = (prompts: readonly Prompt[]): object[] => [
  { type: 'text', text: prompts.map(({ text }) => text).join('\n\n') },
];

/** Returns false if Codex responds to the request `method` with an error. */
async function sendRefusableRequest(
  server: AppServerClient,
  method: string,
  params: object,
): Promise<boolean> {
  try {
    await server.sendRequest(method, params, z.unknown());
    return true;
  } catch (error) {
    if (isErrorResponse(error)) return false;
    throw error;
  }
}

async function listQueueEntries(
  server: AppServerClient,
  threadId: string,
): Promise<z.infer<typeof queueEntrySchema>[]> {
  const params = { threadId, limit: MAX_QUEUE_LENGTH };
  return (
    await server.sendRequest('thread/queue/list', params, z.object({ data: z.array(queueEntrySchema) }))
  ).data;
}

/** Queues `prompt` and returns the entry id. No settings are sent, so the turn uses the thread's settings. */
export async function enqueuePrompt(
  server: AppServerClient,
  threadId: string,
  prompt: Prompt,
): Promise<string> {
  const { queuedSubmission } = await server.sendRequest(
    'thread/queue/add',
    {
      threadId,
      clientUserMessageId: CLIENT_ID_PREFIX + prompt.messageIds[0],
      input: joinPrompts([prompt]),
    },
    z.object({ queuedSubmission: queueEntrySchema }),
  );
  return queuedSubmission.id;
}

/**
 * Appends `prompt` to the queued entry `entry`, so that both start one turn.
 * @returns False if Codex refused the update, as it does once the entry has left the queue.
 * @throws If Codex did not answer, and so may have taken `prompt`.
 */
export function appendToQueueEntry(
  server: AppServerClient,
  threadId: string,
  entry: QueuedPrompt,
  prompt: Prompt,
): Promise<boolean> {
  const params = { threadId, queuedSubmissionId: entry.entryId, input: joinPrompts([entry, prompt]) };
  return sendRefusableRequest(server, 'thread/queue/update', params);
}

/** Returns the id of the queued entry whose first message is `messageId`, if any. */
export async function findQueueEntryId(
  server: AppServerClient,
  threadId: string,
  messageId: string,
): Promise<string | undefined> {
  return (await listQueueEntries(server, threadId)).find(
    (entry) => entry.clientUserMessageId === CLIENT_ID_PREFIX + messageId,
  )?.id;
}

/** Returns Arda's prompts in the queue of `threadId`, oldest first. Each `messageIds` has only the first id. */
export async function listQueuedPrompts(server: AppServerClient, threadId: string): Promise<QueuedPrompt[]> {
  return (await listQueueEntries(server, threadId))
    .filter(({ clientUserMessageId }) => clientUserMessageId.startsWith(CLIENT_ID_PREFIX))
    .map(({ id, clientUserMessageId, input }) => ({
      entryId: id,
      text: input.map(({ text }) => text).join('\n'),
      messageIds: [clientUserMessageId.slice(CLIENT_ID_PREFIX.length)],
    }));
}

/** Returns the id of the running turn of `threadId`, or undefined if the thread is idle. */
export async function getActiveTurnId(
  server: AppServerClient,
  threadId: string,
): Promise<string | undefined> {
  const params = { threadId, limit: 1, itemsView: 'notLoaded' };
  const [turn] = (await server.sendRequest('thread/turns/list', params, turnPageSchema)).data;
  return turn?.status === 'inProgress' ? turn.id : undefined;
}

/**
 * Adds `prompts` to turn `expectedTurnId`, whose model reads them at its next step.
 * @returns False if Codex refused them: the turn has ended, or is a review or a compaction.
 * @throws If Codex did not answer, and so may have taken them.
 */
export function steerTurn(
  server: AppServerClient,
  threadId: string,
  expectedTurnId: string,
  prompts: readonly Prompt[],
): Promise<boolean> {
  return sendRefusableRequest(server, 'turn/steer', {
    threadId,
    expectedTurnId,
    input: joinPrompts(prompts),
  });
}

/** Deletes entry `entryId`, and returns whether the entry was still queued. */
export async function deleteQueueEntry(
  server: AppServerClient,
  threadId: string,
  entryId: string,
): Promise<boolean> {
  const params = { threadId, queuedSubmissionId: entryId };
  return (await server.sendRequest('thread/queue/delete', params, z.object({ deleted: z.boolean() })))
    .deleted;
}

/** Restarts a queue stopped by Esc, unless the queue contains prompts from the user. */
export async function restartQueue(server: AppServerClient, threadId: string): Promise<void> {
  const entries = await listQueueEntries(server, threadId);
  const [first] = entries;
  if (first && entries.every(({ clientUserMessageId }) => clientUserMessageId.startsWith(CLIENT_ID_PREFIX)))
    await server.sendRequest('thread/queue/start', { threadId, queuedSubmissionId: first.id }, z.unknown());
}
