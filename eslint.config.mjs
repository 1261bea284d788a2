import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Each layer with the layers that it may import. No service imports another, and nothing an app. */
const layers = {
  contract: ['contract'],
  client: ['contract'],
  platform: ['contract', 'client', 'platform'],
  service: ['contract', 'client', 'platform'],
  screen: [],
  machine: ['contract', 'client', 'screen', 'machine'],
  setup: ['contract', 'client', 'machine'],
  assembly: ['contract', 'client', 'platform', 'service', 'machine', 'assembly'],
  testing: ['contract', 'client', 'platform', 'service', 'machine', 'assembly'],
  app: ['contract', 'client', 'platform', 'service', 'machine', 'setup', 'assembly'],
  e2e: ['contract', 'client', 'platform', 'service', 'machine', 'assembly', 'testing'],
};

export default defineConfig(
  { ignores: ['dist', '.nx', '.cache', 'test-results', 'libs/proto/src/generated'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts', '**/*.tsx'],
    extends: [typescript.configs.strict],
    rules: {
      '@typescript-eslint/no-unused-vars': [
        'error',
        { ignoreRestSiblings: true, ignoreUsingDeclarations: true },
      ],
    },
  },
  {
    files: ['**/*.ts', '**/*.tsx'],
    ignores: ['**/*.spec.ts'],
    extends: [typescript.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { '@nx': nx },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@nx/enforce-module-boundaries': [
        'error',
        {
          allow: ['package.json$'],
          depConstraints: Object.entries(layers).map(([layer, allowed]) => ({
            sourceTag: `layer:${layer}`,
            onlyDependOnLibsWithTags: allowed.map((name) => `layer:${name}`),
          })),
        },
      ],
    },
  },
  {
    // Cycles between files. The resolver follows no @arda alias: the Nx rule above rejects cycles between projects.
    files: ['**/*.{ts,tsx,mjs}'],
    ignores: ['**/*.spec.ts'],
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts', '.tsx', '.mjs'],
      'import-x/ignore': ['node_modules', '/generated/'],
      'import-x/resolver-next': [createNodeResolver({ extensions: ['.ts', '.tsx'] })],
    },
    rules: { 'import-x/no-cycle': ['error', { ignoreExternal: true, includeTypes: true }] },
  },
  { files: ['apps/console/web/src/**/*.{ts,tsx}'], extends: [reactHooks.configs.flat.recommended] },
  { files: ['**/*.spec.ts'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
);
