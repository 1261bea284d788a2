import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { writeEnrolment } from '@arda/home';
import { TestMachine, waitUntil, getRedisServerPath } from '@arda/testing';
import plist from 'plist';

const itAsRoot = process.getuid() === 0 ? it : it.skip;

/** Creates a machine that is enrolled in an unreachable mesh, with no real service manager on its PATH. */
function createEnrolledMachine(address = '127.0.0.1:1') {
  const machine = new TestMachine();
  machine.env.PATH = machine.bin;
  const host = { host: 'laptop', hostId: '0123456789abcdef', owner: 'me' };
  writeEnrolment(machine.paths, { address, token: 'unused', ...host });
  return machine;
}

const parsePlist = (text) =>
  plist.parse(text) as {
    ProgramArguments: string[];
    EnvironmentVariables: Record<string, string>;
    KeepAlive: unknown;
  };

const installScript = (machine, name, script = '') =>
  writeFileSync(join(machine.bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });

/** Returns the variables with which the process `pid` was executed, separated by spaces or line breaks. */
const readProcessEnvironment = (pid) =>
  process.platform === 'linux'
    ? readFileSync(`/proc/${pid}/environ`, 'utf8').replaceAll('\0', '\n')
    : execFileSync('/bin/ps', ['-Eww', '-p', String(pid)], { encoding: 'utf8' });

const waitForDaemonPid = (machine, previousPid) =>
  waitUntil(async () => {
    const pid = (await machine.ardactlJson('status')).daemon_pid;
    return pid && pid !== previousPid ? pid : false;
  });

describe('saved variables', () => {
  const PROXY = 'http://ana:secret@127.0.0.1:1';

  it("reach a daemon started by its service's command, and stay out of readable files", async () => {
    await using proxy = createServer().listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    await using machine = createEnrolledMachine('https://mesh.invalid');
    installScript(machine, 'launchctl');
    writeFileSync(join(machine.home, 'ca.pem'), rootCertificates[0]);
    const proxyUrl = `http://ana:secret@127.0.0.1:${proxy.address().port}`;
    const { stdout } = await machine.run(['ardactl', 'autostart', 'on', '--json'], {
      env: { HTTPS_PROXY: proxyUrl, no_proxy: '.test', NODE_EXTRA_CA_CERTS: 'ca.pem', ARDA_TOKEN: 'arda_x' },
    });
    const definition = readFileSync(JSON.parse(stdout).file, 'utf8');
    const { ProgramArguments, EnvironmentVariables } = parsePlist(definition);

    proxy.on('connect', (_, socket) => socket.destroy());
    const connected = once(proxy, 'connect');
    machine.spawn(ProgramArguments, { env: EnvironmentVariables, cwd: '/' });

    const [{ url, headers }] = await connected;
    expect([url, headers['proxy-authorization']]).toEqual([
      'mesh.invalid:443',
      `Basic ${btoa('ana:secret')}`,
    ]);
    await waitForDaemonPid(machine);
    const savedPath = join(machine.paths.stateDirectory, 'environment.json');
    const saved = readFileSync(savedPath, 'utf8');
    for (const value of ['".test"', `"${machine.home}/ca.pem"`]) expect(saved).toContain(value);
    expect(saved).not.toContain('ARDA_TOKEN');
    expect(statSync(savedPath).mode & 0o777).toBe(0o600);
    const reports = await Promise.all([machine.ardactl('doctor'), machine.ardactl('status')]);
    for (const report of reports) expect(report.stdout).toContain('HTTPS_PROXY');
    const agent = await machine.ardactl('run', '--name', 'job', '--', '/usr/bin/env');
    expect(agent.stdout).toContain('ARDA_HOME=');
    for (const text of [definition, agent.stdout, ...reports.map((report) => report.stdout)])
      expect(text).not.toContain('secret');
  });

  it('are replaced by either spelling, and deleted by an empty value', async () => {
    await using machine = createEnrolledMachine();
    const restartDaemon = async (env) => {
      const { stdout } = await machine.run(['ardactl', 'daemon', 'restart', '--json'], { env });
      return readProcessEnvironment(JSON.parse(stdout).daemon_pid).match(/(https|no)_proxy=\S*/gi);
    };
    await restartDaemon({ https_proxy: 'http://127.0.0.1:2', NO_PROXY: '.test' });

    expect((await restartDaemon({ HTTPS_PROXY: PROXY })).sort()).toEqual([
      `HTTPS_PROXY=${PROXY}`,
      'NO_PROXY=.test',
    ]);
    await restartDaemon({ https_proxy: '' });
    expect(await restartDaemon({})).toEqual(['NO_PROXY=.test']);
  });

  it('reach the mesh of a later `up`, unless the first `up` failed, and are named in errors', async () => {
    await using machine = new TestMachine();
    const server = join(machine.bin, 'private-redis');
    installScript(machine, 'private-redis', `exec '${await getRedisServerPath()}' "$@"`);
    const startMesh = (env) =>
      machine.run(['ardactl', 'up', '--detach', '--listen', '127.0.0.1:0', '--json'], { env });
    await startMesh({ ARDA_REDIS_SERVER: server, ARDA_RETENTION: '30d' });
    await machine.ardactl('down');
    expect(await startMesh({ ARDA_RETENTION: 'soon' })).toMatchObject({ code: 1 });

    const { mesh_pid } = JSON.parse((await startMesh({})).stdout);

    expect(readProcessEnvironment(mesh_pid)).toContain('ARDA_RETENTION=30d');
    await machine.ardactl('down');
    rmSync(server);
    expect((await startMesh({})).stdout).toMatch(/ARDA_REDIS_SERVER is saved in \S+environment\.json/);
  });
});

