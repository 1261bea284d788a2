import { execFileSync } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { cpSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DAY } from '@arda/domain';
import { Hold } from '@arda/proto';
import { SocketAgent, startTestMesh, waitUntil } from '@arda/testing';
import { MIB, createDirectoryProbe } from '../../src/attachments/fixture';
import {
  hasContents,
  listFiles,
  listReceivedFiles,
  listSpooledFiles,
  writeHomeFile,
} from '../../src/attachments/host-files';

const LARGE_FILE_BYTES = 32 * MIB;

let mesh, storage, titan, desktop, planner, unblock;
let agentCount = 0;

beforeAll(async () => {
  mesh = await startTestMesh({ env: { ARDA_RATE_LIMIT: '1000' } });
  storage = createDirectoryProbe(mesh.blobDirectory);
  [titan, desktop] = await Promise.all([mesh.addHost('titan'), mesh.addHost('desktop')]);
  planner = await titan.startAgent('planner');
});
afterEach(() => unblock?.());
afterAll(() => mesh?.[Symbol.asyncDispose]());

const joinAgent = (host) => SocketAgent.join(host, `agent-${++agentCount}`);
const listBodies = ({ received }) => received.map(({ body }) => body);
const waitForBodies = (agent, bodies) => waitUntil(() => expect(listBodies(agent)).toEqual(bodies));
const waitForStatus = (id, pattern) =>
  waitUntil(async () => {
    const { status, reason } = await planner.ardaJson('status', id);
    expect(`${status}: ${reason}`).toMatch(pattern);
  });

async function joinFollower(host) {
  const agent = await joinAgent(host);
  agent.follow();
  return agent;
}

/** Sends `size` random bytes from `planner` to `address`, with no wait for the delivery. */
async function sendFile(address, { size = 1000, verb = 'send' } = {}) {
  const content = writeHomeFile(titan, 'data.bin', randomBytes(size));
  const reply = await planner.ardaJson(verb, address, '--attach', 'data.bin', '--wait', '0', '--', 'file');
  rmSync(join(titan.home, 'data.bin'));
  return { id: reply.id, content, sha256: hash('sha256', content) };
}

/** Resolves as soon as `getByteCount` exceeds 1 MiB. This process relays the transfer, which so cannot finish first. */
async function waitForProgress(getByteCount) {
  while ((await getByteCount()) <= MIB) await sleep(1);
}

describe('kill -9', () => {
  it('of the sending daemon resumes the upload from its own copy', async () => {
    const receiver = await joinFollower(desktop);
    unblock = mesh.faults.block({ method: 'Upload' });
    const { id, content, sha256 } = await sendFile(receiver.address, { size: LARGE_FILE_BYTES });
    await planner.arda('send', receiver.address, '--wait', '0', '--', 'later');
    unblock();
    await waitForProgress(() => storage.getStoredBytes(sha256));

    await titan.killDaemon();
    expect(await storage.getStoredBytes(sha256)).toBeLessThan(LARGE_FILE_BYTES);
    await titan.startDaemon();

    await waitForBodies(receiver, ['file', 'later']);
    expect(hasContents(receiver.received[0], content)).toBe(true);
    await waitForStatus(id, /^delivered/);
    await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));
  });

  it('of the receiving daemon resumes the download, and hands the message over once', async () => {
    const receiver = await joinAgent(desktop);
    const { id, content } = await sendFile(receiver.address, { size: LARGE_FILE_BYTES });
    await planner.arda('send', receiver.address, '--wait', '0', '--', 'later');
    const getPartialBytes = () =>
      listReceivedFiles(desktop, id).reduce((sum, path) => sum + statSync(path).size, 0);
    receiver.follow();
    await waitForProgress(getPartialBytes);

    await desktop.killDaemon();
    expect(getPartialBytes()).toBeLessThan(LARGE_FILE_BYTES);
    expect(listFiles(join(desktop.paths.attachmentsDirectory, id))).toEqual([]);
    await desktop.startDaemon();
    await receiver.connect();
    receiver.follow();

    await waitForBodies(receiver, ['file', 'later']);
    expect(hasContents(receiver.received[0], content)).toBe(true);
    await waitForStatus(id, /^delivered/);
  });
});

