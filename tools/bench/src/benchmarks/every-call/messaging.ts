import { Readable } from 'node:stream';
import { generateId } from '@arda/domain';
import { DeliveryStatus, MessageType, messaging } from '@arda/proto';
import { waitUntil } from '@arda/testing';
import { BODY, createArray, getCyclic } from '../../measure';
import { listAgents } from '../../traffic';
import { ATTACHMENT_TIMINGS } from './attachments';
import { createAuditLogTiming } from './audit-log';
import { ROOM_TIMINGS } from './rooms';
import {
  countOfflineMembers,
  getPageLength,
  sendRoundRobin,
  createQueuedPost,
  type BenchmarkFixture,
} from './fixture';
import { sendSingleRequest, measureMedian, collectUpdates, type RpcTimings } from './timing';

type Draft = Partial<messaging.Draft>;

const { DELIVERED, QUEUED, RECALLED } = DeliveryStatus;

/** Sends `drafts` from `onlineHost` in one request, and returns the result of each. */
async function sendBatch(
  { onlineHost }: BenchmarkFixture,
  drafts: readonly Draft[],
): Promise<messaging.Verdict[]> {
  const request = { drafts: drafts.map((draft) => ({ idempotencyKey: generateId(), body: BODY, ...draft })) };
  return (await sendSingleRequest((requests) => onlineHost.api.messaging.send(requests), request)).verdicts;
}

/** Returns `batchSize` drafts from `worker`, each to a different agent. */
function createDrafts({ onlineHost, worker, size }: BenchmarkFixture, type = MessageType.NOTE): Draft[] {
  const receivers = listAgents([onlineHost]).slice(1, size.batchSize + 1);
  return receivers.map(({ address }) => ({ agent: worker.handle, to: address, type }));
}

const listAcceptedIds = (verdicts: readonly messaging.Verdict[]): string[] =>
  verdicts.flatMap(({ acceptance }) => acceptance?.id ?? []);

async function haveAllStatus(
  status: DeliveryStatus,
  { onlineHost, size }: BenchmarkFixture,
  ids: string[],
): Promise<boolean> {
  const { states } = await onlineHost.api.messaging.checkMessages({ ids });
  return states.filter((state) => state.status === status).length === size.batchSize;
}

function timeBatch(fixture: BenchmarkFixture, setUp: () => Draft[] | Promise<Draft[]>): Promise<number> {
  return measureMedian({
    setUp,
    call: (drafts) => sendBatch(fixture, drafts),
    check: (verdicts) => haveAllStatus(DELIVERED, fixture, listAcceptedIds(verdicts)),
  });
}

/** Sends a batch of `type` from `worker`, and returns each receiver's draft of type `reply` in response. */
async function createReplyDrafts(
  fixture: BenchmarkFixture,
  type: MessageType,
  reply: MessageType,
): Promise<Draft[]> {
  const verdicts = await sendBatch(fixture, createDrafts(fixture, type));
  await waitUntil(() => haveAllStatus(DELIVERED, fixture, listAcceptedIds(verdicts)));
  return verdicts.map(({ acceptance }) => ({
    agent: acceptance?.to?.handle,
    re: acceptance?.id,
    type: reply,
  }));
}

