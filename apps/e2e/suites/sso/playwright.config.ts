import { defineConfig } from '@playwright/test';
import consoleConfig from '../console/playwright.config';

export default defineConfig({
  ...consoleConfig,
  outputDir: '../../../../test-results/sso',
  timeout: 150_000,
  expect: { timeout: 45_000 },
  projects: [{ name: 'test', testMatch: '*.browser.ts' }],
});
