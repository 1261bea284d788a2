import {
  ArdaError,
  checkValidUtf8,
  describeMisplacedOption,
  describeRepeatedOption,
  getErrorMessage,
  quote,
  toSafeLine,
} from '@arda/domain';
import { closest, distance } from 'fastest-levenshtein';
import { formatVerbHelp, formatGeneralHelp, formatUsage } from './help';
import { isOption, toOptionName, type AnyInput, type Value } from './verb';
import { VERB_NAMES, isVerbName, getVerb, type VerbName } from './verbs';

export type CommandLine =
  | { readonly help: string }
  | {
      readonly verb: VerbName;
      readonly input: AnyInput;
      /** The value of --file, from which the caller reads `input.text`. */
      readonly file?: string;
    };

type OptionTypes = Record<string, { type: 'string' | 'boolean'; multiple?: boolean }>;

/** Flags that every verb accepts. */
const GLOBAL_FLAGS = ['--json', '--help'];

/** The correct command for each verb name that users commonly guess. */
const SUGGESTIONS_BY_GUESS: ReadonlyMap<string, string> = new Map([
  ['room list', 'arda rooms'],
  ['room post', "arda send '#ROOM' -- 'text'"],
  ['room send', "arda send '#ROOM' -- 'text'"],
  ['reply', "arda send ADDRESS --re ID -- 'text'"],
  ['agents', 'arda peers'],
]);

function createUsageError(verb: VerbName, message: string): ArdaError {
  return new ArdaError('USAGE', `${message}\nUsage: ${formatUsage(verb)}`);
}

function createUnknownVerbError(name: string): ArdaError {
  const isRoomVerb = name.split(' ')[0] === 'room';
  const verbs = VERB_NAMES.filter((verb) => !isRoomVerb || verb.startsWith('room '));
  const closestVerb = closest(name, verbs);
  const suggestion =
    SUGGESTIONS_BY_GUESS.get(name) ?? (distance(name, closestVerb) <= 2 ? `arda ${closestVerb}` : undefined);
  const hint = suggestion ? ` Did you mean \`${suggestion}\`?` : '';
  const message = ['', 'room'].includes(name)
    ? 'The verb is missing.'
    : `${quote(name)} is not a verb.${hint}`;
  const verbList = isRoomVerb
    ? `Usage: ${verbs.map(formatUsage).join('\n       ')}`
    : `The verbs are: ${verbs.join(', ')}. Run \`arda --help\` for more.`;
  return new ArdaError('USAGE', `${message}\n${verbList}`);
}

/** Splits `args` at the first "--", which is in neither part. */
function splitAtSeparator(args: readonly string[]): { leadingWords: string[]; trailingWords: string[] } {
  const separatorIndex = args.includes('--') ? args.indexOf('--') : args.length;
  return { leadingWords: args.slice(0, separatorIndex), trailingWords: args.slice(separatorIndex + 1) };
}

/** Needs no parsing of `args`, so that a usage error can be printed as JSON too. */
export function hasJsonFlag(args: readonly string[]): boolean {
  return splitAtSeparator(args).leadingWords.includes('--json');
}

function getOptionTypes(verb: VerbName): OptionTypes {
  const { params } = getVerb(verb);
  const optionTypes: OptionTypes = params.text ? { file: { type: 'string' } } : {};
  for (const [name, param] of Object.entries(params)) {
    if (isOption(param))
      optionTypes[toOptionName(name)] = {
        type: param.form === 'flag' ? 'boolean' : 'string',
        multiple: param.form === 'list',
      };
  }
  return optionTypes;
}

function parseOptions(verb: VerbName, args: string[]): { values: AnyInput; positionals: string[] } {
  // Node loads `parseArgs` on first use, which a command line with no options can skip.
  if (!args.some((word) => word.startsWith('-'))) return { values: {}, positionals: args };
  const { parseArgs } = process.getBuiltinModule('node:util');
  let parsed;
  try {
    parsed = parseArgs({ args, options: getOptionTypes(verb), allowPositionals: true, tokens: true });
  } catch (error) {
    throw createUsageError(verb, `${toSafeLine(getErrorMessage(error), 200).split('. ')[0]}.`);
  }
  for (const token of parsed.tokens) {
    if (token.kind !== 'option' || token.value === undefined || Array.isArray(parsed.values[token.name]))
      continue;
    const lastValue = String(parsed.values[token.name]);
    if (token.value !== lastValue)
      throw createUsageError(verb, describeRepeatedOption(token.rawName, token.value, lastValue));
  }
  return { values: parsed.values as AnyInput, positionals: parsed.positionals };
}

