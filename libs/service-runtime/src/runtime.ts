import type { Caller } from '@arda/auth';
import { SECOND } from '@arda/domain';
import type { PolicyCache } from '@arda/policy';
import type { blob, delivery, messaging, naming } from '@arda/proto';
import type { MigrationListener, Store } from '@arda/redis';
import type { CallContext } from 'nice-grpc-common';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { BackgroundJobs } from './background';
import type { ServiceName, SharedConfig } from './config';
import type { ServiceDefinition } from './local-client';
import type { MeshStorage } from './restore/mesh-storage';
import type { RestoreParticipant } from './restore/restore-participant';

/** The interval at which an idle watch polls and sends an update. The protos guarantee at most 15 seconds. */
export const HEARTBEAT_MS = 5 * SECOND;

/** The context of a handler. `signal` is also aborted when the token is revoked or the server drains. */
export type Call = CallContext & { readonly caller: Caller };

/**
 * Provides clients of the services that other services call.
 * @throws ArdaError `BAD_CONFIG` from each method if that service has no address.
 */
export interface Peers {
  getNamingClient(): naming.NamingServiceClient;
  getDeliveryClient(): delivery.DeliveryServiceClient;
  getMessagingClient(): messaging.MessagingServiceClient;
  /** Call it at first use, because blob starts after messaging, and a mesh may run without it. */
  getBlobClient(): blob.BlobServiceClient;
}

/** The dependencies of a service. */
export interface Runtime {
  readonly env: NodeJS.ProcessEnv;
  readonly config: SharedConfig;
  readonly store: Store;
  readonly log: Logger;
  readonly peers: Peers;
  /** Loaded before any service starts. */
  readonly policy: PolicyCache;
  readonly background: BackgroundJobs;
  readonly metrics: Registry;
  readonly migrationListener: MigrationListener;
  /** Returns the owner of every host and token, by its id. It reads a whole table, so it is not for the send path. */
  readonly readTokenOwners: () => Promise<Map<string, string>>;
  readonly restore: RestoreParticipant;
  /** Connects to every service's Redis, for a backup or restore. */
  openMeshStorage(): Promise<MeshStorage>;
  /** Returns the process's listening address, or the empty string before the server is bound. */
  getAddress(): string;
}

export interface ServiceModule {
  readonly name: ServiceName;
  readonly definition: ServiceDefinition;
  /** Starts the service's background jobs, and returns its RPC handlers. */
  start(runtime: Runtime): object | Promise<object>;
}
