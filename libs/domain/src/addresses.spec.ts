import fc from 'fast-check';
import {
  ArdaError,
  formatHandle,
  formatInvite,
  toKindLabel,
  parseAddress,
  parseDuration,
  parseInvite,
  toSafeLine,
  toSafeText,
} from '.';

const seeded = { seed: 2, numRuns: 500 };

it.each([
  ['@Codex', { form: 'name', name: 'codex' }],
  [
    'my_agent@Titan.My.Work',
    { form: 'name', name: 'my_agent', hostQualifier: { host: 'titan', session: 'my.work' } },
  ],
  ['@claude.1806D161', { form: 'handle', handle: '1806d161' }],
  ['wBH:pA@titan', { form: 'pane', paneId: 'wBH:pA', hostQualifier: { host: 'titan' } }],
  ['#Ops', { form: 'room', room: 'ops' }],
])('reads the address %s', (text, address) => expect(parseAddress(text)).toEqual(address));

it.each([
  '',
  '@',
  'a@b@c',
  'a b',
  'claude.1806d16',
  'claude.1806d161@titan',
  'a@',
  'a@titan.',
  '@arda',
  'Operator@transit',
  '#',
  '#a b',
])('refuses the address "%s"', (text) => expect(() => parseAddress(text)).toThrow(ArdaError));

it('reads any text as an address or refuses it in safe words', () => {
  const unit = fc.oneof(
    fc.constantFrom('@', '.', ':', '#', 'a', '0', '\x1b', '\n'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  );
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      try {
        expect(parseAddress(text).form).toMatch(/name|handle|pane|room/);
      } catch (error) {
        expect(error).toBeInstanceOf(ArdaError);
        expect((error as Error).message).not.toMatch(/\p{Cc}/u);
      }
    }),
    seeded,
  );
});

it('makes a handle that can be written to of any harness kind', () => {
  fc.assert(
    fc.property(fc.oneof(fc.string({ unit: 'binary' }), fc.constant('Arda')), (kind) => {
      expect(parseAddress(formatHandle({ name: toKindLabel(kind), handle: '1806d161' }))).toEqual({
        form: 'handle',
        handle: '1806d161',
      });
    }),
    seeded,
  );
});

it('drops what could act in a terminal, and keeps every script and emoji whole', () => {
  expect(toSafeText('a\x1b[201~\r\nb\u2028c\u202ed\u{e0041}\x9b\te')).toBe('a[201~\nb\ncd\te');
  for (const text of ['👨‍👩‍👧', 'می‌خواهم', 'नमस्ते', '日本語']) expect(toSafeText(text)).toBe(text);
  fc.assert(
    fc.property(fc.string({ unit: 'binary', size: 'medium' }), (text) => {
      const line = toSafeLine(text, 10);
      expect([line, [...line].length <= 10]).toEqual([toSafeText(line).replace('\n', ''), true]);
      expect(line).not.toMatch(/\p{Cs}/u);
    }),
    seeded,
  );
});

it.each([
  ['a \t b\nc\u00a0d', 'a b c d'],
  ['😀'.repeat(10), '😀'.repeat(10)],
  ['😀'.repeat(11), `${'😀'.repeat(9)}…`],
])('shortens %j to one line of ten code points', (text, expected) => {
  expect(toSafeLine(text, 10)).toBe(expected);
});

it('reads a duration only with its unit', () => {
  expect(['0', '90s', '1.5h', '7d'].map(parseDuration)).toEqual([0, 90_000, 5_400_000, 604_800_000]);
  for (const text of ['', '30', '-1s', 'soon', `${'1'.repeat(200)}s`])
    expect(() => parseDuration(text)).toThrow(ArdaError);
});

it('reads an invite that was wrapped, and refuses one that was cut', () => {
  const invite = { address: '[::1]:7420', code: 'ab'.repeat(16), caFingerprint: 'cd'.repeat(32) };
  const text = formatInvite(invite);
  expect(parseInvite(` ${text.slice(0, 50)}\r\n  ${text.slice(50)}\n`)).toEqual(invite);
  for (let length = 0; length < text.length; length++)
    expect(() => parseInvite(text.slice(0, length))).toThrow('incomplete or malformed');
});
