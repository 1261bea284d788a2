import type { FastifyInstance, RouteShorthandOptions } from 'fastify';
import type { CallOptions } from 'nice-grpc-common';
import { ArdaError, LIMITS } from '@arda/domain';
import { blob, delivery, messaging, roster } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { ALLOWED_CALLS, type AllowedCall } from './allowed-calls';
import { sendAttachment } from './attachment-download';
import { fetchAuditPage } from './audit-pages';
import { createCallOptions } from './call-options';
import type { Sessions } from './sessions';

interface Codec {
  fromJSON(json: unknown): unknown;
  toJSON(message: unknown): unknown;
  encode(message: unknown): unknown;
}
type Client<Name extends string> = Record<Name, (request: never, options: CallOptions) => Promise<unknown>>;
type Methods<Name extends string> = Record<Name, { requestType: Codec; responseType: Codec }>;

function parseRequest(type: Codec, json: unknown): unknown {
  try {
    const request = type.fromJSON(json);
    type.encode(request); // Validates number ranges, which gRPC would otherwise report as an internal error.
    return request;
  } catch {
    throw new ArdaError(
      'INVALID_ARGUMENT',
      'The request body does not match the request type of this RPC. Reload the page.',
    );
  }
}

/**
 * Registers `POST /api/mesh/METHOD` for each of `ALLOWED_CALLS`, whose requests and responses are protobuf JSON, and
 * `POST /api/attachment`.
 */
export function registerMeshProxyRoutes(app: FastifyInstance, mesh: Connection, sessions: Sessions): void {
  // The session is checked on the headers, so a request without one is refused before its body is read.
  app.decorateRequest('token', '');
  const routeOptions: RouteShorthandOptions = {
    bodyLimit: LIMITS.frameBytes,
    onRequest: async (request) => request.setDecorator('token', await sessions.getToken(request)),
  };

  function registerMethods<Name extends AllowedCall>(
    names: readonly Name[],
    client: Client<NoInfer<Name>>,
    methods: Methods<NoInfer<Name>>,
  ): void {
    for (const name of names) {
      const { requestType, responseType } = methods[name];
      app.post(`/api/mesh/${name}`, routeOptions, async (request) => {
        const token = request.getDecorator<string>('token');
        const message = parseRequest(requestType, request.body) as never;
        return responseType.toJSON(await client[name](message, createCallOptions(token)));
      });
    }
  }
  const listAuditEvents = fetchAuditPage.bind(undefined, mesh);
  registerMethods(
    ALLOWED_CALLS.roster,
    { ...mesh.roster, listAuditEvents },
    roster.RosterServiceDefinition.methods,
  );
  registerMethods(ALLOWED_CALLS.messaging, mesh.messaging, messaging.MessagingServiceDefinition.methods);
  registerMethods(ALLOWED_CALLS.delivery, mesh.delivery, delivery.DeliveryServiceDefinition.methods);
  app.post('/api/attachment', routeOptions, (request, reply) => {
    const download = parseRequest(blob.DownloadRequest, request.body) as blob.DownloadRequest;
    return sendAttachment(reply, mesh, request.getDecorator<string>('token'), download);
  });
}
