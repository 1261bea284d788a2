import { extname } from 'node:path';

/** Leaves space for a number within the 255 bytes that file systems allow, at four bytes for each character. */
const MAX_STEM_CHARACTERS = 45;
const MAX_EXTENSION_CHARACTERS = 12;
const MAX_PLAIN_NAME_BYTES = 240;
/** A harness may load a file with such a name as instructions, when an agent reads another file beside it. */
const INSTRUCTIONS_FILE_PATTERN = /^(agents|claude|context|gemini|skill)(\..+)?\.md$/i;

const truncate = (text: string, maxCharacters: number): string => [...text].slice(0, maxCharacters).join('');

/** Returns `name` as one path component that is not hidden, and that needs no quoting in a shell. */
function toSafeFileName(name: string): string {
  const safeName = name.replace(/^[.-]|[^\p{L}\p{M}\p{N}._+-]/gu, '_') || '_';
  if (Buffer.byteLength(safeName) <= MAX_PLAIN_NAME_BYTES)
    return INSTRUCTIONS_FILE_PATTERN.test(safeName) ? `${safeName}.txt` : safeName;
  return `${truncate(safeName, MAX_STEM_CHARACTERS)}_${truncate(extname(safeName), MAX_EXTENSION_CHARACTERS)}`;
}

/**
 * Returns the name on disk of each attachment of one message. The results differ on a case-insensitive file system too.
 * @param names - The sender's names, which are not trusted.
 */
export function listFileNames(names: readonly string[]): string[] {
  const foldedNames = new Set<string>();
  const foldCase = (name: string): string => name.toLowerCase().toUpperCase().normalize('NFD');
  return names.map(toSafeFileName).map((safeName) => {
    let fileName = safeName;
    for (let number = 2; foldedNames.has(foldCase(fileName)); number++) fileName = `${number}-${safeName}`;
    foldedNames.add(foldCase(fileName));
    return fileName;
  });
}
