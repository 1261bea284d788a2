import { expect } from '@playwright/test';
import axe from 'axe-core';
import { getButton, test } from './support/fixtures';
import { PAGE_PATHS, waitUntilLoaded } from './support/page-waits';
import { seedSampleFleet } from './support/sample-fleet';

const SERIOUS_VIOLATIONS = `axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations
  .filter(({ impact }) => impact === 'serious' || impact === 'critical')
  .flatMap(({ id, nodes }) => nodes.map(({ html }) => id + ': ' + html)))`;

async function checkAccessibility(page, { colorScheme, width }) {
  await page.emulateMedia({ colorScheme });
  await page.setViewportSize({ width, height: 800 });
  await waitUntilLoaded(page);
  const label = `${page.url()}, ${colorScheme}, ${width} wide`;
  expect.soft(await page.evaluate(SERIOUS_VIOLATIONS), label).toEqual([]);
  expect.soft(await page.evaluate('document.documentElement.scrollWidth'), label).toBeLessThanOrEqual(width);
}

const DESKTOP = { colorScheme: 'light', width: 1360 };
const PHONE = { colorScheme: 'dark', width: 360 };

// This file must run first, while the mesh is still empty.
test('axe finds nothing serious on any page, empty or full, and each fits its screen', async ({
  page,
  site,
}) => {
  test.slow();
  await page.addInitScript(axe.source);
  await page.goto('/');
  await checkAccessibility(page, DESKTOP);
  await site.signIn(page);
  for (const path of PAGE_PATHS) {
    await page.locator(`nav a[href="${path}"]`).click();
    await checkAccessibility(page, DESKTOP);
    await expect(page.locator('.empty').first()).toBeVisible();
  }

  for (const path of Object.values(await seedSampleFleet(site))) {
    await page.goto(path);
    await checkAccessibility(page, DESKTOP);
    await checkAccessibility(page, PHONE);
  }
  await page.goto('/hosts');
  await getButton(page, 'Invite a host').click();
  await checkAccessibility(page, PHONE);
});
