import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { waitForCertificate, createReloadingServerCredentials } from '@arda/auth';
import { ArdaError, LIMITS, SECOND, getErrorMessage } from '@arda/domain';
import { isLoopback, parseEndpoint, type Endpoint } from '@arda/sdk';
import { ServerCredentials, createServer, type Server } from 'nice-grpc';
import type { SharedConfig } from './config';
import { checkHeaders, type CallCheck } from './requests/check-headers';

/** @param checkCall - Runs on the headers of each call to one of the mesh's services. */
export function createGrpcServer(checkCall: CallCheck): Server {
  return createServer({
    'grpc.max_receive_message_length': LIMITS.frameBytes,
    interceptors: [checkHeaders(checkCall)],
    'grpc.keepalive_time_ms': 60 * SECOND,
    'grpc.enable_channelz': 0,
  });
}

/**
 * Binds `server` to `target`, and returns the address with the assigned port.
 * @throws ArdaError `BAD_CONFIG` if binding fails.
 */
export async function listen(
  server: Server,
  { target }: Endpoint,
  credentials?: ServerCredentials,
): Promise<string> {
  const port = await server.listen(target, credentials).catch((error: unknown) => {
    throw new ArdaError('BAD_CONFIG', `Cannot listen on ${target}: ${getErrorMessage(error)}`);
  });
  if (credentials) await waitForCertificate(credentials);
  return target.replace(/\d+$/, String(port));
}

/**
 * Returns the server credentials for `config`.
 * @throws ArdaError `BAD_CONFIG` if the TLS files are invalid; `INSECURE_ADDRESS` for a non-loopback address without
 *   TLS.
 */
export function createServerCredentials(config: SharedConfig): ServerCredentials {
  const { certificateFile, keyFile } = config;
  if (certificateFile ?? keyFile) {
    try {
      createSecureContext({ cert: readFileSync(certificateFile ?? ''), key: readFileSync(keyFile ?? '') });
    } catch (error) {
      throw new ArdaError(
        'BAD_CONFIG',
        `ARDA_TLS_CERT_FILE and ARDA_TLS_KEY_FILE must hold a certificate and its key: ${getErrorMessage(error)}`,
      );
    }
    return createReloadingServerCredentials(certificateFile ?? '', keyFile ?? '');
  }
  const others = [config.peerListen, config.metricsListen].flatMap((address) =>
    address ? parseEndpoint(address) : [],
  );
  const exposed = [config.listen, ...others].find(({ host }) => !isLoopback(host));
  if (exposed) {
    throw new ArdaError(
      'INSECURE_ADDRESS',
      `Listening on ${exposed.target} needs TLS. Set ARDA_TLS_CERT_FILE and ARDA_TLS_KEY_FILE.`,
    );
  }
  return ServerCredentials.createInsecure();
}
