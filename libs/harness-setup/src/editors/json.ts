import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import type { JsonEntry, JsonKey, SettingValue } from '../change';
import { containsValue } from '../values';
import type { UndoData, Editor } from './editor';
import { addMember, getNodeRange, removeMember, replaceValue } from './json-members';
import { appendParagraph, removeParagraph, spliceText } from './splice';

/** Returns the root node, or undefined if `text` has only comments. Throws on invalid JSON. */
function parseRoot(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return root;
  const line = text.slice(0, first.offset).split('\n').length;
  const cause = printParseErrorCode(first.error).replace(/(?<=[a-z])(?=[A-Z])/g, ' ');
  throw new Error(`it is not valid JSON (line ${line}: ${cause.toLowerCase()})`);
}

/** Returns the root node, followed by the node for each existing prefix of `path`. */
function listPathNodes(text: string, path: readonly string[]): Node[] {
  const nodes: Node[] = [];
  for (let node = parseRoot(text); node;) {
    const key = path[nodes.length];
    nodes.push(node);
    if (key === undefined) break;
    if (node.type !== 'object') throw createTypeError(path.slice(0, nodes.length - 1), 'an object');
    // JSON parsers use the last of duplicate keys.
    node = node.children?.findLast((property) => property.children?.[0]?.value === key)?.children?.[1];
  }
  return nodes;
}

function createTypeError(path: readonly string[], expected: string): Error {
  return new Error(`${path.length > 0 ? `"${path.join('.')}"` : 'its content'} is not ${expected}`);
}

function findNode(text: string, path: readonly string[]): Node | undefined {
  return listPathNodes(text, path)[path.length];
}

/** Inserts `value` at `path`, which must not exist. */
function insertValue(
  text: string,
  path: readonly string[],
  value: SettingValue,
): { text: string; containers: number } {
  const nodes = listPathNodes(text, path);
  const parent = nodes.at(-1);
  if (!parent)
    return { text: insertValue(appendParagraph(text, '{}'), path, value).text, containers: path.length };
  const [key, ...nestedKeys] = path.slice(nodes.length - 1);
  const nested = nestedKeys.reduceRight<SettingValue>((inner, name) => ({ [name]: inner }), value);
  return { text: addMember(text, parent, key, nested), containers: nestedKeys.length };
}

function removeNode(text: string, node: Node): string {
  const member = node.parent?.type === 'property' ? node.parent : node;
  return member.parent
    ? removeMember(text, member.parent, member)
    : removeParagraph(text, getNodeRange(node));
}

/** Removes up to `count` empty containers, from `path` outwards. */
function pruneContainers(text: string, path: readonly string[], count = 0): string {
  const node = count > 0 ? findNode(text, path) : undefined;
  if (node?.length !== '{}'.length) return text;
  return pruneContainers(removeNode(text, node), path.slice(0, -1), count - 1);
}

function getValue(text: string, { path }: JsonKey): unknown {
  const node = findNode(text, path);
  return node && getNodeValue(node);
}

const hasSuffix = (value: unknown, suffix: string | undefined): boolean =>
  suffix !== undefined && typeof value === 'string' && value.endsWith(suffix);

function removeSupersededKeys(text: string, change: JsonKey): string {
  const { path, supersedesSuffix } = change;
  if (supersedesSuffix === undefined) return text;
  const superseded = findNode(text, path.slice(0, -1))?.children?.find(
    ({ children: [key] = [] }) => key?.value !== path.at(-1) && hasSuffix(key?.value, supersedesSuffix),
  );
  return superseded ? removeSupersededKeys(removeNode(text, superseded), change) : text;
}

export const jsonKeyEditor: Editor<JsonKey> = {
  removeSuperseded: removeSupersededKeys,
  getValue,
  isApplied: (text, change) => containsValue(getValue(text, change), change.value),

  apply(text, { path, value }): { text: string; displaced: UndoData } {
    const node = findNode(text, path);
    if (node)
      return {
        text: replaceValue(text, node, value),
        displaced: { text: text.slice(...getNodeRange(node)) },
      };
    const { text: edited, containers } = insertValue(text, path, value);
    return { text: edited, displaced: { containers } };
  },

  revert(text, { path }, displaced): string {
    const node = findNode(text, path);
    if (!node) return text;
    if (displaced.text !== undefined) return spliceText(text, getNodeRange(node), displaced.text);
    return pruneContainers(removeNode(text, node), path.slice(0, -1), displaced.containers);
  },
};

function findArray(text: string, path: readonly string[]): Node | undefined {
  const list = findNode(text, path);
  if (list && list.type !== 'array') throw createTypeError(path, 'a list');
  return list;
}

function findEntry(text: string, { path, value }: JsonEntry): Node | undefined {
  return findArray(text, path)?.children?.findLast((entry) => containsValue(getNodeValue(entry), value));
}

function removeSuperseded(text: string, change: JsonEntry): string {
  const { path, supersedes, supersedesSuffix } = change;
  if (supersedes === undefined && supersedesSuffix === undefined) return text;
  const ownOffset = findEntry(text, change)?.offset;
  const superseded = findArray(text, path)?.children?.find(
    (entry) =>
      entry.offset !== ownOffset &&
      (containsValue(getNodeValue(entry), supersedes) || hasSuffix(entry.value, supersedesSuffix)),
  );
  return superseded ? removeSuperseded(removeNode(text, superseded), change) : text;
}

export const jsonEntryEditor: Editor<JsonEntry> = {
  removeSuperseded,
  isApplied: (text, change) => findEntry(text, change) !== undefined,

  apply(text, { path, value }): { text: string; displaced: UndoData } {
    const list = findArray(text, path);
    if (list) return { text: addMember(text, list, undefined, value), displaced: {} };
    const { text: edited, containers } = insertValue(text, path, [value]);
    return { text: edited, displaced: { containers: containers + 1 } };
  },

  revert(text, change, displaced): string {
    const entry = findEntry(text, change);
    return entry ? pruneContainers(removeNode(text, entry), change.path, displaced.containers) : text;
  },
};
