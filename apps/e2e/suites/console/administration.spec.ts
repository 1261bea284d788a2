// The pages Tokens, Invites and Audit, and what a manager is offered on the others.
import { expect } from '@playwright/test';
import { generateTokenSecret } from '@arda/domain';
import { roster } from '@arda/proto';
import { getButton, getTableRows, test } from './support/fixtures';

const { ADMIN, MANAGE, READ, SEND } = roster.Scope;

const openPage = (page, name) => page.getByRole('link', { name, exact: true }).click();
const createToken = async (site, name, owner, scopes) =>
  (await site.mesh.admin.roster.createToken({ name, owner, scopes })).secret;

test('an admin creates a token and revokes it, and finds both in the audit log', async ({
  admin: page,
  site,
}) => {
  await openPage(page, 'Tokens');
  await getButton(page, 'New token').click();
  await page.getByLabel('Name', { exact: true }).fill('deployer');
  await page.getByRole('checkbox', { name: /^send/ }).check();
  await page.getByLabel('Owner', { exact: true }).fill('release-team');
  await page.getByLabel('Good for').fill('2d');
  await getButton(page, 'Create token').click();
  const api = site.mesh.connect(await page.locator('pre.command').innerText());
  expect((await api.roster.getCaller({})).token).toMatchObject({ owner: 'release-team', scopes: [SEND] });
  await getButton(page, 'Done').click();

  const row = getTableRows(page).filter({ hasText: 'deployer' });
  await expect(row).toContainText(/send.*release-team.*admin.*in 2d/);
  await expect(getTableRows(page).filter({ hasText: 'Yours' }).getByRole('button')).toHaveCount(0);
  await getButton(row, 'Revoke deployer').click();
  await getButton(page, 'Revoke').click();
  await expect(row).toHaveCount(0);
  await expect(() => expect(api.roster.getCaller({})).rejects.toThrow('revoked')).toPass();

  await site.mesh.admin.messaging.createRoom({ room: 'releases', asOperator: true, owner: 'release-team' });
  await openPage(page, 'Audit');
  await page.getByRole('link', { name: 'release-team' }).first().click();
  await expect(getTableRows(page)).toHaveText([
    /^room\.create/,
    /^token\.revoke/,
    /^token\.create.*scopes send/,
  ]);
  await getButton(page, 'Tokens').click();
  await expect(getTableRows(page)).toHaveCount(2);
  await getButton(page, 'Hosts').click();
  await expect(page.getByText('No events match')).toBeVisible();
});

test('the audit log pages through the events of several services', async ({ admin: page, site }) => {
  const { roster: rosterApi, messaging } = site.mesh.admin;
  await messaging.createRoom({ room: 'oldest', asOperator: true, owner: 'paged' });
  for (let index = 0; index < 51; index++) await rosterApi.createInvite({ host: 'paged', owner: 'paged' });
  await rosterApi.withdrawInvites({ host: 'paged' });

  await page.goto('/audit?owner=paged');
  for (const pageNumber of [1, 2]) {
    await expect(page.getByText(`Page ${pageNumber}`)).toBeVisible();
    await expect(page.locator('[aria-busy=true]')).toHaveCount(0);
    await expect(getTableRows(page)).toHaveCount(50);
    await getButton(page, 'Next').click();
  }

  await expect(getTableRows(page)).toHaveCount(3);
  await expect(getTableRows(page).filter({ hasText: 'oldest' })).toHaveCount(1);
  await expect(getButton(page, 'Next')).toBeDisabled();
});

test("a manager sees its owner's tokens, invites and events, and only the actions that it may take", async ({
  page,
  site,
}) => {
  const secret = await createToken(site, 'team-lead', 'team', [MANAGE]);
  await createToken(site, 'team-admin', 'team', [ADMIN]);
  await createToken(site, 'team-bot', 'team', [SEND]);
  await createToken(site, 'rival-bot', 'rival', [SEND]);
  await site.mesh.admin.roster.createInvite({ host: 'rival-host', owner: 'rival' });
  await site.signIn(page, secret);

  await openPage(page, 'Tokens');
  await expect(getTableRows(page)).toHaveText([
    /^team-admin(?!.*Revoke)/,
    /^team-bot.*Revoke/,
    /^team-lead.*Revoke/,
  ]);
  await getButton(page, 'New token').click();
  await expect(page.getByRole('group', { name: 'Scopes' }).locator('label')).toHaveText([/^send/, /^manage/]);
  await expect(page.getByLabel('Owner', { exact: true })).toHaveValue('team');
  await getButton(page, 'Not now').click();

  await openPage(page, 'Invites');
  await expect(page.getByText('No open invites')).toBeVisible();
  const { code } = await site.mesh.connect(secret).roster.createInvite({ host: 'team-pod', reusable: true });
  await expect(getTableRows(page)).toHaveText([/^team-pod Reusableteamteam-lead/]);
  await getButton(page, 'Withdraw the invite for team-pod').click();
  await getButton(page, 'Withdraw').click();
  await expect(page.getByText('No open invites')).toBeVisible();
  await expect(site.mesh.admin.roster.enroll({ code, token: generateTokenSecret() })).rejects.toThrow(
    'unknown',
  );

  await openPage(page, 'Audit');
  await expect(getTableRows(page)).toHaveCount(5);
  await expect(page.getByRole('table')).not.toContainText('rival');
});

test("a manager that may also read is offered no action on another owner's objects", async ({
  page,
  site,
}) => {
  const { own } = await site.connectHost('managed', { own: {} }, 'managed');
  const { other } = await site.connectHost('unmanaged', { other: {} }, 'unmanaged');
  await other.send(own.address, 'inbound');
  await own.send(other.address, 'outbound');
  await site.signIn(page, await createToken(site, 'reading-lead', 'managed', [MANAGE, READ]));

  await page.goto('/deliveries?q=unmanaged');
  await expect(getTableRows(page)).toHaveCount(2);
  await expect(getTableRows(page).filter({ has: getButton(page, /^Allow/) })).toHaveText([
    /other@unmanaged.*own@managed/,
  ]);
  await openPage(page, 'Hosts');
  await expect(getTableRows(page).filter({ hasText: 'unmanaged' })).toBeVisible();
  await expect(getButton(page, /^Revoke/)).toHaveAccessibleName('Revoke managed');
});

test('a read token has no page for tokens, invites or the audit log', async ({ page, site }) => {
  await site.signIn(page, await site.createToken('plain-reader', READ));

  await expect(page.getByRole('link', { name: /^(Tokens|Invites|Audit)$/ })).toHaveCount(0);
  await page.goto('/audit');
  await expect(page.getByText('This token cannot see Audit')).toBeVisible();
});

test('offboarding an owner ends its dashboard session', async ({ page, site }) => {
  await site.signIn(page, await createToken(site, 'leaver', 'leaver', [MANAGE]));

  await site.mesh.admin.roster.offboardOwner({ owner: 'leaver' });

  await expect(getButton(page, 'Sign in')).toBeVisible();
});
