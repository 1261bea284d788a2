// Bundles the benchmarks, and runs those named in the arguments, or all of them.
import { spawnSync } from 'node:child_process';
import { build } from 'esbuild';
import { fixtureDirectoryPlugin } from '../build/rewrite-plugins.mjs';

const outdir = '.cache/bench/bundle';
await build({
  entryPoints: ['main', 'latency-probe-program', 'profiler-hook'].map((name) => `tools/bench/src/${name}.ts`),
  outdir,
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  tsconfig: 'tsconfig.base.json',
  loader: { '.lua': 'text', '.md': 'text' },
  external: ['bullmq', 'libsql', 'testcontainers', '@testcontainers/redis'],
  plugins: [fixtureDirectoryPlugin],
  logLevel: 'warning',
});
process.exit(
  spawnSync(process.execPath, [`${outdir}/main.cjs`, ...process.argv.slice(2)], { stdio: 'inherit' })
    .status ?? 1,
);
