import { generateId } from '@arda/domain';
import { DeliveryStatus } from '@arda/proto';
import { sendFrom, sendTask, type MatrixFixture, type Participant, type Target } from './fixture';
import {
  createAuditRow,
  createServiceRow,
  expectPartyOrAdmin,
  readFirstResponse,
  toListOutcome,
  toRequestStream,
  type MatrixRow,
  type MatrixRows,
} from './rows';

/** Sends a message that awaits the approval of the target's party, and returns its id. */
const sendHeldMessage = ({ party }: Target, fixture: MatrixFixture): Promise<string> =>
  sendFrom(fixture, fixture.stranger, { to: party.address });

/** Has `party` persistently approve a new tool, and returns the id of that decision. */
async function createDecision(party: Participant, fixture: MatrixFixture): Promise<string> {
  const sender = await fixture.createToken('send', { owner: 'approved' });
  const messageId = await sendFrom(fixture, sender, { to: party.address });
  const { deliveries } = await party.api.delivery.release({ messageId, always: true });
  return deliveries[0]?.from?.handle ?? '';
}

/** Returns the rows of a call that only the receiving side of a held message may make. */
function createDecisionRows(method: 'release' | 'purge'): Record<string, MatrixRow> {
  return {
    'as the receiver': {
      call: async ({ api }, target, fixture) =>
        api.delivery[method]({ messageId: await sendHeldMessage(target, fixture) }),
      expected: expectPartyOrAdmin('UNKNOWN_MESSAGE'),
    },
    'as the sender': {
      call: async ({ api }, { party }, fixture) =>
        api.delivery[method]({ messageId: await sendFrom(fixture, party, { to: fixture.stranger.address }) }),
      expected: {
        host: ['WRONG_SCOPE', 'UNKNOWN_MESSAGE'],
        send: ['WRONG_SCOPE', 'UNKNOWN_MESSAGE'],
        manage: ['WRONG_SCOPE', 'UNKNOWN_MESSAGE'],
        admin: 'OK',
      },
    },
  };
}

export const DELIVERY_ROWS: MatrixRows<'delivery'> = {
  attach: {
    needsNewCaller: true,
    call: ({ api }) => readFirstResponse(api.delivery.attach(toRequestStream({ open: {} }))),
    expected: { host: 'OK', send: 'OK', admin: 'OK' },
  },
  confirm: {
    async call({ api }, { party, peer }, fixture) {
      const messageId = await sendFrom(
        fixture,
        { api: peer.host.api, agent: peer.handle },
        { to: party.address },
      );
      await api.delivery.confirm({ messageIds: [messageId] });
      const { deliveries } = await fixture.mesh.admin.delivery.getDelivery({ messageId });
      return toListOutcome(deliveries[0]?.state?.status === DeliveryStatus.DELIVERED);
    },
    expected: { send: ['OK', 'HIDDEN'], admin: 'HIDDEN' },
  },
  listDeliveries: {
    async call({ api }, target, fixture) {
      const { deliveries } = await api.delivery.listDeliveries({ search: await sendTask(fixture, target) });
      return toListOutcome(deliveries.length > 0);
    },
    expected: { ...expectPartyOrAdmin('HIDDEN'), read: 'OK' },
  },
  getDelivery: {
    call: async ({ api }, target, fixture) =>
      api.delivery.getDelivery({ messageId: await sendTask(fixture, target) }),
    expected: { ...expectPartyOrAdmin('UNKNOWN_MESSAGE'), read: 'OK' },
  },
  findMessageIds: {
    async call({ api }, target, fixture) {
      const { messageIds } = await api.delivery.findMessageIds({ idPrefix: await sendTask(fixture, target) });
      return toListOutcome(messageIds.length > 0);
    },
    expected: { ...expectPartyOrAdmin('HIDDEN'), read: 'OK' },
  },
  release: createDecisionRows('release'),
  purge: createDecisionRows('purge'),
  requeue: {
    async call({ api }, target, fixture) {
      const messageId = await sendHeldMessage(target, fixture);
      await fixture.mesh.admin.delivery.purge({ messageId });
      return api.delivery.requeue({ messageId });
    },
    expected: expectPartyOrAdmin('UNKNOWN_MESSAGE'),
  },
  listSenderDecisions: {
    'of all hosts': {
      async call({ api }, { party }, fixture) {
        const id = await createDecision(party, fixture);
        const { decisions } = await api.delivery.listSenderDecisions({});
        return toListOutcome(decisions.some((decision) => decision.id === id));
      },
      expected: expectPartyOrAdmin('HIDDEN'),
    },
    'of one host': {
      call: ({ api }, { party }) => api.delivery.listSenderDecisions({ hostId: party.id }),
      expected: expectPartyOrAdmin('WRONG_SCOPE'),
    },
  },
  deleteSenderDecision: {
    call: async ({ api }, { party }, fixture) =>
      api.delivery.deleteSenderDecision({ id: await createDecision(party, fixture), hostId: party.id }),
    expected: expectPartyOrAdmin('WRONG_SCOPE'),
  },
  getTraffic: { call: ({ api }) => api.delivery.getTraffic({}), expected: { read: 'OK', admin: 'OK' } },
  listAuditEvents: createAuditRow('delivery', async (target, fixture) => {
    const messageId = await sendHeldMessage(target, fixture);
    await fixture.mesh.admin.delivery.purge({ messageId });
    return messageId;
  }),
  enqueue: createServiceRow(({ api }) => api.delivery.enqueue({})),
  inspect: createServiceRow(({ api }) => api.delivery.inspect({})),
  recall: createServiceRow(({ api }) => api.delivery.recall({})),
  closeHost: createServiceRow(({ api }) => api.delivery.closeHost({ hostId: generateId() })),
  watchSetbacks: createServiceRow(({ api }) => readFirstResponse(api.delivery.watchSetbacks({}))),
};
