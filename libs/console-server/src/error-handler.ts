import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { ArdaError, GRPC_STATUS_BY_REASON, type Reason } from '@arda/domain';

const HTTP_STATUS: Record<(typeof GRPC_STATUS_BY_REASON)[Reason], number> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  FAILED_PRECONDITION: 409,
  ABORTED: 409,
  RESOURCE_EXHAUSTED: 429,
  INTERNAL: 500,
  DATA_LOSS: 500,
  CANCELLED: 503,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

function toArdaError(error: FastifyError, request: FastifyRequest): ArdaError {
  if (error instanceof ArdaError) return error;
  if (error.statusCode === 413)
    return new ArdaError(
      'BODY_TOO_LARGE',
      `The request body exceeds ${request.routeOptions.bodyLimit} bytes.`,
    );
  if ((error.statusCode ?? 500) < 500)
    return new ArdaError(
      'INVALID_ARGUMENT',
      'The request is malformed. Check the address, or reload the page.',
    );
  // The error message may contain request data, so only the error name and stack frames are logged.
  const frames = error.stack?.split('\n').filter((line) => line.startsWith('    at '));
  request.log.error({ route: request.routeOptions.url, error: error.name, frames }, 'request failed');
  return new ArdaError('INTERNAL', 'Internal console error. The console log has the stack trace.');
}

export function sendErrorResponse(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const { reason, message, choices } = toArdaError(error, request);
  reply
    .status(HTTP_STATUS[GRPC_STATUS_BY_REASON[reason]] ?? 500)
    .send({ error: { reason, message, choices } });
}
