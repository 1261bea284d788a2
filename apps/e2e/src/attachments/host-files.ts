import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JsonOutput, TestHost } from '@arda/testing';

/** Writes `content` to the file `name` in the working directory of the agents of `host`, and returns `content`. */
export function writeHomeFile<Content extends Buffer | string>(
  host: TestHost,
  name: string,
  content: Content,
): Content {
  writeFileSync(join(host.home, name), content);
  return content;
}

/** Returns the paths of the regular files under `directory`, which may not exist. */
export function listFiles(directory: string): string[] {
  const entries = existsSync(directory)
    ? readdirSync(directory, { recursive: true, withFileTypes: true })
    : [];
  return entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
}

/** Returns the paths of the copies that the spool of `host` has. */
export const listSpooledFiles = (host: TestHost): string[] =>
  listFiles(join(host.paths.transfersDirectory, 'outgoing'));

/** Returns the paths of all files of message `id` on `host`, finished or not. */
export const listReceivedFiles = ({ paths }: TestHost, id: string): string[] =>
  [paths.attachmentsDirectory, paths.transfersDirectory]
    .flatMap(listFiles)
    .filter((path) => path.includes(id));

/** Returns whether the attachments of the JSON `message` are files with exactly the `contents`. */
export function hasContents(message: JsonOutput, ...contents: (Buffer | string)[]): boolean {
  const files = (message.attachments as { path: string }[]).map(({ path }) => readFileSync(path));
  return (
    files.length === contents.length &&
    contents.every((content, index) => files[index]?.equals(Buffer.from(content)))
  );
}
