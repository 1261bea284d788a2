import type { Command, CommanderError } from 'commander';
import { findCommand, commandExamples, getCommandPath, listCommandTree } from './define-command';

/** Maps commonly guessed command names to the actual commands. */
const COMMAND_SYNONYMS: ReadonlyMap<string, string> = new Map([
  ['start', 'ardactl up'],
  ['stop', 'ardactl down'],
  ['join', 'ardactl enroll'],
  ['peers', 'ardactl agents'],
  ['logs', 'ardactl doctor'],
  ['version', 'ardactl --version'],
  ['whoami', 'arda whoami'],
]);

/** Returns the synonym of `word` and the commands named `word` outside `parent`. */
function listSuggestions(word: string, program: Command, parent: Command): string[] {
  const candidates = parent === program ? listCommandTree(program) : program.commands;
  const sameNamePaths = candidates.filter((command) => command.name() === word).map(getCommandPath);
  const synonym = parent === program ? COMMAND_SYNONYMS.get(word) : undefined;
  return synonym === undefined ? sameNamePaths : [synonym, ...sameNamePaths];
}

/** Formats `error` with suggestions, or with the usage and an example of the command that `words` names. */
export function formatUsageError(program: Command, words: readonly string[], error: CommanderError): string {
  if (error.code === 'commander.help') return 'a command is missing. Choose one of those above.';
  const command = findCommand(program, words);
  const cause = error.message.replace(/^error: /, '');
  const [unknownCommandText, word] = /^unknown command '(.*?)'/.exec(cause) ?? [];
  const suggestions = word === undefined ? [] : listSuggestions(word, program, command);
  if (suggestions.length > 0)
    return `${unknownCommandText}. Did you mean ${suggestions.map((line) => `\`${line}\``).join(' or ')}?`;
  if (command === program) return `${cause}\nRun \`ardactl --help\` to see the commands.`;
  return [
    cause,
    `Usage: ${getCommandPath(command)} ${command.usage()}`,
    `Example: ${commandExamples.get(command)?.[0]}`,
  ].join('\n');
}
