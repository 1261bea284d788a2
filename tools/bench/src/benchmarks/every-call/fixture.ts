import { LIMITS, generateId } from '@arda/domain';
import { roster } from '@arda/proto';
import type { Client, Connection } from '@arda/sdk';
import {
  SocketAgent,
  ScriptedHost,
  type ScriptedAgent,
  type TestHost,
  type TestProvider,
} from '@arda/testing';
import { BODY, DEFAULT_CONCURRENCY, runConcurrently, getCyclic } from '../../measure';
import type { BenchMesh } from '../../meshes';
import { listAgents } from '../../traffic';

export interface FixtureSize {
  readonly body: string;
  /** The number of agents on each of three hosts. */
  readonly agentCount: number;
  /** The number of members of a full room, and of hosts, tokens, invites, rooms and audit events. */
  readonly entryCount: number;
  /** The number of drafts, ids or leases in one call. */
  readonly batchSize: number;
  /** The number of posts, of open tasks, of notes in a thread, and of queued messages. */
  readonly rowCount: number;
}

export const SMALL: FixtureSize = { body: BODY, agentCount: 5, entryCount: 5, batchSize: 1, rowCount: 10 };
export const LARGE: FixtureSize = {
  body: 'x'.repeat(LIMITS.bodyBytes),
  agentCount: 2000,
  entryCount: 1000,
  batchSize: LIMITS.batchMessages,
  rowCount: 10_000,
};

/** A room with a long transcript and capacity for one more member. */
export const ROOM = 'all';

/** A populated mesh on which every call is timed. */
export interface BenchmarkFixture {
  readonly size: FixtureSize;
  readonly mesh: BenchMesh;
  /** The mesh's identity issuer. */
  readonly provider: TestProvider;
  readonly admin: Connection;
  /** A connection with the service token. */
  readonly service: Connection;
  readonly tool: Client;
  /** A host whose agents confirm each message immediately. */
  readonly onlineHost: ScriptedHost;
  /** The first agent of `onlineHost`. */
  readonly worker: ScriptedAgent;
  /** A disconnected host, whose agents' messages stay queued. Its agents fill `ROOM`. */
  readonly offlineHost: ScriptedHost;
  /** A host with a real daemon. */
  readonly daemonHost: TestHost;
  /**
   * An agent of `daemonHost` that is a member of `ROOM`, is assigned the open tasks and never reads its
   * inbox.
   */
  readonly busyAgent: SocketAgent;
  /** An agent of `daemonHost` that is in no room. */
  readonly idleAgent: SocketAgent;
  /** The id of the oldest task, which has the long thread. */
  readonly threadId: string;
}

export const createUniqueName = (prefix: string): string => `${prefix}-${generateId().slice(0, 8)}`;

/** Returns the length of the first default-size page of a list of `count` items. */
export const getPageLength = (count: number): number => Math.min(count, LIMITS.defaultPageSize);

/**
 * Sends `count` messages from `tool` to `receivers` round-robin. Returns their ids once delivery has
 * enqueued them.
 */
export async function sendRoundRobin(
  tool: Client,
  receivers: readonly { address: string }[],
  count: number,
  { type = 'send', re }: { type?: 'send' | 'handOver'; re?: string } = {},
): Promise<string[]> {
  const ids: string[] = [];
  await runConcurrently(count, DEFAULT_CONCURRENCY, async (index) => {
    ids[index] = (await tool[type](getCyclic(receivers, index).address, BODY, { re })).id;
  });
  await tool.status(getCyclic(ids, count - 1));
  return ids;
}

/** Posts to `ROOM`, and returns the id of the post, which stays queued for each offline member. */
export async function createQueuedPost({ tool }: BenchmarkFixture): Promise<string> {
  return getCyclic(await sendRoundRobin(tool, [{ address: `#${ROOM}` }], 1), 0);
}

