import { createReloadingCredentialsFactory } from '@arda/auth';
import { ArdaError, SECOND } from '@arda/domain';
import { connect, type Connection } from '@arda/sdk';
import { createClientFactory } from 'nice-grpc';
import { SHARED_SETTINGS, type ServiceName, type SharedConfig } from './config';
import { ROUND_ROBIN_SERVICE_CONFIG } from './refreshing-round-robin';
import type { Peers } from './runtime';
import { withStreamPools } from './stream-reuse/pooling-factory';

const CALL_TIMEOUT_MS = 5 * SECOND;

/** Provides clients of other services: in-process if the service runs locally, otherwise over gRPC. */
export class PeerDirectory implements Peers {
  readonly local: { [Name in ServiceName]?: Connection[Name] } = {};
  private readonly connections: Connection[] = [];
  private blobClient: Connection['blob'] | undefined;

  constructor(private readonly config: SharedConfig) {}

  getNamingClient(): Connection['naming'] {
    return this.local.naming ?? this.dial('namingAddress').naming;
  }

  getDeliveryClient(): Connection['delivery'] {
    return this.local.delivery ?? this.dial('deliveryAddress').delivery;
  }

  getMessagingClient(): Connection['messaging'] {
    return this.local.messaging ?? this.dial('messagingAddress').messaging;
  }

  getBlobClient(): Connection['blob'] {
    return (this.blobClient ??= this.local.blob ?? this.dial('blobAddress').blob);
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }

  private dial(peer: `${Exclude<ServiceName, 'roster'>}Address`): Connection {
    const { [peer]: address, caFile, serviceTokens } = this.config;
    if (address === undefined) {
      throw new ArdaError(
        'BAD_CONFIG',
        `${SHARED_SETTINGS[peer].variable} must be set, as that service does not run in this process.`,
      );
    }
    const options = {
      address,
      token: serviceTokens[0],
      timeoutMs: CALL_TIMEOUT_MS,
      keepaliveMs: 5 * SECOND,
      tlsCredentials: caFile ? createReloadingCredentialsFactory(caFile) : undefined,
      channelOptions: {
        'grpc.service_config': ROUND_ROBIN_SERVICE_CONFIG,
        'grpc.dns_min_time_between_resolutions_ms': SECOND,
        'grpc.max_reconnect_backoff_ms': 500,
      },
    };
    const connection = connect(options, withStreamPools(createClientFactory(), CALL_TIMEOUT_MS));
    this.connections.push(connection);
    return connection;
  }
}
