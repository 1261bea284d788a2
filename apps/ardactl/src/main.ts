import { ArdaError, getErrorMessage } from '@arda/domain';
import { readProcessArguments } from '@arda/home';
import { CommanderError, type Command } from 'commander';
import { formatUsageError } from './usage-error';
import { createProgram } from './program';
import { printProgress, toJsonLine, isJsonRequested } from './terminal/report';
import { rewriteAdviceForOperator } from './terminal/error-text';
import { getCommandPath, listCommandTree } from './define-command';
import { getSavedEnvironmentFile } from './machine/saved-environment';
import { prepareCommand } from './prepare-command';

const args = readProcessArguments();
/** The variables that come from the saved environment, and not from the caller's. */
let savedVariableNames: readonly string[] = [];

/** Appends the origin of each saved variable that `message` names. */
function appendVariableOrigins(message: string): string {
  const origins = savedVariableNames
    .filter((name) => message.includes(name))
    .map(
      (name) =>
        `${name} is saved in ${getSavedEnvironmentFile(process.env).path}. To delete it, run the command with \`${name}=\` in front.`,
    );
  return [message, ...origins].join('\n');
}

async function toArdaError(error: unknown): Promise<ArdaError> {
  if (error instanceof ArdaError) {
    const message = appendVariableOrigins(rewriteAdviceForOperator(error.message));
    // The SDK's transient errors contain no advice.
    const lacksNextStep = error.transient && !/\n|`ardactl |Check /.test(message);
    return new ArdaError(
      error.reason,
      lacksNextStep ? `${message}\nCheck that the mesh is up, and try again.` : message,
      error,
    );
  }
  if (error instanceof CommanderError)
    return new ArdaError('USAGE', formatUsageError(await createProgram(), args, error));
  return new ArdaError(
    'INTERNAL',
    `${getErrorMessage(error)}\nRun \`ardactl doctor\` to check this machine.`,
  );
}

async function reportFailure(program: Command, error: unknown): Promise<void> {
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const { reason, message, choices } = await toArdaError(error);
  process.exitCode = reason === 'USAGE' ? 2 : 1;
  if (isJsonRequested(program)) process.stdout.write(toJsonLine({ error: { reason, message, choices } }));
  else printProgress(`error: ${message}`);
}

// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit());
void createProgram(args.find((word) => word !== '--json')).then(async (program) => {
  // Each hook runs after the command's own argument checks.
  for (const command of listCommandTree(program).filter(({ commands }) => commands.length === 0))
    command.hook('preAction', () => void (savedVariableNames = prepareCommand(getCommandPath(command))));
  await program.parseAsync(args, { from: 'user' }).catch((error: unknown) => reportFailure(program, error));
  // gRPC keeps reconnecting to an unreachable mesh, which would keep the process alive.
  if (process.exitCode) process.stderr.write('', () => process.stdout.write('', () => process.exit()));
});
