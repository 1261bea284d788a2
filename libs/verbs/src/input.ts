import { ArdaError, LIMITS, checkBody, checkValidUtf8, quote } from '@arda/domain';
import type { AnyInput, Param, Value } from './verb';

function describeValue(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'object') return Array.isArray(value) ? 'an array' : 'an object';
  return JSON.stringify(value);
}

function checkValue(name: string, { form }: Param, value: unknown): Value {
  const throwTypeError = (expected: string): never => {
    throw new ArdaError('USAGE', `${quote(name)} must be ${expected}; got ${describeValue(value)}.`);
  };
  // Rejecting a value over `LIMITS.bodyBytes` here keeps the request within the socket's line limit.
  if (typeof value === 'string' && value.length > LIMITS.bodyBytes) checkBody(value);
  if (typeof value === 'string') checkValidUtf8(name, value);
  if (form === 'list' || form === 'arguments') {
    if (!Array.isArray(value)) return throwTypeError('an array of strings');
    return value.map((entry, index) => checkValue(`${name}[${index}]`, { form: 'option' }, entry) as string);
  }
  if (form === 'flag') return typeof value === 'boolean' ? value : throwTypeError('true or false');
  if (form !== 'count') return typeof value === 'string' ? value : throwTypeError('text');
  const isCount = typeof value === 'number' && Number.isInteger(value) && value >= 0 && value < 2 ** 32;
  return isCount ? value : throwTypeError('a whole number');
}

/**
 * Validates the untrusted `input` against `params`, and returns it without its null values.
 * @throws ArdaError USAGE, BODY_TOO_LARGE, or INVALID_ARGUMENT if a string is not valid UTF-8.
 */
export function checkInput(params: Readonly<Record<string, Param>>, input: unknown): AnyInput {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    throw new ArdaError('USAGE', 'The arguments must be an object.');
  }
  const values: Record<string, Value> = {};
  for (const [name, value] of Object.entries(input)) {
    const param = Object.hasOwn(params, name) ? params[name] : undefined;
    if (!param) {
      const paramNames = Object.keys(params).join(', ') || 'none';
      throw new ArdaError('USAGE', `There is no argument ${quote(name)}. The arguments are: ${paramNames}.`);
    }
    if (value !== null && value !== undefined) values[name] = checkValue(name, param, value);
  }
  const missingName = Object.keys(params).find((name) => params[name]?.required && !(name in values));
  if (missingName !== undefined) throw new ArdaError('USAGE', `The argument "${missingName}" is missing.`);
  return values;
}
