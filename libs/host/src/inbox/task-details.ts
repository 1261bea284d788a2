import { LIMITS, SECOND, getOrCreate, toSafeLine } from '@arda/domain';
import { MessageType, isTaskOpen, type Message, type messaging } from '@arda/proto';
import type { Agent } from '../identity/agent';
import type { MeshLink } from '../mesh/mesh-link';
import type { Spool } from '../outbox/spool';
import type { DetailedMessage, TaskDetails } from './envelope';

/** After this long, a message is delivered without its details. */
const LOOKUP_TIMEOUT_MS = 3 * SECOND;

interface TaskSources {
  readonly link: MeshLink;
  readonly spool: Spool;
}

type KnownTask = TaskDetails & { readonly assigneeHandle?: string };

const getFirstLine = (body: string): string =>
  toSafeLine(/\S.*/.exec(body)?.[0] ?? '', LIMITS.descriptionCharacters);

/** Returns whether `message` may be a result, a reject or an assignee's note. */
const mayHaveTaskDetails = ({ type, re, from, stop, roomSequence }: Message): boolean =>
  re !== '' &&
  type !== MessageType.ACK &&
  type !== MessageType.TASK_REQUEST &&
  !!from?.handle &&
  !stop &&
  roomSequence === 0;

/** Returns the task that `agent` requested as message `id`, as far as this host knows it. */
function findLocalTask({ spool }: TaskSources, agent: Agent, id: string): KnownTask | undefined {
  if (spool.getRecord(id, agent.key)?.type !== MessageType.TASK_REQUEST) return undefined;
  const request = spool.getPending(id);
  return {
    firstLine: request ? getFirstLine(spool.readBody(request.position)) : '',
    isOpen: spool.listAnswers(id).every(({ type }) => type === MessageType.ACK),
  };
}

/** Returns the task of `agent` whose thread has the message `id`. */
async function fetchTask(
  client: messaging.MessagingServiceClient,
  agent: Agent,
  id: string,
  signal: AbortSignal,
): Promise<KnownTask | undefined> {
  const { message, task } = await client.getMessage({ agent: agent.handle, id, withBody: true }, { signal });
  if (task?.requester?.handle !== agent.handle) return undefined;
  if (task.id !== id) return fetchTask(client, agent, task.id, signal);
  const firstLine = getFirstLine(message?.body ?? '');
  return { firstLine, isOpen: isTaskOpen(task), assigneeHandle: task.assignee?.handle };
}

async function countOpenRequests(
  { link, spool }: TaskSources,
  { handle, key }: Agent,
  signal: AbortSignal,
): Promise<number> {
  const ids = new Set<string>();
  let pageToken = '';
  do {
    const request = { agent: handle, pageSize: LIMITS.pageSize, pageToken };
    const page = await link.mesh.messaging.listTasks(request, { signal });
    for (const { id, requester } of page.tasks) if (requester?.handle === handle) ids.add(id);
    pageToken = page.nextPageToken;
  } while (pageToken !== '');
  for (const { message, isSpooled } of spool.listPending())
    if (isSpooled && message.agentKey === key && message.type === MessageType.TASK_REQUEST)
      ids.add(message.id);
  return ids.size;
}

/** Returns `messages`, with `taskDetails` in those from the assignees of the tasks of `agent`. Never rejects. */
export async function addTaskDetails(
  sources: TaskSources,
  agent: Agent,
  messages: readonly Message[],
): Promise<readonly DetailedMessage[]> {
  const candidates = messages.filter(mayHaveTaskDetails);
  if (candidates.length === 0) return messages;
  const { link } = sources;
  const signal = AbortSignal.timeout(LOOKUP_TIMEOUT_MS);
  const lookups = new Map<string, Promise<KnownTask | undefined>>();
  const findTask = async (id: string): Promise<KnownTask | undefined> =>
    link.isUnreachable
      ? findLocalTask(sources, agent, id)
      : fetchTask(link.mesh.messaging, agent, id, signal).catch(() => findLocalTask(sources, agent, id));
  const openTaskCount =
    link.isUnreachable || candidates.every(({ type }) => type === MessageType.NOTE)
      ? undefined
      : countOpenRequests(sources, agent, signal).catch(() => undefined);
  return Promise.all(
    messages.map(async (message) => {
      const { re, from } = message;
      if (!mayHaveTaskDetails(message)) return message;
      const task = await getOrCreate(lookups, re, () => findTask(re).catch(() => undefined));
      if (!task || (task.assigneeHandle ?? from?.handle) !== from?.handle) return message;
      return { ...message, taskDetails: { ...task, openTaskCount: await openTaskCount } };
    }),
  );
}
