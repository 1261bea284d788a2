import { existsSync } from 'node:fs';
import { ArdaError, hasReason } from '@arda/domain';
import { connect } from '@arda/sdk';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { getLoginFile, type MeshCredentials } from '../operator/access';
import { createReportAction, printIfMeshIsSlow, type CommandReport } from '../terminal/report';

/** Returns the stored login, or undefined if the file is missing or cannot be parsed. */
function readLoginIfValid(): MeshCredentials | undefined {
  try {
    return getLoginFile(process.env).read();
  } catch (error) {
    if (hasReason(error, 'BAD_CONFIG', 'NEWER_FORMAT')) return undefined;
    throw error;
  }
}

/** Ends the single sign-on session of `login` in the mesh, and returns the sentence that reports the result. */
async function endSession({ address, ca, token }: MeshCredentials): Promise<string> {
  using mesh = connect({ address, ca });
  using _progress = printIfMeshIsSlow(address);
  return await mesh.roster.signOut({ token }).then(
    () => 'The session has ended.',
    (error: unknown) => {
      if (!(error instanceof ArdaError)) throw error;
      return `Its secret is deleted, but the mesh did not end the session (${error.reason}).`;
    },
  );
}

async function logOut(): Promise<CommandReport> {
  const loginFile = getLoginFile(process.env);
  const [wasLoggedIn, login] = [existsSync(loginFile.path), readLoginIfValid()];
  loginFile.remove();
  const outcome = login?.isSso ? await endSession(login) : 'The token itself works until it is revoked.';
  return {
    json: { logged_in: false },
    text: wasLoggedIn ? `Logged out. ${outcome}` : 'You were not logged in.',
  };
}

export function registerCommand(program: Command): void {
  defineCommand(program, 'logout', {
    summary: 'Forget the token of `ardactl login`.',
    details: 'A session from single sign-on also ends in the mesh.',
    examples: ['ardactl logout'],
  }).action(createReportAction(logOut));
}
