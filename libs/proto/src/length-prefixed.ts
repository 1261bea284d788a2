import { ArdaError } from '@arda/domain';

const PREFIX_BYTES = 4;
/** Far above the largest row in Redis. It keeps a corrupt length from exhausting memory. */
const MAX_FRAME_BYTES = 64 * 1024 * 1024;

/** Returns `frame` after its length, as 4 big-endian bytes. */
export function addLengthPrefix(frame: Uint8Array): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(frame.length);
  return Buffer.concat([prefix, frame]);
}

/**
 * Yields the frames that {@link addLengthPrefix} wrote, however they are split into `chunks`.
 * @throws ArdaError `INVALID_ARGUMENT` if a length is above `MAX_FRAME_BYTES`, or `chunks` ends inside a frame.
 */
export async function* readLengthPrefixed(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [pending, pendingBytes, neededBytes] = [[] as Buffer[], 0, PREFIX_BYTES];
  for await (const chunk of chunks) {
    pending.push(chunk);
    if ((pendingBytes += chunk.length) < neededBytes) continue;
    let buffer = Buffer.concat(pending);
    for (;;) {
      neededBytes = PREFIX_BYTES + (buffer.length < PREFIX_BYTES ? 0 : buffer.readUInt32BE());
      if (neededBytes > MAX_FRAME_BYTES)
        throw new ArdaError('INVALID_ARGUMENT', `A record's length, ${neededBytes} bytes, is too large.`);
      if (buffer.length < neededBytes) break;
      yield buffer.subarray(PREFIX_BYTES, neededBytes);
      buffer = buffer.subarray(neededBytes);
    }
    [pending, pendingBytes] = [[buffer], buffer.length];
  }
  if (pendingBytes > 0) throw new ArdaError('INVALID_ARGUMENT', 'The data end inside a record.');
}
