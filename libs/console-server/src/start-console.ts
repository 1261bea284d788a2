import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { Server as TlsServer, type SecureContextOptions } from 'node:tls';
import { fastifyCookie } from '@fastify/cookie';
import { fastifyHelmet } from '@fastify/helmet';
import { LogController, fastify, type FastifyInstance } from 'fastify';
import { TLS_RELOAD_INTERVAL_MS } from '@arda/auth';
import { ArdaError, LIMITS, LOG_FORMAT, MINUTE, getErrorMessage } from '@arda/domain';
import type { Connection } from '@arda/sdk';
import { readConfig, type ConsoleConfig } from './config';
import { connectMesh } from './connect-mesh';
import { sendErrorResponse } from './error-handler';
import { addJsonParser } from './json-body';
import { registerInviteInfoRoute } from './invite-info';
import { registerMeshProxyRoutes } from './mesh-proxy';
import { checkHost, checkOrigin } from './origins';
import { Sessions } from './sessions';
import { registerSessionRoutes, registerSignInLinkRoute } from './sign-in';
import { registerSsoRoutes } from './sso';
import { registerWebAppRoutes } from './web-app';

export interface RunningConsole {
  /** The listen address, as HOST:PORT. */
  readonly address: string;
  /** The origin that browsers use. */
  readonly url: string;
  close(): Promise<void>;
}

const SELF = ["'self'"];
const NONE = ["'none'"];
const CONTENT_SECURITY_POLICY = {
  defaultSrc: NONE,
  scriptSrc: SELF,
  styleSrc: SELF,
  fontSrc: SELF,
  imgSrc: SELF,
  connectSrc: SELF,
  baseUri: NONE,
  formAction: NONE,
  frameAncestors: NONE,
  requireTrustedTypesFor: ["'script'"],
};

function readTlsCredentials(files: NonNullable<ConsoleConfig['tls']>): SecureContextOptions {
  return { cert: readFileSync(files.certFile), key: readFileSync(files.keyFile) };
}

function createServer({ tls, logLevel }: ConsoleConfig): FastifyInstance {
  const app = fastify({
    https: tls ? readTlsCredentials(tls) : null,
    // Requests are never logged: the path, headers and body may contain a search, a token or a message.
    logger: { ...LOG_FORMAT, level: logLevel, serializers: { req: () => ({}) } },
    logController: new LogController({ disableRequestLogging: true }),
    frameworkErrors: sendErrorResponse,
    bodyLimit: LIMITS.anonymousRequestBytes,
    requestTimeout: MINUTE,
    forceCloseConnections: true,
  });
  if (tls) {
    const reloadTimer = setInterval(() => {
      try {
        if (app.server instanceof TlsServer) app.server.setSecureContext(readTlsCredentials(tls));
      } catch (error) {
        app.log.warn(
          { cause: getErrorMessage(error) },
          'certificate reload failed; keeping the current certificate',
        );
      }
    }, TLS_RELOAD_INTERVAL_MS).unref();
    app.addHook('onClose', () => clearInterval(reloadTimer));
  }
  return app;
}

async function addRoutes(app: FastifyInstance, config: ConsoleConfig, mesh: Connection): Promise<void> {
  const { publicUrl, secret } = config;
  const sessions = new Sessions(config);

  app.setErrorHandler(sendErrorResponse);
  addJsonParser(app);
  await app.register(fastifyHelmet, {
    contentSecurityPolicy: { useDefaults: false, directives: CONTENT_SECURITY_POLICY },
    // Under "no-referrer" a browser may send "Origin: null" with the page's own requests.
    referrerPolicy: { policy: 'same-origin' },
    // HSTS applies to every port of the host, including those of other services.
    strictTransportSecurity: false,
  });
  await app.register(fastifyCookie);
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('cache-control', 'no-store');
    if (request.routeOptions.url !== '/healthz') checkHost(request, publicUrl);
    done();
  });

  // Independent of the mesh's health, because the console must stay up to report a mesh outage.
  app.get('/healthz', () => ({ status: 'ok' }));
  registerSignInLinkRoute(app, { mesh, sessions, secret });
  await app.register((sameOriginScope, _options, registered) => {
    sameOriginScope.addHook('onRequest', (request, _reply, done) => {
      checkOrigin(request, publicUrl);
      done();
    });
    registerSessionRoutes(sameOriginScope, { mesh, sessions, secret });
    registerSsoRoutes(sameOriginScope, mesh, sessions, config.sessionMs);
    registerMeshProxyRoutes(sameOriginScope, mesh, sessions);
    registerInviteInfoRoute(sameOriginScope);
    registered();
  });
  await registerWebAppRoutes(app, config.webDirectory);
}

/**
 * Starts the console server with the settings in `env`, which docs/dashboard.md lists.
 * @throws ArdaError `BAD_CONFIG` or `INSECURE_ADDRESS` if a setting is invalid or the address cannot be
 * bound.
 */
export async function startConsole(env: NodeJS.ProcessEnv): Promise<RunningConsole> {
  const config = readConfig(env);
  const mesh = connectMesh(config.mesh);
  let app: FastifyInstance | undefined;
  const close = async (): Promise<void> => {
    await app?.close();
    mesh.close();
  };

  const { host, port } = config.listen;
  const hostInUrl = host.includes(':') ? `[${host}]` : host;
  try {
    app = createServer(config);
    await addRoutes(app, config, mesh);
    await app.listen({ host, port });
  } catch (cause) {
    await close();
    throw new ArdaError(
      'BAD_CONFIG',
      `The console cannot serve on ${hostInUrl}:${port}: ${getErrorMessage(cause)}.`,
      { cause },
    );
  }
  const address = `${hostInUrl}:${(app.server.address() as AddressInfo).port}`;
  const url = config.publicUrl?.origin ?? `${config.tls ? 'https' : 'http'}://${address}`;
  app.log.info({ address, url }, 'serving');
  return { address, url, close };
}
