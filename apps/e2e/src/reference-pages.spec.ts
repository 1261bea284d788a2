import { readFileSync, readdirSync, writeFileSync, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { METHOD_ACCESS } from '@arda/auth';
import { BLOB_SETTINGS } from '@arda/blob-service';
import { DELIVERY_SETTINGS } from '@arda/delivery-service';
import { MESSAGING_SETTINGS } from '@arda/messaging-service';
import { NAMING_SETTINGS } from '@arda/naming-service';
import { roster, parseEnumName, listEnumNames } from '@arda/proto';
import { ROSTER_SETTINGS } from '@arda/roster-service';
import { SHARED_SETTINGS, type Settings } from '@arda/service-runtime';
import { resolveRepoPath } from '@arda/testing';

const formatTable = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`).join('');

/** Asserts that the first table under `heading` in `page` equals `table`. UPDATE_DOCS=1 rewrites the page. */
function expectTable(page: string, heading: string, table: string) {
  const pattern = new RegExp(`(?<=^## ${heading}\\n[^|]*)(\\|.*\\n)+`, 'm');
  const text = () => readFileSync(resolveRepoPath(page), 'utf8');
  if (process.env.UPDATE_DOCS)
    writeFileSync(
      resolveRepoPath(page),
      text().replace(pattern, () => table),
    );
  expect(pattern.exec(text())?.[0]).toBe(table);
}

it('shows the scopes that open each method', () => {
  const scopes = listEnumNames(roster.Scope);
  const rows = [...METHOD_ACCESS].map(([path, access]) => {
    const [, service, method] = /\.(\w+)Service\/(\w+)/.exec(path)!;
    if (access === 'public') return [`${service}.${method} (needs no token)`, ...scopes.map(() => '')];
    return [
      `${service}.${method}`,
      ...scopes.map((scope) => (access.includes(parseEnumName(roster.Scope, scope)!) ? '✓' : '')),
    ];
  });
  expectTable('docs/api.md', 'Scopes', formatTable(['Method', ...scopes], rows));
});

it.each<[string, Settings]>([
  ['Every service', SHARED_SETTINGS],
  ['Roster', ROSTER_SETTINGS],
  ['Naming', NAMING_SETTINGS],
  ['Messaging', MESSAGING_SETTINGS],
  ['Delivery', DELIVERY_SETTINGS],
  ['Blob', BLOB_SETTINGS],
])('lists the settings of: %s', (heading, settings) => {
  const rows = Object.values(settings).map(({ variable, defaultValue, description }) => [
    `\`${variable}\``,
    defaultValue && `\`${defaultValue}\``,
    description,
  ]);
  expectTable('docs/settings.md', heading, formatTable(['Variable', 'Default', 'Meaning'], rows));
});

it('links only to files that exist', () => {
  const pages = [
    ...readdirSync(resolveRepoPath('.')),
    ...readdirSync(resolveRepoPath('docs')).map((name) => `docs/${name}`),
  ].filter((name) => name.endsWith('.md'));
  const targets = pages.flatMap((page) =>
    [...readFileSync(resolveRepoPath(page), 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(
      ([, target]) => join(dirname(page), target!),
    ),
  );
  expect(targets.length).toBeGreaterThan(0);
  expect(targets.filter((target) => !existsSync(resolveRepoPath(target)))).toEqual([]);
});
