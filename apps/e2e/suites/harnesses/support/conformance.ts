import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from '@jest/globals';
import {
  expectDeliveredOnce,
  IDLE_STATUS,
  expectTaskReminder,
  expectWakeAndIdentity,
  sendDuringTurn,
  restartDaemon,
  sendMessage,
  type HarnessTestContext,
} from './assertions';
import { expectAttachmentRoundTrip } from './attachments';
import { createUniqueText } from './peer';
import { MODEL_NAME, type HarnessProfile } from './profile';
import { HarnessFixture } from './harness-fixture';
import { expectStopNoteInRunningTurn } from './stop-note';
import { retryUntilSuccess } from './polling';

/**
 * Defines the tests that every harness with a native route must pass. The returned context is populated before the
 * first test, and each test leaves the agent idle with an empty input box.
 */
export function defineConformanceTests(profile: HarnessProfile): HarnessTestContext {
  const context = {} as HarnessTestContext;
  beforeAll(async () => {
    const fixture = await HarnessFixture.start();
    Object.assign(context, { fixture });
    await fixture.setUp(profile);
    Object.assign(context, await fixture.openSession(profile));
  });
  afterEach(() => context.fixture.model.endTurns());
  afterAll(() => context.fixture.stop());

  it('appears among the peers once, idle, with its directory', async () => {
    const { fixture, agent } = context;
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
    expect(await fixture.peer.listAgents(profile.kind)).toMatchObject([{ cwd: fixture.machine.project }]);
  });

  it('is woken when idle', async () => expectDeliveredOnce(context, await sendMessage(context)));

  it('gets a message that was sent while it was busy, which is not called delivered before then', async () => {
    const { turn, sent } = await sendDuringTurn(context);
    turn.end();
    await expectDeliveredOnce(context, sent);
  });

  it('reads twelve answers that arrive during one turn in one further model request', async () => {
    const { fixture, agent, terminal } = context;
    const turn = await fixture.startUserTurn(terminal);
    const taskIds = await fixture.peer.receiveTasks(turn, 12);
    const texts = taskIds.map(() => createUniqueText('outcome'));
    const answers = await fixture.peer.sendResults(
      taskIds,
      texts.map((text) => `${text}\n${'detail '.repeat(400)}`),
    );
    for (const { id } of answers) await fixture.peer.waitForMessageStatus(id, /^submitted/);
    turn.end();

    for (const { id } of answers) await fixture.peer.waitForMessageStatus(id, /^delivered/);
    await fixture.model.waitForText('None of your tasks is still open');
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
    expect(fixture.model.countRequests(texts)).toBe(1);
    expect(texts.map((text) => fixture.model.countOccurrences(text))).toEqual(texts.map(() => 1));
  });

  it('is told not to wait, and reads an answer once if it waits although its harness already has it', async () => {
    const { fixture, terminal } = context;
    const turn = await fixture.startUserTurn(terminal);
    const reply = await turn.callMcpTool('send_task', { to: fixture.peer.address, message: 'Review.' });
    expect(reply).toContain('Do not wait');
    const [ids, text] = [reply.match(/(?<=task )[0-9a-f]{20}/g) ?? [], createUniqueText('outcome')];
    // Claude Code's first use of a tool takes an extra step, at which it would read the answer.
    expect(await turn.callMcpTool('wait_for_tasks', { ids, timeout: '0' })).toContain('call again');
    const [{ id } = { id: '' }] = await fixture.peer.sendResults(ids, [text]);
    await fixture.peer.waitForMessageStatus(id, /^submitted/);

    expect(await turn.callMcpTool('wait_for_tasks', { ids })).toContain(text);
    turn.end();

    await expectDeliveredOnce(context, await sendMessage(context));
    await expectDeliveredOnce(context, { id, text });
  });

  it.each([0, 21])('reads a stop note before its next step, behind %i unread messages', (messageCount) =>
    expectStopNoteInRunningTurn(context, messageCount),
  );

  it('is not disturbed at an approval prompt, and gets the message afterwards', async () => {
    const { fixture, agent, terminal } = context;
    const file = createUniqueText('approved');
    const turn = await fixture.startUserTurn(terminal);
    const toolResult = profile.approval.trigger(turn, file);
    await terminal.waitForText(profile.approval.screen);
    await fixture.peer.waitForAgentStatus(agent, 'blocked');

    const sent = await sendMessage(context);
    await fixture.peer.waitForMessageStatus(
      sent.id,
      /^(queued: .*(block|approv|question|dialog|prompt)|submitted)/i,
    );
    expect(await terminal.readScreen()).toMatch(profile.approval.screen);
    expect(existsSync(join(fixture.machine.project, file))).toBe(false);
    expect(fixture.model.countOccurrences(sent.text)).toBe(0);

    await terminal.pressEnter();
    await toolResult;
    turn.end();
    await expectDeliveredOnce(context, sent);
    expect(existsSync(join(fixture.machine.project, file))).toBe(true);
  });

  it("leaves a user's draft as it was", async () => {
    const { fixture, agent, terminal } = context;
    const draft = createUniqueText('half typed');
    await terminal.type(draft);
    await expectDeliveredOnce(context, await sendMessage(context));
    expect(fixture.model.countOccurrences(draft)).toBe(0);

    await terminal.type(' and finished');
    await terminal.pressEnter();
    await fixture.model.waitForText(`${draft} and finished`);
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  });

  it('answers a task as itself, with no question to its user', async () => {
    const { fixture, agent } = context;
    const [text, outcome] = [createUniqueText('task'), createUniqueText('outcome')];
    const taskTurn = fixture.model.waitForTurn(text);
    const id = await fixture.peer.send(agent, text, 'task');
    const turn = await taskTurn;
    expect(turn.prompt).toContain(`[arda/1 task_request id=${id}`);
    expect(await turn.callMcpTool('whoami')).toContain(agent.handle);
    await turn.answerTask('ack');
    await turn.answerTask('result', outcome);
    turn.end();

    expect(await fixture.peer.waitForMessage(outcome)).toMatchObject({
      type: 'result',
      re: id,
      from: agent.handle,
    });
    expect(await fixture.peer.waitForMessageStatus(id, /^delivered/)).toMatchObject({ task_state: 'done' });
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  });

  it('reads a received attachment and attaches it again, with no question to its user', () =>
    expectAttachmentRoundTrip(context, profile));

  it('reads its exact model from its own log', async () => {
    const { fixture, agent, terminal } = context;
    const turn = await fixture.startUserTurn(terminal);
    await turn.callMcpTool('describe_self', { model: 'auto' });
    turn.end();
    await retryUntilSuccess(async () =>
      expect(await fixture.peer.listAgents(profile.kind)).toMatchObject([{ model: MODEL_NAME }]),
    );
    await fixture.peer.waitForAgentStatus(agent, IDLE_STATUS);
  });

  it('stays the same agent in a new conversation, and is reminded of its open task', async () => {
    await expectTaskReminder(context, profile.newConversation);
    await expectWakeAndIdentity(context, { inShell: !profile.isSandboxed });
    expect(await context.fixture.peer.listAgents(profile.kind)).toHaveLength(1);
  });

  it('has a message confirmed that it read while the daemon was away, and is reached again', async () => {
    const { turn, sent } = await sendDuringTurn(context);
    await restartDaemon(context, async () => {
      turn.end();
      await context.fixture.model.waitForText(sent.text);
    });
    await expectDeliveredOnce(context, sent);
    await expectWakeAndIdentity(context, { inShell: !profile.isSandboxed });
  });

  it('has a message called uncertain when the daemon restarts, and delivered once it reads it', async () => {
    const { turn, sent } = await sendDuringTurn(context);
    await restartDaemon(context);
    await context.fixture.peer.waitForAgentStatus(context.agent, 'working');
    await context.fixture.peer.waitForMessageStatus(sent.id, /^uncertain/);
    turn.end();
    await expectDeliveredOnce(context, sent);
  });

  return context;
}
