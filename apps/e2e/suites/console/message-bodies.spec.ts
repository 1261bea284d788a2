import { expect } from '@playwright/test';
import { getButton, test } from './support/fixtures';

test('a message whose body is erased has no Requeue', async ({ admin: page, site }) => {
  const { a, b } = await site.connectHost('erasing', { a: {}, b: {} });
  await b.pause();
  const { id } = await a.send(b.address, 'secret');
  await expect(() => site.mesh.admin.delivery.purge({ messageId: id })).toPass();
  await page.goto(`/deliveries?message=${id}`);
  const requeueButton = getButton(page.getByRole('dialog'), 'Requeue');
  await expect(requeueButton).toBeVisible();

  await site.mesh.admin.messaging.eraseMessage({ id });

  await expect(requeueButton).toHaveCount(0);
  await expect(page.getByRole('dialog')).toContainText('Timeline');
});

test('a body says how many of its characters are not shown', async ({ admin: page, site }) => {
  const { a, b } = await site.connectHost('hiding', { a: {}, b: {} });
  const plain = await a.send(b.address, 'plain\r\n\ttext');
  const hidden = await a.send(b.address, 'visible\u202e\u{e0041}\x1b text');

  await page.goto(`/deliveries?message=${hidden.id}`);
  await expect(page.getByRole('dialog')).toContainText('3 control or invisible characters, not shown');
  await page.goto(`/deliveries?message=${plain.id}`);
  await expect(page.locator('.body')).toContainText('plain');
  await expect(page.getByRole('dialog')).not.toContainText('not shown');
});
