import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

/** The paths of one Arda home. The first writer creates each directory with mode 0700. */
export interface HomePaths {
  readonly configDirectory: string;
  readonly stateDirectory: string;
  /** The user-edited settings file. */
  readonly configFile: string;
  /** The mesh's address, its CA and this host's token. */
  readonly enrolmentFile: string;
  readonly daemonSocket: string;
  /** The lock that a running daemon holds, from which other processes determine its liveness. */
  readonly daemonLock: string;
  readonly daemonStore: string;
  readonly daemonLog: string;
  /** The files of received messages, which agents may read. A real path, since harnesses match rules against that. */
  readonly attachmentsDirectory: string;
  /** The daemon's private files: the spool's attachments and unfinished downloads. */
  readonly transfersDirectory: string;
  /** Holds the fatal connection error of the last daemon. Deleted when a daemon starts. */
  readonly fatalErrorFile: string;
}

/** Distinctive, so that setup recognizes another installation's directory in a harness's settings. */
export const ATTACHMENTS_DIRECTORY_NAME = 'arda-attachments';

// sun_path holds 104 bytes on macOS and 108 on Linux, and Node silently truncates a longer path.
const MAX_SOCKET_PATH_BYTES = 100;

/** Returns `path` with the symbolic links resolved in its longest prefix that exists and is accessible. */
export function resolveRealPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(resolveRealPath(dirname(path)), basename(path));
  }
}

/**
 * Returns the path of the socket `name`: in `stateDirectory`, or under /tmp if that path is too long.
 * Symbolic links are resolved, so that every spelling of `stateDirectory` gives the same socket.
 * XDG_RUNTIME_DIR is not used, because some harnesses do not pass it to child processes. The listener must
 * check that the current user owns the parent directory.
 */
export function getSocketPath(stateDirectory: string, name: string): string {
  const realDirectory = resolveRealPath(stateDirectory);
  const defaultPath = join(realDirectory, name);
  if (Buffer.byteLength(defaultPath) <= MAX_SOCKET_PATH_BYTES) return defaultPath;
  // Loaded lazily, because node:crypto adds several milliseconds to the startup of `arda`.
  const digest = process
    .getBuiltinModule('node:crypto')
    .createHash('sha256')
    .update(realDirectory)
    .digest('hex');
  return join('/tmp', `arda-${process.getuid?.() ?? 0}-${digest.slice(0, 16)}`, name);
}

/** Returns the paths that `ARDA_HOME`, or else the XDG variables and `HOME`, select in `env`. */
export function getHomePaths(env: NodeJS.ProcessEnv): HomePaths {
  const getHomeDirectory = (): string => env.HOME || process.getBuiltinModule('node:os').homedir();
  const resolveDirectory = (xdgDirectory: string | undefined, defaultSubdirectory: string): string =>
    env.ARDA_HOME
      ? resolve(env.ARDA_HOME)
      : join(xdgDirectory || join(getHomeDirectory(), defaultSubdirectory), 'arda');
  const configDirectory = resolveDirectory(env.XDG_CONFIG_HOME, '.config');
  const stateDirectory = resolveDirectory(env.XDG_STATE_HOME, '.local/state');
  return {
    configDirectory,
    stateDirectory,
    configFile: join(configDirectory, 'config.toml'),
    enrolmentFile: join(stateDirectory, 'enrolment.json'),
    daemonSocket: getSocketPath(stateDirectory, 'daemon.sock'),
    daemonLock: join(stateDirectory, 'daemon.lock'),
    daemonStore: join(stateDirectory, 'daemon.db'),
    daemonLog: join(stateDirectory, 'daemon.log'),
    get attachmentsDirectory() {
      return join(resolveRealPath(stateDirectory), ATTACHMENTS_DIRECTORY_NAME);
    },
    transfersDirectory: join(stateDirectory, 'transfers'),
    fatalErrorFile: join(stateDirectory, 'dismissal.txt'),
  };
}
