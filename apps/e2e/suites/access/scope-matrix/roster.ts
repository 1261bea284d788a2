import { generateId, generateTokenSecret } from '@arda/domain';
import { roster } from '@arda/proto';
import { BACKUP_ROWS } from './backup';
import { createUniqueName, type MatrixFixture, type Target } from './fixture';
import {
  createAuditRow,
  createPublicRow,
  expectPartyOrAdmin,
  readFirstResponse,
  toListOutcome,
  toRequestStream,
  toTextOutcome,
  type MatrixRow,
  type MatrixRows,
} from './rows';

const { ADMIN, MANAGE, READ, SEND } = roster.Scope;

const ANY_TOKEN = { host: 'OK', read: 'OK', send: 'OK', manage: 'OK', admin: 'OK' } as const;
const AGENT_LIST = {
  host: ['OK', 'REDACTED'],
  read: 'OK',
  send: ['OK', 'REDACTED'],
  manage: ['OK', 'HIDDEN'],
  admin: 'OK',
} as const;

/** Creates an invite of the target's owner, and returns its host name. */
async function createInvite({ owner }: Target, { mesh }: MatrixFixture): Promise<string> {
  const host = createUniqueName();
  await mesh.admin.roster.createInvite({ host, owner });
  return host;
}

function createTokenRow(
  request: Partial<roster.CreateTokenRequest>,
  manage: MatrixRow['expected']['manage'],
): MatrixRow {
  return {
    call: ({ api }, { owner }) => api.roster.createToken({ name: createUniqueName(), owner, ...request }),
    expected: { manage, admin: 'OK' },
  };
}

