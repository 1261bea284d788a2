import { constants } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';

/** The git repository and branch of a working directory. */
export interface GitCheckout {
  /** The remote as HOST/PATH, or else the name of the repository's directory. */
  readonly repository: string;
  /** The branch, or the abbreviated commit of a detached HEAD. */
  readonly branch: string;
}

const MAX_FILE_BYTES = 256 * 1024;
const ABBREVIATED_COMMIT_DIGITS = 12;

/** Returns the text of `path`, or "" unless it is a readable regular file of at most `MAX_FILE_BYTES`. */
async function readSmallFile(path: string): Promise<string> {
  // O_NONBLOCK keeps a FIFO from blocking a thread.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined);
  try {
    const stats = await file?.stat();
    return file && stats?.isFile() && stats.size <= MAX_FILE_BYTES ? await file.readFile('utf8') : '';
  } finally {
    await file?.close();
  }
}

/** Returns the git directory of the work tree that contains `directory`. */
async function findGitDirectory(directory: string): Promise<string | undefined> {
  const path = join(directory, '.git');
  const stats = await stat(path).catch(() => undefined);
  if (!stats) return dirname(directory) === directory ? undefined : findGitDirectory(dirname(directory));
  if (stats.isDirectory()) return path;
  // In a linked worktree or a submodule, `.git` is a file.
  const target = /^gitdir: (.+)/.exec(await readSmallFile(path))?.[1];
  return target && resolve(directory, target);
}

/** Returns the URL of the remote "origin" in the git `config`, or else that of its first remote. */
function findRemoteUrl(config: string): string {
  const remotes = config.split(/^[ \t]*(?=\[)/m).flatMap((section) => {
    const name = /^\[remote "(.*?)"\]/i.exec(section)?.[1];
    const url = /(?:^|\])[ \t]*url[ \t]*=(.*)/im.exec(section)?.[1];
    return name !== undefined && url ? { name, url: url.replaceAll('"', '').trim() } : [];
  });
  return (remotes.find(({ name }) => name === 'origin') ?? remotes[0])?.url ?? '';
}

/** Returns `url` as HOST/PATH with no user, password or query, or "" if they cannot be removed with certainty. */
export function toRepositoryName(url: string): string {
  // A password may contain any character, so everything up to the last "@" is dropped.
  const userEndIndex = url.lastIndexOf('@');
  if (/^[\w+.-]+::/.test(url) || /[?#;]/.test(url.slice(0, userEndIndex + 1))) return '';
  const [, scheme, location = ''] = /^(\w[\w+.-]*:\/\/)?([^?#;\s]*)/.exec(url.slice(userEndIndex + 1)) ?? [];
  const isScpSyntax = !scheme && !url.includes('://');
  return (isScpSyntax ? location.replace(/:\/?/, '/') : location).replace(/(\/?\.git)?\/*$/, '');
}

/** Reads the checkout that contains `directory` from git's files. Returns undefined outside a work tree. */
export async function readGitCheckout(directory: string): Promise<GitCheckout | undefined> {
  const gitDirectory = isAbsolute(directory) ? await findGitDirectory(directory) : undefined;
  const head = gitDirectory && (await readSmallFile(join(gitDirectory, 'HEAD')));
  if (!gitDirectory || !head) return undefined;
  const commonDirectory = resolve(
    gitDirectory,
    (await readSmallFile(join(gitDirectory, 'commondir'))).trim(),
  );
  const url = findRemoteUrl(await readSmallFile(join(commonDirectory, 'config')));
  // A repository in the reftable format has the placeholder ".invalid".
  const branch = /^ref: refs\/heads\/([^.\s]\S*)/.exec(head)?.[1];
  return {
    repository: toRepositoryName(url) || basename(commonDirectory.replace(/\/?\.git$/, '')),
    branch: branch ?? /^[0-9a-f]{40}/.exec(head)?.[0].slice(0, ABBREVIATED_COMMIT_DIGITS) ?? '',
  };
}
