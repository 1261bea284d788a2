import { readFileSync, writeFileSync } from 'node:fs';
import { resolveRepoPath } from '@arda/testing';
import { parse } from 'shell-quote';
import { listCompletions } from './commands/completion';
import { commandExamples, getCommandPath, listCommandTree } from './define-command';
import { formatUsageError } from './usage-error';
import { createProgram } from './program';

/** Returns the arguments after `ardactl` in `example`, up to a redirection or the end of a substitution. */
function parseExampleArguments(example) {
  const words = parse(example.slice(example.indexOf('ardactl ') + 8).replace(/\)"$/, ''));
  const end = words.findIndex((word) => typeof word !== 'string');
  return end < 0 ? words : words.slice(0, end);
}

function formatReference(program) {
  const help = program.createHelp();
  const formatEntry = (command) => [
    `- \`${[getCommandPath(command), ...command.registeredArguments.map(formatArgumentUsage)].join(' ')}\`: ${command.description()}`,
    ...command.options
      .filter(({ hidden }) => !hidden)
      .map((option) => `  - \`${option.flags}\`: ${help.optionDescription(option)}`),
  ];
  const formatArgumentUsage = (argument) => {
    const name =
      argument.argChoices?.join('|') ?? argument.name().toUpperCase() + (argument.variadic ? '...' : '');
    return argument.required ? name : `[${name}]`;
  };
  const visibleCommands = help.visibleCommands(program).filter((command) => command.name() !== 'help');
  return visibleCommands
    .flatMap(listCommandTree)
    .filter(({ commands }) => commands.length === 0)
    .flatMap(formatEntry)
    .join('\n');
}

it('has examples in the help of every command, each of which it accepts', async () => {
  const commands = listCommandTree(await createProgram());
  expect(commands.filter((command) => !commandExamples.get(command)?.length).map(getCommandPath)).toEqual([]);

  for (const example of commands.flatMap((command) => commandExamples.get(command))) {
    const program = await createProgram();
    const action = jest.fn();
    for (const command of listCommandTree(program)) if (command.commands.length === 0) command.action(action);

    await program.parseAsync(parseExampleArguments(example), { from: 'user' });

    expect([example, action.mock.calls.length]).toEqual([example, 1]);
  }
});

it.each([
  ['tasks shwo 708d3e', "unknown command 'shwo'. Choose from list, show, cancel."],
  ['agents --limit 0', 'The limit must be greater than 0.'],
  ['stauts', '(Did you mean status?)\nRun `ardactl --help`'],
  ['stop', "'stop'. Did you mean `ardactl down` or `ardactl daemon stop`?"],
  ['invite laptop', 'Did you mean `ardactl hosts invite`?'],
  ['daemon status', 'Did you mean `ardactl status`?'],
  ['whoami', 'Did you mean `arda whoami`?'],
  [
    '--json rooms add ops',
    'Usage: ardactl rooms add [options] <room> <address>\nExample: ardactl rooms add ',
  ],
])('reports the usage error in "%s" with a suggestion', async (line, expected) => {
  const [program, words] = [await createProgram(), line.split(' ')];

  const error = await program.parseAsync(words, { from: 'user' }).catch((thrown) => thrown);

  expect(formatUsageError(program, words, error)).toContain(expected);
});

it('matches the reference in docs/ardactl.md (UPDATE_DOCS=1 rewrites the reference)', async () => {
  const page = resolveRepoPath('docs/ardactl.md');
  const expected = readFileSync(page, 'utf8').replace(
    /(?<=\n## Reference\n\n.*\n\n)[^]*/,
    `${formatReference(await createProgram())}\n`,
  );
  if (process.env.UPDATE_DOCS) writeFileSync(page, expected);

  expect(expected).toContain('- `ardactl hosts revoke NAME`');
  expect(readFileSync(page, 'utf8')).toBe(expected);
});

it.each([
  ['de', ['demo', 'deny', 'deliveries', 'describe']],
  ['hosts ', ['list', 'invite', 'withdraw', 'revoke', 'help']],
  ['hosts invite laptop --re', ['--reusable']],
  ['agents --status b', ['blocked']],
  ['rooms create ops --policy  ', ['open', 'invite']],
  ['serve n', ['naming']],
  ['run --name a -- h', []],
])('completes "%s"', async (line, expected) => {
  expect(listCompletions(await createProgram(), line)).toEqual(expected);
});
