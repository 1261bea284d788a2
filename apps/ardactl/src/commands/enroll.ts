import { ArdaError } from '@arda/domain';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { startConnectedDaemon } from '../machine/daemon-process';
import {
  addIdentityEnrolmentOptions,
  joinMeshAsWorkload,
  joinMeshBySso,
  type IdentityEnrolmentOptions,
} from '../machine/identity-enrolment';
import { createMachineReport } from '../machine/machine-report';
import { joinMesh } from '../machine/membership';
import { addSsoOptions, type SsoOptions } from '../operator/device-sign-in';
import { getWorkloadIdentity } from '../operator/identity-token';
import { createReportAction, type CommandReport } from '../terminal/report';

interface EnrollOptions extends IdentityEnrolmentOptions, SsoOptions {
  readonly daemon: boolean;
}

async function joinWithCredential(argument: string, options: EnrollOptions): Promise<unknown> {
  const { env } = process;
  if (options.sso) return joinMeshBySso(env, argument, options);
  const [invite, workload] = [argument || env.ARDA_INVITE, getWorkloadIdentity(env)];
  if (!invite && workload) return joinMeshAsWorkload(env, workload, options);
  if (!invite)
    throw new ArdaError(
      'USAGE',
      "Give the invite that `ardactl hosts invite NAME` printed on the mesh's machine, or --sso and the mesh's address.",
    );
  if (options.host ?? options.caFile ?? options.caFingerprint)
    throw new ArdaError(
      'USAGE',
      'An invite names its host and its CA, so omit --host, --ca-file and --ca-fingerprint.',
    );
  return joinMesh(env, invite);
}

async function enrollHost(inviteParts: string[], options: EnrollOptions): Promise<CommandReport> {
  const { daemon } = options;
  // A chat program may insert line breaks, at which the shell splits the invite into several arguments.
  await joinWithCredential(inviteParts.join(''), options);
  if (daemon) await startConnectedDaemon(process.env);
  const { json, text, exitCode } = await createMachineReport(process.env);
  const nextStep = '\nNext, `ardactl setup` connects Herdr and the harnesses on this machine.';
  return { json, text: [...text, nextStep], exitCode: daemon ? exitCode : 0 };
}

export function registerCommand(program: Command): void {
  const command = defineCommand(program, 'enroll [invite...]', {
    summary: 'Join this machine to a mesh, and start its daemon.',
    details:
      "The invite may also be given in ARDA_INVITE. With --sso, give the mesh's address instead; repeat it to renew a lapsed host. A pod or a CI job sets ARDA_ADDRESS and ARDA_IDENTITY_TOKEN_FILE.",
    examples: ['ardactl enroll INVITE', 'ardactl enroll --sso https://arda.example.com'],
  });
  addIdentityEnrolmentOptions(addSsoOptions(command))
    .option('--no-daemon', 'leave the daemon for `ardactl daemon` or a service manager to start')
    .action(createReportAction(enrollHost));
}
