import { setMaxListeners } from 'node:events';
import { METHOD_ACCESS, SERVICE_CALLER, authorize, type Authenticator, type Caller } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import { CLOSING_FRAME, CLOSING_FRAME_HEADER } from '@arda/proto';
import { getGrpcStatus } from '@arda/sdk';
import { ServerError, type ServerMiddleware } from 'nice-grpc-common';
import type { Logger } from 'pino';
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { iterateUntilAborted } from './abortable';
import type { AuthenticationFailures } from './audit/authentication-failures';
import { setRefusalTrailer } from './refusal-trailer';

const ANONYMOUS: Caller = { id: '', name: '', owner: '', scopes: [], createdAt: 0 };
const CALL_ENDED = new ArdaError('CANCELLED', 'The call has ended.');

/** Returns `error` if it is an ArdaError. Otherwise logs it with the method's `path`, and returns `INTERNAL`. */
export function toCallError(error: unknown, path: string, log: Logger): ArdaError {
  if (error instanceof ArdaError) return error;
  log.error({ error, method: path }, 'a call failed');
  return new ArdaError('INTERNAL', 'The mesh failed to handle this call. Its log says why.');
}

/** Turns a handler's error into a gRPC status. */
export function mapErrors(log: Logger): ServerMiddleware {
  return async function* (call, context) {
    try {
      return yield* call.next(call.request, context);
    } catch (error) {
      const refusal = toCallError(error, call.method.path, log);
      setRefusalTrailer(context.trailer, refusal);
      throw new ServerError(getGrpcStatus(refusal), refusal.message);
    }
  };
}

/** Sends the closing frame before the error status of a bidirectional stream whose client asked for it. */
export const sendClosingFrame: ServerMiddleware = async function* (call, context) {
  try {
    return yield* call.next(call.request, context);
  } catch (error) {
    const isOpenStream = call.requestStream && call.responseStream && !context.signal.aborted;
    if (isOpenStream && context.metadata.has(CLOSING_FRAME_HEADER)) yield CLOSING_FRAME as never;
    throw error;
  }
};

export interface CallMetrics {
  readonly middleware: ServerMiddleware;
  /** Counts a call that was refused before it reached `middleware`. */
  countRefusal(path: string, error: ArdaError): void;
}

export function measureCalls(registry: Registry): CallMetrics {
  const shared = { registers: [registry], labelNames: ['method'] };
  const calls = new Counter({
    ...shared,
    name: 'arda_calls_total',
    help: 'Calls ended, by reason.',
    labelNames: ['method', 'reason'],
  });
  const seconds = new Histogram({ ...shared, name: 'arda_call_seconds', help: 'The time of unary calls.' });
  const streams = new Gauge({ ...shared, name: 'arda_open_streams', help: 'Streams open now.' });
  const middleware: ServerMiddleware = async function* (call, context) {
    const labels = { method: call.method.path };
    const ended = call.responseStream ? () => streams.dec(labels) : seconds.startTimer(labels);
    if (call.responseStream) streams.inc(labels);
    let reason = 'OK';
    try {
      return yield* call.next(call.request, context);
    } catch (error) {
      reason = error instanceof ArdaError ? error.reason : 'INTERNAL';
      throw error;
    } finally {
      ended();
      calls.inc({ ...labels, reason });
    }
  };
  return { middleware, countRefusal: (method, { reason }) => calls.inc({ method, reason }) };
}

/** The callers that a port accepts. */
export type Audience = 'all' | 'clients' | 'services';

/** @throws ArdaError `WRONG_SCOPE` unless `caller` may call the method `path` on a port for `audience`. */
export function checkAccess(audience: Audience, path: string, caller: Caller): void {
  if (audience !== 'all' && (audience === 'services') !== (caller === SERVICE_CALLER)) {
    throw new ArdaError(
      'WRONG_SCOPE',
      'The service token works only at ARDA_PEER_LISTEN, and every other token only at ARDA_LISTEN.',
    );
  }
  authorize(path, caller);
}

/**
 * Returns middleware that authenticates and authorizes each call, and aborts streams on token revocation or `draining`.
 */
export function authorizeCalls(
  authenticator: Authenticator,
  draining: AbortSignal,
  audience: Audience,
  failures: AuthenticationFailures,
): ServerMiddleware<{ caller: Caller }> {
  // All streams share one listener, because adding or removing an AbortSignal listener takes linear time.
  const streams = new Set<AbortController>();
  draining.addEventListener('abort', () => streams.forEach((stream) => stream.abort(draining.reason)));
  return async function* (call, context) {
    const open = new AbortController();
    const { signal } = open;
    setMaxListeners(0, signal);
    draining.throwIfAborted();
    if (call.responseStream) streams.add(open);
    context.signal.addEventListener('abort', () => open.abort(CALL_ENDED));
    if (context.signal.aborted) open.abort(CALL_ENDED);
    try {
      const { path } = call.method;
      const caller =
        METHOD_ACCESS.get(path) === 'public'
          ? ANONYMOUS
          : await authenticator.authenticate(context.metadata.get('authorization'), open);
      checkAccess(audience, path, caller);
      const callContext = { ...context, caller, signal };
      if (call.requestStream) return yield* call.next(iterateUntilAborted(call.request, signal), callContext);
      return yield* call.next(call.request, callContext);
    } catch (error) {
      signal.throwIfAborted();
      // `checkHeaders` refuses a bad token. A public method has its credential in the request.
      if (METHOD_ACCESS.get(call.method.path) === 'public')
        failures.record(error, call.method.path, context.peer);
      throw error;
    } finally {
      streams.delete(open);
      open.abort(CALL_ENDED);
    }
  };
}
