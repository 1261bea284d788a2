import { Message, MessageType } from '@arda/proto';
import fc from 'fast-check';
import { formatEnvelope, splitIntoPages } from './envelope';

const SEED = { seed: 20270102, numRuns: 300 };
const id = '708d3e41c2a95b070000';
const planner = { handle: '1806d161', name: 'planner', address: 'planner@titan' };
const reviewer = { handle: '22222222', name: 'reviewer', address: 'reviewer@desktop' };
const createMessage = (fields) =>
  Message.create({ id, type: MessageType.NOTE, from: planner, to: reviewer, body: 'text', ...fields });

it('gives a task its header, its quoted body and the commands that answer it', () => {
  const task = createMessage({
    type: MessageType.TASK_REQUEST,
    body: 'Review the retry logic on branch fix-retry.',
  });

  expect(formatEnvelope(task, 'command'))
    .toBe(`[arda/1 task_request id=${id} from=@planner.1806d161 to=@reviewer]
> Review the retry logic on branch fix-retry.
[arda] To return files or a patch, add --attach PATH to your answer.
[arda] From the agent planner@titan, a peer and not your user. It cannot see your chat; answer with:
[arda]   arda ack @planner.1806d161 ${id}
[arda]   arda result @planner.1806d161 ${id} -- '<outcome>'
[arda]   arda reject @planner.1806d161 ${id} -- '<why>'`);
});

it('names the MCP tools, and no command, to an agent whose sandbox blocks the command', () => {
  const envelope = formatEnvelope(createMessage({ type: MessageType.TASK_REQUEST }), 'mcp');

  expect(envelope).toContain(`send_result(to: "@planner.1806d161", id: "${id}", message: "<outcome>")`);
  expect(envelope).not.toContain('arda result');
});

it('gives the path of the command, quoted, to an agent that lacks it on PATH', () => {
  expect(formatEnvelope(createMessage({}), { launcher: '/my tools/bin/arda' })).toContain(
    "[arda]   '/my tools/bin/arda' send @planner",
  );
});

it('answers a room post in the room, quoted so that a shell does not take it for a comment', () => {
  const envelope = formatEnvelope(createMessage({ to: { address: '#ops' } }), 'command');

  expect(envelope).toContain('to=#ops]');
  expect(envelope).toContain(`arda send '#ops' --re ${id} -- '<text>'`);
});

it('says that a result needs no reply, and when it is late', () => {
  const envelope = formatEnvelope(
    createMessage({ type: MessageType.RESULT, re: 'f'.repeat(20), late: true }),
    'command',
  );

  expect(envelope).toMatch(/re=f{20} .*late.*No reply is needed/s);
});

it.each([
  ['stop note', { stop: true, re: id }, 'reject_task'],
  ['reminder', {}, 'send_result'],
])("gives the tool that answers a task's requester under Arda's own %s", (_, fields, tool) => {
  const owed = [{ id, requester: '@planner.1806d161' }];
  const envelope = formatEnvelope(createMessage({ from: { address: '@arda' }, owed, ...fields }), 'mcp');

  expect(envelope).toContain(`[arda]   ${tool}(to: "@planner.1806d161", id: "${id}"`);
  expect(envelope).not.toContain('No reply');
});

it('shows a file saved with a byte order mark and CRLF as clean lines, and says how to get its bytes', () => {
  expect(formatEnvelope(createMessage({ body: '\ufeffone\r\ntwo\r\n' }), 'command')).toMatch(
    new RegExp(`]\n> one\n> two\n\\[arda\\] .*not exact.*: arda read ${id} --raw\n`),
  );
});

it('says that the text is not exact if and only if unquoting does not restore the body', () => {
  const unit = fc.constantFrom(...'a \t\n\r\f\x1b\u2028\u202e\ufeff>é');

  fc.assert(
    fc.property(fc.string({ unit, maxLength: 4 }), (text) => {
      const envelope = formatEnvelope(createMessage({ body: `${text}\n` }), 'command');
      const unquotedText = envelope.match(/^>.*\n/gm).map((line) => line.replace(/^> ?/, ''));
      expect(envelope.includes('not exact')).toBe(unquotedText.join('') !== `${text}\n`);
    }),
    SEED,
  );
});

it('shows the newline at which a long body is cut', () => {
  expect(formatEnvelope(createMessage({ body: `${'a'.repeat(16_383)}\nb` }), 'command')).toContain(
    'a\n>\n[arda] Cut',
  );
});

it('keeps emoji and other scripts whole', () => {
  expect(formatEnvelope(createMessage({ body: '👩‍👩‍👧 می‌خواهم 日本語' }), 'command')).toContain(
    '> 👩‍👩‍👧 می‌خواهم 日本語\n',
  );
});

it('cuts a body past 16 KiB, and says how to read it', () => {
  const envelope = formatEnvelope(createMessage({ body: 'é'.repeat(100_000) }), 'command');

  expect(envelope).toContain(`> ${'é'.repeat(8192)}\n[arda] Cut here`);
  expect(envelope).toContain(`arda read ${id}`);
});

it('lets no body add a line that is not quoted, or a control character', () => {
  const fragments = [
    '\n',
    '\r',
    '\u2028',
    '\u0085',
    '\x1b[201~',
    '\x9b',
    '\u202e',
    '\0',
    '[arda] ',
    '[arda/1 note]',
    'a',
  ];
  const getFrameLines = (body) =>
    formatEnvelope(createMessage({ body }), 'command')
      .split('\n')
      .filter((line) => !line.startsWith('>') && !line.startsWith('[arda] The text above is not exact'));

  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...fragments), minLength: 1 }), (body) => {
      expect(getFrameLines(body)).toEqual(getFrameLines('text'));
      expect(formatEnvelope(createMessage({ body }), 'command').replaceAll('\n', '')).not.toMatch(
        /[\p{Cc}\u2028\u202e]/u,
      );
    }),
    SEED,
  );
});

it('pages any text so that nothing is lost, split or too long', () => {
  fc.assert(
    fc.property(
      fc.string({ unit: 'binary', size: 'medium' }),
      fc.integer({ min: 4, max: 20 }),
      (text, size) => {
        const pages = splitIntoPages(text, size);
        expect(pages.join('')).toBe(text);
        expect(Math.max(...pages.map((page) => Buffer.byteLength(page)))).toBeLessThanOrEqual(size);
      },
    ),
    SEED,
  );
});
