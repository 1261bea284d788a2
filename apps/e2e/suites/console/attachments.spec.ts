import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { MessageType, roster } from '@arda/proto';
import { uploadContent } from '@arda/sdk';
import { getButton, test } from './support/fixtures';

const PAGE_NAME = '<img src=x onerror=alert(1)>.html';

/** Sends a task with `files`, by name, from a new tool to a new agent of `host`, and returns its id and files. */
async function sendFiles(site, host: string, files: Record<string, Buffer>) {
  await site.connectHost(host, { reviewer: {} });
  const tool = site.mesh.connect(await site.createToken(`${host}-ci`, roster.Scope.SEND));
  const attachments = Object.entries(files).map(([name, content]) => ({
    name,
    size: content.length,
    sha256: createHash('sha256').update(content).digest('hex'),
  }));
  for (const attachment of attachments) await uploadContent(tool, files[attachment.name]!, attachment);
  const draft = {
    to: `reviewer@${host}`,
    type: MessageType.TASK_REQUEST,
    body: 'The build failed.',
    attachments,
  };
  return { id: (await tool.messaging.sendMessage({ draft })).acceptance.id, attachments };
}

test("lists a message's files, and downloads them exactly without rendering one", async ({
  admin: page,
  site,
}, testInfo) => {
  const files = {
    'build.log': Buffer.alloc(3 * 1024 * 1024, Buffer.from([0, 0xe9, 13, 10, 255])),
    [PAGE_NAME]: Buffer.from('<script>document.title = "executed"</script>'),
    empty: Buffer.alloc(0),
  };
  const { id } = await sendFiles(site, 'files', files);

  for (const path of [`/deliveries?message=${id}`, `/tasks?task=${id}`]) {
    await page.goto(path);
    const items = page.getByRole('list', { name: 'Attachments' }).getByRole('listitem');
    await expect(items).toHaveText(['build.log3 MiB', `${PAGE_NAME}44 bytes`, 'empty0 bytes']);
  }
  await page.screenshot({ path: testInfo.outputPath('attachments.png') });

  for (const [name, content] of Object.entries(files)) {
    const [download, response] = await Promise.all([
      page.waitForEvent('download'),
      page.waitForResponse('**/api/attachment'),
      getButton(page, `Download ${name}`).click(),
    ]);
    expect(readFileSync(await download.path()).equals(content)).toBe(true);
    if (name === 'build.log') expect(download.suggestedFilename()).toBe(name);
    expect(response.headers()).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': 'attachment',
      'x-content-type-options': 'nosniff',
    });
  }
  expect(
    page
      .context()
      .pages()
      .map((opened) => opened.url()),
  ).toEqual([expect.stringContaining('/tasks')]);
});

test('serves no file without the page key, or to a token that may not read bodies', async ({
  page,
  site,
}) => {
  const { id, attachments } = await sendFiles(site, 'private-files', { 'secret.txt': Buffer.from('secret') });
  await site.signIn(page, await site.createToken('file-viewer', roster.Scope.READ));
  const requestFile = async (pageKey) =>
    (
      await page.request.post('/api/attachment', {
        data: { messageId: id, sha256: attachments[0]!.sha256 },
        headers: { origin: site.console.url, 'x-arda-page-key': pageKey },
      })
    ).status();

  expect(await requestFile('')).toBe(401);
  expect(await requestFile(await page.evaluate('localStorage.getItem("arda.page-key")'))).toBe(403);
});

test('says why a file that was erased meanwhile is not downloaded', async ({ admin: page, site }) => {
  const { id } = await sendFiles(site, 'erased-files', { 'leak.txt': Buffer.from('a leaked key') });
  await page.goto(`/deliveries?message=${id}`);
  await page.route('**/api/attachment', async (route) => {
    await site.mesh.admin.messaging.eraseMessage({ id });
    await route.continue();
  });

  await getButton(page, 'Download leak.txt').click();

  await expect(page.getByText(/"leak.txt" was not downloaded\..*erased/)).toBeVisible();
});
