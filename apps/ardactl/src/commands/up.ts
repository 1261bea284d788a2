import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { ArdaError } from '@arda/domain';
import { getHomePaths } from '@arda/home';
import { getMeshFiles, type MeshOptions } from '@arda/local-mesh';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { stopLocalMesh, startLocalMesh } from '../machine/local-mesh';
import { startConnectedDaemon } from '../machine/daemon-process';
import { createMachineReport } from '../machine/machine-report';
import { findRunningMesh } from '../machine/mesh-state';
import { waitForStopSignal } from '../machine/stop-signal';
import { printReport, printProgress } from '../terminal/report';

const NEXT_STEPS = `
Next:
  ardactl setup              connect Herdr and the harnesses on this machine
  ardactl dashboard          get a link that signs you in
  ardactl hosts invite NAME  add another machine
  ardactl autostart on       start the mesh whenever you log in
  ardactl demo               watch two scripted agents hand a task over`;

async function waitForMeshExit(mesh: ChildProcess, stopSignal: Promise<unknown>): Promise<void> {
  const { env } = process;
  mesh.ref();
  const exited = mesh.exitCode ?? mesh.signalCode ?? once(mesh, 'exit');
  await Promise.race([stopSignal, exited]);
  // Exit code 0 means that `ardactl down` stopped the mesh. Any running process then belongs to a later `up`.
  if (mesh.exitCode !== 0) await stopLocalMesh(env);
  await exited;
  if (mesh.exitCode === 0) return printProgress('The mesh has stopped.');
  throw new ArdaError(
    'INTERNAL',
    `The mesh ended unexpectedly. See ${getMeshFiles(getHomePaths(env)).log}, and run \`ardactl up\` again.`,
  );
}

interface UpOptions extends MeshOptions {
  readonly detach?: boolean;
  readonly identity?: string;
}

/** Sets ARDA_IDENTITY_FILE, which is then saved for later starts like any other setting. */
function applyIdentityOption(path: string): void {
  if (findRunningMesh(process.env))
    throw new ArdaError(
      'BAD_CONFIG',
      'The mesh runs already, and reads --identity only at its start. Run `ardactl down` first.',
    );
  process.env.ARDA_IDENTITY_FILE = resolve(path);
}

async function runUp(options: UpOptions, command: Command): Promise<void> {
  if (options.identity !== undefined) applyIdentityOption(options.identity);
  const mesh = await startLocalMesh(process.env, options);
  if (!mesh) printProgress('The mesh was up already.');
  const stopSignal = mesh && !options.detach ? waitForStopSignal() : undefined;
  await startConnectedDaemon(process.env);
  const report = await createMachineReport(process.env);
  const stopInstruction = `  ${(stopSignal ? 'Ctrl-C' : 'ardactl down').padEnd(27)}stop the mesh`;
  printReport(command, { ...report, text: [...report.text, NEXT_STEPS, stopInstruction] });
  if (mesh && stopSignal) await waitForMeshExit(mesh, stopSignal);
}

export function registerCommand(program: Command): void {
  defineCommand(program, 'up', {
    summary: 'Run a whole mesh on this machine, and enrol the machine in it.',
    details:
      'A later `up` has the same host name, addresses and data. Beyond loopback the mesh uses TLS, with a certificate authority of its own.',
    examples: [
      'ardactl up --detach',
      'ardactl up --detach --listen 0.0.0.0:7420 --advertise titan.example.com',
    ],
  })
    .option('-d, --detach', 'leave it running in the background, where it is restarted if it crashes')
    .option('--host <name>', "this machine's name in the mesh (default: its host name)")
    .option(
      '--listen <address>',
      'HOST:PORT; port 0 picks free ports, and https:// asks for TLS on loopback (default: 127.0.0.1:7420)',
    )
    .option('--advertise <address>', 'HOST[:PORT] at which other machines reach it')
    .option('--identity <file>', 'the issuers and claim rules of single sign-on and workload identity')
    .action(runUp);
}