describe('a stalled transfer', () => {
  it("delays only its sender's later messages to its receiver, during the upload and the download", async () => {
    const [receiver, otherReceiver, otherSender] = await Promise.all([
      joinFollower(desktop),
      joinFollower(desktop),
      joinAgent(titan),
    ]);
    const unblockUploads = (unblock = mesh.faults.block({ method: 'Upload' }));
    const { id } = await sendFile(receiver.address);
    await planner.arda('send', receiver.handle, '--wait', '0', '--', 'later');
    await waitForStatus(id, /^spooled: .*upload/);
    expect(await planner.ardaJson('send', otherReceiver.address, '--', 'passes')).toMatchObject({
      status: 'delivered',
    });

    unblock = mesh.faults.block({ method: 'Download' });
    unblockUploads();
    await waitForStatus(id, /^queued: attachment "data.bin" could not be downloaded/);
    await otherSender.send(receiver, 'other sender');
    await waitForBodies(receiver, ['other sender']);

    unblock();
    await waitForBodies(receiver, ['other sender', 'file', 'later']);
  });

  it("keeps a room's posts in one order", async () => {
    const [member, poster] = await Promise.all([joinFollower(desktop), joinAgent(titan)]);
    const waitForReason = (id, text) =>
      waitUntil(async () => {
        const { receivers } = await mesh.admin.messaging.getMessage({ id });
        expect(receivers.find(({ handle }) => member.handle.endsWith(handle)).state.reason).toContain(text);
      });
    await planner.arda('room', 'create', 'builds');
    for (const agent of [member, poster]) await agent.runVerb('room join', { room: 'builds' });
    unblock = mesh.faults.block({ method: 'Download' });
    const { id, content } = await sendFile('#builds');
    await waitForReason(id, 'download');
    const later = await poster.send('#builds', 'later post');
    await waitForReason(later.id, `follows ${id}`);

    unblock();

    await waitForBodies(member, ['file', 'later post']);
    expect(hasContents(member.received[0], content)).toBe(true);
  });

  it('can be cancelled during the upload and during the download, and its task never arrives', async () => {
    const receiver = await joinFollower(desktop);
    for (const [method, pattern] of [
      ['Upload', /^spooled: .*upload/],
      ['Download', /^queued: .*download/],
    ]) {
      unblock = mesh.faults.block({ method });
      const { id } = await sendFile(receiver.address, { verb: 'task' });
      await waitForStatus(id, pattern);

      await waitUntil(async () => expect(await planner.ardaJson('cancel', id)).not.toHaveProperty('error'));

      await waitUntil(async () =>
        expect(await planner.ardaJson('status', id)).toMatchObject({
          status: 'recalled',
          task_state: 'cancelled',
        }),
      );
      unblock();
    }
    await planner.arda('send', receiver.address, '--', 'marker');
    await waitUntil(() => expect(listBodies(receiver)).toContain('marker'));
    expect(listBodies(receiver)).not.toContain('file');
    await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));
  });
});

describe('damaged content', () => {
  /** Waits for the notice that message `id` was not delivered, and returns its body. */
  const receiveNotice = (id) =>
    waitUntil(async () => (await planner.readInbox()).find(({ body }) => body.includes(id))?.body ?? false);

  it('in the mesh is never handed over, and its sender is told', async () => {
    const receiver = await joinAgent(desktop);
    const { id, sha256 } = await sendFile(receiver.address);
    await waitForStatus(id, /^queued/);
    await planner.arda('send', receiver.address, '--wait', '0', '--', 'later');
    await storage.corrupt(sha256);

    receiver.follow();

    await waitForBodies(receiver, ['later']);
    expect(await receiveNotice(id)).toContain('damaged');
    await waitForStatus(id, /^not_delivered: attachment "data.bin" could not be downloaded.*damaged/);
    expect(listReceivedFiles(desktop, id)).toEqual([]);
  });

  it('in the spool ends its message with a notice, and later messages go on', async () => {
    const receiver = await joinFollower(desktop);
    unblock = mesh.faults.block({ method: 'Upload' });
    const { id } = await sendFile(receiver.address);
    await planner.arda('send', receiver.address, '--wait', '0', '--', 'later');
    await waitUntil(() => listSpooledFiles(titan).forEach((path) => rmSync(path)));

    unblock();

    await waitForBodies(receiver, ['later']);
    expect(await receiveNotice(id)).toContain('data.bin');
    await waitForStatus(id, /^not_delivered/);
  });
});

