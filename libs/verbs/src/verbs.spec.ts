import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse as splitWords } from 'shell-quote';
import {
  VERB_NAMES,
  parseToolArguments,
  parseCommandLine,
  formatVerbCall,
  listToolDefinitions,
  formatUsage,
  getVerb,
} from './index';

const parseLine = (line) => parseCommandLine(line.split(' '));

describe('the command line', () => {
  it('takes options anywhere before --, and the words after it as text', () => {
    expect(parseLine('--json send --wait 0 @a --re=abcdef -- -h --other x')).toEqual({
      verb: 'send',
      input: { address: '@a', re: 'abcdef', wait: '0', text: '-h --other x' },
    });
    expect(parseLine('room join ops --mentions-only').input).toEqual({ room: 'ops', mentions_only: true });
    expect(parseLine('read abcdef --page 2').input).toEqual({ id: 'abcdef', page: 2 });
    expect(parseLine('send @a --attach x --attach=y -- hi').input.attach).toEqual(['x', 'y']);
    expect(parseLine('ack 708d3e').input).toEqual({ id: '708d3e' });
    expect(parseLine('ack planner 708d3e').input).toEqual({ address: 'planner', id: '708d3e' });
    expect(parseLine('wait 708d3e --any 91c4b2').input).toEqual({ ids: ['708d3e', '91c4b2'], any: true });
    expect(parseLine('peers rust review').input).toEqual({ words: 'rust review' });
    expect(parseLine('task @a --file -')).toEqual({ verb: 'task', input: { address: '@a' }, file: '-' });
  });

  it.each([
    ['', /The verb is missing/],
    ['constructor', /not a verb/],
    ['sned @a -- hi', /Did you mean `arda send`/],
    ['room', /^The verb is missing.\nUsage: arda room create ROOM.*arda room read/s],
    ['room jion ops', /Did you mean `arda room join`/],
    ['room post ops hi', /Did you mean `arda send '#ROOM'/],
    ['room destroy ops', /not a verb.\nUsage: arda room create/],
    ['ack', /^ID is missing/],
    ['wait --any', /^ID... is missing/],
    ['reject @a -- no', /^ID is missing/],
    ['send', /ADDRESS is missing.*'#ops'/],
    ['send @a hello', /Put the text after --/],
    ['send @a', /text is missing/],
    ['send @a --file x -- y', /not both/],
    ['send @a --from @b -- y', /Unknown option '--from'/],
    ['send @a --re', /--re.*missing/],
    ['whoami --file x', /Unknown option '--file'/],
    ['read abcdef --page two', /whole number/],
  ])('refuses "%s" as a usage error', (line, expectedMessage) => {
    expect(() => parseLine(line)).toThrow(
      expect.objectContaining({ reason: 'USAGE', message: expect.stringMatching(expectedMessage) }),
    );
  });

  it.each(VERB_NAMES)('shows an example of %s that it accepts', (verb) => {
    const example = parseLine(`${verb} --help`).help.trim().split('\n').at(-1);
    expect(parseCommandLine(splitWords(example).slice(1))).toMatchObject({ verb });
  });

  it('gives help for a verb, and for all', () => {
    expect(parseLine('task --help').help).toMatch(/^Usage: arda task ADDRESS.*--key KEY.*--file PATH/s);
    expect(parseLine('help').help).toContain('arda room invite ROOM ADDRESS');
  });

  it('reads back, through a real shell, any call that is formatted for an agent', () => {
    const text = fc.string({ unit: fc.constantFrom(...'\'"`$()\\#;*~! \n-é'), minLength: 1 });
    const inputs = fc.sample(fc.record({ address: fc.constantFrom('#ops', '@a.1806d161'), text }), {
      seed: 1,
      numRuns: 100,
    });
    const script = inputs.map((input) => formatVerbCall('command', 'send', input)).join('\n');

    const shellOutput = execFileSync('/bin/sh', [
      '-c',
      `arda() { printf '%s\\0' "$@"; printf '\\001'; }\n${script}`,
    ]);

    const calls = shellOutput.toString().split('\0\x01').slice(0, -1);
    expect(calls.map((call) => parseCommandLine(call.split('\0')).input)).toEqual(inputs);
  });
});

describe('a tool call', () => {
  it("becomes its verb's input, without the empty optional arguments", () => {
    expect(parseToolArguments('send', { to: '@a', message: 'hi', reply_to: '' })).toEqual({
      address: '@a',
      text: 'hi',
    });
    expect(parseToolArguments('peers', { host: null })).toEqual({});
  });

  it.each([
    [{ to: '@a' }, /"message" is missing/],
    [{ to: '@a', message: {} }, /"message" must be text/],
    [{ to: '@a', message: 'hi', attachments: [{}] }, /"attachments\[0\]" must be text/],
    [{ to: '@a', message: 'hi', from: '@b' }, /no argument "from"/],
    [{ to: '@a', message: 'hi', file: '/etc/passwd' }, /no argument "file"/],
  ])('is refused with %j', (args, expectedMessage) => {
    expect(() => parseToolArguments('send', args)).toThrow(expectedMessage);
  });
});

it('docs/commands.md gives every verb and every tool as the code has them', () => {
  const page = readFileSync(join(__dirname, '../../../docs/commands.md'), 'utf8').replaceAll('\\|', '|');
  const rows = [...page.matchAll(/^\| `(arda .+?)` +\| `(\w+\(.*?\))` +\| (.+?) +\|$/gm)].map((row) =>
    row.slice(1),
  );
  const signatures = listToolDefinitions().map(({ name, inputSchema: { properties, required = [] } }) => {
    const args = Object.keys(properties).map((arg) => (required.includes(arg) ? arg : `${arg}?`));
    return `${name}(${args.join(', ')})`;
  });

  expect(rows).toEqual(
    VERB_NAMES.map((verb, index) => [formatUsage(verb), signatures[index], getVerb(verb).summary]),
  );
});
