import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { ObservedStatus } from '../adapter';
import { parseRecord } from '../native/conversation-log';

const registryEntrySchema = z.object({
  sessionId: z.string().regex(/^[\w-]+$/),
  cwd: z.string(),
  /** "sdk-cli" for `claude -p`. */
  entrypoint: z.string().nullish(),
  status: z.string().nullish(),
  waitingFor: z.string().nullish(),
  messagingSocketPath: z.string().nullish(),
  name: z.string().nullish(),
  nameSource: z.string().nullish(),
});

/** Claude Code's record of one running process. Unlike an environment variable, the record is updated by /clear. */
export type RegistryEntry = z.infer<typeof registryEntrySchema>;

/** "shell" means idle with a background command running. */
const STATUSES: Readonly<Record<string, ObservedStatus>> = {
  idle: 'idle',
  shell: 'idle',
  busy: 'working',
  waiting: 'blocked',
};

export function getSessionStatus(entry: RegistryEntry | undefined): ObservedStatus {
  return STATUSES[entry?.status ?? ''] ?? 'unknown';
}

/** Returns the registry entry of process `pid`, or undefined if the file is missing or partly written. */
export async function readRegistry(directory: string, pid: number): Promise<RegistryEntry | undefined> {
  return parseRecord(
    await readFile(join(directory, 'sessions', `${pid}.json`), 'utf8').catch(() => ''),
    registryEntrySchema,
  );
}