it('reports a full disk to the sender on either host, and delivers once there is space', async () => {
  const host = await mesh.addHost('small-disk', { start: false });
  const { stateDirectory } = host.paths;
  cpSync(stateDirectory, join(host.directory, 'state'), { recursive: true });
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=20m', 'tmpfs', stateDirectory]);
  using _mount = { [Symbol.dispose]: () => void execFileSync('umount', ['--lazy', stateDirectory]) };
  cpSync(join(host.directory, 'state'), stateDirectory, { recursive: true });
  writeFileSync(join(stateDirectory, 'filler'), Buffer.alloc(10 * MIB));
  await host.startDaemon();
  const [sender, receiver, otherSender] = await Promise.all([
    host.startAgent('sender'),
    joinFollower(host),
    joinAgent(titan),
  ]);

  writeHomeFile(host, 'large', Buffer.alloc(4 * MIB));
  const { error } = await sender.ardaJson('send', planner.address, '--attach', 'large', '--', 'file');
  expect(error).toMatchObject({
    reason: 'DISK_FULL',
    message: expect.stringMatching(/"large".*nothing was sent/),
  });
  expect(listSpooledFiles(host)).toEqual([]);

  const { id, content } = await sendFile(receiver.address, { size: 4 * MIB });
  await waitForStatus(id, /^queued: .*"data.bin".*disk is full/);
  await otherSender.send(receiver, 'other sender');
  await waitForBodies(receiver, ['other sender']);

  rmSync(join(stateDirectory, 'filler'));
  await waitForBodies(receiver, ['other sender', 'file']);
  expect(hasContents(receiver.received[1], content)).toBe(true);
  await host.stopDaemon();
});

it("downloads another owner's files only after its message is allowed", async () => {
  const laptop = await mesh.addHost('laptop', { owner: 'contractor' });
  const receiver = await joinFollower(laptop);
  const { id, content } = await sendFile(receiver.address);
  await waitUntil(async () =>
    expect((await mesh.admin.messaging.getMessage({ id })).state.hold).toBe(Hold.AWAITING_APPROVAL),
  );

  expect((await receiver.runVerb('read', { id })).error.reason).toBe('UNKNOWN_MESSAGE');
  expect(listReceivedFiles(laptop, id)).toEqual([]);

  await mesh.admin.delivery.release({ messageId: id });
  await waitForBodies(receiver, ['file']);
  expect(hasContents(receiver.received[0], content)).toBe(true);
});

describe('the copies on hosts', () => {
  /** Delivers a message with a file, and one whose body is offered as a file. Returns their ids. */
  async function deliverCopies(receiver) {
    const { id } = await sendFile(receiver.address);
    const longBody = await planner.ardaJson(
      'send',
      receiver.address,
      '--wait',
      '0',
      '--',
      'x'.repeat(20_000),
    );
    await receiver.receive(2);
    await receiver.arda('read', longBody.id);
    for (const each of [id, longBody.id]) expect(listReceivedFiles(desktop, each)).toHaveLength(2);
    return [id, longBody.id];
  }
  const waitForDeletion = (ids) =>
    waitUntil(() => expect(ids.flatMap((id) => listReceivedFiles(desktop, id))).toEqual([]));
  const eraseMessages = (ids) => Promise.all(ids.map((id) => mesh.admin.messaging.eraseMessage({ id })));

  let receiver;
  beforeAll(async () => (receiver = await desktop.startAgent('reader')));

  it('are erased at once, in the spool too', async () => {
    const ids = await deliverCopies(receiver);
    const waiting = await sendFile(receiver.address);
    await waitForStatus(waiting.id, /^queued/);
    await waitUntil(() => expect(listSpooledFiles(titan)).toHaveLength(1));

    await eraseMessages([...ids, waiting.id]);

    await waitForDeletion(ids);
    await waitUntil(() => expect(listSpooledFiles(titan)).toEqual([]));
  });

  it('are erased, or deleted after their retention, when a stopped daemon returns', async () => {
    const [erasedIds, expiredIds, keptIds] = [
      await deliverCopies(receiver),
      await deliverCopies(receiver),
      await deliverCopies(receiver),
    ];
    await desktop.killDaemon();
    await eraseMessages(erasedIds);
    const storedAt = new Date(Date.now() - 7 * DAY);
    for (const path of expiredIds.flatMap((id) => listReceivedFiles(desktop, id)))
      utimesSync(path, storedAt, storedAt);

    await desktop.startDaemon();

    await waitForDeletion([...erasedIds, ...expiredIds]);
    for (const id of keptIds) expect(listReceivedFiles(desktop, id)).toHaveLength(2);
  });
});
