import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import { ArdaError, LIMITS, SECOND, formatDuration, generateTokenSecret } from '@arda/domain';
import { blob, delivery, messaging, naming, roster, withClosingFrame, withSharedWriter } from '@arda/proto';
import type { VerifyOptions } from '@grpc/grpc-js';
import {
  ChannelCredentials,
  createChannel,
  createClientFactory,
  type Channel,
  type ChannelOptions,
  type ClientFactory,
} from 'nice-grpc';
import { ClientError, Metadata, type ClientMiddleware } from 'nice-grpc-common';
import { parseEndpoint } from './endpoint';
import { halfCloseOnClosingFrame } from './half-close';
import { formatRoute, selectProxy } from './network/proxy-selection';
import { getDefaultSecureContext } from './network/trust-store';
import { TunnelCredentials } from './network/tunnel-credentials';
import { fromClientError } from './refusals';
import { TokenExchanger, type IdentityTokenSource } from './token-exchanger';
import { validateRequests } from './validate-requests';

/** The options of `connect` and {@link Client}. */
export interface ConnectOptions {
  /** The mesh's address, as "HOST:PORT" or "https://HOST". A non-loopback address always uses TLS. */
  readonly address: string;
  /** The bearer token's secret. */
  readonly token?: string;
  /**
   * In place of `token`: a pod's or a CI job's OpenID Connect token, or a function that returns a current one.
   * It is exchanged for a short-lived API token at the first call, and again before that expires.
   */
  readonly identityToken?: IdentityTokenSource;
  /** The mesh's CA certificates, as PEM. Defaults to the system's CAs. */
  readonly ca?: string;
  /** The deadline of a unary call. 15 seconds by default. */
  readonly timeoutMs?: number;
  /** The interval between keepalive pings. 20 seconds by default. */
  readonly keepaliveMs?: number;
  /** Creates the channel credentials, in place of those that `address` and `ca` imply. */
  readonly tlsCredentials?: (checkHost: VerifyOptions) => ChannelCredentials;
  /** Overrides grpc-js's channel options. */
  readonly channelOptions?: ChannelOptions;
}

/** The generated clients of the five services. Failed calls throw {@link ArdaError}. */
export interface Connection extends Disposable {
  /** Hosts, agents, invites and tokens. */
  readonly roster: roster.RosterServiceClient;
  /** Address resolution. */
  readonly naming: naming.NamingServiceClient;
  /** Messages, tasks and rooms. */
  readonly messaging: messaging.MessagingServiceClient;
  /** Queues and delivery records. */
  readonly delivery: delivery.DeliveryServiceClient;
  /** The content of attachments. It has a channel of its own, so that a transfer delays no other call. */
  readonly blob: blob.BlobServiceClient;
  /** The interval between keepalive pings. */
  readonly keepaliveMs: number;
  /** Closes the channels. */
  close(): void;
}

/** @param route - The mesh's address and proxy, as errors name them. */
function createCallMiddleware(
  { token, timeoutMs = 15 * SECOND }: ConnectOptions,
  route: string,
): ClientMiddleware {
  return async function* (call, options) {
    const metadata = Metadata(options.metadata);
    if (token !== undefined) metadata.set('authorization', `Bearer ${token}`);

    const abort = new AbortController();
    const cancel = (): void => abort.abort(new ArdaError('CANCELLED', 'The call was cancelled.'));
    const timeOut = (): void =>
      abort.abort(
        new ArdaError(
          'TIMED_OUT',
          `The mesh at ${route} did not answer in ${formatDuration(timeoutMs)}. The call may still have taken effect.`,
        ),
      );
    if (options.signal?.aborted) cancel();
    options.signal?.addEventListener('abort', cancel);
    const deadline = call.responseStream ? undefined : setTimeout(timeOut, timeoutMs);

    let trailer: Metadata | undefined;
    try {
      abort.signal.throwIfAborted();
      return yield* call.next(call.request, {
        ...options,
        metadata,
        signal: abort.signal,
        onTrailer: (received) => (trailer = received),
      });
    } catch (error) {
      abort.signal.throwIfAborted();
      throw error instanceof ClientError ? fromClientError(error, trailer, route) : error;
    } finally {
      clearTimeout(deadline);
      options.signal?.removeEventListener('abort', cancel);
    }
  };
}

/** Returns middleware that delays each call until `exchanger` has made the token valid. */
function createExchangeMiddleware(exchanger: TokenExchanger): ClientMiddleware {
  let renewals: Promise<void> | undefined;
  return async function* (call, options) {
    await exchanger.ensureAccess();
    renewals ??= exchanger.renewUntilClosed();
    return yield* call.next(call.request, options);
  };
}

