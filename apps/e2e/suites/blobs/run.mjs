// Installs SeaweedFS, and runs the suite in a private mount namespace, where a test can mount a small disk.
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { installFromCondaForge } from '../install-programs.mjs';

const ARDA_SEAWEEDFS = join(installFromCondaForge('seaweedfs', ['seaweedfs=4.18']), 'bin/weed');
const { status, error } = spawnSync(
  'unshare',
  [
    ...(process.getuid() === 0 ? [] : ['--map-root-user']),
    '--mount',
    process.execPath,
    createRequire(import.meta.url).resolve('jest/bin/jest'),
    ...['-c', join(import.meta.dirname, 'jest.config.cjs'), ...process.argv.slice(2)],
  ],
  { stdio: 'inherit', env: { ...process.env, ARDA_SEAWEEDFS } },
);
if (error) throw new Error('This suite needs Linux, with `unshare`.', { cause: error });
process.exit(status ?? 1);
