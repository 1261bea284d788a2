import { ArdaError, LIMITS } from '@arda/domain';
import { omitContent, DeliveryState, DeliveryStatus, type messaging } from '@arda/proto';
import { getPageSize } from '@arda/service-runtime';
import type { Actor } from '../actor';
import type { Context } from '../context';
import { getTaskId, getThread, listReceivers, type StoredMessage } from '../store/message-record';
import { hasAssigneeStarted } from '../tasks/task-state-machine';
import { toTaskViews } from '../tasks/task-view';
import { readThreadPages } from '../threads/thread-pages';
import { getOverallState, getReceiverStates } from './delivery-states';
import { isHiddenByDenial } from './denials';
import { createUnknownMessageError, listReaders, omitUnapprovedMessages } from './visibility';

/**
 * Returns the message `id`, and whether `actor` may read its body.
 * @throws ArdaError `UNKNOWN_MESSAGE` if there is none that `actor` may see.
 */
async function findMessage(
  context: Context,
  actor: Actor,
  id: string,
  withBody: boolean,
): Promise<{ record: StoredMessage; isReadable: boolean }> {
  const { store } = context;
  const stored = withBody ? (await store.readPage([id])).records[0] : await store.readHeader(id);
  const readers = stored ? await listReaders(store, stored, actor.handle) : [];
  const visible = stored && actor.canSee(readers) ? [stored] : [];
  // A host or tool approves its own messages, so it may read a held one by its id.
  const [record] = actor.isAgent ? await omitUnapprovedMessages(context, actor, visible) : visible;
  if (!record || (await isHiddenByDenial(context, actor, record, readers)))
    throw createUnknownMessageError(id);
  const isReadable = actor.canRead(readers);
  return { record: isReadable ? record : { ...record, message: omitContent(record.message) }, isReadable };
}

export async function getMessage(
  context: Context,
  actor: Actor,
  { id, withBody }: messaging.GetMessageRequest,
): Promise<messaging.GetMessageResponse> {
  const { store } = context;
  const { record, isReadable } = await findMessage(context, actor, id, withBody);
  if (withBody && !isReadable)
    throw new ArdaError(
      'WRONG_SCOPE',
      'Only its sender, its receivers and admins may read a message. Ask for it without its body.',
    );
  const [states = []] = await getReceiverStates(context, [record]);
  const taskId = getTaskId(record);
  const storedTask =
    taskId === undefined
      ? undefined
      : await store.redis.get(store.getHostShard(getThread(record).hostId).keys.tasks, taskId);
  const [task] = await toTaskViews(context, actor, storedTask ? [storedTask] : []);
  const state = getOverallState(record, states);
  const isRequestUnneeded =
    storedTask?.id === id &&
    hasAssigneeStarted(storedTask) &&
    [DeliveryStatus.RECALLED, DeliveryStatus.NOT_DELIVERED].includes(state.status);
  const reason = `its assignee ${storedTask?.answerId ? 'answered' : 'started'} it before it was handed over`;
  return {
    message: record.message,
    state: isRequestUnneeded ? { ...state, reason } : state,
    receivers: listReceivers(record).map(({ handle }, index) => ({ handle, state: states[index] })),
    task,
  };
}

/** Returns the state of each of `ids`. Its status is unset unless it is a direct message from the host `hostId`. */
export async function checkMessages(
  context: Context,
  hostId: string,
  ids: readonly string[],
): Promise<DeliveryState[]> {
  const { store } = context;
  if (ids.length > LIMITS.batchMessages)
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `One call may check ${LIMITS.batchMessages} messages; got ${ids.length}. Split the list.`,
    );
  const records = [...(await store.readHeaders(ids, [store.getHostShard(hostId)])).values()].filter(
    ({ message, room }) => message.from.hostId === hostId && !room,
  );
  const receiverStates = await getReceiverStates(context, records);
  const statesById = new Map(
    records.map((record, index) => {
      const { id, bodyErased, bodyEvicted } = record.message;
      return [
        id,
        {
          ...getOverallState(record, receiverStates[index] ?? []),
          bodyErased: (bodyErased && !bodyEvicted) || undefined,
        },
      ];
    }),
  );
  return ids.map((id) => statesById.get(id) ?? DeliveryState.create());
}

export async function listThread(
  context: Context,
  actor: Actor,
  request: messaging.ListThreadRequest,
): Promise<messaging.ListThreadResponse> {
  const { record, isReadable } = await findMessage(context, actor, request.id, false);
  if (record.room) {
    const { message } = isReadable ? (await findMessage(context, actor, request.id, true)).record : record;
    return { messages: [message], nextPageToken: '' };
  }
  const thread = getThread(record);
  const shard = context.store.getHostShard(thread.hostId);
  const task = thread.isTask ? await context.store.redis.get(shard.keys.tasks, thread.id) : undefined;
  const range = { threadId: thread.id, task, cursor: request.pageToken };
  const [page] = await readThreadPages(context, actor, shard, [range], {
    pageSize: getPageSize(request),
    withFirst: true,
  });
  return {
    messages: page?.records.map(({ message }) => message) ?? [],
    nextPageToken: page?.hasMore ? page.cursor : '',
  };
}
