import { homedir } from 'node:os';
import { findOwnershipError, getHomePaths } from '@arda/home';
import { applySavedEnvironment } from './machine/saved-environment';
import { printProgress } from './terminal/report';

const STATELESS_COMMAND_PATTERN = /^ardactl (serve|completion)$/;
const HOME_WRITING_COMMAND_PATTERN = /^ardactl (setup|autostart)$/;
const STATE_WRITING_COMMAND_PATTERN =
  /^ardactl (up|demo|get-redis|enroll|trust|leave|login|dashboard|daemon (run|start|restart))$/;

/**
 * Prints a warning if this machine's files belong to another user.
 * @throws ArdaError `BAD_CONFIG` instead if `commandPath` creates files, which that user could not use.
 */
function checkOwnership(commandPath: string): void {
  const { stateDirectory, enrolmentFile, daemonStore, daemonLog } = getHomePaths(process.env);
  const writesHome = HOME_WRITING_COMMAND_PATTERN.test(commandPath);
  const error = findOwnershipError([
    ...(writesHome ? [homedir()] : []),
    ...[stateDirectory, enrolmentFile, daemonStore, daemonLog],
  ]);
  if (!error) return;
  if (writesHome || STATE_WRITING_COMMAND_PATTERN.test(commandPath)) throw error;
  printProgress(`warning: ${error.message}`);
}

/**
 * Checks file ownership, and applies the saved variables to `process.env`.
 * @param commandPath The command that is about to run, such as "ardactl daemon start".
 * @returns The names of the applied variables.
 */
export function prepareCommand(commandPath: string): string[] {
  if (STATELESS_COMMAND_PATTERN.test(commandPath)) return [];
  checkOwnership(commandPath);
  // The program of `ardactl run` inherits the environment, and must not receive a proxy's password.
  if (commandPath === 'ardactl run') return [];
  return applySavedEnvironment(process.env);
}
