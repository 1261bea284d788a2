import { waitUntil } from '@arda/testing';
import { claudeProfile } from './profiles/claude';
import { codexProfile } from './profiles/codex';
import { HarnessFixture } from './support/harness-fixture';
import { createUniqueText } from './support/peer';

let fixture;
beforeAll(async () => (fixture = await HarnessFixture.start()));
afterEach(() => fixture.model.endTurns());
afterAll(() => fixture.stop());

it.each([
  ['claude -p', claudeProfile],
  ['codex exec --skip-git-repo-check', codexProfile],
])('`%s` is told to wait, and gathers the results of three tasks', async (command, profile) => {
  const { machine, model, peer } = fixture;
  await fixture.setUp(profile);
  const prompt = createUniqueText('prompt');
  const texts = ['first', 'second', 'third'].map(createUniqueText);

  async function runTurn(turn) {
    const ids = [];
    for (const message of ['One.', 'Two.', 'Three.']) {
      const reply = await turn.callMcpTool('send_task', { to: peer.address, message });
      ids.push(/wait_for_tasks\(ids: \["(\w+)"\]\)/.exec(reply)[1]);
    }
    expect(await turn.callMcpTool('wait_for_tasks', { ids, timeout: '0' })).toContain('call again');
    // One result arrives before the call, and the others race with it.
    await peer.sendResults(ids.slice(0, 1), texts);
    const [gathered] = await Promise.all([
      turn.callMcpTool('wait_for_tasks', { ids }),
      peer.sendResults(ids.slice(1), texts.slice(1)),
    ]);
    expect(gathered.match(/done: task/g)).toHaveLength(3);
    // Claude Code may already have the first result, and the daemon then learns later that it was read.
    let modelInput = gathered;
    await waitUntil(async () =>
      (modelInput += await turn.callMcpTool('read_inbox')).includes('No messages wait'),
    );
    turn.end(texts.filter((text) => modelInput.includes(text)).join(' '));
  }
  const [output] = await Promise.all([
    machine.run('sh', '-c', `${command} ${prompt} </dev/null`),
    model.waitForTurn(prompt).then(runTurn),
  ]);

  expect(output).toContain(texts.join(' '));
  expect(texts.map((text) => model.countOccurrences(text))).toEqual([1, 1, 1]);
});
