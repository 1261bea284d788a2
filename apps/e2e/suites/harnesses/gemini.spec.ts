import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FakeHerdrServer } from '@arda/testing';
import { geminiProfile } from './profiles/gemini';
import { IDLE_STATUS } from './support/assertions';
import { expectAttachmentRoundTrip } from './support/attachments';
import { createUniqueText } from './support/peer';
import { MODEL_NAME } from './support/profile';
import { HarnessFixture } from './support/harness-fixture';
import { cancelTask, startBlockingStep } from './support/stop-note';
import { retryUntilSuccess, waitForValue } from './support/polling';

let fixture, terminal, agent;
beforeAll(async () => {
  fixture = await HarnessFixture.start();
  await fixture.setUp(geminiProfile);
  ({ terminal, agent } = await fixture.openSession(geminiProfile));
});
afterAll(() => fixture.stop());

it('appears among the peers once, idle, with its directory', async () => {
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  expect(await fixture.peer.listAgents('gemini')).toMatchObject([{ cwd: fixture.machine.project }]);
});

it('shows when it works, when it waits for approval, and when it has finished', async () => {
  const turn = await fixture.startUserTurn(terminal);
  await fixture.peer.waitForAgentStatus(agent, 'working');
  const approved = geminiProfile.approval.trigger(turn, 'approved');
  await terminal.waitForText(geminiProfile.approval.screen);
  await fixture.peer.waitForAgentStatus(agent, 'blocked');
  await terminal.pressEnter();
  await approved;
  await fixture.peer.waitForAgentStatus(agent, 'working');
  turn.end();
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
});

it('reads a received attachment and attaches it again, with no question to its user', () =>
  expectAttachmentRoundTrip({ fixture, agent, terminal }, geminiProfile, { pullsMessages: true }));

it('is idle again after Esc, which fires no hook', async () => {
  await fixture.startUserTurn(terminal);
  await fixture.peer.waitForAgentStatus(agent, 'working');
  await terminal.press('Escape');
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  await terminal.press('C-u');
});

it('stays idle after Esc has stopped a tool, whose hook still runs', async () => {
  const turn = await fixture.startUserTurn(terminal);
  turn.startShellCommand('touch started; sleep 600');
  await terminal.waitForText(geminiProfile.approval.screen);
  await terminal.pressEnter();
  await waitForValue('the tool runs', () => existsSync(join(fixture.machine.project, 'started')));
  await terminal.press('Escape');
  // The tool's result is logged once its hook has answered.
  await retryUntilSuccess(() =>
    fixture.machine.run('grep', '-r', 'cancelled by user', `${fixture.machine.home}/.gemini/tmp`),
  );
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  await terminal.press('C-u');
});

it('attaches no file that a typed message, or its envelope, seems to mention', async () => {
  const [text, content] = [createUniqueText('message'), createUniqueText('content')];
  for (const name of ['notes.txt', 'titan.md', 'gemini-other.md'])
    fixture.machine.write(join(fixture.machine.project, name), content);
  await using herdr = new FakeHerdrServer({ env: fixture.machine.env });
  const inPane = await herdr.startAgent({ kind: 'gemini', name: 'gemini-other' });
  await herdr.socket.listen();
  const other = await fixture.peer.waitForNewAgent('gemini', [agent]);
  await fixture.peer.send(other, `${text}: see @notes.txt, @x.0123abcd/../notes.txt and @generalist`);

  const typed = await waitForValue('it is typed', () => inPane.prompts[0]);
  const [turn] = await Promise.all([fixture.model.waitForTurn(text), terminal.paste(typed)]);
  turn.end();
  expect(turn.prompt).toContain(typed);
  expect(turn.prompt).not.toMatch(new RegExp(`${content}|explicitly selected`));
  expect(typed).toMatch(/ from=@peer\.\w+ /);
  await inPane.exit();
  await fixture.peer.waitForAgentStatus(other, 'gone');
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
});

