import { defineTable, type Table } from '@arda/redis';
import type {
  AgentRecord,
  HostRecord,
  InviteRecord,
  ToolRecord,
  OffboardingRecord,
  OwnerBinding,
  RenewalRecord,
  RestoreRevocations,
} from './records';

const prefix = 'arda:{roster}';

/** Hosts by id. Revocation deletes a host's rows here and in the next three tables. */
export const hosts = defineTable<HostRecord>(`${prefix}:hosts`);
export const hostIdsByName = defineTable<string>(`${prefix}:host-ids`);
export const reportTimes = defineTable<number>(`${prefix}:report-times`);
export const getAgentsTable = (hostId: string): Table<AgentRecord> =>
  defineTable(`${prefix}:agents:${hostId}`);

/** The hash of each API token, by name, until the token is revoked or expires. */
export const tokenHashesByName = defineTable<string>(`${prefix}:token-hashes`);

/** By token name, the tools that have a description, until the token is revoked or expires. */
export const toolDescriptions = defineTable<ToolRecord>(`${prefix}:tool-descriptions`);

/** Invites by the hash of their code, until used or expired. */
export const invites = defineTable<InviteRecord>(`${prefix}:invites`);

/** By owner, until the owner is reinstated. No host, token or invite is created for or by such an owner. */
export const offboardedOwners = defineTable<OffboardingRecord>(`${prefix}:offboarded-owners`);

/** By restore id, what that restore revoked. Permanent. */
export const restoreRevocations = defineTable<RestoreRevocations>(`${prefix}:restore-revocations`);

/** By the hash of a person's session's secret, until the session ends or the issuer refuses its refresh token. */
export const renewals = defineTable<RenewalRecord>(`${prefix}:renewals`);

/** Sorted set of the hashes of all sessions' secrets, scored by the time of the next renewal or check. */
export const dueSessionsKey = `${prefix}:due-sessions`;

/** By owner that comes from claims, the identity that it belongs to, until the owner is reinstated. */
export const ownerBindings = defineTable<OwnerBinding>(`${prefix}:owner-bindings`);

/** By `OwnerBinding.holder`, the owner that last came from a person's claims. Never deleted. */
export const ownersByPerson = defineTable<string>(`${prefix}:owners-by-person`);

/** Returns the key that marks `ticket` as consumed. The key expires after ten minutes. */
export const getTicketKey = (tokenId: string, ticket: string): string =>
  `${prefix}:ticket:${tokenId}:${ticket}`;

/** Sorted set of pending jobs as "KIND:ID", scored by due time. */
export const jobsKey = `${prefix}:chores`;

/** Stream of the latest 5,000 changes. */
export const changesKey = `${prefix}:changes`;
export const changesChannel = 'arda:roster';
