import { generateId, generateTokenSecret } from '@arda/domain';
import { DeliveryStatus, roster } from '@arda/proto';
import { connect } from '@arda/sdk';
import { getCyclic } from '../../measure';
import { listAgents } from '../../traffic';
import { createAuditLogTiming } from './audit-log';
import { BACKUP_TIMINGS } from './backup';
import { getPageLength, sendRoundRobin, createUniqueName, type BenchmarkFixture } from './fixture';
import { IDENTITY_TIMINGS } from './identity';
import { OWNER_TIMINGS } from './owners';
import { POLICY_TIMINGS } from './policy';
import { sendSingleRequest, getErrorReason, measureMedian, collectUpdates, type RpcTimings } from './timing';

const { IDLE, WORKING } = roster.AgentStatus;

async function findWorkerInRoster({ admin, worker }: BenchmarkFixture): Promise<roster.Agent | undefined> {
  return (await admin.roster.listAgents({ handle: worker.handle })).agents[0];
}

async function isLastUndelivered({ tool }: BenchmarkFixture, ids: readonly string[]): Promise<boolean> {
  return (await tool.status(getCyclic(ids, ids.length - 1))).state?.status === DeliveryStatus.NOT_DELIVERED;
}

export const ROSTER_TIMINGS: RpcTimings<'roster'> = {
  ...BACKUP_TIMINGS,
  report: {
    opened: ({ offlineHost, size }) =>
      measureMedian({
        setUp: () => ({ sequence: 1, agents: listAgents([offlineHost]).map(({ reported }) => reported) }),
        call: (snapshot) =>
          sendSingleRequest((requests) => offlineHost.api.roster.report(requests), snapshot),
        check: ({ registrations }) => registrations.length === size.agentCount,
      }),
    'one status changed': (fixture) =>
      measureMedian({
        setUp: (round) => (fixture.worker.reported.status = round % 2 === 0 ? WORKING : IDLE),
        call: () => fixture.onlineHost.report(),
        check: async (_, status) => (await findWorkerInRoster(fixture))?.status === status,
      }),
    'one name changed': (fixture) =>
      measureMedian({
        setUp: () => (fixture.worker.reported.name = createUniqueName('worker')),
        call: () => fixture.onlineHost.report(),
        check: async (_, name) => (await findWorkerInRoster(fixture))?.name === name,
      }),
  },
  listAgents: {
    '': ({ admin, size }) =>
      measureMedian({
        call: () => admin.roster.listAgents({}),
        check: ({ agents, total }) => total === 3 * size.agentCount && agents.length === getPageLength(total),
      }),
    'with words': ({ admin, worker }) =>
      measureMedian({
        call: () => admin.roster.listAgents({ words: ['retry', worker.address] }),
        check: ({ agents }) => agents[0]?.handle === worker.handle,
      }),
  },
  watchAgents: {
    'the whole roster': ({ admin, size }) =>
      measureMedian({
        call: () => collectUpdates(admin.roster.watchAgents({}), ({ revision }) => revision !== ''),
        check: (updates) => updates.flatMap(({ changed }) => changed).length === 3 * size.agentCount,
      }),
  },
  describeTool: ({ tool }) =>
    measureMedian({
      setUp: () => createUniqueName('role'),
      call: (role) => tool.describe({ role }),
      check: (description, role) => description?.role === role,
    }),
  getCaller: ({ tool }) =>
    measureMedian({
      call: () => tool.mesh.roster.getCaller({}),
      check: ({ token }) => token?.name === 'tool',
    }),
  spendTicket: ({ admin }) =>
    measureMedian({
      setUp: () => ({ ticket: generateId() }),
      call: (request) => admin.roster.spendTicket(request),
      check: async (first, request) =>
        !first.spentBefore && (await admin.roster.spendTicket(request)).spentBefore,
    }),
  createInvite: ({ admin }) =>
    measureMedian({
      setUp: () => ({ host: createUniqueName('new') }),
      call: (request) => admin.roster.createInvite(request),
      check: async (_, request) => (await admin.roster.withdrawInvites(request)).withdrawn === 1,
    }),
  listInvites: ({ admin, size }) =>
    measureMedian({
      call: () => admin.roster.listInvites({}),
      check: ({ invites }) => invites.length >= getPageLength(size.entryCount),
    }),
  withdrawInvites: ({ admin }) =>
    measureMedian({
      setUp: () => admin.roster.createInvite({ host: 'withdrawn' }),
      call: () => admin.roster.withdrawInvites({ host: 'withdrawn' }),
      check: async (_, { code }) =>
        (await getErrorReason(admin.roster.enroll({ code, token: generateTokenSecret() }))) ===
        'INVITE_INVALID',
    }),
  enroll: ({ admin }) =>
    measureMedian({
      setUp: (round) => admin.roster.createInvite({ host: `enrolled-${round}` }),
      call: ({ code }) => admin.roster.enroll({ code, token: generateTokenSecret() }),
      check: ({ host }) => host?.name.startsWith('enrolled-') === true,
    }),
  listHosts: ({ admin, size }) =>
    measureMedian({
      call: () => admin.roster.listHosts({}),
      check: ({ hosts, total }) => total > size.entryCount && hosts.length === getPageLength(total),
    }),
  revokeHost: (fixture) =>
    measureMedian({
      async setUp() {
        const host = await fixture.mesh.createScriptedHost(
          createUniqueName('revoked'),
          fixture.size.agentCount,
        );
        host.disconnect();
        return {
          host: host.name,
          ids: await sendRoundRobin(fixture.tool, listAgents([host]), fixture.size.agentCount),
        };
      },
      call: ({ host }) => fixture.admin.roster.revokeHost({ host }),
      check: (_, { ids }) => isLastUndelivered(fixture, ids),
    }),
  createToken: ({ admin, mesh }) =>
    measureMedian({
      setUp: () => createUniqueName('token'),
      call: (name) => admin.roster.createToken({ name, scopes: [roster.Scope.SEND] }),
      async check({ secret }, name) {
        using connection = connect({ address: mesh.address, token: secret });
        return (await connection.roster.getCaller({})).token?.name === name;
      },
    }),
  listTokens: ({ admin, size }) =>
    measureMedian({
      call: () => admin.roster.listTokens({}),
      check: ({ tokens }) => tokens.length >= getPageLength(size.entryCount),
    }),
  revokeToken: (fixture) =>
    measureMedian({
      async setUp() {
        const name = createUniqueName('revoked');
        await fixture.mesh.createTool(name);
        return {
          name,
          ids: await sendRoundRobin(fixture.tool, [{ address: `${name}@api` }], fixture.size.batchSize),
        };
      },
      call: ({ name }) => fixture.admin.roster.revokeToken({ name }),
      check: (_, { ids }) => isLastUndelivered(fixture, ids),
    }),
  ...OWNER_TIMINGS,
  ...IDENTITY_TIMINGS,
  ...POLICY_TIMINGS,
  listAuditEvents: createAuditLogTiming('roster'),
};
