import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ATTACHMENTS_DIRECTORY_NAME, getHomePaths, type HomePaths } from '@arda/home';
import { resolveRepoPath } from './repo-path';

export interface EmptyEnvironment extends AsyncDisposable {
  /** HOME, ARDA_HOME, TMPDIR, LANG, PATH and the `extra` variables. Nothing is inherited. */
  readonly env: NodeJS.ProcessEnv;
  /** The temporary directory that contains the other paths. Deleted on disposal. */
  readonly directory: string;
  readonly home: string;
  /** First on PATH, with `node`, `arda` and `ardactl`. A test may add programs. */
  readonly bin: string;
  readonly paths: HomePaths;
}

// The script runs when its stdin closes, even if the test process is killed. Processes that `ardactl` detached are
// outside the test's process group, so they are stopped by command.
const CLEAN_UP = `read _
[ -d "$ARDA_HOME/mesh" ] && ardactl down
[ -S "$1" -o -f "$ARDA_HOME/daemon-keeper.json" ] && ardactl daemon stop
chmod -R u+w "$ARDA_HOME/${ATTACHMENTS_DIRECTORY_NAME}"
rm -rf "$0"`;

/** Creates an isolated environment with no installed or configured harness. */
export function createEmptyEnvironment(
  extra: NodeJS.ProcessEnv = {},
  parentDirectory = '/tmp',
): EmptyEnvironment {
  // Not under TMPDIR, which on macOS leaves too little room for the path of a socket.
  const directory = realpathSync(mkdtempSync(join(parentDirectory, 'arda-test-')));
  const [home, bin, temporary] = [join(directory, 'home'), join(directory, 'bin'), join(directory, 'tmp')];
  for (const path of [home, bin, temporary]) mkdirSync(path);
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['arda', 'ardactl']) symlinkSync(resolveRepoPath(`bin/${name}`), join(bin, name));

  const own = {
    HOME: home,
    ARDA_HOME: join(directory, 'arda'),
    TMPDIR: temporary,
    LANG: 'C.UTF-8',
    PATH: [bin, '/usr/bin', '/bin'].join(delimiter),
  };
  const env = { ...own, ...extra };
  const paths = getHomePaths(env);
  const cleaner = spawn('/bin/sh', ['-c', CLEAN_UP, directory, paths.daemonSocket], {
    env: { ...env, PATH: own.PATH },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const cleaned = once(cleaner, 'exit');
  return {
    env,
    directory,
    home,
    bin,
    paths,
    async [Symbol.asyncDispose]() {
      cleaner.stdin.destroy();
      await cleaned;
    },
  };
}
