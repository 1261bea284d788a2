import { ArdaError, formatHandle, hasReason } from '@arda/domain';
import {
  type Attachment,
  DeliveryStatus,
  MessageType,
  createMissingBodyError,
  messaging,
  getEnumName,
  type Message,
} from '@arda/proto';

/** The outcome of a task, which `result` returns. */
export interface TaskResult {
  /** "done", "rejected", "cancelled", "expired" or "failed". */
  readonly state: 'done' | 'rejected' | 'cancelled' | 'expired' | 'failed';
  /** The body of the result or reject, or the reason why the task ended without an answer. */
  readonly text: string;
  /** The files of the result or reject, for `download`. */
  readonly attachments: readonly Attachment[];
  /** The task's final record. */
  readonly task: messaging.Task;
  /** The ack, the answer and the mesh's notices, oldest first. Notes go to `onNote` only. */
  readonly messages: readonly Message[];
}

/** Handles a note in a task's thread. The note is confirmed when the returned promise resolves. */
export type NoteHandler = (note: Message) => unknown;

/** A task's current state, with the messages that its thread has gained. */
export interface TaskUpdate {
  /** The task's current record. */
  readonly task: messaging.Task;
  /** The messages added to the thread since the previous update. */
  readonly messages: Message[];
}

/** The client operations that `collectTaskResult` uses. */
export interface TaskResultContext {
  readonly onNote: NoteHandler | undefined;
  /** Confirms each of `messages` that is addressed to this tool. */
  confirm(messages: readonly Message[]): Promise<unknown>;
  /** Whether this tool is the requester of `task`, and has no open inbox that would read its notes. */
  isOnlyReader(task: messaging.Task): Promise<boolean>;
  getStatus(id: string): Promise<messaging.GetMessageResponse>;
  send(to: string, body: string, options: { key: string; re: string }): Promise<unknown>;
}

const isOpen = ({ state }: messaging.Task): boolean =>
  state === messaging.TaskState.OPEN || state === messaging.TaskState.ACCEPTED;

/** Sends the assignee one note per task, so that a reply to it starts no loop. */
async function notifyNoteUnread(
  context: TaskResultContext,
  task: messaging.Task,
  note: Message,
): Promise<void> {
  if (!note.from || !isOpen(task) || !(await context.isOnlyReader(task))) return;
  if ((await context.getStatus(note.id)).state?.status !== DeliveryStatus.QUEUED) return;
  const body = `Automatic reply: the program that waits for task ${task.id} does not read notes, so expect no answer. Finish the task with your best judgement, or reject it and say what you need.`;
  await context
    .send(formatHandle(note.from), body, { key: `arda/unread-notes/${task.id}/`, re: task.id })
    .catch((error: unknown) => {
      // A refusal of this reply, such as AGENT_GONE, says nothing about the task.
      if (!(error instanceof ArdaError) || error.transient || hasReason(error, 'CANCELLED')) throw error;
    });
}

/**
 * Reads `updates` until the task ends, and confirms only the messages that the caller is given.
 *
 * @throws ArdaError BODY_EVICTED or BODY_ERASED if the mesh no longer has the answer's body; WRONG_SCOPE if the token
 *   may not read it.
 */
export async function collectTaskResult(
  updates: AsyncIterable<TaskUpdate>,
  context: TaskResultContext,
): Promise<TaskResult> {
  let task = messaging.Task.create();
  const collected = new Map<string, Message>();
  const { onNote } = context;
  for await (const update of updates) {
    task = update.task;
    for (const message of update.messages) {
      const { id, type, from, body } = message;
      const isNote = type === MessageType.NOTE && from?.handle !== '';
      if (!isNote) collected.set(id, message);
      // The requester's own notes, and the answer, are not for `onNote`.
      if (from?.handle !== task.assignee?.handle || !(isNote || type === MessageType.ACK)) continue;
      if (onNote && (isNote || body !== '')) await onNote(message);
      if (onNote || (!isNote && body === '')) await context.confirm([message]);
      else if (isNote) await notifyNoteUnread(context, task, message);
    }
  }
  const state = getEnumName(messaging.TaskState, task.state);
  if (state === 'open' || state === 'accepted' || state === 'unspecified')
    throw new ArdaError('UNAVAILABLE', 'The watch ended before the task did.');
  const lastAnswer = collected.get(task.answerId);
  const answer = lastAnswer?.late ? undefined : lastAnswer;
  if (answer?.bodyErased) {
    const { reason, message } = createMissingBodyError(answer);
    throw new ArdaError(reason, `Task ${task.id} ended as ${state}, but its answer is gone. ${message}`);
  }
  // A result or reject is never empty, so the mesh has withheld its body from this token.
  if (answer?.body === '')
    throw new ArdaError(
      'WRONG_SCOPE',
      `Task ${task.id} ended as ${state}, but only its requester, its assignee and admins may read its answer. Use watchTask() or status() for its state.`,
    );
  const messages = [...collected.values()];
  await context.confirm(messages);
  return { state, text: answer?.body ?? task.reason, attachments: answer?.attachments ?? [], task, messages };
}
