import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync, renameSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { getHomePaths } from '@arda/home';
import { resolveInstalledPath } from '../installed-path';
import { getSupervisorProcess, createSupervisedCommand, type SupervisedProgram } from './supervisor';
import { getStableNodePath } from './node-path';

const MAX_LOG_BYTES = 10 * 1024 * 1024;

export interface BackgroundProcess {
  /** The spawned process. Its IPC channel closes when the program exits for the first time. */
  readonly child: ChildProcess;
  /** Returns the last 2,000 bytes that were logged since the process was spawned. */
  readLogTail(): string;
}

/** Returns `env` without the variables that hold a credential, and with an absolute ARDA_HOME. */
export function createBackgroundEnvironment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const { ARDA_INVITE, ARDA_TOKEN, ARDA_IDENTITY_TOKEN, ...inheritedVariables } = env;
  return { ...inheritedVariables, ARDA_HOME: env.ARDA_HOME && resolve(env.ARDA_HOME) };
}

interface BackgroundOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly logPath: string;
  /** Whether a supervisor restarts the program after each crash. */
  readonly isSupervised: boolean;
}

/** Starts the bundle `program` in a new session, and appends its output to `logPath`. */
export function startBackgroundProcess(
  [program, ...args]: readonly [SupervisedProgram, ...string[]],
  { env, logPath, isSupervised }: BackgroundOptions,
): BackgroundProcess {
  mkdirSync(dirname(logPath), { recursive: true, mode: 0o700 });
  if ((statSync(logPath, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES)
    renameSync(logPath, `${logPath}.old`);
  const logDescriptor = openSync(logPath, 'a', 0o600);
  const logOffset = fstatSync(logDescriptor).size;
  const command = [getStableNodePath(env), resolveInstalledPath(`dist/${program}.cjs`), ...args] as const;
  const [file, ...spawnArgs] = isSupervised
    ? createSupervisedCommand(getHomePaths(env), program, command)
    : command;
  const child = spawn(file, spawnArgs, {
    env: createBackgroundEnvironment(env),
    cwd: '/',
    detached: true,
    stdio: ['ignore', logDescriptor, logDescriptor, 'ipc'],
  });
  closeSync(logDescriptor);
  if (isSupervised) getSupervisorProcess(getHomePaths(env), program).recordPid(child.pid);
  return {
    child,
    readLogTail: () => readFileSync(logPath).subarray(logOffset).subarray(-2000).toString().trim(),
  };
}
