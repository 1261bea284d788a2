// Builds the image, and runs the suite in private network, PID and mount namespaces.
//   --build-only   stops after the build
//   --skip-build   tests the image of an earlier build
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ARDA_IMAGE, buildImages } from './build-images.mjs';
import { TOOL_ENVIRONMENT } from './container-tools.mjs';

if (process.getuid() !== 0) throw new Error('This suite needs root, to mount images and to create cgroups.');

const args = process.argv.slice(2);
if (!args.includes('--skip-build')) buildImages();
if (args.includes('--build-only')) process.exit(0);

const { status, error } = spawnSync(
  'unshare',
  [
    ...['--net', '--mount-proc', '--pid', '--kill-child', 'sh', '-c', 'ip link set lo up && "$@"', 'sh'],
    ...[process.execPath, createRequire(import.meta.url).resolve('jest/bin/jest')],
    ...['--runInBand', '--verbose', '-c', join(import.meta.dirname, 'jest.config.cjs')],
    ...args.filter((arg) => arg !== '--skip-build'),
  ],
  {
    stdio: 'inherit',
    env: {
      ...TOOL_ENVIRONMENT,
      ARDA_IMAGE_SUITE: JSON.stringify({ image: ARDA_IMAGE }),
    },
  },
);
if (error) throw new Error('This suite needs Linux, with `unshare` and `ip`.', { cause: error });
process.exit(status ?? 1);
