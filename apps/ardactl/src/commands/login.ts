import { ArdaError, TOKEN_SECRET, generateTokenSecret } from '@arda/domain';
import { roster, getEnumName } from '@arda/proto';
import { connect, parseEndpoint } from '@arda/sdk';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { getLoginFile } from '../operator/access';
import { addSsoOptions, signInByDevice, type SsoOptions } from '../operator/device-sign-in';
import { addCaOptions, resolveTrustedCa, rethrowWithCaAdvice, type CaOptions } from '../operator/mesh-ca';
import { promptForSecret } from '../terminal/prompts';
import { createReportAction, printIfMeshIsSlow, type CommandReport } from '../terminal/report';

interface LoginOptions extends CaOptions, SsoOptions {
  readonly dashboard?: string;
}

async function readToken(): Promise<string> {
  const token = (process.env.ARDA_TOKEN || (await promptForSecret('Token: '))).trim();
  if (TOKEN_SECRET.test(token)) return token;
  throw new ArdaError(
    'UNAUTHENTICATED',
    `The token is incomplete or malformed (${token.length} characters). A token starts with "arda_", and \`ardactl tokens create\` on the mesh creates one.`,
  );
}

async function logIn(address: string, options: LoginOptions): Promise<CommandReport> {
  parseEndpoint(address);
  using progress = printIfMeshIsSlow(address);
  const { sso: isSso, issuer } = options;
  const ca = await resolveTrustedCa(address, options);
  const token = isSso ? generateTokenSecret() : await readToken();
  if (isSso) {
    progress[Symbol.dispose]();
    await signInByDevice({ address, ca }, { token, issuer });
  }
  using mesh = connect({ address, token, ca });
  const { token: caller = roster.Token.create() } = await mesh.roster
    .getCaller({})
    .catch(rethrowWithCaAdvice);
  getLoginFile(process.env).write({ address, token, ca, dashboardUrl: options.dashboard, isSso });
  const scopes = caller.scopes.map((scope) => getEnumName(roster.Scope, scope));
  return {
    json: { address, name: caller.name, owner: caller.owner, scopes },
    text: `Logged in to ${address} as ${caller.name} (${scopes.join(', ')}). Commands operate that mesh until \`ardactl logout\`.`,
  };
}

export function registerCommand(program: Command): void {
  const command = defineCommand(program, 'login <address>', {
    summary: 'Operate a mesh elsewhere, with a token or by single sign-on.',
    details:
      'The token is asked for, or read from ARDA_TOKEN or standard input, so that it shows in no list of processes.',
    examples: [
      'ardactl login titan.example.com:7420 --ca-fingerprint FINGERPRINT',
      'ardactl login https://arda.example.com < token.txt',
      'ardactl login --sso https://arda.example.com',
    ],
  });
  addCaOptions(addSsoOptions(command))
    .option('--dashboard <url>', "the mesh's console, for `ardactl dashboard`")
    .action(createReportAction(logIn));
}
