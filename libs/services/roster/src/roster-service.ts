import { canReadOwner, readCaFingerprint } from '@arda/auth';
import { ARDA_VERSION, ArdaError, MINUTE, formatInvite, parseOwnerFilter, sha256Hex } from '@arda/domain';
import type { backup, roster } from '@arda/proto';
import { getPage, listAuditEvents, type Call } from '@arda/service-runtime';
import { getRestore, restoreBackup } from './backup/restore-backup';
import { takeBackup } from './backup/take-backup';
import type { RosterContext } from './context';
import type { IdentityService } from './identity/identity-service';
import { requireIdentityService } from './identity/load-identity-service';
import { listAgents } from './list-agents';
import { mayHaveDescendants, toCreator } from './provenance';
import { handleReportStream } from './report';
import { CachedHost } from './roster-view';
import { getTicketKey } from './store/keys';
import { toToken } from './tokens';
import { describeTool } from './tool-descriptions';
import { watchAgents } from './watch-agents';

const TICKET_TTL_MS = 10 * MINUTE;

function toHost({ record, agents, reportedAt }: CachedHost): roster.Host {
  const { id, name, owner, shortLived, daemonVersion, enrolledAt, offlineSince, createdBy } = record;
  return {
    identity: record.identity,
    id,
    name,
    owner,
    shortLived,
    daemonVersion,
    connected: offlineSince === undefined,
    agentCount: agents.size,
    enrolledAt: new Date(enrolledAt),
    reportedAt: reportedAt === undefined ? undefined : new Date(reportedAt),
    createdBy: toCreator(createdBy),
  };
}

export class RosterHandlers implements roster.RosterServiceImplementation<Call> {
  constructor(
    private readonly context: RosterContext,
    private readonly identity: IdentityService | undefined,
  ) {}

  report(requests: AsyncIterable<roster.ReportRequest>, call: Call): AsyncGenerator<roster.ReportResponse> {
    return handleReportStream(this.context, requests, call);
  }

  async listAgents(request: roster.ListAgentsRequest, { caller }: Call): Promise<roster.ListAgentsResponse> {
    await this.context.view.catchUp();
    return listAgents(this.context.view, caller, request);
  }

  watchAgents(
    { afterRevision }: roster.WatchAgentsRequest,
    call: Call,
  ): AsyncGenerator<roster.WatchAgentsResponse> {
    return watchAgents(this.context.store, this.context.view, afterRevision, call);
  }

  async describeTool(
    request: roster.DescribeToolRequest,
    { caller }: Call,
  ): Promise<roster.DescribeToolResponse> {
    return { description: await describeTool(this.context.store, caller, request) };
  }

  getCaller(_: roster.GetCallerRequest, { caller }: Call): Promise<roster.GetCallerResponse> {
    return Promise.resolve({ token: toToken(caller), meshVersion: ARDA_VERSION });
  }

  async spendTicket(
    { ticket }: roster.SpendTicketRequest,
    { caller }: Call,
  ): Promise<roster.SpendTicketResponse> {
    if (!/^[0-9a-f]{16}$/.test(ticket))
      throw new ArdaError('INVALID_ARGUMENT', 'ticket must be 16 lowercase hexadecimal digits.');
    const reply = await this.context.store.redis.read((redis) =>
      redis.set(getTicketKey(caller.id, ticket), '', 'PX', TICKET_TTL_MS, 'NX'),
    );
    return { spentBefore: reply === null };
  }

  async createInvite(
    request: roster.CreateInviteRequest,
    { caller }: Call,
  ): Promise<roster.CreateInviteResponse> {
    const { invites, config, runtime } = this.context;
    const caFile = config.inviteCa === 'pinned' ? runtime.config.caFile : config.inviteCa;
    const caFingerprint = caFile && caFile !== 'public' ? readCaFingerprint(caFile) : undefined;
    const { code, expiresAt } = await invites.create(caller, request);
    return {
      code,
      expiresAt,
      invite: formatInvite({ address: config.advertise ?? runtime.getAddress(), code, caFingerprint }),
    };
  }

  listInvites(request: roster.ListInvitesRequest, { caller }: Call): Promise<roster.ListInvitesResponse> {
    return this.context.invites.list(caller, request);
  }

  async withdrawInvites(
    request: roster.WithdrawInvitesRequest,
    { caller }: Call,
  ): Promise<roster.WithdrawInvitesResponse> {
    return { withdrawn: await this.context.invites.withdraw(caller, request) };
  }

  async enroll(request: roster.EnrollRequest): Promise<roster.EnrollResponse> {
    return { host: toHost(new CachedHost(await this.context.enrolment.enroll(request))) };
  }

  listIssuers(): Promise<roster.ListIssuersResponse> {
    return Promise.resolve({ names: this.identity?.listIssuerNames() ?? [] });
  }

