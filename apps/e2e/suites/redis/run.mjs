// Runs end-to-end specs on each kind of Redis that Arda supports.
//   --all   every spec of apps/e2e/src, and also on Redis 7.0, Redis 8 and Valkey as single servers
//   NAME…   only these runs
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { installFromCondaForge } from '../install-programs.mjs';

const { values, positionals } = parseArgs({ options: { all: { type: 'boolean' } }, allowPositionals: true });

const server = (name, program, version) => () =>
  join(installFromCondaForge(name, [`${program}=${version}`]), 'bin', program);
const redis7 = server('redis7', 'redis-server', '7.0.12');
const redis8 = server('redis8', 'redis-server', '8.8.0');
const valkey = server('valkey', 'valkey-server', '9.1.0');

// These specs use every kind of key and transaction.
const STORAGE_SPECS =
  'e2e/src/api/(backup|batches|denials|messages|queues|quota|replicas|retention|rooms|roster|tasks).spec';
const specs = [values.all ? 'apps/e2e/src' : STORAGE_SPECS];
// Each topology runs on another server. `npm test` covers a single server.
const runs = {
  'cluster-of-redis-8': [redis8, 'cluster', specs],
  'sentinel-of-valkey': [valkey, 'sentinel', specs],
  failover: [redis7, 'local', ['-c', join(import.meta.dirname, 'jest.config.cjs')]],
  ...(values.all && {
    'redis-7.0': [redis7, 'local', specs],
    'redis-8': [redis8, 'local', specs],
    valkey: [valkey, 'local', specs],
  }),
};
const unknown = positionals.find((name) => !(name in runs));
if (unknown) throw new Error(`There is no run "${unknown}". They are ${Object.keys(runs).join(', ')}.`);

const jest = createRequire(import.meta.url).resolve('jest/bin/jest');
const failed = (positionals.length > 0 ? positionals : Object.keys(runs)).filter((name) => {
  const [install, kind, args] = runs[name];
  console.log(`\n--- ${name}`);
  const env = { ...process.env, ARDA_REDIS_SERVER: install(), ARDA_TEST_REDIS: kind };
  return spawnSync(process.execPath, [jest, ...args], { env, stdio: 'inherit' }).status !== 0;
});
if (failed.length > 0) console.error(`Failed: ${failed.join(', ')}.`);
process.exit(failed.length > 0 ? 1 : 0);
