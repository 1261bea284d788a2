import { DAY, deriveHandle, deriveHostMessageId, generateId } from '@arda/domain';
import { DeliveryStatus, Hold, MessageType, Party, delivery, toDuration } from '@arda/proto';
import { BODY, createArray, getCyclic } from '../../measure';
import { listAgents, waitForEachReceipt } from '../../traffic';
import { createAuditLogTiming } from './audit-log';
import {
  countOfflineMembers,
  getPageLength,
  sendRoundRobin,
  createUniqueName,
  createQueuedPost,
  type BenchmarkFixture,
} from './fixture';
import { sendSingleRequest, measureMedian, collectUpdates, type RpcTimings } from './timing';

const { DELIVERED, NOT_DELIVERED, QUEUED, RECALLED } = DeliveryStatus;

/**
 * Returns one message locator for each of `count` agents, on a host that exists only in the delivery
 * service.
 */
function createLocators(count: number): delivery.Locator[] {
  const hostId = generateId();
  return createArray(count, (index) => ({
    hostId,
    handle: deriveHandle(hostId, String(index)),
    messageId: deriveHostMessageId(hostId, `${index}.`),
  }));
}

function enqueueMessages(
  { service }: BenchmarkFixture,
  locators: readonly delivery.Locator[],
): Promise<unknown> {
  const from = Party.create({ address: '@arda' });
  const requestItems = locators.map(({ hostId, handle, messageId }) => {
    const to = { hostId, handle, address: `@agent.${handle}` };
    return { message: { id: messageId, type: MessageType.NOTE, from, to, body: BODY, sentAt: new Date() } };
  });
  return service.delivery.enqueue({ parcels: requestItems });
}

async function createQueuedMessages(
  fixture: BenchmarkFixture,
  count = fixture.size.batchSize,
): Promise<delivery.Locator[]> {
  const locators = createLocators(count);
  await enqueueMessages(fixture, locators);
  return locators;
}

async function haveAllStatus(
  status: DeliveryStatus,
  { service }: BenchmarkFixture,
  messages: delivery.Locator[],
): Promise<boolean> {
  const { states } = await service.delivery.inspect({ messages });
  return states.filter((state) => state.status === status).length === messages.length;
}

/** Has the offline host deny a new tool of another owner, and returns the identifiers of the denial. */
async function createDenial({
  mesh,
  admin,
  offlineHost,
}: BenchmarkFixture): Promise<{ id?: string; hostId?: string }> {
  const sender = await mesh.createTool(createUniqueName('denied'), { owner: 'other' });
  const [messageId] = await sendRoundRobin(sender, listAgents([offlineHost]), 1);
  const [row] = (await admin.delivery.purge({ messageId, always: true })).deliveries;
  return { id: row?.from?.hostId, hostId: row?.to?.hostId };
}

const countWithStatus = (status: DeliveryStatus, rows: readonly delivery.Delivery[]): number =>
  rows.filter(({ state }) => state?.status === status).length;

