import { DeliveryStatus } from '@arda/proto';
import { waitUntil, type JsonOutput, type SocketAgent } from '@arda/testing';
import type { VerbName } from '@arda/verbs';
import { getCyclic } from '../../measure';
import { listAgents } from '../../traffic';
import {
  ROOM,
  countOfflineMembers,
  getPageLength,
  sendRoundRobin,
  createUniqueName,
  type BenchmarkFixture,
} from './fixture';
import { measureMedian, type TimingCases, type Timing } from './timing';

const getLength = (list: unknown): number => (Array.isArray(list) ? list.length : NaN);

async function hasArrived({ admin }: BenchmarkFixture, { id }: JsonOutput): Promise<boolean> {
  return (await admin.messaging.getMessage({ id: String(id) })).state?.status === DeliveryStatus.DELIVERED;
}

function sendFromIdleAgent(
  { idleAgent, size }: BenchmarkFixture,
  verb: 'send' | 'task',
  address: string,
): Promise<JsonOutput> {
  return idleAgent.runVerb(verb, { address, text: size.body, wait: '0' });
}

function timeSending(verb: 'send' | 'task'): Timing {
  return (fixture) =>
    measureMedian({
      call: () => sendFromIdleAgent(fixture, verb, fixture.worker.address),
      check: (sent) => hasArrived(fixture, sent),
    });
}

function timeAnswer(verb: 'ack' | 'result' | 'reject', state: string): Timing {
  return (fixture) =>
    measureMedian({
      setUp: () => fixture.worker.sendTask(fixture.busyAgent.address, 'Review the retry logic.'),
      call: ({ id }) =>
        fixture.busyAgent.runVerb(verb, {
          address: fixture.worker.handleAddress,
          id,
          text: fixture.size.body,
          wait: '0',
        }),
      check: async (answer) => answer.task_state === state && (await hasArrived(fixture, answer)),
    });
}

function timePull(send: (fixture: BenchmarkFixture) => Promise<string[]>): Timing {
  return (fixture) =>
    measureMedian({
      setUp: () => send(fixture),
      call: () => fixture.idleAgent.pull(),
      check: (received, ids) => received.splice(0).length === ids.length,
    });
}

async function sendLargeNote({ tool, size }: BenchmarkFixture, { address }: SocketAgent): Promise<string> {
  const { id } = await tool.send(address, size.body);
  await tool.status(id);
  return id;
}

const JOIN_INPUT = { room: ROOM, mentions_only: true };

