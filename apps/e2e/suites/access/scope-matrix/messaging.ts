import { messaging } from '@arda/proto';
import { createUniqueName, sendFrom, sendTask, type MatrixFixture, type Target } from './fixture';
import {
  createAuditRow,
  createServiceRow,
  expectPartyOrAdmin,
  readFirstResponse,
  toListOutcome,
  toRequestStream,
  toTextOutcome,
  type MatrixRows,
} from './rows';

const ROOM_OPERATOR = { manage: ['OK', 'UNKNOWN_ROOM'], admin: 'OK' } as const;
const ACTING_AS_AGENT = {
  host: ['OK', 'NOT_YOUR_AGENT'],
  send: ['OK', 'NOT_YOUR_AGENT'],
  admin: 'NOT_YOUR_AGENT',
} as const;

/** Has the target's party create a room and post in it, and returns the room's name. */
async function createRoom({ party: { api, agent } }: Target): Promise<string> {
  const room = createUniqueName();
  await api.messaging.createRoom({ agent, room });
  await api.messaging.sendMessage({ draft: { agent, to: `#${room}`, body: 'private' } });
  return room;
}

/** Returns a draft in the name of the target's party. */
const createDraft = ({ party, peer }: Target): Partial<messaging.Draft> => ({
  agent: party.agent,
  to: peer.address,
  body: 'text',
});

/** Creates a task with a note in its thread, so that a watch has an update to send. */
async function createWatchedTask(target: Target, fixture: MatrixFixture): Promise<string> {
  const id = await sendTask(fixture, target);
  await sendFrom(fixture, target.party, { to: target.peer.address, re: id });
  return id;
}

