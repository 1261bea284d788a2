import { expect } from '@playwright/test';
import { DeliveryStatus, roster } from '@arda/proto';
import { getButton, test } from './support/fixtures';

const POLICY = `groups:
  vendors: [acme, initech]
rules:
  - { from: group/vendors, to: finance, action: deny }
  - { from: '*', to: pool/reviewers, action: allow }
`;

const getRuleRows = (page) => page.getByRole('table', { name: 'Rules' }).locator('tbody tr');

async function checkPair(page, from, to) {
  await page.getByLabel('From').fill(from);
  await page.getByLabel('To', { exact: true }).fill(to);
  await getButton(page, 'Check').click();
}

test.beforeEach(({ site }) => site.mesh.admin.roster.applyPolicy({ text: 'rules: []' }));

test('an admin corrects a mistake and applies a policy, which ends a waiting message', async ({
  admin: page,
  site,
}) => {
  const { clerk } = await site.connectHost('ledger', { clerk: {} }, 'finance');
  const { seller } = await site.connectHost('vendor', { seller: {} }, 'acme');
  const { id } = await seller.send(clerk.address, 'held');
  await page.getByRole('link', { name: 'Policy' }).click();
  await expect(page.getByText('No rules')).toBeVisible();
  await checkPair(page, 'acme', 'finance');
  await expect(page.locator('output')).toContainText('await approval, because no rule matches');

  await getButton(page, 'Edit the policy').click();
  await page.getByLabel('Policy file').fill(POLICY.replace('deny', 'block'));
  await getButton(page, 'Apply').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('at line 4');
  await page.getByLabel('Policy file').fill(POLICY);
  await getButton(page, 'Apply').click();

  await expect(getRuleRows(page)).toHaveText(['1group/vendorsfinanceDeny', '2*pool/reviewersAllow']);
  await expect(page.getByRole('table', { name: 'Groups' })).toContainText('acme, initech');
  await expect(page.locator('output')).toContainText('are denied, by rule 1');
  await expect.poll(async () => (await seller.getStatus(id)).state.status).toBe(DeliveryStatus.NOT_DELIVERED);
});

test("an edit does not overwrite another admin's change, and keeps its text", async ({
  admin: page,
  site,
}) => {
  await page.goto('/policy');
  await getButton(page, 'Edit the policy').click();
  await page.getByLabel('Policy file').fill('rules: [] # Mine.');
  await site.mesh.admin.roster.applyPolicy({ text: POLICY });

  await getButton(page, 'Apply').click();

  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('has changed since');
  await expect(page.getByLabel('Policy file')).toHaveValue('rules: [] # Mine.');
  expect((await site.mesh.admin.roster.getPolicy({})).policy.text).toBe(POLICY);
});

test('a read token pages through the rules, and cannot edit them', async ({ page, site }) => {
  const rules = Array.from({ length: 51 }, (_, index) => ({
    from: `from-${index}`,
    to: 'x',
    action: 'hold',
  }));
  await site.mesh.admin.roster.applyPolicy({ text: JSON.stringify({ rules }) });
  await site.signIn(page, await site.createToken('policy-reader', roster.Scope.READ));
  await page.goto('/policy');

  await getButton(page, 'Next').click();

  await expect(getRuleRows(page)).toHaveText(['51from-50xHold']);
  await expect(getButton(page, 'Edit the policy')).toHaveCount(0);
  await checkPair(page, 'Alice', 'x');
  await expect(page.getByRole('alert')).toContainText('"from" must be an owner');
});
