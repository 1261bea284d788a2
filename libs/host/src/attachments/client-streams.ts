import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { ATTACHMENT_STREAM_MARKER, type AttachmentStreamHeader } from '@arda/home';

/** A connection on which a client is about to write one attachment. */
export interface ClientStream {
  /** Paused. The client writes the content after it has received one byte. */
  readonly socket: Socket;
  readonly size: number;
}

function parseHeader(firstChunk: Buffer): Partial<AttachmentStreamHeader> {
  try {
    return { ...(JSON.parse(firstChunk.toString('utf8', 1)) as object) };
  } catch {
    return {};
  }
}

/** Returns whether `firstChunk` of a connection starts an attachment, and not JSON-RPC. */
export const isAttachmentStream = (firstChunk: Buffer): boolean =>
  firstChunk[0] === ATTACHMENT_STREAM_MARKER.charCodeAt(0);

/** Matches the connections that carry attachments with the verbs that requested them. */
export class ClientStreams {
  private readonly resolversByToken = new Map<string, (stream: ClientStream) => void>();

  /**
   * Calls `request` with a new token, and resolves to the connection that presents the token.
   * @throws The error of `request`, if that comes first.
   */
  async open(request: (token: string) => Promise<never>): Promise<ClientStream> {
    const token = randomUUID();
    try {
      return await new Promise((resolve, reject) => {
        this.resolversByToken.set(token, resolve);
        request(token).catch(reject);
      });
    } finally {
      this.resolversByToken.delete(token);
    }
  }

  /** Passes `socket` to the verb that `firstChunk` identifies, or closes it. */
  accept(socket: Socket, firstChunk: Buffer): void {
    const { token = '', size = -1 } = parseHeader(firstChunk);
    const resolve = this.resolversByToken.get(token);
    this.resolversByToken.delete(token);
    if (resolve && Number.isSafeInteger(size) && size >= 0) resolve({ socket, size });
    else socket.destroy();
  }
}
