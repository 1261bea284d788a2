import { createReadStream } from 'node:fs';
import { ArdaError, LIMITS, quote } from '@arda/domain';
import { openPermittedFile, type FileOption } from './permitted-file';

const FILE_OPTION: FileOption = {
  name: '--file',
  adviceIfForbidden: 'To send it anyway, pass it on standard input with --file -.',
  adviceIfUnreadable: 'Check the path, or give the text after -- instead.',
};

/**
 * Returns the exact text of the file `path`, or of standard input if `path` is "-".
 * @throws ArdaError FILE_REFUSED, INVALID_BODY if it is not UTF-8, or BODY_TOO_LARGE at `LIMITS.bodyBytes`.
 */
export async function readText(path: string, env: NodeJS.ProcessEnv): Promise<string> {
  const source = path === '-' ? 'Standard input' : quote(path);
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of (path === '-'
    ? process.stdin
    : createReadStream('', { fd: openPermittedFile(path, FILE_OPTION, env) })) as AsyncIterable<Buffer>) {
    byteCount += chunk.length;
    if (byteCount > LIMITS.bodyBytes) {
      throw new ArdaError(
        'BODY_TOO_LARGE',
        `${source} is over the limit of 1 MiB. Send it with --attach instead.`,
      );
    }
    chunks.push(chunk);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new ArdaError('INVALID_BODY', `${source} is not UTF-8 text. Send it with --attach instead.`);
  }
}
