import fc from 'fast-check';
import { listFileNames } from './file-names';

it('keeps an ordinary name, and changes one that a shell or a harness would interpret', () => {
  const names = ['fix.patch', 'résumé 2.pdf', '../x', '.env', '-rf', '$(id).txt', 'CLAUDE.md', 'a b', 'A_b'];

  expect(listFileNames(names)).toEqual([
    'fix.patch',
    'résumé_2.pdf',
    '_._x',
    '_env',
    '_rf',
    '__id_.txt',
    'CLAUDE.md.txt',
    'a_b',
    '2-A_b',
  ]);
});

it('gives distinct, visible path components that a file system accepts, for any names', () => {
  const unit = fc.constantFrom(
    '.',
    '/',
    '\\',
    '\0',
    '\n',
    'a',
    'A',
    '2-',
    '_',
    '𐐀'.repeat(40),
    'agents.',
    '.md',
  );
  fc.assert(
    fc.property(fc.array(fc.string({ unit }), { maxLength: 20 }), (names) => {
      const fileNames = listFileNames(names);
      expect(new Set(fileNames.map((fileName) => fileName.toLowerCase())).size).toBe(names.length);
      for (const fileName of fileNames) {
        expect(fileName).toMatch(/^[^./\\\0\n-][^/\\\0\n]*$/);
        expect(Buffer.byteLength(fileName)).toBeLessThanOrEqual(255);
      }
    }),
    { seed: 17, numRuns: 300, examples: [[[`agents.${'𐐀'.repeat(62)}.md`]]] },
  );
});
