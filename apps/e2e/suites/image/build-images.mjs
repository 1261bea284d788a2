// Builds k8s/Dockerfile with buildah. The base images are substitutes, so no image registry is needed.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { installFromCondaForge, installFromDebian } from '../install-programs.mjs';
import { STATE_DIRECTORY, TOOL_ENVIRONMENT } from './container-tools.mjs';

export const ARDA_IMAGE = 'localhost/arda:test';

const REPOSITORY_DIRECTORY = resolve(import.meta.dirname, '../../../..');
const DOCKERFILE = 'k8s/Dockerfile';

const readOutput = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim();
const getDebianImageName = (packages) => `localhost/debian:${packages.join('-').replaceAll('=', '')}`;
const findInFile = (path, pattern) =>
  readFileSync(join(REPOSITORY_DIRECTORY, path), 'utf8').match(pattern)[1];

/** Runs buildah, and returns its standard output unless `stdout` is "inherit". */
function runBuildah(args, stdout = 'pipe') {
  const options = {
    cwd: REPOSITORY_DIRECTORY,
    env: { ...process.env, ...TOOL_ENVIRONMENT },
    encoding: 'utf8',
  };
  return execFileSync('buildah', args, { ...options, stdio: ['ignore', stdout, 'inherit'] })?.trim();
}

/** Writes this machine's apt settings for downloads, such as its proxy, to a file, and returns the path. */
function writeAptConfig() {
  const path = join(STATE_DIRECTORY, 'apt.conf');
  const lines = readOutput('apt-config', 'dump', 'Acquire').split('\n');
  writeFileSync(path, lines.filter((line) => /^Acquire::(Check-|https?::)/.test(line)).join('\n') + '\n');
  return path;
}

/** Writes this machine's npm registry and CA to a directory, and returns the options that give them to npm. */
function getNpmOptions() {
  const getNpmSetting = (name) => readOutput('npm', 'config', 'get', name);
  const [registry, caFile, cacheDirectory] = ['registry', 'cafile', 'cache'].map(getNpmSetting);
  const caPath = existsSync(caFile) ? caFile : process.env.NODE_EXTRA_CA_CERTS;
  const npmrcPath = join(STATE_DIRECTORY, 'npmrc');
  const settings = [`registry=${registry}`, 'prefer-offline=true', 'audit=false', 'update-notifier=false'];
  writeFileSync(npmrcPath, [...settings, ...(caPath ? ['cafile=/run/npm-ca.crt'] : [])].join('\n'));
  mkdirSync(cacheDirectory, { recursive: true });
  return [
    `--volume=${npmrcPath}:/root/.npmrc:ro`,
    // An overlay mount: the build reads the cached packages, and its writes are discarded.
    `--volume=${cacheDirectory}:/root/.npm:O`,
    ...(caPath ? [`--volume=${caPath}:/run/npm-ca.crt:ro`] : []),
  ];
}

/** Builds a minimal Debian, with conda-forge's builds of `packages` in /opt/conda. */
function buildDebianImage(packages, aptConfigPath) {
  const programsDirectory = installFromCondaForge('image-programs', packages);
  const container = runBuildah(['from', 'scratch']);
  const rootDirectory = runBuildah(['mount', container]);
  execFileSync(
    join(installFromDebian('mmdebstrap'), 'usr/bin/mmdebstrap'),
    [
      ...[
        '--variant=apt',
        '--mode=root',
        '--quiet',
        `--aptopt=${aptConfigPath}`,
        '--dpkgopt=force-unsafe-io',
      ],
      ...['bookworm', rootDirectory],
    ],
    { stdio: 'inherit' },
  );
  for (const name of ['bin', 'lib'])
    cpSync(join(programsDirectory, name), join(rootDirectory, 'opt/conda', name), {
      recursive: true,
      verbatimSymlinks: true,
    });
  // As in Debian's own images, this keeps apt from starting the services that it installs.
  writeFileSync(join(rootDirectory, 'usr/sbin/policy-rc.d'), '#!/bin/sh\nexit 101\n', { mode: 0o755 });
  rmSync(join(rootDirectory, 'etc/apt/apt.conf.d/99mmdebstrap'));
  runBuildah([
    'config',
    '--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    container,
  ]);
  runBuildah(['commit', '--quiet', '--rm', container, getDebianImageName(packages)]);
}

/** Builds substitutes for the Node and Redis images, with the programs and user of each, unless they exist. */
function buildBaseImages(aptConfigPath) {
  const nodeImage = findInFile(DOCKERFILE, /^FROM (\S+)/m);
  const redisImage = findInFile('k8s/chart/values.yaml', /image: (redis:\S+)/);
  const packages = [`nodejs=${nodeImage.match(/:(\d+)/)[1]}`, `redis-server=${redisImage.split(':')[1]}`];
  const imageNames = runBuildah(['images', '--format={{.Name}}:{{.Tag}}']).split('\n');
  if (!imageNames.includes(getDebianImageName(packages))) buildDebianImage(packages, aptConfigPath);

  for (const { name, userId, programs } of [
    { name: nodeImage, userId: 1000, programs: ['node', 'npm', 'npx'] },
    { name: redisImage, userId: 999, programs: ['redis-server', 'redis-cli'] },
  ]) {
    const fullName = `docker.io/library/${name}`;
    if (imageNames.includes(fullName)) continue;
    const container = runBuildah(['from', '--pull=never', getDebianImageName(packages)]);
    const links = `ln -s ${programs.map((program) => `/opt/conda/bin/${program}`).join(' ')} /usr/local/bin`;
    const user = `useradd --create-home --uid ${userId} ${name.split(':')[0]}`;
    runBuildah(['run', '--isolation=chroot', container, 'sh', '-c', `${links} && ${user}`]);
    runBuildah(['commit', '--quiet', '--rm', container, fullName]);
  }
}

/** Builds the checkout's sources into `ARDA_IMAGE`. It neither reads nor writes dist/ or node_modules/. */
export function buildImages() {
  // An interrupted build leaves its working containers.
  runBuildah(['rm', '--all']);
  const aptConfigPath = writeAptConfig();
  buildBaseImages(aptConfigPath);
  runBuildah(
    [
      ...['build', '--isolation=chroot', '--pull=never', `--file=${DOCKERFILE}`, `--tag=${ARDA_IMAGE}`],
      `--volume=${aptConfigPath}:/etc/apt/apt.conf.d/99machine:ro`,
      ...getNpmOptions(),
      '.',
    ],
    'inherit',
  );
  runBuildah(['rmi', '--prune']);
}
