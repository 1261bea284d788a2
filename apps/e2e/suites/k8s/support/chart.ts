import { resolveRepoPath } from '@arda/testing';
import { ensureDirectory, run } from './environment';

export const CHART = resolveRepoPath('k8s/chart');
export const PRODUCTION = ['-f', resolveRepoPath('k8s/examples/production-values.yaml')];
/** The services that have replicas by default, and that 0.2.0's chart has too. */
export const SERVICES = ['roster', 'naming', 'messaging', 'delivery'];

const RELEASE_0_2_0_COMMIT = '2adff0e';

/** Extracts the chart of release 0.2.0 from the git history, and returns its directory. */
export async function extractPreviousChart(): Promise<string> {
  const directory = ensureDirectory('previous-chart');
  const archive = `${directory}.tar`;
  await run([
    'git',
    '-C',
    resolveRepoPath(''),
    'archive',
    '-o',
    archive,
    `${RELEASE_0_2_0_COMMIT}:k8s/chart`,
  ]);
  await run(['tar', '-xf', archive, '-C', directory]);
  return directory;
}