/** Each verb, timed on the daemon's socket with JSON output, which excludes process start-up. */
export const VERB_TIMINGS: Readonly<Record<VerbName, TimingCases>> = {
  whoami: ({ idleAgent }) =>
    measureMedian({
      call: () => idleAgent.runVerb('whoami'),
      check: ({ handle }) => handle === idleAgent.handle,
    }),
  peers: {
    '': ({ idleAgent, size }) =>
      measureMedian({
        call: () => idleAgent.runVerb('peers'),
        check: ({ total, agents }) =>
          total === 3 * size.agentCount && getLength(agents) >= getPageLength(3 * size.agentCount),
      }),
    'with words': ({ idleAgent, worker }) =>
      measureMedian({
        call: () => idleAgent.runVerb('peers', { words: `retry ${worker.address}` }),
        check: ({ total }) => total === 1,
      }),
  },
  describe: ({ idleAgent, admin }) =>
    measureMedian({
      setUp: () => createUniqueName('role'),
      call: (role) => idleAgent.runVerb('describe', { role }),
      check: async (_, role) => (await admin.roster.listAgents({ words: [role] })).total === 1,
    }),
  claim: ({ idleAgent, admin }) =>
    measureMedian({
      setUp: () => createUniqueName('name'),
      call: (name) => idleAgent.runVerb('claim', { name }),
      async check(_, name) {
        idleAgent.address = (await admin.naming.resolve({ address: name })).entry?.party?.address ?? '';
        return idleAgent.address === `${name}@here`;
      },
    }),
  send: {
    '': timeSending('send'),
    'a post': (fixture) =>
      measureMedian({
        call: () => fixture.busyAgent.send(`#${ROOM}`, 'The build is green.', { wait: '0' }),
        check: async ({ id }) =>
          (await fixture.admin.messaging.getMessage({ id: String(id) })).receivers.length ===
          countOfflineMembers(fixture),
      }),
  },
  task: timeSending('task'),
  wait: ({ idleAgent, busyAgent }) =>
    measureMedian({
      async setUp() {
        const task = await idleAgent.runVerb('task', {
          address: busyAgent.address,
          text: 'Review.',
          wait: '0',
        });
        await busyAgent.runVerb('result', { id: String(task.id), text: 'It is sound.', wait: '0' });
        return String(task.id);
      },
      call: (id) => idleAgent.requestVerb('wait', { ids: [id] }),
      check: ({ exit }) => exit === 0 && idleAgent.received.splice(0).at(-1)?.outcome === 'done',
    }),
  ack: timeAnswer('ack', 'accepted'),
  result: timeAnswer('result', 'done'),
  reject: timeAnswer('reject', 'rejected'),
  cancel: (fixture) =>
    measureMedian({
      setUp: () =>
        sendFromIdleAgent(fixture, 'task', getCyclic(listAgents([fixture.offlineHost]), 0).address),
      call: ({ id }) => fixture.idleAgent.runVerb('cancel', { id: String(id) }),
      check: ({ status }) => status === 'recalled',
    }),
  tasks: ({ busyAgent, size }) =>
    measureMedian({
      call: () => busyAgent.runVerb('tasks'),
      check: ({ tasks }) => getLength(tasks) >= getPageLength(size.rowCount),
    }),
  async status(fixture) {
    const sent = await sendFromIdleAgent(fixture, 'send', fixture.worker.address);
    await waitUntil(() => hasArrived(fixture, sent));
    return measureMedian({
      call: () => fixture.idleAgent.runVerb('status', { id: String(sent.id).slice(0, 8) }),
      check: ({ id, status }) => id === sent.id && status === 'delivered',
    });
  },
  inbox: {
    '': timePull(async (fixture) => [await sendLargeNote(fixture, fixture.idleAgent)]),
    'a batch': timePull(({ tool, idleAgent, size }) => sendRoundRobin(tool, [idleAgent], size.batchSize)),
  },
  read: {
    async ''(fixture) {
      const id = await sendLargeNote(fixture, fixture.busyAgent);
      return measureMedian({
        call: () => fixture.busyAgent.runVerb('read', { id }),
        check: ({ body }) => body === fixture.size.body,
      });
    },
    'a thread': ({ busyAgent, threadId, size }) =>
      measureMedian({
        call: () => busyAgent.runVerb('read', { id: threadId, thread: true }),
        check: ({ messages }) => getLength(messages) >= getPageLength(size.rowCount),
      }),
  },
  rooms: ({ busyAgent, size }) =>
    measureMedian({
      call: () => busyAgent.runVerb('rooms'),
      check: ({ rooms }) => getLength(rooms) >= size.entryCount,
    }),
  'room create': ({ busyAgent }) =>
    measureMedian({
      call: () => busyAgent.runVerb('room create', { room: createUniqueName('room') }),
      check: ({ joined }) => joined === true,
    }),
  'room join': ({ busyAgent, size }) =>
    measureMedian({
      setUp: () => busyAgent.runVerb('room leave', { room: ROOM }),
      call: () => busyAgent.runVerb('room join', JOIN_INPUT),
      check: ({ members }) => members === size.entryCount - 1,
    }),
  'room leave': ({ idleAgent, admin, size }) =>
    measureMedian({
      setUp: () => idleAgent.runVerb('room join', JOIN_INPUT),
      call: () => idleAgent.runVerb('room leave', { room: ROOM }),
      check: async ({ joined }) =>
        joined === false &&
        (await admin.messaging.getRoom({ room: ROOM })).members.length === size.entryCount - 1,
    }),
  'room invite': ({ busyAgent, onlineHost }) =>
    measureMedian({
      setUp: (round) => getCyclic(listAgents([onlineHost]), round),
      call: ({ address }) => busyAgent.runVerb('room invite', { room: ROOM, address }),
      check: ({ invited }, { handleAddress }) => invited === handleAddress,
    }),
  'room read': ({ busyAgent, size }) =>
    measureMedian({
      call: () => busyAgent.runVerb('room read', { room: ROOM }),
      check: ({ messages }) => getLength(messages) >= getPageLength(size.rowCount),
    }),
};