describe('a changed Node installation', () => {
  it('restarts a crashed daemon with the next Node on PATH, and names the cause if none is left', async () => {
    await using machine = createEnrolledMachine();
    const nodeDirectories = ['old', 'new'].map((name) => join(machine.directory, name));
    for (const directory of nodeDirectories) {
      mkdirSync(directory);
      symlinkSync(process.execPath, join(directory, 'node'));
    }
    await machine.run([join(machine.bin, 'ardactl'), 'daemon', 'start'], {
      env: { PATH: nodeDirectories.join(':') },
    });

    const firstPid = await waitForDaemonPid(machine);
    rmSync(nodeDirectories[0], { recursive: true });
    process.kill(firstPid, 'SIGKILL');
    const secondPid = await waitForDaemonPid(machine, firstPid);
    rmSync(nodeDirectories[1], { recursive: true });
    process.kill(secondPid, 'SIGKILL');

    await waitUntil(() => existsSync(machine.paths.fatalErrorFile));
    for (const command of [
      ['ardactl', 'status'],
      ['ardactl', 'doctor'],
      ['arda', 'peers'],
    ]) {
      const { stdout, stderr } = await machine.run(command);
      expect(stdout + stderr).toMatch(/new\/node no longer exists.*ardactl daemon start/);
    }
  });

  it.each(['arda', 'ardactl'])('makes %s name a Node that is too old', async (command) => {
    await using machine = new TestMachine();
    const preload = 'data:text/javascript,delete process.getBuiltinModule';

    expect(await machine.run(['node', '--import', preload, join(machine.bin, command), 'status'])).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/^error: Arda needs Node 20\.19.*node is v\d+.*\n$/),
    });
  });
});

itAsRoot("writes nothing into another user's home, and names that user", async () => {
  await using machine = createEnrolledMachine();
  installScript(machine, 'codex');
  chownSync(machine.home, 4242, 4242);
  const isRefused = { code: 1, stderr: expect.stringMatching(/belongs to uid 4242.*runs as uid 0/) };

  expect(await machine.ardactl('setup', '--yes')).toMatchObject(isRefused);
  expect(await machine.run(['ardactl', 'up'], { env: { ARDA_HOME: '' } })).toMatchObject(isRefused);
  expect(readdirSync(machine.home)).toEqual([]);

  chownSync(machine.paths.stateDirectory, 4242, 4242);
  expect(await machine.ardactl('daemon', 'restart')).toMatchObject(isRefused);
  expect(await machine.run(['arda', 'peers'])).toMatchObject(isRefused);
  expect(await machine.ardactl('daemon', 'stop')).toMatchObject({ ...isRefused, code: 0 });
  expect(readdirSync(machine.paths.stateDirectory)).toEqual(['enrolment.json']);
});

describe('launchd', () => {
  it('restarts the daemon after any failure, except that its host has left or was revoked', async () => {
    await using machine = new TestMachine({ ARDA_REDIS_SERVER: await getRedisServerPath() });
    await using laptop = new TestMachine();
    laptop.env.PATH = laptop.bin;
    installScript(laptop, 'launchctl');
    await machine.ardactl('up', '--detach', '--listen', '127.0.0.1:0');
    const { invite } = await machine.ardactlJson('hosts', 'invite', 'laptop');
    await laptop.ardactl('enroll', '--no-daemon', invite);
    const { file } = await laptop.ardactlJson('autostart', 'on');
    const { KeepAlive, ProgramArguments } = parsePlist(readFileSync(file, 'utf8'));
    expect(KeepAlive).toEqual({ SuccessfulExit: false });

    writeFileSync(laptop.paths.configFile, 'auto_name = maybe');
    expect(await laptop.run(ProgramArguments)).toMatchObject({ code: 1 });
    rmSync(laptop.paths.configFile);
    await machine.ardactl('hosts', 'revoke', 'laptop', '--yes');
    expect(await laptop.run(ProgramArguments)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('revoked'),
    });
    rmSync(laptop.paths.enrolmentFile);
    expect(await laptop.run(ProgramArguments)).toMatchObject({ code: 0 });
  });

  it('explains a missing GUI login, and can still remove the agent', async () => {
    await using machine = createEnrolledMachine();
    installScript(machine, 'launchctl');
    const { file } = await machine.ardactlJson('autostart', 'on');
    installScript(machine, 'launchctl', 'exit 125');

    for (const args of [['autostart', 'on'], ['doctor']]) {
      const { stdout, stderr } = await machine.ardactl(...args);
      expect(stdout + stderr).toMatch(/no domain gui\/\d+.*SSH/);
    }
    expect(await machine.ardactl('autostart', 'off')).toMatchObject({ code: 0 });
    expect(existsSync(file)).toBe(false);
  });
});
