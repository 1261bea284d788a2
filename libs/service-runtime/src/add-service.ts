import type { Caller } from '@arda/auth';
import { withClosingFrame, withSharedWriter } from '@arda/proto';
import type { Server } from 'nice-grpc';
import { composeServerMiddleware, type ServerMiddleware } from 'nice-grpc-common';
import type { ServiceDefinition } from './local-client';
import { sendClosingFrame } from './middleware';
import { decodeRequests, withEncodedRequests } from './requests/decode-requests';
import { splitReusableMethods } from './stream-reuse/reusable-methods';
import { serveEachRequest } from './stream-reuse/serve-each-request';

/** A server, with the middleware that all of its services share. */
export interface Route {
  readonly server: Server;
  readonly mapErrors: ServerMiddleware;
  readonly measure: ServerMiddleware;
  readonly authorize: ServerMiddleware<{ caller: Caller }>;
  readonly trace: ServerMiddleware | undefined;
}

/** Serves the methods of `definition` with `handlers` on the server of `route`. */
export function addService(
  { server, mapErrors, measure, authorize, trace }: Route,
  definition: ServiceDefinition,
  handlers: object,
): void {
  const [reusable, others] = splitReusableMethods(withEncodedRequests(withSharedWriter(definition)));
  const decode = decodeRequests(definition);
  const decodeAndTrace: typeof decode = trace ? composeServerMiddleware(decode, trace) : decode;
  server
    .with(sendClosingFrame)
    .with(mapErrors)
    .with(measure)
    .with(authorize)
    .with(decodeAndTrace)
    .add(withClosingFrame(others), handlers as never);
  if (Object.keys(reusable.methods).length === 0) return;
  const streamHandlers = serveEachRequest(
    reusable,
    handlers,
    composeServerMiddleware<object, object, { caller: Caller }>(measure, decodeAndTrace),
  );
  server
    .with(mapErrors)
    .with(authorize)
    .add(reusable, streamHandlers as never);
}
