import { SECOND, toSafeText } from '@arda/domain';
import type { Command } from 'commander';
import { renderTable, type TerminalCapabilities, type Table } from './table';

/** Lines and tables of output. `printReport` escapes their control characters. */
export type OutputBlocks = readonly (string | Table | undefined)[];

/** A command's result, as JSON for `--json` and as text otherwise. */
export interface CommandReport {
  readonly json: object;
  readonly text: string | OutputBlocks;
  readonly exitCode?: number;
}

function getTerminalCapabilities({ stdout, env }: NodeJS.Process): TerminalCapabilities {
  return {
    columns: Number(env.COLUMNS) || stdout.columns || Infinity,
    colour: stdout.isTTY && stdout.hasColors() && !env.NO_COLOR,
  };
}

export function isJsonRequested(command: Command): boolean {
  return command.optsWithGlobals<{ json?: boolean }>().json === true;
}

/** Serializes `value` on one line, and escapes the control characters that `JSON.stringify` leaves. */
export function toJsonLine(value: object): string {
  const escapeCharacter = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const json = JSON.stringify(value, (_key, field: unknown) => field ?? null);
  return `${json.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escapeCharacter)}\n`;
}

/** Returns the text of each of `blocks`, with its control characters escaped. */
function renderBlocks(blocks: OutputBlocks, terminal = getTerminalCapabilities(process)): string[] {
  return blocks
    .filter((block) => block !== undefined)
    .map((block) => (typeof block === 'string' ? toSafeText(block) : renderTable(block, terminal)));
}

export function printReport(command: Command, { json, text, exitCode }: CommandReport): void {
  if (exitCode !== undefined) process.exitCode = exitCode;
  if (isJsonRequested(command)) {
    process.stdout.write(toJsonLine(json));
    return;
  }
  for (const block of renderBlocks(typeof text === 'string' ? [text] : text))
    process.stdout.write(`${block}\n`);
}

/** Writes `progress` to standard error, so that standard output contains only the result. */
export function printProgress(progress: string): void {
  process.stderr.write(`${toSafeText(progress)}\n`);
}

/** Writes `blocks` to standard error, as the context of a question. */
export function printProgressBlocks(blocks: OutputBlocks): void {
  for (const block of renderBlocks(blocks, { ...getTerminalCapabilities(process), colour: false }))
    printProgress(block);
}

const printedSlowMessages = new Set<string>();

/** Prints `progress` on a terminal, once per process, unless the result is disposed within two seconds. */
export function printProgressIfSlow(progress: string): Disposable {
  return setTimeout(() => {
    // `isRaw` is true while a prompt waits for input.
    if (!process.stderr.isTTY || process.stdin.isRaw || printedSlowMessages.has(progress)) return;
    printedSlowMessages.add(progress);
    printProgress(progress);
  }, 2 * SECOND).unref();
}

export function printIfMeshIsSlow(address: string): Disposable {
  return printProgressIfSlow(`Waiting for the mesh at ${address} to answer.`);
}

/** Creates a Commander action that prints the report returned by `action`. */
export function createReportAction<Arguments extends unknown[]>(
  action: (...args: Arguments) => CommandReport | Promise<CommandReport>,
): (this: Command, ...args: Arguments) => Promise<void> {
  return async function (...args) {
    printReport(this, await action(...args));
  };
}
