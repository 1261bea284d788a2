import { generateTokenSecret } from '@arda/domain';
import type { Connection } from '@arda/sdk';
import type { TestMachine } from '../test-machine';
import type { ProcessResult } from '../test-process';
import type { TestProvider } from './test-provider';

/** Starts the code flow at `mesh`, logs `account` in, and returns the request that finishes it with a new secret. */
export async function authorizeAtProvider(
  mesh: Connection,
  provider: TestProvider,
  account: string,
  issuer = '',
): Promise<{ flow: string; callbackQuery: string; token: string }> {
  const { flow, url } = await mesh.roster.startSignIn({ issuer, redirectUri: provider.redirectUri });
  return { flow, callbackQuery: await provider.logIn(url, account), token: generateTokenSecret() };
}

/** Runs `ardactl` with `args` on `machine`, and passes the page of its device flow to `approve`. */
export async function runDeviceFlow(
  machine: TestMachine,
  args: readonly string[],
  approve: (url: string) => Promise<unknown>,
): Promise<ProcessResult> {
  const command = machine.spawn(['ardactl', ...args]);
  const [, url = ''] = (await command.waitUntil(
    () => /confirm the code .*\n +(\S+)\n/.exec(command.stderr) ?? false,
  )) as RegExpExecArray;
  await approve(url);
  return command.finished;
}