export const DELIVERY_TIMINGS: RpcTimings<'delivery'> = {
  attach: {
    'opened with mail waiting': ({ offlineHost, size }) =>
      measureMedian({
        setUp: () => ({
          open: { storeId: offlineHost.storeId },
          readiness: listAgents([offlineHost]).map(({ handle }) => ({ handle, hold: Hold.AGENT_BUSY })),
        }),
        call: (request) =>
          sendSingleRequest((requests) => offlineHost.api.delivery.attach(requests), request),
        check: ({ backlogs }) => backlogs.length === size.agentCount,
      }),
    'a push to each agent'({ onlineHost, tool, size }) {
      const agents = listAgents([onlineHost]);
      return measureMedian({
        async setUp() {
          await onlineHost.sendAttachRequest({
            readiness: agents.map(({ handle }) => ({ handle, hold: Hold.AGENT_BUSY })),
          });
          return getCyclic(await sendRoundRobin(tool, agents, size.agentCount), size.agentCount - 1);
        },
        call: () =>
          Promise.all([
            waitForEachReceipt(agents),
            onlineHost.sendAttachRequest({ readiness: agents.map(({ readiness }) => readiness) }),
          ]),
        check: async (_, id) => (await tool.status(id)).state?.status === DELIVERED,
      });
    },
  },
  async confirm({ mesh, tool, size }) {
    const reader = await mesh.createTool('reader');
    return measureMedian({
      setUp: () => sendRoundRobin(tool, [{ address: 'reader@api' }], size.batchSize),
      call: (messageIds) => reader.mesh.delivery.confirm({ messageIds }),
      check: async (_, ids) =>
        (await tool.status(getCyclic(ids, size.batchSize - 1))).state?.status === DELIVERED,
    });
  },
  listDeliveries: {
    '': ({ admin, size }) =>
      measureMedian({
        call: () => admin.delivery.listDeliveries({}),
        check: ({ deliveries }) => deliveries.length >= getPageLength(size.rowCount),
      }),
    'by status': ({ admin, size }) =>
      measureMedian({
        call: () => admin.delivery.listDeliveries({ status: QUEUED }),
        check: ({ deliveries }) => countWithStatus(QUEUED, deliveries) >= getPageLength(size.rowCount),
      }),
    'a search that finds none': ({ admin }) =>
      measureMedian({
        call: () => admin.delivery.listDeliveries({ search: 'no such text' }),
        check: ({ deliveries }) => deliveries.length === 0,
      }),
  },
  getDelivery: {
    '': ({ admin, threadId }) =>
      measureMedian({
        call: () => admin.delivery.getDelivery({ messageId: threadId }),
        check: ({ deliveries }) => deliveries[0]?.messageId === threadId,
      }),
    async 'a post'(fixture) {
      const messageId = await createQueuedPost(fixture);
      return measureMedian({
        call: () => fixture.admin.delivery.getDelivery({ messageId }),
        check: ({ deliveries }) => deliveries.length === countOfflineMembers(fixture),
      });
    },
  },
  findMessageIds: ({ admin, threadId }) =>
    measureMedian({
      async call() {
        const [idPrefix, ids] = [threadId.slice(0, 10), new Set<string>()];
        for (let pageToken: string | undefined; pageToken !== '';) {
          const page = await admin.delivery.findMessageIds({ idPrefix, pageToken });
          for (const id of page.messageIds) ids.add(id);
          pageToken = page.nextPageToken;
        }
        return [...ids];
      },
      check: (ids) => ids.join() === threadId,
    }),
  release: {
    "all of one sender's": ({ mesh, admin, offlineHost, size }) =>
      measureMedian({
        async setUp() {
          const otherOwnerTool = await mesh.createTool(createUniqueName('stranger'), { owner: 'other' });
          return sendRoundRobin(otherOwnerTool, listAgents([offlineHost]), size.batchSize);
        },
        call: ([messageId]) => admin.delivery.release({ messageId, always: true }),
        check: ({ deliveries }) =>
          deliveries.filter(({ state }) => state?.hold !== Hold.AWAITING_APPROVAL).length === size.batchSize,
      }),
  },
  purge: {
    'a post': (fixture) =>
      measureMedian({
        setUp: () => createQueuedPost(fixture),
        call: (messageId) => fixture.admin.delivery.purge({ messageId }),
        check: ({ deliveries }) =>
          countWithStatus(NOT_DELIVERED, deliveries) === countOfflineMembers(fixture),
      }),
  },
  requeue: {
    async 'a post'(fixture) {
      const messageId = await createQueuedPost(fixture);
      return measureMedian({
        setUp: () => fixture.admin.delivery.purge({ messageId }),
        call: () => fixture.admin.delivery.requeue({ messageId }),
        check: ({ deliveries }) => countWithStatus(QUEUED, deliveries) === countOfflineMembers(fixture),
      });
    },
  },
  async listSenderDecisions(fixture) {
    const { id } = await createDenial(fixture);
    return measureMedian({
      call: () => fixture.admin.delivery.listSenderDecisions({}),
      check: ({ decisions }) => decisions.some((decision) => decision.id === id),
    });
  },
  deleteSenderDecision: (fixture) =>
    measureMedian({
      setUp: () => createDenial(fixture),
      call: ({ id, hostId }) => fixture.admin.delivery.deleteSenderDecision({ id, hostId }),
      check: ({ decision }, { id }) => decision?.id === id,
    }),
  getTraffic: {
    'a day': ({ admin, size }) =>
      measureMedian({
        call: () => admin.delivery.getTraffic({ window: toDuration(DAY) }),
        check: ({ minutes, queued }) => minutes.length >= 24 * 60 && queued >= size.rowCount,
      }),
  },
  listAuditEvents: createAuditLogTiming('delivery'),
  enqueue: (fixture) =>
    measureMedian({
      setUp: () => createLocators(fixture.size.batchSize),
      call: (locators) => enqueueMessages(fixture, locators),
      check: (_, locators) => haveAllStatus(QUEUED, fixture, locators),
    }),
  async inspect(fixture) {
    const locators = await createQueuedMessages(fixture);
    return measureMedian({
      call: () => haveAllStatus(QUEUED, fixture, locators),
      check: (areQueued) => areQueued,
    });
  },
  recall: (fixture) =>
    measureMedian({
      setUp: () => createQueuedMessages(fixture),
      call: (messages) => fixture.service.delivery.recall({ messages }),
      check: (_, messages) => haveAllStatus(RECALLED, fixture, messages),
    }),
  closeHost: (fixture) =>
    measureMedian({
      setUp: () => createQueuedMessages(fixture, fixture.size.agentCount),
      call: ([first]) => fixture.service.delivery.closeHost({ hostId: first?.hostId }),
      check: (_, locators) => haveAllStatus(NOT_DELIVERED, fixture, locators),
    }),
  watchSetbacks(fixture) {
    let afterCursor = '';
    return measureMedian({
      async setUp() {
        const messages = await createQueuedMessages(fixture);
        await fixture.service.delivery.recall({ messages, failure: 'it was given up' });
        return new Set(messages.map(({ messageId }) => messageId));
      },
      call: (pendingIds) =>
        collectUpdates(fixture.service.delivery.watchSetbacks({ afterCursor }), ({ cursor, setbacks }) => {
          afterCursor = cursor;
          for (const { messageId } of setbacks) pendingIds.delete(messageId);
          return pendingIds.size === 0;
        }),
      check: (updates) =>
        updates.at(-1)?.setbacks.some(({ state }) => state?.status === NOT_DELIVERED) === true,
    });
  },
};
