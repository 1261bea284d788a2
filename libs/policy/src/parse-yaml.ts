import { quote, toSafeLine } from '@arda/domain';
import { Composer, Lexer, Parser, type CST, type ParsedNode, type YAMLError } from 'yaml';

/** A policy needs five levels. The composer recurses, and a stack overflow in it can abort the process. */
const MAX_DEPTH = 16;

/** A mistake at `offset` of a policy's text. */
export class PolicySyntaxError extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

function* readTokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MAX_DEPTH)
      throw new PolicySyntaxError(parser.offset, 'It nests lists or maps too deeply.');
  }
  yield* parser.end();
}

function describeError(text: string, { code, message, pos: [offset] }: YAMLError): string {
  if (code === 'BAD_ALIAS' && text[offset] === '*') return "The wildcard needs quotes: write '*'.";
  const [line = ''] = text.slice(text.slice(0, offset).lastIndexOf('\n') + 1).split('\n', 1);
  if (line.includes('\u00a0')) return 'It has a no-break space (U+00A0). Replace that with a plain space.';
  return `${toSafeLine(message, 200)}; got ${quote(line)}.`;
}

/**
 * Returns the root node of the YAML document `text`. Every scalar is a string, so that names such as `007` and `null`
 * stay text. Aliases are not expanded, and duplicate keys are not detected.
 * @throws PolicySyntaxError for the first syntax error.
 */
export function parseYaml(text: string): ParsedNode | null | undefined {
  // The library's check for duplicate keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false });
  const [document, secondDocument] = composer.compose(readTokens(text), true);
  const error = document?.errors[0] ?? document?.warnings[0];
  if (error) throw new PolicySyntaxError(error.pos[0], describeError(text, error));
  if (secondDocument)
    throw new PolicySyntaxError(secondDocument.range[0], 'A policy must be one YAML document.');
  return document?.contents;
}
