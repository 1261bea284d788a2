import { SHARED_OWNER } from '@arda/domain';
import { roster } from '@arda/proto';
import { connect, type Connection } from '@arda/sdk';
import { createUniqueName } from './fixture';
import { measureMedian, type Timing } from './timing';

/** An owner with no objects, so that each list scans as far as one call may. */
const EMPTY_OWNER = 'empty';

/** Creates a timing of `countItems` as a manager of `owner`. Only the shared owner's lists may have items. */
function createManagerTiming(owner: string, countItems: (manager: Connection) => Promise<number>): Timing {
  return async ({ admin, mesh }) => {
    const name = createUniqueName('manager');
    const { secret } = await admin.roster.createToken({ name, owner, scopes: [roster.Scope.MANAGE] });
    using manager = connect({ address: mesh.address, token: secret });
    return await measureMedian({
      call: () => countItems(manager),
      check: (itemCount) => itemCount > 0 === (owner === SHARED_OWNER),
    });
  };
}

const LISTS: Readonly<Record<string, (manager: Connection) => Promise<number>>> = {
  ListAgents: async ({ roster }) => (await roster.listAgents({})).total,
  ListHosts: async ({ roster }) => (await roster.listHosts({})).total,
  ListInvites: async ({ roster }) => (await roster.listInvites({})).invites.length,
  ListTokens: async ({ roster }) =>
    (await roster.listTokens({})).tokens.filter(({ name }) => !name.startsWith('manager-')).length,
  'ListAuditEvents of roster': async ({ roster }) =>
    (await roster.listAuditEvents({ actionPrefix: 'host.' })).events.length,
  ListTasks: async ({ messaging }) => (await messaging.listTasks({})).openTotal,
  ListRooms: async ({ messaging }) => (await messaging.listRooms({})).rooms.length,
  ListDeliveries: async ({ delivery }) => (await delivery.listDeliveries({})).deliveries.length,
};

/** Each list as the manager of the owner that has every object, and of one that has none. */
export const MANAGER_TIMINGS: readonly (readonly [call: string, timing: Timing])[] = Object.entries(
  LISTS,
).flatMap(([call, countItems]) => [
  [`${call}, as a manager of all`, createManagerTiming(SHARED_OWNER, countItems)],
  [`${call}, as a manager of none`, createManagerTiming(EMPTY_OWNER, countItems)],
]);
