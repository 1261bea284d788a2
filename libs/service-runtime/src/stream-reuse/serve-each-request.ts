import type { ServerMiddleware } from 'nice-grpc-common';
import type { ServiceDefinition } from '../local-client';
import type { Call } from '../runtime';

type UnaryHandler = (request: unknown, call: Call) => unknown;

/**
 * Returns a stream handler for each method of `definition`, which runs every request of the stream as one unary
 * call through `middleware` and the method's handler in `handlers`.
 */
export function serveEachRequest(
  { fullName, methods }: ServiceDefinition,
  handlers: object,
  middleware: ServerMiddleware<object, Call>,
): object {
  const streamHandlers = Object.entries(methods).map(([key, { name }]) => {
    const unary = { requestStream: false, responseStream: false } as const;
    const method = { ...unary, path: `/${fullName}/${name}`, options: {} };
    const handler = (Reflect.get(handlers, key) as UnaryHandler).bind(handlers);
    // eslint-disable-next-line require-yield -- nice-grpc represents a unary call as a generator that only returns.
    const next = async function* (request: unknown, call: Call): AsyncGenerator<never, unknown, undefined> {
      return await handler(request, call);
    };
    const streamHandler = async function* (requests: AsyncIterable<unknown>, call: Call): AsyncGenerator {
      for await (const request of requests)
        yield yield* middleware({ ...unary, method, request, next }, call);
    };
    return [key, streamHandler];
  });
  return Object.fromEntries(streamHandlers) as object;
}
