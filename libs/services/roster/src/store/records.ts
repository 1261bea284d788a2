import type { Creator } from '@arda/auth';
import type { roster } from '@arda/proto';

export interface HostRecord {
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly tokenHash: string;
  readonly shortLived: boolean;
  /** Undefined for a host from an invite. */
  readonly identity?: roster.Identity;
  readonly enrolledAt: number;
  readonly daemonVersion: string;
  /** The epoch of the lease under which the host's agents were last written. */
  readonly epoch: number;
  /** Incremented by each write of the host's agents. */
  readonly revision?: number;
  /** Undefined while the host is connected. */
  readonly offlineSince?: number;
  /** The creator of the host's invite. */
  readonly createdBy?: Creator;
}

/** An agent's reported state, with the address that naming assigned. */
export interface AgentState {
  readonly name: string;
  readonly address: string;
  readonly kind: string;
  readonly session: string;
  readonly paneId: string;
  readonly status: roster.AgentStatus;
  readonly namedBy: roster.NamedBy;
  readonly title: string;
  readonly cwd: string;
  readonly description: roster.Description;
  /** Undefined outside a git work tree, as is `branch`. */
  readonly repository?: string;
  readonly branch?: string;
}

/** A tool that has described itself. `id` is its token's. */
export interface ToolRecord {
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly handle: string;
  readonly description: roster.Description;
  readonly changedAt: number;
}

export interface AgentRecord {
  readonly state: AgentState;
  readonly changedAt: number;
  /** When `state.status` last changed. If absent, `changedAt` is the best estimate. */
  readonly statusSince?: number;
}

export interface InviteRecord {
  readonly host: string;
  readonly owner: string;
  readonly reusable: boolean;
  readonly expiresAt: number;
  /** Absent in an invite that 0.2.0 stored, as is `createdBy`. */
  readonly createdAt?: number;
  readonly createdBy?: Creator;
}

/** Returns the public id of the invite whose code has the hash `codeHash`. */
export const getInviteId = (codeHash: string): string => codeHash.slice(0, 16);

export interface OffboardingRecord {
  readonly offboardedAt: number;
}

export interface RenewalRecord {
  /** Changes whenever a sign-in or a renewal completes. */
  readonly id: string;
  readonly clientId: string;
  /** The refresh token and the claims, encrypted. */
  readonly sealedGrant: string;
  readonly dueAt: number;
}

export interface OwnerBinding {
  readonly issuer: string;
  /** The hash of the issuer's URL and a person's subject, or the claim values that yield a workload's owner. */
  readonly holder: string;
}

/** The names of the hosts and tokens that a restore revoked. */
export interface RestoreRevocations {
  readonly revokedHosts: string[];
  readonly revokedTokens: string[];
}

/** A change log entry, which identifies the cached rows to reload. */
export type RosterChange =
  /**
   * The record of `hostId` and the agents `handles` changed. `whole` means that all of its agents' statuses changed.
   */
  | { readonly hostId: string; readonly handles: readonly string[]; readonly whole: boolean }
  /** The hosts `reported` renewed their leases, or the description of the tool `toolName` changed. */
  | { readonly reported: readonly string[]; readonly toolName?: string };
