import { hash, randomBytes } from 'node:crypto';
import { readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { getAdminCredentials, getMeshFiles } from '@arda/local-mesh';
import { roster } from '@arda/proto';
import { Client, connect, streamAttachment } from '@arda/sdk';
import { TestMachine, getRedisServerPath, waitUntil } from '@arda/testing';
import { BackupFile, writeBackupFile } from '../../../ardactl/src/backup/backup-file';

const SECRET = 'the launch code is 5731';
const KEPT_FILES = [randomBytes(2_500_000), Buffer.alloc(0)];
const resources: (Disposable | AsyncDisposable)[] = [];

/** Runs `ardactl up` on a new machine. */
async function startMesh(host) {
  const machine = new TestMachine({ ARDA_REDIS_SERVER: await getRedisServerPath() });
  resources.push(machine);
  await machine.ardactlJson('up', '--detach', '--host', host, '--listen', '127.0.0.1:0');
  const files = getMeshFiles(machine.paths);
  const credentials = getAdminCredentials(files, files.plan.read());
  const connectAs = (token) => (resources.push(connect({ ...credentials, token })), resources.at(-1));
  return { machine, files, credentials, connectAs, admin: connectAs(credentials.token) };
}
const getCallerError = (connection) =>
  connection.roster.getCaller({}).then(
    () => 'none',
    ({ reason }) => reason,
  );

/** Downloads the attachments of the message `keptId`, and checks them against what was sent. */
async function expectKeptFiles({ admin }) {
  for (const data of KEPT_FILES) {
    const attachment = { name: 'file', messageId: keptId, size: data.length, sha256: hash('sha256', data) };
    const chunks = [];
    for await (const chunk of streamAttachment(admin, attachment, 0)) chunks.push(Buffer.from(chunk));
    expect(Buffer.concat(chunks).equals(data)).toBe(true);
  }
}
const listNames = async (machine, list) => (await machine.ardactlJson(list))[list].map(({ name }) => name);

let titan, path, keptToken, revokedToken, secretId, keptId;
beforeAll(async () => {
  titan = await startMesh('titan');
  const createToken = async (name) =>
    (await titan.admin.roster.createToken({ name, scopes: [roster.Scope.ADMIN] })).secret;
  [keptToken, revokedToken] = [await createToken('kept'), await createToken('revoked')];
  using sender = new Client({ ...titan.credentials, token: keptToken });
  const attach = (...contents) => ({
    attachments: contents.map((data, index) => ({ name: `file-${index}`, data })),
  });
  ({ id: secretId } = await sender.send('revoked@api', SECRET, attach(Buffer.from(SECRET))));
  ({ id: keptId } = await sender.send('admin@api', 'kept', attach(...KEPT_FILES)));
  await titan.machine.ardactl('rooms', 'create', 'before');
  ({ file: path } = await titan.machine.ardactlJson('backup', 'arda.backup'));

  await titan.machine.ardactlJson('tokens', 'revoke', 'revoked', '--yes');
  await titan.machine.ardactlJson('deliveries', 'erase', secretId, '--yes');
  await titan.machine.ardactl('rooms', 'create', 'after');
});
afterAll(async () => {
  for (const resource of resources.reverse())
    await (resource[Symbol.asyncDispose] ?? resource[Symbol.dispose]).call(resource);
});

it('writes a file that only its owner can read, and nothing else', () => {
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(titan.machine.home).filter((name) => name.startsWith('arda.'))).toEqual(['arda.backup']);
});

