/**
 * The transfer of attachments from a client to the daemon.
 *
 * The daemon never opens a path that a client names, because it may read more than a sandboxed client may. During a
 * sending verb it calls the client's "streamAttachment" for each file. The client then opens another connection to
 * the daemon's socket, writes an `AttachmentStreamHeader`, waits for one byte, and writes the file's bytes.
 */
import { closeSync, fstatSync, readSync } from 'node:fs';
import { createConnection, type Socket } from 'node:net';
import { ArdaError, LIMITS, quote } from '@arda/domain';
import { getHomePaths } from '../paths';
import { openPermittedFile, type FileOption } from '../permitted-file';
import type { ClientMethods } from './client';

/** The first byte of a connection that carries an attachment. No JSON text starts with it. */
export const ATTACHMENT_STREAM_MARKER = '\0';

/** The params of "streamAttachment". */
export interface StreamAttachmentRequest {
  /** The index in the verb's `attach`. */
  readonly index: number;
  /** Identifies the file's connection to the daemon. */
  readonly token: string;
}

/** Follows `ATTACHMENT_STREAM_MARKER`, as JSON. */
export interface AttachmentStreamHeader {
  readonly token: string;
  readonly size: number;
}

export const ATTACH_OPTION: FileOption = {
  name: '--attach',
  adviceIfForbidden:
    'If the file may be shared, copy it into the working directory, under a name that is not hidden.',
  adviceIfUnreadable: 'Check the path.',
};

const writeToSocket = (socket: Socket, data: Buffer | string): Promise<void> =>
  new Promise((resolve, reject) => socket.write(data, (error) => (error ? reject(error) : resolve())));

async function streamFile(
  path: string,
  token: string,
  option: FileOption,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const descriptor = openPermittedFile(path, option, env);
  const socket = createConnection(getHomePaths(env).daemonSocket);
  try {
    const { size } = fstatSync(descriptor);
    await new Promise((resolve, reject) => {
      socket.once('data', resolve).on('error', reject);
      socket.once('close', () => reject(new ArdaError('UNAVAILABLE', 'The daemon closed the connection.')));
      socket.write(
        ATTACHMENT_STREAM_MARKER + JSON.stringify({ token, size } satisfies AttachmentStreamHeader),
      );
    });
    const buffer = Buffer.allocUnsafe(Math.min(size, LIMITS.transferChunkBytes));
    for (let position = 0; position < size;) {
      const byteCount = readSync(descriptor, buffer, 0, Math.min(buffer.length, size - position), position);
      if (byteCount === 0) {
        const message = `${quote(path)} shrank from ${size} to ${position} bytes while it was read. Nothing was sent.`;
        throw new ArdaError('FILE_REFUSED', message);
      }
      await writeToSocket(socket, buffer.subarray(0, byteCount));
      position += byteCount;
    }
  } finally {
    socket.destroySoon();
    closeSync(descriptor);
  }
}

/** Returns the client method with which the daemon reads the files at `paths`, under the path rules. */
export function createAttachmentMethods(
  paths: readonly string[] | undefined,
  env: NodeJS.ProcessEnv,
  option = ATTACH_OPTION,
): ClientMethods {
  return {
    streamAttachment(params) {
      const { index, token } = params as StreamAttachmentRequest;
      return streamFile(paths?.[index] ?? '', token, option, env);
    },
  };
}
