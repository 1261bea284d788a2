import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Returns an esbuild plugin that loads each file that matches `filter` as `rewrite(source, path)`. */
export const createRewritePlugin = (filter, rewrite) => ({
  name: 'rewrite',
  setup: ({ onLoad }) =>
    onLoad({ filter }, ({ path }) => ({ contents: rewrite(readFileSync(path, 'utf8'), path), loader: 'ts' })),
});

/** The test fixtures resolve their files relative to their source directory, also in a bundle. */
export const fixtureDirectoryPlugin = createRewritePlugin(/libs\/testing\/.*\.ts$/, (source, path) =>
  source.replaceAll('__dirname', JSON.stringify(dirname(path))),
);
