import { PassThrough } from 'node:stream';
import { ArdaError, SECOND, formatDuration, hasReason } from '@arda/domain';

export type OpenStream = (
  requests: AsyncIterable<unknown>,
  options: { signal: AbortSignal },
) => AsyncIterable<unknown>;

/** The channel picks a replica for each new stream, so streams must be replaced for calls to stay balanced. */
const MAX_STREAM_AGE_MS = 5 * SECOND;

/** A bidirectional stream that carries one call at a time. */
class CallStream {
  isExpired = false;
  private readonly abortController = new AbortController();
  private readonly requests = new PassThrough({ objectMode: true });
  private readonly responses: AsyncIterator<unknown>;

  constructor(openStream: OpenStream) {
    this.responses = openStream(this.requests, { signal: this.abortController.signal })[
      Symbol.asyncIterator
    ]();
  }

  /** Returns the response to `request`. After an error, the stream has ended. */
  async call(request: unknown, timeoutMs: number): Promise<unknown> {
    const timer = setTimeout(() => this.abortController.abort(), timeoutMs);
    this.requests.write(request);
    try {
      const response = await this.responses.next();
      if (response.done) throw new ArdaError('UNAVAILABLE', 'Another service closed a stream during a call.');
      return response.value;
    } catch (error) {
      if (!this.abortController.signal.aborted) throw error;
      throw new ArdaError(
        'TIMED_OUT',
        `Another service did not answer in ${formatDuration(timeoutMs)}. The call may still have taken effect.`,
      );
    } finally {
      clearTimeout(timer);
    }
  }

  /** Half-closes the stream, and cancels it unless the server ends it within `timeoutMs`. */
  close(timeoutMs: number): void {
    const timer = setTimeout(() => this.abortController.abort(), timeoutMs).unref();
    this.requests.end();
    void Promise.allSettled([this.responses.next()]).then(() => clearTimeout(timer));
  }
}

/** Makes the calls of one idempotent method on streams that it keeps open, as HTTP keep-alive does. */
export class StreamPool {
  private readonly idleStreams = new Set<CallStream>();

  constructor(
    private readonly openStream: OpenStream,
    private readonly timeoutMs: number,
  ) {}

  /**
   * Returns the response to `request`. Concurrent calls use separate streams.
   * @throws ArdaError `TIMED_OUT` after `timeoutMs`, or the error with which the server ends the stream.
   */
  async call(request: unknown): Promise<unknown> {
    const [idleStream] = this.idleStreams;
    if (idleStream) {
      try {
        return await this.callOn(idleStream, request);
      } catch (error) {
        // Its replica may have stopped while the stream was idle.
        if (!hasReason(error, 'UNAVAILABLE')) throw error;
      }
    }
    return this.callOn(this.createStream(), request);
  }

  private async callOn(stream: CallStream, request: unknown): Promise<unknown> {
    this.idleStreams.delete(stream);
    const response = await stream.call(request, this.timeoutMs);
    if (stream.isExpired) stream.close(this.timeoutMs);
    else this.idleStreams.add(stream);
    return response;
  }

  private createStream(): CallStream {
    const stream = new CallStream(this.openStream);
    setTimeout(() => {
      stream.isExpired = true;
      if (this.idleStreams.delete(stream)) stream.close(this.timeoutMs);
    }, MAX_STREAM_AGE_MS).unref();
    return stream;
  }
}
