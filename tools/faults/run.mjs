// Bundles the fault runner together with a copy of the product, and runs it. A concurrent build then cannot
// change the programs that it restarts, and a sabotage needs no flag in the product.
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { bundleOptions } from '../build/bundle-options.mjs';
import { createRewritePlugin, fixtureDirectoryPlugin } from '../build/rewrite-plugins.mjs';

process.chdir(resolve(import.meta.dirname, '../..'));
mkdirSync('.cache/faults', { recursive: true });
const outdir = resolve(mkdtempSync('.cache/faults/run-'));
process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));

async function bundleSabotaged({ app, file, find, replace }) {
  if (readFileSync(file, 'utf8').split(find).length !== 2)
    throw new Error(`${file} must contain "${find}" exactly once. Update sabotages.json.`);
  await build({
    ...bundleOptions,
    entryPoints: [`apps/${app}/src/main.ts`],
    plugins: [createRewritePlugin(new RegExp(`${file}$`), (source) => source.replace(find, replace))],
    outfile: join(outdir, `${app}.cjs`),
  });
}

for (const app of ['roster', 'naming', 'messaging', 'delivery', 'daemon'])
  copyFileSync(`dist/${app}.cjs`, join(outdir, `${app}.cjs`));
const { values } = parseArgs({ options: { sabotage: { type: 'string' } }, strict: false });
const sabotage = JSON.parse(readFileSync('tools/faults/src/sabotages.json', 'utf8'))[values.sabotage];
if (sabotage) await bundleSabotaged(sabotage);

await build({
  ...bundleOptions,
  entryPoints: ['main', 'agent-program', 'skewed-clock'].map((name) => `tools/faults/src/${name}.ts`),
  external: [...bundleOptions.external, 'testcontainers'],
  plugins: [fixtureDirectoryPlugin],
  outdir,
  outExtension: { '.js': '.cjs' },
});
await import(join(outdir, 'main.cjs'));