  startSignIn(request: roster.StartSignInRequest): Promise<roster.StartSignInResponse> {
    return requireIdentityService(this.identity).startSignIn(request);
  }

  finishSignIn(request: roster.FinishSignInRequest): Promise<roster.FinishSignInResponse> {
    return requireIdentityService(this.identity).finishSignIn(request);
  }

  exchangeToken(request: roster.ExchangeTokenRequest): Promise<roster.ExchangeTokenResponse> {
    return requireIdentityService(this.identity).exchangeToken(request);
  }

  async signOut(request: roster.SignOutRequest): Promise<roster.SignOutResponse> {
    await requireIdentityService(this.identity).signOut(request);
    return {};
  }

  async listHosts(request: roster.ListHostsRequest, { caller }: Call): Promise<roster.ListHostsResponse> {
    const ownerFilter = parseOwnerFilter(request.owner);
    await this.context.view.catchUp();
    const hosts = this.context.view.hostsByName.filter(
      ({ record: { owner } }) => canReadOwner(caller, owner) && (ownerFilter ?? owner) === owner,
    );
    const { items, nextPageToken } = getPage(hosts, ({ record }) => record.name, request);
    const connected = hosts.filter(({ record }) => record.offlineSince === undefined).length;
    return { hosts: items.map(toHost), nextPageToken, total: hosts.length, connected };
  }

  async revokeHost(
    { host, expectedId }: roster.RevokeHostRequest,
    { caller }: Call,
  ): Promise<roster.RevokeHostResponse> {
    await this.context.jobs.tryRunJob(
      'retire',
      await this.context.enrolment.revoke(caller, host, expectedId),
    );
    return {};
  }

  async createToken(
    request: roster.CreateTokenRequest,
    { caller }: Call,
  ): Promise<roster.CreateTokenResponse> {
    const { token, secret } = await this.context.tokens.create(caller, request);
    await this.context.jobs.tryRunJob('register-tool', sha256Hex(secret));
    return { token: toToken(token), secret };
  }

  async listTokens(request: roster.ListTokensRequest, { caller }: Call): Promise<roster.ListTokensResponse> {
    const { items, nextPageToken } = await this.context.tokens.list(caller, request);
    return { tokens: items.map(toToken), nextPageToken };
  }

  async revokeToken(
    { name, expectedId }: roster.RevokeTokenRequest,
    { caller }: Call,
  ): Promise<roster.RevokeTokenResponse> {
    const { jobs, revocation, tokens } = this.context;
    const token = await tokens.revoke(caller, name, expectedId);
    const descendants = mayHaveDescendants(token)
      ? await revocation.revokeDescendants(token.id, caller)
      : undefined;
    await jobs.tryRunJob('retire', token.id);
    return {
      descendantTokens: descendants?.tokens.map(([, descendant]) => descendant.name).sort() ?? [],
      withdrawnInvites: descendants?.invites.length ?? 0,
    };
  }

  listOwners(request: roster.ListOwnersRequest, { caller }: Call): Promise<roster.ListOwnersResponse> {
    return this.context.owners.list(caller, request);
  }

  offboardOwner(
    request: roster.OffboardOwnerRequest,
    { caller }: Call,
  ): Promise<roster.OffboardOwnerResponse> {
    return this.context.owners.offboard(caller, request);
  }

  async reinstateOwner(
    { owner }: roster.ReinstateOwnerRequest,
    { caller }: Call,
  ): Promise<roster.ReinstateOwnerResponse> {
    return { wasOffboarded: await this.context.owners.reinstate(caller, owner) };
  }

  backup(_: backup.BackupRequest, call: Call): AsyncGenerator<backup.BackupResponse> {
    return takeBackup(this.context, call);
  }

  restore(
    requests: AsyncIterable<backup.RestoreRequest>,
    call: Call,
  ): AsyncGenerator<backup.RestoreResponse> {
    return restoreBackup(this.context, requests, call);
  }

  getRestore(): Promise<backup.GetRestoreResponse> {
    return getRestore(this.context);
  }

  applyPolicy(request: roster.ApplyPolicyRequest, { caller }: Call): Promise<roster.ApplyPolicyResponse> {
    return this.context.policy.apply(caller, request);
  }

  async getPolicy(): Promise<roster.GetPolicyResponse> {
    return { policy: await this.context.policy.get() };
  }

  checkPolicy(request: roster.CheckPolicyRequest, { caller }: Call): Promise<roster.CheckPolicyResponse> {
    return this.context.policy.check(caller, request);
  }

  listAuditEvents(
    request: roster.ListAuditEventsRequest,
    { caller }: Call,
  ): Promise<roster.ListAuditEventsResponse> {
    return listAuditEvents([this.context.store.audit], caller, request);
  }
}
