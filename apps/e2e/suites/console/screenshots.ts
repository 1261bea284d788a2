// Captures every page for manual review: empty and populated, light and dark, desktop and phone.
import type { Page } from '@playwright/test';
import { resolveRepoPath } from '@arda/testing';
import { test } from './support/fixtures';
import { PAGE_PATHS, waitUntilLoaded } from './support/page-waits';
import { seedSampleFleet } from './support/sample-fleet';

const VIEWPORTS = { desktop: { width: 1360, height: 850 }, phone: { width: 390, height: 800 } };

async function captureScreenshots(page: Page, name: string): Promise<void> {
  await waitUntilLoaded(page);
  for (const [screen, size] of Object.entries(VIEWPORTS)) {
    await page.setViewportSize(size);
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({
        path: resolveRepoPath(`test-results/screenshots/${name}-${screen}-${colorScheme}.png`),
      });
    }
  }
}

test('screenshots', async ({ page, site }) => {
  await page.goto('/');
  await captureScreenshots(page, 'sign-in');
  await site.signIn(page);
  for (const path of PAGE_PATHS) {
    await page.goto(path);
    await captureScreenshots(page, `empty-${path.slice(1) || 'overview'}`);
  }
  for (const name of ['tokens', 'audit']) {
    await page.goto(`/${name}?owner=nobody`);
    await captureScreenshots(page, `empty-${name}`);
  }
  for (const [name, path] of Object.entries(await seedSampleFleet(site))) {
    await page.goto(path);
    await captureScreenshots(page, name);
  }
  await page.goto('/hosts');
  await page.getByRole('button', { name: 'Invite a host' }).click();
  await captureScreenshots(page, 'invite');
  await page.goto('/tokens');
  await page.getByRole('button', { name: 'New token' }).click();
  await captureScreenshots(page, 'new-token');

  await page.setViewportSize({ width: 1240, height: 710 });
  await page.emulateMedia({ colorScheme: 'light' });
  await page.goto('/agents');
  await waitUntilLoaded(page);
  await page.screenshot({ path: resolveRepoPath('test-results/screenshots/for-readme.png') });
});
