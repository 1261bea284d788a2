import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { IDLE_STATUS, type HarnessTestContext } from './assertions';
import { createUniqueText } from './peer';
import type { HarnessProfile } from './profile';

/** Returns the path that `envelope` gives for its first attachment. */
export function findAttachmentPath(envelope: string): string {
  const path = /\[arda\] Attachment "[^"]+" at "([^"]+)" \(\d+ bytes\)/.exec(envelope)?.[1];
  if (path === undefined) throw new Error(`The envelope has no attachment's path:\n${envelope}`);
  return path;
}

/**
 * Sends the agent a file, which it reads and returns together with a file of its project. An approval prompt would
 * block a tool call until the test times out.
 * @param pullsMessages - The harness has no native route, so the agent calls `read_inbox`.
 */
export async function expectAttachmentRoundTrip(
  { fixture, agent, terminal }: HarnessTestContext,
  profile: HarnessProfile,
  { pullsMessages = false } = {},
): Promise<void> {
  const [text, content, reply] = [
    createUniqueText('file'),
    createUniqueText('content'),
    createUniqueText('reply'),
  ];
  writeFileSync(join(fixture.machine.project, 'build.log'), content);
  const promptedTurn = pullsMessages ? fixture.startUserTurn(terminal) : fixture.model.waitForTurn(text);
  await fixture.peer.runArda('send', agent.handle, '--attach', 'build.log', '--', text);
  const turn = await promptedTurn;
  const path = findAttachmentPath(pullsMessages ? await turn.callMcpTool('read_inbox') : turn.prompt);
  expect(fixture.model.countOccurrences(content)).toBe(0);

  expect(await profile.readFile(turn, path)).toContain(content);
  writeFileSync(join(fixture.machine.project, 'own.txt'), reply);
  await turn.callMcpTool('send_message', {
    to: fixture.peer.address,
    message: reply,
    attachments: [path, 'own.txt'],
  });
  turn.end();

  const { attachments } = await fixture.peer.waitForMessage(reply);
  expect(attachments.map((file) => [file.name, readFileSync(file.path, 'utf8')])).toEqual([
    ['build.log', content],
    ['own.txt', reply],
  ]);
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
}