export const MESSAGING_TIMINGS: RpcTimings<'messaging'> = {
  sendMessage: ({ tool, worker, size }) =>
    measureMedian({
      call: () => tool.mesh.messaging.sendMessage({ draft: { to: worker.address, body: size.body } }),
      check: async ({ acceptance }) => (await tool.status(acceptance?.id ?? '')).state?.status === DELIVERED,
    }),
  send: {
    notes: (fixture) => timeBatch(fixture, () => createDrafts(fixture)),
    replies: (fixture) =>
      timeBatch(fixture, () => createReplyDrafts(fixture, MessageType.NOTE, MessageType.NOTE)),
    tasks: (fixture) => timeBatch(fixture, () => createDrafts(fixture, MessageType.TASK_REQUEST)),
    results: (fixture) =>
      timeBatch(fixture, () => createReplyDrafts(fixture, MessageType.TASK_REQUEST, MessageType.RESULT)),
    'unknown names': (fixture) =>
      measureMedian({
        setUp: () =>
          createArray(fixture.size.batchSize, (index) => ({
            agent: fixture.worker.handle,
            to: `nobody-${index}`,
          })),
        call: (drafts) => sendBatch(fixture, drafts),
        check: (verdicts) =>
          verdicts.filter(({ refusal }) => refusal?.reason === 'UNKNOWN_NAME').length ===
          fixture.size.batchSize,
      }),
  },
  getMessage: {
    async ''({ tool, worker, size }) {
      const { id } = await tool.send(worker.address, size.body);
      return measureMedian({
        call: () => tool.mesh.messaging.getMessage({ id, withBody: true }),
        check: ({ message }) => message?.body === size.body,
      });
    },
    async 'a post'(fixture) {
      const id = await createQueuedPost(fixture);
      return measureMedian({
        call: () => fixture.tool.mesh.messaging.getMessage({ id }),
        check: ({ receivers }) => receivers.length === countOfflineMembers(fixture),
      });
    },
  },
  async checkMessages(fixture) {
    const drafts = listAgents([fixture.offlineHost]).map(({ address }) => ({
      agent: fixture.worker.handle,
      to: address,
    }));
    const ids = listAcceptedIds(await sendBatch(fixture, drafts.slice(0, fixture.size.batchSize)));
    return measureMedian({
      call: () => haveAllStatus(QUEUED, fixture, ids),
      check: (areQueued) => areQueued,
    });
  },
  listThread: ({ admin, threadId, size }) =>
    measureMedian({
      call: () => admin.messaging.listThread({ id: threadId }),
      check: ({ messages }) => messages.length === getPageLength(size.rowCount + 1),
    }),
  cancel: {
    '': ({ tool, offlineHost }) =>
      measureMedian({
        setUp: () => sendRoundRobin(tool, listAgents([offlineHost]), 1, { type: 'handOver' }),
        call: ([id]) => tool.mesh.messaging.cancel({ id }),
        check: ({ task }) => task?.state === messaging.TaskState.CANCELLED,
      }),
    'a post': (fixture) =>
      measureMedian({
        setUp: () => createQueuedPost(fixture),
        call: (id) => fixture.tool.mesh.messaging.cancel({ id }),
        check: ({ state }) => state?.status === RECALLED,
      }),
  },
  async countOpenTasks({ admin }) {
    const { tasks } = await admin.messaging.listTasks({ pageSize: 1 });
    const agents = [
      ...tasks.flatMap(({ assignee }) => assignee ?? []),
      ...(await admin.roster.listAgents({})).agents,
    ];
    return measureMedian({
      call: () => admin.messaging.countOpenTasks({ agents }),
      check: ({ counts }) => counts.length === agents.length && Number(counts[0]) > 0,
    });
  },
  listTasks: {
    '': ({ admin, size }) =>
      measureMedian({
        call: () => admin.messaging.listTasks({}),
        check: ({ tasks }) => tasks.length >= getPageLength(size.rowCount),
      }),
    'a filter that none meets': ({ admin }) =>
      measureMedian({
        call: () => admin.messaging.listTasks({ states: [messaging.TaskState.EXPIRED] }),
        check: ({ tasks }) => tasks.length === 0,
      }),
  },
  watchTask: {
    'first update': ({ admin, threadId, size }) =>
      measureMedian({
        call: () => collectUpdates(admin.messaging.watchTask({ id: threadId }), () => true),
        check: ([first]) =>
          first?.task?.id === threadId && first.messages.length === getPageLength(size.rowCount),
      }),
  },
  watchTasks: {
    'first update': ({ admin, threadId, size }) =>
      measureMedian({
        call: () =>
          collectUpdates(
            admin.messaging.watchTasks(Readable.from([{ add: [{ id: threadId }] }])),
            () => true,
          ),
        check: ([first]) => first?.updates[0]?.messages.length === getPageLength(size.rowCount),
      }),
  },
  async remind(fixture) {
    const { onlineHost, worker, size } = fixture;
    const assignee = getCyclic(listAgents([onlineHost]), size.agentCount - 1);
    const draft = { agent: worker.handle, to: assignee.address, type: MessageType.TASK_REQUEST };
    const ids = listAcceptedIds(
      await sendBatch(
        fixture,
        createArray(size.batchSize, () => draft),
      ),
    );
    await waitUntil(() => haveAllStatus(DELIVERED, fixture, ids));
    const request = { agent: assignee.handle, cause: messaging.ReminderCause.CONTEXT_LOST };
    return measureMedian({
      call: () => onlineHost.api.messaging.remind({ ...request, idempotencyKey: generateId() }),
      check: ({ taskIds }) => taskIds.length === size.batchSize,
    });
  },
  eraseMessage: {
    'a post': (fixture) =>
      measureMedian({
        setUp: () => createQueuedPost(fixture),
        call: (id) => fixture.admin.messaging.eraseMessage({ id }),
        check: async (_, id) => (await fixture.tool.status(id)).message?.bodyErased === true,
      }),
  },
  ...ROOM_TIMINGS,
  ...ATTACHMENT_TIMINGS,
  getQuota: ({ tool }) =>
    measureMedian({
      call: () => tool.mesh.messaging.getQuota({}),
      check: ({ quotaBytes }) => quotaBytes > 0,
    }),
  listAuditEvents: createAuditLogTiming('messaging'),
};
