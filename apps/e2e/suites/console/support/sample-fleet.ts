import { DAY, MINUTE, SECOND } from '@arda/domain';
import { DeliveryStatus, Hold, MessageType, messaging, roster, toDuration } from '@arda/proto';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import type { ConsoleFixture } from './fixtures';

const SAMPLE_POLICY = `groups:
  payments: [alice@example.com, bob@example.com, billing-bots]
rules:
  - { from: contractors, to: production, action: deny }
  - { from: group/payments, to: group/payments, action: allow }
  - { from: interns, to: '*', action: hold }
  - { from: '*', to: pool/reviewers, action: allow }
`;

const { WORKING, IDLE, DONE, BLOCKED } = roster.AgentStatus;
const { AUTO, USER } = roster.NamedBy;

let paneCount = 0;

function createReportedAgent(
  kind: string,
  status: roster.AgentStatus,
  title: string,
  namedBy = USER,
): Partial<roster.ReportedAgent> {
  return {
    kind,
    status,
    title,
    namedBy,
    session: 'main',
    paneId: `w1:p${++paneCount}`,
    cwd: '/home/dev/src/checkout',
  };
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- It is the list of names below.
async function seedAgents(site: ConsoleFixture) {
  const description = { role: 'Plans work and hands it out', tools: 'git, gh', model: 'mock-large' };
  return {
    ...(await site.connectHost('titan', {
      planner: {
        ...createReportedAgent('claude', WORKING, 'Split the payment retry work into tasks'),
        description,
      },
      backend: createReportedAgent('codex', WORKING, 'Add idempotency keys to the refund endpoint'),
      'claude-yx3e': createReportedAgent('claude', IDLE, 'Explain the flaky checkout test', AUTO),
      migrator: createReportedAgent('opencode', BLOCKED, 'Apply the orders index migration'),
    })),
    ...(await site.connectHost('desktop', {
      reviewer: createReportedAgent('codex', WORKING, 'Review the retry logic on fix-retry'),
      frontend: createReportedAgent('claude', DONE, 'Show refund status on the order page'),
      'gemini-k7pd': createReportedAgent('gemini', IDLE, '', AUTO),
    })),
    ...(await site.connectHost('buildbox', {
      tester: createReportedAgent('pi', WORKING, 'Run the integration suite against staging'),
      releaser: createReportedAgent('claude', IDLE, 'Draft the notes for the next release'),
      'codex-m2qa': createReportedAgent('codex', BLOCKED, 'Upgrade the base image', AUTO),
    })),
    ...(await site.connectHost('laptop', {
      docs: createReportedAgent('claude', IDLE, 'Document the refund API'),
      'pi-9wfe': createReportedAgent('pi', IDLE, 'Sketch a load test', AUTO),
    })),
    ...(await site.connectHost(
      'lab',
      { analyst: createReportedAgent('opencode', IDLE, 'Compare retry rates by region') },
      'data-team',
    )),
  };
}

async function seedRooms({ mesh }: ConsoleFixture, members: ScriptedAgent[]): Promise<void> {
  const { messaging: api } = mesh.admin;
  await api.createRoom({ room: 'release', asOperator: true });
  await api.createRoom({ room: 'security', asOperator: true, policy: messaging.RoomPolicy.INVITE });
  for (const member of members) {
    await api.addRoomMember({
      room: 'release',
      address: member.address,
      mentionsOnly: member === members.at(-1),
    });
  }
  await api.postAsOperator({ room: 'release', body: 'We ship once the retry fix is reviewed and green.' });
}

async function seedCredentials({ mesh }: ConsoleFixture): Promise<void> {
  const { MANAGE, READ, SEND } = roster.Scope;
  const { roster: api } = mesh.admin;
  await api.createToken({ name: 'ci', scopes: [SEND, READ], lifetime: toDuration(90 * DAY) });
  await api.createToken({ name: 'payments-head', scopes: [MANAGE], group: 'payments' });
  const { secret } = await api.createToken({ name: 'data-lead', scopes: [MANAGE], owner: 'data-team' });
  const { roster: leadApi } = mesh.connect(secret);
  await leadApi.createToken({ name: 'nightly-report', scopes: [SEND] });
  await leadApi.createInvite({ host: 'notebook' });
  await api.createInvite({ host: 'runner', reusable: true, lifetime: toDuration(30 * DAY) });
}

/**
 * Creates a sample fleet that covers every state that the pages display.
 * @returns The paths of those pages, by name.
 */
export async function seedSampleFleet(site: ConsoleFixture): Promise<Record<string, string>> {
  const fleet = await seedAgents(site);
  const { planner, backend, migrator, reviewer, frontend, tester, releaser, docs, analyst } = fleet;
  const gemini = fleet['gemini-k7pd'];
  docs.host.disconnect();

  const overdue = await planner.sendTask(
    'releaser',
    'Draft the release notes from the merged pull requests.',
    {
      deadline: toDuration(SECOND),
    },
  );
  const review = await planner.sendTask(
    'reviewer',
    'Review the retry logic on branch fix-retry.\nDone means a list of faults, each with a file and line. Change nothing.',
    { deadline: toDuration(30 * MINUTE) },
  );
  const page = await planner.sendTask('frontend', 'Show the refund status on the order page.');
  const rejected = await planner.sendTask(gemini.address, 'Rotate the staging database password.');
  await planner.sendTask(docs.address, 'Document the new refund endpoint and its errors.');
  await waitUntil(() => [reviewer, frontend, gemini].every(({ messages }) => messages.length > 0));
  await reviewer.answer(
    MessageType.ACK,
    review.id,
    'Starting now. I will run the tests as well as read the diff.',
  );
  await reviewer.send('planner', 'Is the backoff meant to have a ceiling? I see none.', { re: review.id });
  await reviewer.sendTask('tester', 'Run the integration suite on fix-retry.', { parent: review.id });
  await frontend.answer(
    MessageType.RESULT,
    page.id,
    'Done on branch refund-status; the component tests pass.',
  );
  await gemini.answer(MessageType.REJECT, rejected.id, 'I could not: I have no access to staging.');

  await seedRooms(site, [planner, reviewer, tester, releaser]);
  await tester.send(
    '#release',
    '212 of 214 integration tests pass. Both failures are in refunds:\n  refund_twice_is_one_refund\n  refund_after_timeout',
  );
  await planner.send('#release', '@reviewer those two look like the missing ceiling. Can you confirm?');

  await seedCredentials(site);
  await migrator.pause(Hold.AGENT_BLOCKED);
  await backend.send('migrator', 'Go ahead with the migration.');
  const purged = await backend.send('migrator', 'Drop the old index too.');
  await waitUntil(() => site.mesh.admin.delivery.purge({ messageId: purged.id }));
  const held = await analyst.send(backend.address, 'Could you share the retry counters?');
  await frontend.send('backend', 'Thanks again!', { chainDepth: 1000 });
  gemini.outcome = DeliveryStatus.UNCERTAIN;
  await backend.send(gemini.address, 'The schema has changed; pull before you go on.');
  await waitUntil(
    async () => (await planner.getStatus(overdue.id)).task?.state === messaging.TaskState.EXPIRED,
  );
  await site.mesh.admin.roster.applyPolicy({ text: SAMPLE_POLICY });

  return {
    overview: '/',
    agents: '/agents',
    agent: `/agents?agent=${planner.handle}`,
    tasks: '/tasks?state=all',
    task: `/tasks?task=${review.id}`,
    deliveries: '/deliveries',
    delivery: `/deliveries?message=${held.id}`,
    rooms: '/rooms?room=release',
    tokens: '/tokens',
    invites: '/invites',
    audit: '/audit',
    policy: '/policy',
    hosts: '/hosts',
  };
}
