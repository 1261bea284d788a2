import type { naming } from '@arda/proto';
import type { Runtime } from '@arda/service-runtime';
import type { ScheduledJobs } from './scheduled-jobs';
import type { RosterConfig } from './config';
import type { HostEnrolment } from './enrolment';
import type { Leases } from './leases';
import type { BulkRevocation } from './bulk-revocation';
import type { Invites } from './invites';
import type { Owners } from './owners';
import type { PolicyAdmin } from './policy-admin';
import type { RosterView } from './roster-view';
import type { RosterStore } from './store/roster-store';
import type { Tokens } from './tokens';

/** The dependencies of roster's handlers. */
export interface RosterContext {
  readonly runtime: Runtime;
  readonly config: RosterConfig;
  readonly naming: naming.NamingServiceClient;
  readonly store: RosterStore;
  readonly view: RosterView;
  readonly leases: Leases;
  readonly policy: PolicyAdmin;
  readonly enrolment: HostEnrolment;
  readonly tokens: Tokens;
  readonly invites: Invites;
  readonly revocation: BulkRevocation;
  readonly owners: Owners;
  readonly jobs: ScheduledJobs;
}
