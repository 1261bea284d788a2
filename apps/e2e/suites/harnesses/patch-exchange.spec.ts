import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claudeProfile } from './profiles/claude';
import { codexProfile } from './profiles/codex';
import { findAttachmentPath } from './support/attachments';
import { HarnessFixture } from './support/harness-fixture';
import { createUniqueText } from './support/peer';

let fixture;
beforeAll(async () => (fixture = await HarnessFixture.start()));
afterAll(() => fixture.stop());

const createFiles = (marker) => ({
  'image.bin': Buffer.concat([
    Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
    Buffer.from(marker),
  ]),
  'windows.txt': Buffer.from(`first\r\n${marker}\r\n`),
  'latin-1.txt': Buffer.from(`caf\xe9 ${marker}\n`, 'latin1'),
});

function writeFiles({ project }, files) {
  for (const [name, content] of Object.entries<Buffer>(files)) writeFileSync(join(project, name), content);
}

async function createRepository(machine) {
  writeFiles(machine, createFiles('original'));
  await machine.run('git', 'init', '--quiet');
  await machine.run('git', 'add', '.');
}

it('carries a patch from sandboxed Codex to Claude Code on another host, which applies it byte for byte', async () => {
  const [titan, desktop] = [fixture.machine, await fixture.addMachine('desktop')];
  await Promise.all([createRepository(titan), createRepository(desktop)]);
  await Promise.all([fixture.setUp(claudeProfile), fixture.setUp(codexProfile, desktop)]);
  // Changing the project is the user's decision, and not Arda's.
  titan.write(join(titan.project, '.claude/settings.local.json'), {
    permissions: { allow: ['Bash(git apply *)'] },
  });
  const [claude, codex] = await Promise.all([
    fixture.openSession(claudeProfile),
    fixture.openSession(codexProfile, desktop),
  ]);
  const [request, outcome, marker] = ['request', 'outcome', 'marker'].map(createUniqueText);
  const changedFiles = createFiles(marker);

  const requesterTurn = await fixture.startUserTurn(claude.terminal);
  const [assigneeTurn] = await Promise.all([
    fixture.model.waitForTurn('[arda/1 task_request'),
    requesterTurn.callMcpTool('send_task', { to: codex.agent.address, message: request }),
  ]);
  requesterTurn.end();

  writeFiles(desktop, changedFiles);
  expect(await assigneeTurn.runShell('git diff --binary > fix.patch; arda whoami')).toContain(
    'A sandbox blocks',
  );
  const [, id, to] = /task_request id=(\w+) from=(\S+)/.exec(assigneeTurn.prompt) ?? [];
  const [resultTurn, sendReply] = await Promise.all([
    fixture.model.waitForTurn('[arda/1 result'),
    assigneeTurn.callMcpTool('send_result', { to, id, message: outcome, attachments: ['fix.patch'] }),
  ]);
  assigneeTurn.end();
  expect(sendReply).toMatch(/(spooled|queued|submitted|delivered): result/);

  const patchPath = findAttachmentPath(resultTurn.prompt);
  expect(patchPath.startsWith(titan.home)).toBe(true);
  await resultTurn.runShell(`git apply --whitespace=nowarn ${patchPath}`);
  resultTurn.end();

  for (const [name, content] of Object.entries(changedFiles))
    expect(readFileSync(join(titan.project, name))).toEqual(content);
  expect(fixture.model.countOccurrences(outcome)).toBeGreaterThan(0);
  for (const patchText of [marker, 'GIT binary patch'])
    expect(fixture.model.countOccurrences(patchText)).toBe(0);
});
