// Bundles each named app's src/main.ts into dist/NAME.cjs.
import { readFile, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import { recordEsbuildInputs } from './bundle-metadata.mjs';
import { bundleOptions } from './bundle-options.mjs';
import { sourceMapOptions } from './source-maps.mjs';

/** The long-running apps, whose logs contain stack traces. */
const MAPPED_APPS = ['blob', 'console', 'daemon', 'delivery', 'mesh', 'messaging', 'naming', 'roster'];

// The plugins run inside other programs, and OpenCode loads only ES modules.
const outputOf = (app) =>
  app === 'plugins' ? { format: 'esm', outfile: 'dist/plugins.mjs' } : { outfile: `dist/${app}.cjs` };

/** esbuild escapes strings but not regular expressions, and one wide character doubles the source in memory. */
async function escapeWideCharacters(file) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  await writeFile(file, (await readFile(file, 'utf8')).replace(/[\u0080-\uffff]/g, escape));
}

async function bundle(app) {
  const options = {
    ...bundleOptions,
    ...outputOf(app),
    ...(MAPPED_APPS.includes(app) && sourceMapOptions),
    entryPoints: [`apps/${app}/src/main.ts`],
    metafile: true,
    // V8 keeps a program's source in memory, and the daemon runs all day.
    ...(app === 'daemon' && { minifyWhitespace: true, lineLimit: 200 }),
  };
  recordEsbuildInputs(app, (await build(options)).metafile);
  if (app === 'daemon') await escapeWideCharacters(options.outfile);
}

await Promise.all(process.argv.slice(2).map(bundle));
