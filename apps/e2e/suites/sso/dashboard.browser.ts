import { expect, test, type Locator, type Page } from '@playwright/test';
import { TestMachine, TestProvider, runDeviceFlow, startTestMesh, type TestMesh } from '@arda/testing';
import { startConsoleProcess, type ConsoleProcess } from '../console/support/console-process';

let provider: TestProvider;
let mesh: TestMesh;
let dashboard: ConsoleProcess;

test.beforeAll(async () => {
  provider = await TestProvider.start();
  const rules = [{ claims: { groups: 'developers' }, owner: '{email}', scopes: ['host', 'send', 'manage'] }];
  const ARDA_IDENTITY_FILE = provider.writeIdentityFile([{ name: 'company', checkInterval: '300ms', rules }]);
  mesh = await startTestMesh({ env: { ARDA_IDENTITY_FILE } });
  dashboard = await startConsoleProcess({ ARDA_MESH_ADDRESS: mesh.address });
  await provider.allowRedirectUri(`${dashboard.url}/sign-in`);
});
test.afterAll(async () => {
  for (const resource of [dashboard, mesh, provider]) await resource[Symbol.asyncDispose]();
});

const getSsoButton = (page: Page): Locator => page.getByRole('button', { name: 'Sign in with company' });

async function logInAtProvider(page: Page, account: string): Promise<void> {
  await page.getByLabel('Account').fill(account);
  await page.getByRole('button', { name: 'Log in' }).click();
}

async function signIn(page: Page, path: string, account: string): Promise<void> {
  await page.goto(dashboard.url + path);
  await getSsoButton(page).click();
  await logInAtProvider(page, account);
}

test('a new developer signs in and enrols a laptop, keeps both in an outage, and loses both once disabled', async ({
  page,
  context,
}) => {
  await using laptop = new TestMachine();
  const isLaptopConnected = async (): Promise<unknown> => (await laptop.ardactlJson('status')).connected;
  await provider.setAccount('ana');

  await signIn(page, '/hosts', 'ana');
  await expect(page).toHaveURL(`${dashboard.url}/hosts`);
  const enrolment = await runDeviceFlow(
    laptop,
    ['enroll', '--sso', mesh.address, '--host', 'laptop'],
    async (url) => {
      const devicePage = await context.newPage();
      await devicePage.goto(url);
      await devicePage.getByRole('button', { name: 'Continue' }).click();
      await expect(devicePage.getByRole('heading', { name: 'Approved' })).toBeVisible();
    },
  );
  expect(enrolment).toMatchObject({ code: 0 });
  const hostRow = page.getByRole('row').filter({ hasText: 'laptop' });
  await expect(hostRow).toContainText('ana@example.com');

  await provider.setOutage(['/']);
  await expect.poll(async () => (await provider.getStats()).outageRequestCount).toBeGreaterThan(8);
  await page.reload();
  await expect(hostRow).toBeVisible();
  expect(await isLaptopConnected()).toBe(true);

  await provider.setOutage([]);
  await provider.disableAccount('ana');
  await expect(getSsoButton(page)).toBeVisible();
  await expect.poll(isLaptopConnected).toBe(false);
});

test('signing out ends the session in the mesh, and a replayed redirect signs nobody in', async ({
  page,
}) => {
  await provider.setAccount('bo');
  const callback = page.waitForRequest(/\/sign-in\?code=/);
  await signIn(page, '/', 'bo');

  await page.getByRole('button', { name: 'Sign out' }).click();
  const listActions = async (): Promise<string[]> =>
    (await mesh.admin.roster.listAuditEvents({ owner: 'bo@example.com' })).events.map(({ action }) => action);
  await expect.poll(listActions).toContain('session.end');
  await page.goto((await callback).url());

  await expect(page.getByRole('alert')).toContainText('unknown or has expired');
  await expect(page).toHaveURL(`${dashboard.url}/sign-in`);
});

test('a person whom no rule matches is told why', async ({ page }, testInfo) => {
  await provider.setAccount('cy', { groups: ['visitors'] });

  await signIn(page, '/', 'cy');

  await expect(page.getByRole('alert')).toContainText('No rule of this mesh matches');
  await expect(getSsoButton(page)).toBeEnabled();
  await page.screenshot({ path: testInfo.outputPath('sign-in.png') });
});
