import { METHOD_ACCESS } from '@arda/auth';
import { LIMITS, type ArdaError } from '@arda/domain';
import { getGrpcStatus } from '@arda/sdk';
import { Metadata, ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import { widenFlowWindow } from '../flow-window';
import { setRefusalTrailer } from '../refusal-trailer';

/** Resolves to the error that refuses a call to the method `path`, or to undefined if the call may proceed. */
export type CallCheck = (
  path: string,
  authorization: string | undefined,
  peer: string,
) => Promise<ArdaError | undefined>;

/** grpc-js has one frame limit per server, so a lower limit has to be set on its call object. */
interface FrameLimits {
  /** Applies after decompression. */
  maxReceiveMessageSize: number;
  readonly decoder: { maxReadMessageLength: number };
}

/**
 * Returns an interceptor that runs `checkCall` before any request byte is read, which for a unary call is
 * earlier than middleware can. Methods that take no token get a small frame limit instead.
 * It must be the server's first interceptor, since it and `widenFlowWindow` need grpc-js's own call object.
 */
export function checkHeaders(checkCall: CallCheck): ServerInterceptor {
  return ({ path }, call) => {
    widenFlowWindow(call);
    if ((METHOD_ACCESS.get(path) ?? 'public') === 'public') {
      const limits = call as unknown as FrameLimits;
      limits.maxReceiveMessageSize = limits.decoder.maxReadMessageLength = LIMITS.anonymousRequestBytes;
    }
    // Health and reflection.
    if (!METHOD_ACCESS.has(path)) return new ServerInterceptingCall(call);

    async function onReceiveMetadata(
      metadata: Metadata,
      proceed: (metadata: Metadata) => void,
    ): Promise<void> {
      const error = await checkCall(path, metadata.get('authorization')[0]?.toString(), call.getPeer());
      if (!error) return proceed(metadata);
      const trailer = new Metadata();
      setRefusalTrailer(trailer, error);
      call.sendStatus({ code: getGrpcStatus(error), details: error.message, metadata: trailer });
    }
    return new ServerInterceptingCall(call, {
      start: (next) => next({ onReceiveMetadata: (...args) => void onReceiveMetadata(...args) }),
    });
  };
}
