import { ArdaError, hasReason } from '@arda/domain';
import { readProcessArguments, readText } from '@arda/home';
import {
  EXIT,
  checkInput,
  getVerb,
  isOption,
  parseCommandLine,
  formatUsage,
  toOptionName,
  type AnyInput,
  type CommandLine,
  type VerbReply,
} from '@arda/verbs';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { isJsonRequested, printProgress, printReport } from '../terminal/report';
import { INBOX_HANDLERS } from '../tool/inbox';
import { SEND_HANDLERS } from '../tool/send';
import { runAsTool, type ToolHandlers, type ToolSession } from '../tool/tool-session';
import { WAIT_HANDLERS } from '../tool/wait';

const DESCRIBE_HANDLERS: ToolHandlers<'describe'> = {
  async describe({ client, address }, input) {
    if (input.model === 'auto')
      throw new ArdaError(
        'MODEL_UNKNOWN',
        'A tool has no conversation log for --model auto. Give the model by name.',
      );
    const description = await client.describe(input);
    const lines = Object.entries({ ...description }).flatMap(([field, text]) =>
      text ? `${field}: ${text}\n` : [],
    );
    return {
      exit: EXIT.accepted,
      text: `You are ${address}.\n${lines.join('')}`,
      json: { address, ...description },
    };
  },
};

const HANDLERS = { ...SEND_HANDLERS, ...WAIT_HANDLERS, ...INBOX_HANDLERS, ...DESCRIBE_HANDLERS };

export type ToolVerbName = keyof typeof HANDLERS;

const toArdactlText = (text: string): string => text.replace(/(^|Usage: )arda /g, '$1ardactl ');

/** Parses the process's arguments with the parser of `arda`, so that both commands accept the same ones. */
function parseArguments(): CommandLine {
  try {
    return parseCommandLine(readProcessArguments());
  } catch (error) {
    throw hasReason(error, 'USAGE') ? new ArdaError('USAGE', toArdactlText(error.message)) : error;
  }
}

async function runVerb(command: Command, verb: ToolVerbName): Promise<void> {
  const commandLine = parseArguments();
  if ('help' in commandLine) return command.outputHelp();
  const { file } = commandLine;
  const text = file === undefined ? commandLine.input.text : await readText(file, process.env);
  const input = checkInput(getVerb(verb).params, {
    ...commandLine.input,
    ...(text !== undefined && { text }),
  });
  const handler = HANDLERS[verb] as (session: ToolSession, input: AnyInput) => Promise<VerbReply>;
  // A closed pipe ends the process, which must not look like a task that is done.
  process.exitCode = EXIT.refused;
  const json = isJsonRequested(command);
  const reply = await runAsTool(json, (session) => handler(session, input));
  process.exitCode = reply.exit;
  if (!json && reply.json && 'error' in reply.json) printProgress(reply.text.trimEnd());
  else if (reply.text !== '') printReport(command, { json: reply.json ?? {}, text: reply.text.trimEnd() });
}

/** Adds the `arda` verb `verb` to `program`. Its options are declared only for help and completion. */
export function registerVerb(program: Command, verb: ToolVerbName): void {
  const { summary, example, params } = getVerb(verb);
  const usage = formatUsage(verb).replace(`arda ${verb} `, '');
  const command = defineCommand(program, verb, {
    summary,
    details: `It takes the arguments of \`arda ${verb}\`, and acts as NAME@api.`,
    examples: [toArdactlText(example).replace(' --model auto', '')],
  })
    .usage(usage)
    .allowExcessArguments()
    .allowUnknownOption()
    .action(() => runVerb(command, verb));
  for (const [name, param] of Object.entries(params))
    if (isOption(param))
      command.option(
        `--${toOptionName(name)}${param.label ? ` <${param.label}>` : ''}`,
        param.help ?? `The new ${name}`,
      );
  if (params.text)
    command.option('--file <PATH>', 'Take the text from a file, or from standard input with "-"');
}
