import { closeSync, constants, existsSync, fstatSync, openSync, realpathSync, statSync } from 'node:fs';
import { join, parse, relative, sep } from 'node:path';
import { ArdaError, quote } from '@arda/domain';
import { getHomePaths } from './paths';

/** The wording of the errors of `openPermittedFile` for one option. */
export interface FileOption {
  /** The subject of each error, such as "--file". */
  readonly name: string;
  /** The next step if the path rules forbid the file. */
  readonly adviceIfForbidden: string;
  /** The next step if the file cannot be opened. */
  readonly adviceIfUnreadable: string;
}

/** Returns whether `realPath` is under `directory` with no hidden component. Outside it, the first is "..". */
function isVisibleDescendant(directory: string, realPath: string): boolean {
  if (!existsSync(directory) || directory === parse(directory).root) return false;
  return relative(realpathSync(directory), realPath)
    .split(sep)
    .every((component) => !component.startsWith('.'));
}

/** Returns whether `realPath` is in an owner-only entry of `stateDirectory`, as tokens and messages are. */
function isPrivateArdaFile(realPath: string, stateDirectory: string): boolean {
  if (!isVisibleDescendant(stateDirectory, realPath)) return false;
  const [entry = ''] = relative(realpathSync(stateDirectory), realPath).split(sep);
  return (statSync(join(stateDirectory, entry)).mode & 0o077) === 0;
}

/** Returns why the path rules forbid reading `realPath`, or undefined if they permit it. */
function findRuleViolation(realPath: string, env: NodeJS.ProcessEnv): string | undefined {
  const { stateDirectory, attachmentsDirectory } = getHomePaths(env);
  const { tmpdir } = process.getBuiltinModule('node:os');
  if (!statSync(realPath).isFile()) return 'it is not a regular file';
  if (isVisibleDescendant(attachmentsDirectory, realPath)) return undefined;
  if (![process.cwd(), tmpdir()].some((directory) => isVisibleDescendant(directory, realPath)))
    return 'it is hidden, or not under the working or temporary directory';
  return isPrivateArdaFile(realPath, stateDirectory) ? "it is one of Arda's own files" : undefined;
}

/** Returns whether `realPath` still has no symbolic link, and names the regular file that `descriptor` has open. */
function isUnchanged(realPath: string, descriptor: number): boolean {
  const opened = fstatSync(descriptor);
  if (!opened.isFile() || realpathSync(realPath) !== realPath) return false;
  const { dev, ino } = statSync(realPath);
  return dev === opened.dev && ino === opened.ino;
}

/**
 * Opens `path` for reading, unless it may hold secrets: an allow-listed `arda`, and `arda mcp`, may run outside their
 * harness's sandbox.
 * @returns A file descriptor, which the caller must close.
 * @throws ArdaError FILE_REFUSED
 */
export function openPermittedFile(path: string, option: FileOption, env: NodeJS.ProcessEnv): number {
  let violation: string | undefined;
  try {
    const realPath = realpathSync(path);
    violation = findRuleViolation(realPath, env);
    if (violation === undefined) {
      // O_NONBLOCK covers a file that was replaced by a FIFO after the checks.
      const descriptor = openSync(realPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      if (isUnchanged(realPath, descriptor)) return descriptor;
      closeSync(descriptor);
      violation = 'it was replaced while it was being opened';
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'there is no such file' : `it cannot be opened (${code})`;
    const message = `${option.name} cannot read ${quote(path)}: ${cause}.\n${option.adviceIfUnreadable}`;
    throw new ArdaError('FILE_REFUSED', message);
  }
  const message = `${option.name} does not read ${quote(path)}: ${violation}.\n${option.adviceIfForbidden}`;
  throw new ArdaError('FILE_REFUSED', message);
}
