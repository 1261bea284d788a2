import { ArdaError } from '@arda/domain';
import { MessageType, Party, getStopNoteId, messaging, type Message } from '@arda/proto';
import type { Agent } from '../identity/agent';
import { toLocalMessage } from '../local/local-messages';
import type { SendRecord } from '../outbox/send-status';
import type { VerbContext } from '../verbs/context';
import { isFinalAnswer, type AwaitedTask, type AwaitedTasks } from './awaited-tasks';

const { OPEN, DONE, REJECTED, CANCELLED, FAILED } = messaging.TaskState;

function setRecord(task: AwaitedTask, fields: Partial<messaging.Task>): void {
  task.record = messaging.Task.create({ id: task.id, state: OPEN, ...task.record, ...fields });
}

/** Adds the messages of the thread of `task` that agents of this host sent while the mesh was unreachable. */
function addLocalMessages(context: VerbContext, agent: Agent, task: AwaitedTask): void {
  const { localQueue, spool } = context;
  const deliverableSends = new Set(localQueue.listDeliverable(agent));
  for (const send of localQueue.listSends().sort((a, b) => a.position - b.position)) {
    const { id, re = '', localRoute } = send.message;
    if (!task.threadIds.has(re) || task.threadIds.has(id)) continue;
    const isIncoming = localRoute?.receiverKey === agent.key;
    // A held message is examined again later.
    if (isIncoming && !send.localOutcome && !deliverableSends.has(send)) continue;
    task.threadIds.add(id);
    if (!isIncoming) continue;
    const message = toLocalMessage(spool, send);
    if (send.localOutcome?.stage !== 'delivered' || isFinalAnswer(message)) task.messages.set(id, message);
    applyLocalAnswer(task, message);
  }
}

function applyLocalAnswer(task: AwaitedTask, answer: Message): void {
  if (task.hasEnded || answer.late || !isFinalAnswer(answer)) return;
  setRecord(task, { assignee: answer.from, state: answer.type === MessageType.RESULT ? DONE : REJECTED });
  task.hasEnded = true;
}

/** Ends `task` if its `request` left the spool without reaching the mesh, and returns whether it did. */
function endIfUnsent(task: AwaitedTask, { refusal, status, pinnedTo, reason }: SendRecord): boolean {
  if (!refusal && !(status === 'recalled' && !pinnedTo)) return false;
  if (!task.hasEnded) setRecord(task, { state: refusal ? FAILED : CANCELLED, reason });
  return (task.hasEnded = true);
}

/** Applies what this host knows to the tasks of `awaited`, and starts the watch of each that the mesh has. */
export function applyLocalState(context: VerbContext, agent: Agent, awaited: AwaitedTasks): void {
  const { spool, link, localQueue } = context;
  for (const task of awaited.tasks) {
    const request = spool.getRecord(task.id, agent.key);
    if (request && request.type !== MessageType.TASK_REQUEST)
      return awaited.fail(new ArdaError('UNKNOWN_TASK', `Message ${task.id} is not a task.`));
    if (request && !task.record)
      setRecord(task, {
        assignee: Party.create({
          address: spool.getPending(task.id)?.message.localRoute?.to.address ?? request.to,
        }),
      });
    if (request && (spool.getPending(task.id)?.isSpooled || endIfUnsent(task, request))) task.isLoaded = true;
    else awaited.watchTask(task);
    task.isLoaded ||= link.isUnreachable;
    if (localQueue.isEmpty) continue;
    addLocalMessages(context, agent, task);
    if (request && !task.hasEnded && spool.getPending(getStopNoteId(task.id))?.message.cancel?.force) {
      setRecord(task, { state: CANCELLED, reason: 'its requester cancelled it' });
      task.hasEnded = true;
    }
  }
  awaited.changes.emit();
}