/** Returns the number of offline members of `ROOM`. The other members are `tool` and `busyAgent`. */
export const countOfflineMembers = ({ size }: Pick<BenchmarkFixture, 'size'>): number => size.entryCount - 3;

export async function fillRoom(
  fixture: Pick<BenchmarkFixture, 'size' | 'offlineHost'>,
  room: string,
): Promise<void> {
  for (const { handle } of listAgents([fixture.offlineHost]).slice(0, countOfflineMembers(fixture)))
    await fixture.offlineHost.api.messaging.joinRoom({ agent: handle, room });
}

/**
 * Registers `count` agents on `host`. Each needs its own process, and one shell starts those faster than
 * Node does.
 */
async function startAgents(host: TestHost, count: number): Promise<SocketAgent[]> {
  const parent = host.spawn([
    'sh',
    '-c',
    `for _ in $(seq ${count}); do sleep 900 & echo $!; done; echo .; wait`,
  ]);
  await parent.waitForOutput(/\./);
  const pids = parent.stdout.split('\n').map(Number);
  const agents: SocketAgent[] = [];
  await runConcurrently(count, DEFAULT_CONCURRENCY, async (index) => {
    agents[index] = await SocketAgent.join(host, `local-${index}`, {
      pid: getCyclic(pids, index),
      kill() {},
    });
  });
  return agents;
}

function populateLists({ mesh, admin, tool, offlineHost, size }: BenchmarkFixture): Promise<void> {
  const receivers = listAgents([offlineHost]);
  return runConcurrently(size.entryCount, 32, async (index) => {
    const name = `entry-${index}`;
    (await ScriptedHost.enrol(mesh, name))[Symbol.dispose]();
    await admin.roster.createInvite({ host: `invited-${index}` });
    await admin.roster.createToken({ name, scopes: [roster.Scope.READ] });
    await admin.messaging.createRoom({ room: name, asOperator: true });
    const [messageId] = await sendRoundRobin(tool, [getCyclic(receivers, index)], 1);
    await admin.delivery.purge({ messageId });
  });
}

export async function createFixture(
  mesh: BenchMesh,
  size: FixtureSize,
  provider: TestProvider,
): Promise<BenchmarkFixture> {
  const { admin, service } = mesh;
  const tool = await mesh.createTool('tool');
  const [onlineHost, offlineHost] = [
    await mesh.createScriptedHost('crowd', size.agentCount),
    await mesh.createScriptedHost('away', size.agentCount),
  ];
  offlineHost.disconnect();
  for (const agent of onlineHost.agents) agent.onMessages = () => undefined;
  const daemonHost = await mesh.createDaemonHost('here');
  await daemonHost.run(['ardactl', 'login', mesh.address], { input: mesh.adminToken });
  const localAgents = await startAgents(daemonHost, size.agentCount);
  const [busyAgent, idleAgent, worker] = [
    getCyclic(localAgents, 0),
    getCyclic(localAgents, 1),
    getCyclic(listAgents([onlineHost]), 0),
  ];

  const { id: threadId } = await tool.handOver(busyAgent.address, BODY);
  await sendRoundRobin(tool, [busyAgent], size.rowCount, { re: threadId });
  await sendRoundRobin(tool, [busyAgent], size.rowCount, { type: 'handOver' });
  await sendRoundRobin(tool, listAgents([offlineHost]), size.rowCount);

  await tool.mesh.messaging.createRoom({ room: ROOM });
  await tool.mesh.messaging.joinRoom({ room: ROOM, mentionsOnly: true });
  await sendRoundRobin(tool, [{ address: `#${ROOM}` }], size.rowCount);
  await busyAgent.runVerb('room join', { room: ROOM, mentions_only: true });

  const fixture = {
    size,
    mesh,
    provider,
    admin,
    service,
    tool,
    onlineHost,
    worker,
    offlineHost,
    daemonHost,
    busyAgent,
    idleAgent,
    threadId,
  };
  await Promise.all([fillRoom(fixture, ROOM), populateLists(fixture)]);
  return fixture;
}
