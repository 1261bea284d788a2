import type { Machine } from './machine';
import type { Turn } from './mock-model';
import { Terminal } from './terminal';

export const MODEL_NAME = 'mock-model';

/** The configuration for running one harness in tests. Excludes Arda's settings, which `ardactl setup` adds. */
export interface HarnessProfile {
  /** The harness's kind in the roster, and the name of its executable. */
  readonly kind: string;
  /** Configures the harness to use `modelUrl` and to skip its first-run dialogs. */
  configure(machine: Machine, modelUrl: string): void;
  /** Matches the screen once the harness accepts input. */
  readonly readyPattern: RegExp;
  readonly newConversation: {
    readonly command: string;
    /** Matches the screen after `command`, if the new conversation starts only with the next prompt. */
    readonly homeScreen?: RegExp;
  };
  /** True if the harness's shell commands cannot reach the daemon's socket. */
  readonly isSandboxed?: boolean;
  /** Reads the file at `path` as a model would, and returns the tool's result. */
  readFile(turn: Turn, path: string): Promise<string>;
  readonly approval: {
    /** Calls a tool that creates `file` after the user approves with Enter. */
    trigger(turn: Turn, file: string): Promise<unknown>;
    readonly screen: RegExp;
  };
}

export function installHarness(profile: HarnessProfile, machine: Machine, modelUrl: string): void {
  machine.install(profile.kind);
  profile.configure(machine, modelUrl);
}

/** Starts the harness, and waits until input is accepted. `command` may begin with NAME=VALUE assignments. */
export async function launchHarness(
  profile: HarnessProfile,
  machine: Machine,
  command: readonly string[] = [profile.kind],
): Promise<Terminal> {
  const terminal = await Terminal.open(machine, command);
  await terminal.waitForText(profile.readyPattern);
  return terminal;
}