/** Returns TLS credentials that check the server's certificate against `host`. */
function createTlsCredentials(host: string, { ca, tlsCredentials }: ConnectOptions): ChannelCredentials {
  const checkHost = {
    checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(host, peer),
  };
  if (tlsCredentials) return tlsCredentials(checkHost);
  const context = ca ? createSecureContext({ ca }) : getDefaultSecureContext();
  return ChannelCredentials.createFromSecureContext(context, checkHost);
}

/**
 * Opens a channel to `options.address`, whose calls also pass through the middleware of `factory`. It goes
 * through the proxy of HTTPS_PROXY, unless the address is local or NO_PROXY covers it.
 * @throws ArdaError `INVALID_ARGUMENT` for an invalid address, or `BAD_CONFIG` for an invalid proxy URL.
 */
export function connect(options: ConnectOptions, factory = createClientFactory()): Connection {
  const endpoint = parseEndpoint(options.address);
  const { identityToken } = options;
  if (identityToken !== undefined && options.token !== undefined)
    throw new ArdaError('INVALID_ARGUMENT', 'Set either token or identityToken, and not both.');
  const { host, target, tls } = endpoint;
  const { ca, tlsCredentials, keepaliveMs = 20 * SECOND } = options;
  const proxy = selectProxy(endpoint);
  const secure = tls || Boolean(ca) || tlsCredentials !== undefined;
  const directCredentials = secure
    ? createTlsCredentials(host, options)
    : ChannelCredentials.createInsecure();
  const credentials = proxy ? new TunnelCredentials(proxy, endpoint, directCredentials) : directCredentials;
  const channelOptions: ChannelOptions = {
    'grpc.default_authority': target,
    'grpc-node.flow_control_window': LIMITS.flowWindowBytes,
    'grpc.keepalive_time_ms': keepaliveMs,
    'grpc.keepalive_timeout_ms': keepaliveMs / 2,
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': 2 * SECOND,
    'grpc.use_local_subchannel_pool': 1,
    // `selectProxy` replaces grpc-js's own reading of the environment.
    'grpc.enable_http_proxy': 0,
    // Callers retry with idempotency keys, so gRPC need not buffer requests for its own retries.
    'grpc.enable_retries': 0,
    'grpc.enable_channelz': 0,
    'grpc.service_config_disable_resolution': 1,
    // TLS allows no IP address as a server name. The certificate is still checked against the address.
    ...(secure && isIP(host) ? { 'grpc.ssl_target_name_override': 'ip.invalid' } : {}),
    ...options.channelOptions,
  };
  // A channel connects at its first call.
  const openChannel = (): Channel =>
    createChannel(proxy?.endpoint.target ?? target, credentials, channelOptions);
  const [channel, transferChannel] = [openChannel(), openChannel()];
  const route = formatRoute(options.address, proxy);
  const createClients = (token: string | undefined): ClientFactory =>
    factory.use(halfCloseOnClosingFrame).use(createCallMiddleware({ ...options, token }, route));
  let clients = createClients(options.token);
  let exchanger: TokenExchanger | undefined;
  if (identityToken !== undefined) {
    const token = generateTokenSecret();
    exchanger = new TokenExchanger(
      clients.create(roster.RosterServiceDefinition, channel),
      { token },
      identityToken,
    );
    clients = createClients(token).use(createExchangeMiddleware(exchanger));
  }
  const close = (): void => [exchanger, channel, transferChannel].forEach((each) => each?.close());
  return {
    roster: clients.create(withClosingFrame(withSharedWriter(roster.RosterServiceDefinition)), channel),
    naming: clients.create(withClosingFrame(withSharedWriter(naming.NamingServiceDefinition)), channel),
    messaging: clients.create(
      withClosingFrame(withSharedWriter(messaging.MessagingServiceDefinition)),
      channel,
    ),
    delivery: clients.create(withClosingFrame(withSharedWriter(delivery.DeliveryServiceDefinition)), channel),
    blob: clients.create(withClosingFrame(withSharedWriter(blob.BlobServiceDefinition)), transferChannel),
    keepaliveMs,
    close,
    [Symbol.dispose]: close,
  };
}

/**
 * Returns a {@link Connection} to `options.address`, for RPCs that {@link Client} does not wrap. Calls are not retried.
 * @throws ArdaError `INVALID_ARGUMENT` if `options.address` is malformed, and from a call whose request has a
 *   string with an unpaired surrogate.
 * @example
 * const { hosts } = await connect({ address, token }).roster.listHosts({});
 */
export function connectWithValidation(options: ConnectOptions): Connection {
  return connect(options, createClientFactory().use(validateRequests));
}