it.each([
  ['a directory', '.', 'is not a regular file'],
  ['a missing directory', 'missing/arda.backup', 'Cannot write'],
])('refuses to write to %s', async (_, target, message) => {
  expect(await titan.machine.ardactl('backup', target)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});

it('refuses a truncated, corrupt, foreign or newer file, and an unconfirmed restore, and changes nothing', async () => {
  const bytes = readFileSync(path);
  const flipBit = (offset) => bytes.map((byte, index) => (index === offset ? byte ^ 1 : byte));
  await using original = await BackupFile.open(path);
  const services = original.header.services.map((service) => ({ ...service, format: service.format + 1 }));
  const newerPath = `${path}.newer`;
  await writeBackupFile(newerPath, [{ header: { ...original.header, services } }]);
  const cases = [
    [bytes.subarray(0, -1), 'is truncated or corrupt'],
    [bytes.subarray(0, bytes.length / 2), 'is truncated or corrupt'],
    [bytes.subarray(0, bytes.indexOf('\n') + 1), 'is truncated or corrupt'],
    [flipBit(bytes.length >> 1), 'is truncated or corrupt'],
    [flipBit(bytes.length - 6), 'is truncated or corrupt'],
    ['', 'is not a file that `ardactl backup` wrote'],
    ['REDIS0011', 'is not a file that `ardactl backup` wrote'],
    ['arda-backup 2\n', 'in format 2, and this release reads format 1. Upgrade Arda.'],
    [readFileSync(newerPath), 'which this mesh does not read. Upgrade the mesh.'],
  ];

  for (const [content, message] of cases) {
    writeFileSync(`${path}.bad`, content);
    const result = await titan.machine.ardactl('restore', `${path}.bad`, '--yes');
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  }
  expect((await titan.machine.ardactl('restore', path)).stderr).toContain('Add --yes');
  expect(await listNames(titan.machine, 'rooms')).toEqual(['after', 'before']);
});

it('changes nothing if the upload ends before its commit', async () => {
  await using file = await BackupFile.open(path);
  const requests = Readable.from(file.readRecords()).filter(({ content }) => !content);
  const responses = titan.admin.roster.restore(requests)[Symbol.asyncIterator]();
  await responses.next();

  await expect(responses.next()).rejects.toThrow('Nothing was changed');
  expect(await listNames(titan.machine, 'rooms')).toEqual(['after', 'before']);
});

it('lets no revoked admin token read an erased body after a restore, and leaves that body and its attachment in no file', async () => {
  rmSync(join(titan.files.blobs, hash('sha256', KEPT_FILES[0]).slice(0, 2)), { recursive: true });
  const { stdout } = await titan.machine.ardactl('restore', path, '--yes');

  expect(stdout).toContain('Later revocations, denials and erasures still hold.');
  expect(await listNames(titan.machine, 'rooms')).toEqual(['before']);
  const request = { id: secretId, withBody: true };
  await expect(titan.connectAs(revokedToken).messaging.getMessage(request)).rejects.toMatchObject({
    reason: 'UNAUTHENTICATED',
  });
  expect((await titan.connectAs(keptToken).messaging.getMessage(request)).message).toMatchObject({
    body: '',
    bodyErased: true,
  });
  await waitUntil(async () =>
    expect(await titan.machine.ardactlJson('status')).toMatchObject({ connected: true }),
  );
  await expectKeptFiles(titan);
  const directory = dirname(titan.files.blobs);
  const hasSecret = (name) =>
    statSync(join(directory, name)).isFile() && readFileSync(join(directory, name)).includes(SECRET);
  await waitUntil(() => expect(readdirSync(directory, { recursive: true }).filter(hasSecret)).toEqual([]), {
    timeoutMs: 60_000,
  });
}, 120_000);

describe('a restore onto a new mesh', () => {
  let rhea;
  beforeAll(async () => {
    rhea = await startMesh('rhea');
  });
  const listErrors = () =>
    Promise.all([keptToken, revokedToken].map((token) => getCallerError(rhea.connectAs(token))));

  it("revokes every credential of the backup, and keeps its data and the new mesh's host", async () => {
    expect((await rhea.machine.ardactl('restore', path)).stderr).toContain('--trust-backup keeps them');

    expect(await rhea.machine.ardactlJson('restore', path, '--yes')).toMatchObject({
      lost_services: expect.arrayContaining(['roster', 'messaging']),
      revoked_hosts: ['titan'],
      revoked_tokens: ['kept', 'revoked'],
    });
    expect(await listErrors()).toEqual(['UNAUTHENTICATED', 'UNAUTHENTICATED']);
    expect(await listNames(rhea.machine, 'rooms')).toEqual(['before']);
    expect((await rhea.admin.messaging.getMessage({ id: keptId, withBody: true })).message.body).toBe('kept');
    await expectKeptFiles(rhea);
    await waitUntil(async () =>
      expect((await rhea.machine.ardactlJson('hosts')).hosts).toMatchObject([
        { name: 'rhea', connected: true },
      ]),
    );
  });

  it('keeps them with --trust-backup, except those that --revoke names', async () => {
    const report = await rhea.machine.ardactlJson(
      'restore',
      path,
      '--yes',
      '--trust-backup',
      '--revoke',
      'revoked',
    );

    expect(report).toMatchObject({ revoked_hosts: [], revoked_tokens: ['revoked'] });
    expect(await listErrors()).toEqual(['none', 'UNAUTHENTICATED']);
    expect(await listNames(rhea.machine, 'hosts')).toEqual(['rhea', 'titan']);
  });
});
