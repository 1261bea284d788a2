import type { Page } from '@playwright/test';

/** The pages that are empty in a new mesh. Tokens and Audit always have the admin token. */
export const PAGE_PATHS = [
  '/',
  '/agents',
  '/tasks',
  '/deliveries',
  '/rooms',
  '/senders',
  '/policy',
  '/hosts',
  '/invites',
];

/**
 * Waits for the first frame in which `expression` is truthy. `waitForFunction` needs eval, which the CSP
 * forbids.
 */
export async function waitForFrame(page: Page, expression: string): Promise<void> {
  await page.evaluate(
    `(async () => { do await new Promise(requestAnimationFrame); while (!(${expression})); })()`,
  );
}

/** Waits until `page` has rendered the responses to all of its queries. */
export function waitUntilLoaded(page: Page): Promise<void> {
  return waitForFrame(page, `document.querySelector('h1') && !document.querySelector('[aria-busy=true]')`);
}
