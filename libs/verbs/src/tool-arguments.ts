import { checkInput } from './input';
import { listToolParams } from './tools';
import type { AnyInput, Param } from './verb';
import type { VerbName } from './verbs';

/** Gemini CLI adds `wait_for_previous` to every tool's schema for its own scheduler, and forwards the value. */
const HARNESS_ARGUMENT_NAMES = ['wait_for_previous'];

/** Converts `value` to the type of `param` if the conversion is unambiguous. Otherwise returns it unchanged. */
function coerceValue({ form, required }: Param, value: unknown): unknown {
  // Some models fill every optional argument, with "" for those that they mean to omit.
  if (value === '' && !required) return undefined;
  if (form === 'words' && Array.isArray(value) && value.every((word) => typeof word === 'string'))
    return value.join(' ');
  if (form === 'list' || form === 'arguments') return typeof value === 'string' ? [value] : value;
  // A fraction or an unsafe integer may have lost digits in JSON: 1.10 arrives as 1.1.
  if (typeof value !== 'string' && typeof value !== 'boolean' && !Number.isSafeInteger(value)) return value;
  const text = String(value);
  if (form === 'count') return /^\d+$/.test(text) ? Number(text) : value;
  if (form !== 'flag') return text;
  if (/^(true|1)$/i.test(text)) return true;
  return /^(false|0)$/i.test(text) ? false : value;
}

/**
 * Converts the arguments of an MCP tool call to the input of `verb`.
 * @throws ArdaError USAGE if an argument is unknown, missing or of the wrong type.
 */
export function parseToolArguments(verb: VerbName, args: Readonly<Record<string, unknown>>): AnyInput {
  const toolParams = listToolParams(verb);
  const paramsByToolName = new Map(toolParams.map(({ toolName, param }) => [toolName, param]));
  const coercedEntries = Object.entries(args)
    .filter(([toolName]) => !HARNESS_ARGUMENT_NAMES.includes(toolName))
    .map(([toolName, value]) => {
      const param = paramsByToolName.get(toolName);
      return [toolName, param ? coerceValue(param, value) : value];
    });
  const values = checkInput(Object.fromEntries(paramsByToolName), Object.fromEntries(coercedEntries));
  return Object.fromEntries(toolParams.map(({ name, toolName }) => [name, values[toolName]]));
}
