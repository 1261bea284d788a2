import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream, mkdtempSync, rmSync, statSync } from 'node:fs';
import { request, type IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { measureDuration } from '../measure';

/** Stores the body of a PUT in the file `argv[1]`, and serves that file to a GET. Exits when its stdin closes. */
const SERVER_PROGRAM = `
  const { createReadStream, createWriteStream } = require('node:fs');
  const server = require('node:http').createServer((request, response) => {
    if (request.method === 'GET') return createReadStream(process.argv[1]).pipe(response);
    request.pipe(createWriteStream(process.argv[1])).on('close', () => response.end());
  });
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
  process.stdin.resume().on('close', () => process.exit());`;

/** A plain HTTP upload and download through another process, from file to file, with no hash and no disk sync. */
export class HttpTransfer implements Disposable {
  private constructor(
    private readonly server: ChildProcessByStdio<Writable, Readable, null>,
    private readonly port: number,
    private readonly directory: string,
  ) {}

  static async start(): Promise<HttpTransfer> {
    const directory = mkdtempSync(join(tmpdir(), 'arda-http-'));
    const server = spawn(process.execPath, ['-e', SERVER_PROGRAM, join(directory, 'stored')], {
      env: {},
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const [portLine] = (await once(server.stdout, 'data')) as [Buffer];
    return new HttpTransfer(server, Number(portLine), directory);
  }

  /**
   * Returns the milliseconds for the upload of the file `path` and its download.
   * @throws Error if the downloaded file has another size.
   */
  async measureTransfer(path: string): Promise<number> {
    const downloadPath = join(this.directory, 'downloaded');
    const durationMs = await measureDuration(async () => {
      const upload = request({ host: '127.0.0.1', port: this.port, method: 'PUT' });
      const [[uploadResponse]] = await Promise.all([
        once(upload, 'response') as Promise<[IncomingMessage]>,
        pipeline(createReadStream(path), upload),
      ]);
      uploadResponse.resume();
      const [response] = (await once(request({ host: '127.0.0.1', port: this.port }).end(), 'response')) as [
        IncomingMessage,
      ];
      await pipeline(response, createWriteStream(downloadPath));
    });
    if (statSync(downloadPath).size !== statSync(path).size) throw new Error('The HTTP transfer lost bytes.');
    // Deleted before the kernel writes them back, which would slow the next run's disk syncs.
    for (const name of ['stored', 'downloaded']) rmSync(join(this.directory, name));
    return durationMs;
  }

  [Symbol.dispose](): void {
    this.server.kill();
    rmSync(this.directory, { recursive: true });
  }
}