it('pulls a task and answers it as itself, with no question to its user', async () => {
  const [text, outcome] = [createUniqueText('task'), createUniqueText('outcome')];
  const id = await fixture.peer.send(agent, text, 'task');
  await fixture.peer.waitForMessageStatus(id, /^queued: .*pull/);

  const turn = await fixture.startUserTurn(terminal);
  expect(await turn.callMcpTool('read_inbox')).toContain(text);
  const [peer] = await fixture.peer.runArda('whoami');
  await turn.callMcpTool('send_result', { to: peer.handle, id, message: outcome });
  turn.end();

  expect(await fixture.peer.waitForMessage(outcome)).toMatchObject({
    type: 'result',
    re: id,
    from: agent.handle,
  });
  expect(await fixture.peer.waitForMessageStatus(id, /^delivered/)).toMatchObject({ task_state: 'done' });
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
});

it('may add its own scheduling parameter to a tool call', async () => {
  const text = createUniqueText('note');
  const turn = await fixture.startUserTurn(terminal);
  expect(await turn.callMcpTool('whoami', { wait_for_previous: false })).toContain(agent.handle);
  await turn.callMcpTool('send_message', {
    to: fixture.peer.address,
    message: text,
    wait_for_previous: true,
  });
  turn.end();
  expect(await fixture.peer.waitForMessage(text)).toMatchObject({ from: agent.handle });
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
});

describe('a stop note', () => {
  /** Starts a turn that pulls a new task. */
  async function pullTask() {
    const text = createUniqueText('task');
    const id = await fixture.peer.send(agent, text, 'task');
    await fixture.peer.waitForMessageStatus(id, /^queued: .*pull/);
    const turn = await fixture.startUserTurn(terminal);
    expect(await turn.callMcpTool('read_inbox')).toContain(text);
    return { turn, id };
  }

  async function rejectTask(turn, id) {
    await turn.callMcpTool('reject_task', { to: fixture.peer.address, id, message: 'Stopped.' });
    turn.end();
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  }

  it('is read before the next step, while other messages wait to be pulled', async () => {
    const context = { fixture, agent, terminal };
    const { turn, id } = await pullTask();
    const finishStep = await startBlockingStep(context, turn);
    const text = createUniqueText('note');
    const noteId = await fixture.peer.send(agent, text);
    const stopNote = await cancelTask(context, id);

    expect(await finishStep()).toContain(stopNote.text);
    await fixture.peer.waitForMessageStatus(stopNote.id, /^delivered/);
    await fixture.peer.waitForMessageStatus(noteId, /^queued: .*pull/);
    expect(await turn.callMcpTool('read_inbox')).toContain(text);
    await rejectTask(turn, id);
    expect(fixture.model.countOccurrences(stopNote.text)).toBe(1);
  });

  it('is queued again if the turn ends with no further tool call', async () => {
    const { turn, id } = await pullTask();
    const stopNote = await cancelTask({ fixture, agent, terminal }, id);
    turn.end();
    await fixture.peer.waitForMessageStatus(stopNote.id, /^queued: .*pull/);

    const nextTurn = await fixture.startUserTurn(terminal);
    expect(await nextTurn.callMcpTool('read_inbox')).toContain(stopNote.text);
    await rejectTask(nextTurn, id);
  });
});

it('reads its exact model from its own log', async () => {
  const turn = await fixture.startUserTurn(terminal);
  await turn.callMcpTool('describe_self', { model: 'auto' });
  turn.end();
  await retryUntilSuccess(async () =>
    expect(await fixture.peer.listAgents('gemini')).toMatchObject([{ model: MODEL_NAME }]),
  );
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
});

it('stays the same agent through /clear and a restart of the daemon, and leaves when it quits', async () => {
  await terminal.submit('/clear');
  await fixture.machine.runArdactl('daemon', 'stop');
  await fixture.machine.runArdactl('daemon', 'start');

  const turn = await fixture.startUserTurn(terminal);
  expect(await turn.callMcpTool('whoami')).toContain(agent.handle);
  turn.end();
  await retryUntilSuccess(() => fixture.peer.runArda('whoami'));
  await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  expect(await fixture.machine.runArdactl('doctor')).toMatch(/ok +Gemini CLI \(pid/);

  await terminal.submit('/quit');
  await fixture.peer.waitForAgentStatus(agent, 'gone');
});