export const ROSTER_ROWS: MatrixRows<'roster'> = {
  report: {
    needsNewCaller: true,
    call: ({ api }) => readFirstResponse(api.roster.report(toRequestStream({ sequence: 1 }))),
    expected: { host: 'OK' },
  },
  listAgents: {
    agents: {
      call: async ({ api }, { peer }) =>
        toTextOutcome((await api.roster.listAgents({ handle: peer.handle })).agents[0]?.title),
      expected: AGENT_LIST,
    },
    total: {
      call: async ({ api }, { owner }) => toListOutcome((await api.roster.listAgents({ owner })).total > 0),
      expected: { ...ANY_TOKEN, manage: ['OK', 'HIDDEN'] },
    },
  },
  watchAgents: {
    async call({ api }, { peer }) {
      const { changed } = await readFirstResponse(api.roster.watchAgents({}));
      return toTextOutcome(changed.find(({ handle }) => handle === peer.handle)?.title);
    },
    expected: AGENT_LIST,
  },
  describeTool: {
    call: ({ api }) => api.roster.describeTool({ clear: true }),
    expected: { send: 'OK', admin: 'OK' },
  },
  getCaller: { call: ({ api }) => api.roster.getCaller({}), expected: ANY_TOKEN },
  spendTicket: { call: ({ api }) => api.roster.spendTicket({ ticket: generateId() }), expected: ANY_TOKEN },
  createInvite: {
    call: ({ api }, { owner }) => api.roster.createInvite({ host: createUniqueName(), owner }),
    expected: { manage: ['OK', 'WRONG_SCOPE'], admin: 'OK' },
  },
  listInvites: {
    async call({ api }, target, fixture) {
      const host = await createInvite(target, fixture);
      const { invites } = await api.roster.listInvites({ pageSize: 1000 });
      return toListOutcome(invites.some((invite) => invite.host === host));
    },
    expected: { manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  withdrawInvites: {
    async call({ api }, target, fixture) {
      const { withdrawn } = await api.roster.withdrawInvites({ host: await createInvite(target, fixture) });
      return toListOutcome(withdrawn > 0);
    },
    expected: { manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  enroll: createPublicRow('INVITE_INVALID', ({ api }) =>
    api.roster.enroll({ code: 'unknown', token: generateTokenSecret() }),
  ),
  // This mesh has no issuer. The suite `test:sso` has one.
  listIssuers: createPublicRow('OK', ({ api }) => api.roster.listIssuers({})),
  startSignIn: createPublicRow('BAD_CONFIG', ({ api }) => api.roster.startSignIn({})),
  finishSignIn: createPublicRow('BAD_CONFIG', ({ api }) => api.roster.finishSignIn({})),
  exchangeToken: createPublicRow('BAD_CONFIG', ({ api }) => api.roster.exchangeToken({})),
  signOut: createPublicRow('BAD_CONFIG', ({ api }) => api.roster.signOut({})),
  listHosts: {
    async call({ api }, { owner }) {
      const { hosts, total, connected } = await api.roster.listHosts({ owner });
      return toListOutcome(hosts.length + total + connected > 0);
    },
    expected: { read: 'OK', manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  revokeHost: {
    needsNewCaller: true,
    async call(caller, { owner, party }, fixture) {
      const { name } = party === caller && caller.agent !== '' ? party : await fixture.createAgent(owner);
      return caller.api.roster.revokeHost({ host: name });
    },
    expected: { host: ['OK', 'WRONG_SCOPE'], manage: ['OK', 'UNKNOWN_HOST'], admin: 'OK' },
  },
  createToken: {
    send: createTokenRow({ scopes: [SEND] }, ['OK', 'WRONG_SCOPE']),
    manage: createTokenRow({ scopes: [MANAGE] }, ['OK', 'WRONG_SCOPE']),
    'manage for another group': createTokenRow({ scopes: [MANAGE], group: 'others' }, 'WRONG_SCOPE'),
    read: createTokenRow({ scopes: [READ] }, 'WRONG_SCOPE'),
    admin: createTokenRow({ scopes: [ADMIN] }, 'WRONG_SCOPE'),
  },
  listTokens: {
    async call({ api }, { owner }, fixture) {
      const { id } = await fixture.createToken('send', { owner });
      const { tokens } = await api.roster.listTokens({ pageSize: 1000 });
      return toListOutcome(tokens.some((token) => token.id === id));
    },
    expected: { manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  revokeToken: {
    send: {
      call: async ({ api }, { owner }, fixture) =>
        api.roster.revokeToken({ name: (await fixture.createToken('send', { owner })).name }),
      expected: { manage: ['OK', 'UNKNOWN_TOKEN'], admin: 'OK' },
    },
    admin: {
      call: async ({ api }, { owner }, fixture) =>
        api.roster.revokeToken({ name: (await fixture.createToken('admin', { owner })).name }),
      expected: { manage: ['WRONG_SCOPE', 'UNKNOWN_TOKEN'], admin: 'OK' },
    },
  },
  listOwners: {
    call: async ({ api }, { owner }) =>
      toListOutcome((await api.roster.listOwners({})).owners.some(({ name }) => name === owner)),
    expected: { manage: ['OK', 'HIDDEN'], admin: 'OK' },
  },
  offboardOwner: {
    // The caller's own owner has an admin token, which a manager may not revoke.
    call: ({ api }, { owner }) => api.roster.offboardOwner({ owner, dryRun: true }),
    expected: { manage: 'WRONG_SCOPE', admin: 'OK' },
  },
  ...BACKUP_ROWS,
  reinstateOwner: {
    call: ({ api }, { owner }) => api.roster.reinstateOwner({ owner }),
    expected: { admin: 'OK' },
  },
  applyPolicy: {
    call: ({ api }) => api.roster.applyPolicy({ text: 'rules: []' }),
    expected: { admin: 'OK' },
  },
  getPolicy: { call: ({ api }) => api.roster.getPolicy({}), expected: { read: 'OK', admin: 'OK' } },
  checkPolicy: {
    call: ({ api }, { owner }) => api.roster.checkPolicy({ from: owner, to: 'pool/reviewers' }),
    expected: { ...expectPartyOrAdmin('WRONG_SCOPE'), read: 'OK' },
  },
  listAuditEvents: createAuditRow('roster', createInvite),
};