/** Rejects words after "--" that would be taken as text but were meant as an option or as standard input. */
function checkTrailingWords(verb: VerbName, trailingWords: readonly string[]): void {
  const flags = [...Object.keys(getOptionTypes(verb)).map((name) => `--${name}`), ...GLOBAL_FLAGS];
  const errorMessage =
    getVerb(verb).params.text && trailingWords.length === 1 && trailingWords[0] === '-'
      ? 'The text "-" does not read standard input. Use --file - in place of -- -.'
      : describeMisplacedOption(trailingWords, flags);
  if (errorMessage !== undefined) throw createUsageError(verb, errorMessage);
}

function parseVerbArguments(verb: VerbName, leadingWords: string[], trailingWords: string[]): CommandLine {
  const { params } = getVerb(verb);
  const { values, positionals } = parseOptions(verb, leadingWords);
  checkTrailingWords(verb, trailingWords);
  const remainingWords = params.text ? positionals : [...positionals, ...trailingWords];
  const file = values.file as string | undefined;
  if (file !== undefined) checkValidUtf8('file', file);
  if (file !== undefined && trailingWords.length > 0)
    throw createUsageError(verb, 'Give the text after -- or with --file, not both.');

  // The only optional argument is an answer's address, which precedes its id.
  const argumentCount = Object.values(params).filter(({ form }) => form === 'argument').length;
  const hasOptionalArgument = remainingWords.length >= argumentCount || /[@:]/.test(remainingWords[0] ?? '');
  const input: Record<string, Value> = {};
  for (const [name, param] of Object.entries(params)) {
    let value = values[toOptionName(name)];
    if (param.form === 'argument' && (param.required || hasOptionalArgument)) value = remainingWords.shift();
    if (param.form === 'arguments' && remainingWords.length > 0) value = remainingWords.splice(0);
    if (param.form === 'words' && remainingWords.length > 0) value = remainingWords.splice(0).join(' ');
    if (param.form === 'text' && trailingWords.length > 0) value = trailingWords.join(' ');
    for (const word of [value].flat()) if (typeof word === 'string') checkValidUtf8(name, word);
    if (param.form === 'count' && value !== undefined) {
      if (!/^\d{1,9}$/.test(String(value)))
        throw createUsageError(verb, `--${name} must be a whole number; got ${quote(String(value))}.`);
      value = Number(value);
    }
    if (value !== undefined) input[name] = value;
    else if (param.required && param.form.startsWith('argument')) {
      const hint = verb === 'send' || params.room ? " A room needs quotes, as in '#ops'." : '';
      throw createUsageError(verb, `${param.label} is missing.${hint}`);
    }
  }
  if (remainingWords[0] !== undefined) {
    const hint = params.text ? ' Put the text after --.' : '';
    throw createUsageError(verb, `The argument ${quote(remainingWords[0])} was not expected.${hint}`);
  }
  if (params.text?.required && input.text === undefined && file === undefined) {
    throw createUsageError(verb, 'The text is missing. Put it after --, or use --file.');
  }
  return { verb, input, file };
}

/**
 * Parses the arguments of `arda` into a verb and its input, or into the help text that they request.
 * @throws ArdaError USAGE, or INVALID_ARGUMENT if a value is not valid UTF-8.
 */
export function parseCommandLine(args: readonly string[]): CommandLine {
  const { leadingWords, trailingWords } = splitAtSeparator(args);
  const isHelpVerb = leadingWords[0] === 'help';
  const isHelpRequested = isHelpVerb || leadingWords.includes('--help') || leadingWords.includes('-h');
  const words = leadingWords
    .slice(isHelpVerb ? 1 : 0)
    .filter((word) => ![...GLOBAL_FLAGS, '-h'].includes(word));
  const name = words.splice(0, words[0] === 'room' ? 2 : 1).join(' ');

  if (isVerbName(name))
    return isHelpRequested ? { help: formatVerbHelp(name) } : parseVerbArguments(name, words, trailingWords);
  if (isHelpRequested) return { help: formatGeneralHelp() };
  throw createUnknownVerbError(name);
}