export const MESSAGING_ROWS: MatrixRows<'messaging'> = {
  sendMessage: {
    call: ({ api }, target) => api.messaging.sendMessage({ draft: createDraft(target) }),
    expected: ACTING_AS_AGENT,
  },
  send: {
    async call({ api }, target) {
      const requests = toRequestStream({ drafts: [createDraft(target)] });
      const { verdicts } = await readFirstResponse(api.messaging.send(requests));
      return verdicts[0]?.acceptance ?? verdicts[0]?.refusal?.reason ?? 'HIDDEN';
    },
    expected: ACTING_AS_AGENT,
  },
  getMessage: {
    'with the body': {
      call: async ({ api, agent }, target, fixture) =>
        api.messaging.getMessage({ agent, id: await sendTask(fixture, target), withBody: true }),
      expected: expectPartyOrAdmin('UNKNOWN_MESSAGE'),
    },
    'without the body': {
      async call({ api, agent }, target, fixture) {
        const { task } = await api.messaging.getMessage({ agent, id: await sendTask(fixture, target) });
        return toTextOutcome(task?.summary);
      },
      expected: { ...expectPartyOrAdmin('UNKNOWN_MESSAGE'), read: 'REDACTED' },
    },
  },
  checkMessages: {
    async call({ api }, target, fixture) {
      const { states } = await api.messaging.checkMessages({ ids: [await sendTask(fixture, target)] });
      return toListOutcome(Boolean(states[0]?.status));
    },
    expected: { host: ['OK', 'HIDDEN'] },
  },
  getQuota: {
    call: ({ api }) => api.messaging.getQuota({}),
    expected: { host: 'OK', send: 'OK', admin: 'OK' },
  },
  listThread: {
    async call({ api, agent }, target, fixture) {
      const { messages } = await api.messaging.listThread({ agent, id: await sendTask(fixture, target) });
      return toTextOutcome(messages[0]?.body);
    },
    expected: { ...expectPartyOrAdmin('UNKNOWN_MESSAGE'), read: 'REDACTED' },
  },
  cancel: {
    'as the sender': {
      call: async ({ api, agent }, target, fixture) =>
        api.messaging.cancel({ agent, id: await sendTask(fixture, target) }),
      expected: expectPartyOrAdmin('UNKNOWN_MESSAGE'),
    },
    'as the receiver': {
      call: async ({ api, agent }, { party }, fixture) =>
        api.messaging.cancel({ agent, id: await sendFrom(fixture, fixture.stranger, { to: party.address }) }),
      expected: {
        host: ['NOT_SENDER', 'UNKNOWN_MESSAGE'],
        send: ['NOT_SENDER', 'UNKNOWN_MESSAGE'],
        manage: ['NOT_SENDER', 'UNKNOWN_MESSAGE'],
        admin: 'OK',
      },
    },
  },
  listTasks: {
    async call({ api, agent }, target, fixture) {
      const { tasks } = await api.messaging.listTasks({ agent, idPrefix: await sendTask(fixture, target) });
      return toTextOutcome(tasks[0]?.summary);
    },
    expected: { ...expectPartyOrAdmin('HIDDEN'), read: 'REDACTED' },
  },
  countOpenTasks: {
    async call({ api }, target, fixture) {
      const { task } = await fixture.mesh.admin.messaging.getMessage({ id: await sendTask(fixture, target) });
      const { counts } = await api.messaging.countOpenTasks({ agents: [task?.assignee ?? {}] });
      return toListOutcome(Number(counts[0]) > 0);
    },
    expected: { host: 'OK', read: 'OK', send: 'OK', admin: 'OK' },
  },
  watchTask: {
    async call({ api, agent }, target, fixture) {
      const id = await createWatchedTask(target, fixture);
      return toTextOutcome(
        (await readFirstResponse(api.messaging.watchTask({ agent, id }))).messages[0]?.body,
      );
    },
    expected: { ...expectPartyOrAdmin('UNKNOWN_TASK'), read: 'REDACTED' },
  },
  watchTasks: {
    async call({ api, agent }, target, fixture) {
      const requests = toRequestStream({ agent, add: [{ id: await createWatchedTask(target, fixture) }] });
      const [update] = (await readFirstResponse(api.messaging.watchTasks(requests))).updates;
      return update?.refusal?.reason ?? toTextOutcome(update?.messages[0]?.body);
    },
    expected: { ...expectPartyOrAdmin('UNKNOWN_TASK'), read: 'REDACTED' },
  },
  remind: {
    call: ({ api }, { party }) =>
      api.messaging.remind({ agent: party.agent, cause: messaging.ReminderCause.IDLE }),
    expected: { host: ['OK', 'NOT_YOUR_AGENT'] },
  },
  eraseMessage: {
    sent: {
      call: async ({ api }, target, fixture) =>
        api.messaging.eraseMessage({ id: await sendTask(fixture, target) }),
      expected: { manage: ['OK', 'UNKNOWN_MESSAGE'], admin: 'OK' },
    },
    received: {
      call: async ({ api }, { party }, fixture) =>
        api.messaging.eraseMessage({ id: await sendFrom(fixture, fixture.stranger, { to: party.address }) }),
      expected: { manage: ['WRONG_SCOPE', 'UNKNOWN_MESSAGE'], admin: 'OK' },
    },
  },
  createRoom: {
    'as an agent': {
      call: ({ api }, { party }) =>
        api.messaging.createRoom({ agent: party.agent, room: createUniqueName() }),
      expected: { ...ACTING_AS_AGENT, manage: 'NOT_YOUR_AGENT' },
    },
    'as the operator': {
      call: ({ api }, { owner }) =>
        api.messaging.createRoom({ room: createUniqueName(), asOperator: true, owner }),
      expected: { manage: ['OK', 'WRONG_SCOPE'], admin: 'OK' },
    },
  },
  deleteRoom: {
    call: async ({ api }, target) => api.messaging.deleteRoom({ room: await createRoom(target) }),
    expected: ROOM_OPERATOR,
  },
  listRooms: {
    async call({ api, agent }, target) {
      const room = await createRoom(target);
      const { rooms } = await api.messaging.listRooms({ agent, pageSize: 1000 });
      return toListOutcome(rooms.some(({ name }) => name === room));
    },
    expected: { host: 'OK', read: 'OK', send: 'OK', manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  getRoom: {
    call: async ({ api, agent }, target) => api.messaging.getRoom({ agent, room: await createRoom(target) }),
    expected: { host: 'OK', read: 'OK', send: 'OK', ...ROOM_OPERATOR },
  },
  joinRoom: {
    call: async ({ api, agent }, target) => api.messaging.joinRoom({ agent, room: await createRoom(target) }),
    expected: { host: ['OK', 'NOT_INVITED'], send: ['OK', 'NOT_INVITED'], admin: ['OK', 'NOT_INVITED'] },
  },
  leaveRoom: {
    call: async ({ api, agent }, target) =>
      api.messaging.leaveRoom({ agent, room: await createRoom(target) }),
    expected: { host: ['OK', 'NOT_A_MEMBER'], send: ['OK', 'NOT_A_MEMBER'], admin: 'NOT_A_MEMBER' },
  },
  inviteToRoom: {
    call: async ({ api, agent }, target) =>
      api.messaging.inviteToRoom({ agent, room: await createRoom(target), address: target.peer.address }),
    expected: { host: ['OK', 'NOT_A_MEMBER'], send: ['OK', 'NOT_A_MEMBER'], admin: 'NOT_A_MEMBER' },
  },
  readRoom: {
    call: async ({ api, agent }, target) =>
      toTextOutcome((await api.messaging.readRoom({ agent, room: await createRoom(target) })).posts[0]?.body),
    expected: { host: ['OK', 'NOT_A_MEMBER'], send: ['OK', 'NOT_A_MEMBER'], ...ROOM_OPERATOR },
  },
  addRoomMember: {
    "of the room's owner": {
      call: async ({ api }, target) =>
        api.messaging.addRoomMember({ room: await createRoom(target), address: target.peer.address }),
      expected: ROOM_OPERATOR,
    },
    'of a third owner': {
      call: async ({ api }, target, { stranger }) =>
        api.messaging.addRoomMember({ room: await createRoom(target), address: stranger.address }),
      expected: { manage: ['WRONG_SCOPE', 'UNKNOWN_ROOM'], admin: 'OK' },
    },
  },
  removeRoomMember: {
    call: async ({ api }, target) =>
      api.messaging.removeRoomMember({ room: await createRoom(target), address: target.party.address }),
    expected: ROOM_OPERATOR,
  },
  postAsOperator: {
    "to the room's owner": {
      call: async ({ api }, target) =>
        api.messaging.postAsOperator({ room: await createRoom(target), body: 'text' }),
      expected: ROOM_OPERATOR,
    },
    'to a third owner': {
      async call({ api }, target, { mesh, stranger }) {
        const room = await createRoom(target);
        await mesh.admin.messaging.addRoomMember({ room, address: stranger.address });
        return api.messaging.postAsOperator({ room, body: 'text' });
      },
      expected: { manage: ['WRONG_SCOPE', 'UNKNOWN_ROOM'], admin: 'OK' },
    },
  },
  listAuditEvents: createAuditRow('messaging', async ({ owner }, { mesh }) => {
    const room = createUniqueName();
    await mesh.admin.messaging.createRoom({ room, asOperator: true, owner });
    return room;
  }),
  authorizeDownload: {
    call: ({ api }) => api.messaging.authorizeDownload({}),
    expected: { service: 'UNKNOWN_MESSAGE' },
  },
  inspectReferences: createServiceRow(({ api }) => api.messaging.inspectReferences({})),
};
