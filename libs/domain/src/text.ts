import { ArdaError } from './arda-error';
import { LIMITS } from './limits';

const LINE_SEPARATORS = /\r\n|[\r\v\f\u0085\u2028\u2029]/g;
// Control characters except tab and newline; bidi embeddings, overrides and isolates; tag characters; and lone
// surrogates, which could pair into a tag character once the characters between them are removed.
const UNSAFE_CHARACTERS = /[^\P{Cc}\t\n]|[\p{Cs}\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** Returns `text` with normalized newlines and without `UNSAFE_CHARACTERS`. Emoji joiners are preserved. */
export function toSafeText(text: string): string {
  return text.replace(LINE_SEPARATORS, '\n').replace(UNSAFE_CHARACTERS, '');
}

/** Returns how many characters `toSafeText` removes from `text`. */
export function countUnsafeCharacters(text: string): number {
  return text.replace(LINE_SEPARATORS, '').match(UNSAFE_CHARACTERS)?.length ?? 0;
}

/** Returns `text` sanitized, on one line, and truncated to `maxCharacters` code points. */
export function toSafeLine(text: string, maxCharacters: number): string {
  const start = toSafeText(text.slice(0, maxCharacters * 8));
  const line = start.replace(/\s{2,}|[^\S ]/g, ' ').trim();
  if (getCodePointOffset(line, maxCharacters) >= line.length) return line;
  return `${line.slice(0, getCodePointOffset(line, maxCharacters - 1))}…`;
}

/** Returns the index in `text` that follows its first `count` code points, or its length if it has fewer. */
function getCodePointOffset(text: string, count: number): number {
  let offset = 0;
  for (let index = 0; index < count && offset < text.length; index++)
    offset += (text.codePointAt(offset) as number) > 0xffff ? 2 : 1;
  return offset;
}

/** Returns `input` sanitized, truncated and quoted, for use in an error message. */
export function quote(input: string): string {
  return `"${toSafeLine(input, 80)}"`;
}

export function checkBody(body: string, { mayBeEmpty = false } = {}): void {
  if (body === '' && !mayBeEmpty)
    throw new ArdaError('INVALID_BODY', 'The message is empty. Give it some text.');
  // No UTF-16 unit takes more than three bytes, so most bodies need no counting.
  const bytes = body.length * 3 > LIMITS.bodyBytes ? Buffer.byteLength(body) : 0;
  if (bytes > LIMITS.bodyBytes) {
    throw new ArdaError(
      'BODY_TOO_LARGE',
      `The message is ${bytes} bytes, and the limit is 1 MiB. Send where to fetch it instead.`,
    );
  }
}

export function checkDescriptionField(field: string, value: string): void {
  const limit = LIMITS.descriptionCharacters;
  if (
    value.length > limit * 2 ||
    [...value].length > limit ||
    toSafeText(value) !== value ||
    value.includes('\n')
  ) {
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `The ${field} must be one line of at most ${limit} plain characters.`,
    );
  }
}
