import { isOption, toOptionName, type Param } from './verb';
import { VERB_NAMES, getVerb, type VerbName } from './verbs';

const COMMON_SEND_OPTIONS = ['wait', 'key'];

function formatParam(name: string, param: Param): string {
  if (param.form === 'text') return `-- '${param.label}'`;
  if (!isOption(param)) return param.label ?? name;
  return `--${toOptionName(name)}${param.label ? ` ${param.label}` : ''}`;
}

/** Returns the usage line of the verb `name`, without `COMMON_SEND_OPTIONS`. */
export function formatUsage(name: VerbName): string {
  const parts = Object.entries(getVerb(name).params)
    .filter(([key]) => !COMMON_SEND_OPTIONS.includes(key))
    .map(([key, param]) => (param.required ? formatParam(key, param) : `[${formatParam(key, param)}]`));
  return ['arda', name, ...parts].join(' ');
}

export function formatVerbHelp(name: VerbName): string {
  const { summary, params, example } = getVerb(name);
  const rows = Object.entries(params).flatMap(([key, param]) =>
    param.help ? [[formatParam(key, param), param.help]] : [],
  );
  if (params.text) rows.push(['--file PATH', 'Take the text from a file, or from standard input with "-"']);
  rows.push(['--json', 'Print JSON']);
  const lines = rows.map(([syntax = '', help]) => `  ${syntax.padEnd(18)}${help}\n`);
  return `Usage: ${formatUsage(name)}\n\n${summary}\n\n${lines.join('')}\nExample:\n  ${example}\n`;
}

export function formatGeneralHelp(): string {
  const verbs = VERB_NAMES.map((name) => `  ${formatUsage(name)}\n      ${getVerb(name).summary}\n`);
  return `Talk to the other coding agents in your mesh.

${verbs.join('')}  arda mcp
      Serve all of these as MCP tools on standard input and output.

Text comes after --, from --file PATH, or from standard input with --file -.
Every verb takes --json and --help.
Exit status: 0 accepted, 1 refused or failed, 2 usage, 3 uncertain; for a wait also 4 timeout, 5 note.

Example:
  ${getVerb('task').example}
`;
}
