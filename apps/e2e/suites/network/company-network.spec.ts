import { X509Certificate } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatInvite, parseInvite } from '@arda/domain';
import { getMeshFiles } from '@arda/local-mesh';
import { getRedisServerPath } from '@arda/testing';
import { NamespaceMachine } from './namespace-machine';

// The mesh listens on the gateway's loopback, under a name that only the gateway resolves.
const MESH_ADDRESS = 'mesh.corp.test:7420';
const PROXY_PASSWORD = 'proxypassword';
let gateway, proxy, companyCaPath;
let linkCount = 0;

/** Starts a mesh whose certificate comes from a company CA, and whose invites pin no CA. */
async function startMesh() {
  const { tls } = getMeshFiles(gateway.paths);
  companyCaPath = tls.ca;
  mkdirSync(dirname(tls.ca), { recursive: true, mode: 0o700 });
  await gateway.configure(`
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj '/CN=Company CA' -keyout ${tls.caKey} -out ${tls.ca}
    echo '127.0.0.1 localhost mesh.corp.test' > hosts
    mount --bind hosts /etc/hosts`);
  const env = {
    ARDA_REDIS_SERVER: await getRedisServerPath(),
    ARDA_INVITE_CA: 'public',
    SSL_CERT_FILE: tls.ca,
  };
  const options = ['--host', 'gateway', '--listen', 'https://127.0.0.1:7420', '--advertise', MESH_ADDRESS];
  expect(await gateway.run(['ardactl', 'up', '--detach', ...options], { env })).toMatchObject({ code: 0 });
}

async function startProxy() {
  const configPath = join(gateway.home, 'tinyproxy.conf');
  writeFileSync(configPath, `Port 3128\nTimeout 600\nConnectPort 7420\nBasicAuth ana ${PROXY_PASSWORD}\n`);
  proxy = gateway.spawn([process.env.ARDA_TINYPROXY, '-d', '-c', configPath]);
  await proxy.waitForOutput(/Accepting connections/);
}

/** Links `host` to the gateway with a veth pair and no default route, and returns the proxy's URL. */
async function connectToGateway(host) {
  const subnet = `10.99.${++linkCount}`;
  await host.createNamespaces();
  await gateway.configure(`
    ip link add name link${linkCount} type veth peer name eth0 netns ${host.namespacePid}
    ip address add ${subnet}.1/24 dev link${linkCount}
    ip link set link${linkCount} up`);
  await host.configure(`ip address add ${subnet}.2/24 dev eth0; ip link set eth0 up`);
  return `http://ana:${PROXY_PASSWORD}@${subnet}.1:3128`;
}

/** Hands a task from `host` to the gateway's reviewer, and waits for the result on `host`. */
async function handOverTask(host, reviewer, name) {
  const script = `arda task @reviewer -- 'Review ${name}.' && exec arda inbox --follow`;
  await using requester = host.spawn(['ardactl', 'run', '--name', name, '--', 'sh', '-c', script]);
  const [, command] = await reviewer.waitForOutput(
    new RegExp(`Review ${name}\\..*?(arda result \\S+ \\w+)`, 's'),
  );
  reviewer.child.stdin.write(`${command} -- 'Approved ${name}.'\n`);
  await requester.waitForOutput(new RegExp(`> Approved ${name}`));
}

/** Returns the command line and the variables of the systemd unit `text`. */
function parseUnit(text) {
  const listWords = (key) =>
    text
      .split('\n')
      .filter((line) => line.startsWith(`${key}=`))
      .flatMap((line) => line.match(/"(\\.|[^"])*"/g).map((word) => JSON.parse(word)));
  return { command: listWords('ExecStart'), variables: listWords('Environment') };
}

let reviewer;
beforeAll(async () => {
  gateway = new NamespaceMachine();
  await gateway.createNamespaces();
  await Promise.all([startMesh(), startProxy()]);
  reviewer = gateway.spawn(['ardactl', 'run', '--name', 'reviewer', '--', 'sh']);
  reviewer.child.stdin.write('arda whoami; arda inbox --follow &\n');
  await reviewer.waitForOutput(/reviewer/);
});
afterAll(async () => {
  await gateway?.ardactl('down');
  await gateway?.[Symbol.asyncDispose]();
});

const createInvite = async (name) => (await gateway.ardactlJson('hosts', 'invite', name)).invite;

it('enrols no host that lacks the proxy or the company CA', async () => {
  await using host = new NamespaceMachine();
  const HTTPS_PROXY = await connectToGateway(host);
  const command = ['ardactl', 'enroll', await createInvite('unconfigured')];

  const [withoutProxy, withoutCa] = await Promise.all([
    host.run(command, { env: { NODE_EXTRA_CA_CERTS: companyCaPath, ARDA_HOME: join(host.home, 'direct') } }),
    host.run(command, { env: { HTTPS_PROXY } }),
  ]);

  expect(withoutProxy).toMatchObject({ code: 1, stderr: expect.stringContaining('Name resolution failed') });
  expect(withoutCa).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/through the proxy http:\/\/10\.99\.\d\.1:3128 .*self-signed certificate/),
  });
});

it.each(['system-store', 'extra-ca-certs', 'pinned-invite'])(
  'enrols behind tinyproxy and hands over a task, also after a restart by its autostart unit (trust: %s)',
  async (trust) => {
    await using host = new NamespaceMachine();
    const env: NodeJS.ProcessEnv = { HTTPS_PROXY: await connectToGateway(host) };
    let invite = await createInvite(trust);
    if (trust === 'system-store') {
      await host.configure(
        `mkdir certs; cp ${companyCaPath} certs/ca-certificates.crt; mount --bind certs /etc/ssl/certs`,
      );
    } else if (trust === 'extra-ca-certs') {
      env.NODE_EXTRA_CA_CERTS = companyCaPath;
    } else {
      const { fingerprint256 } = new X509Certificate(readFileSync(companyCaPath));
      invite = formatInvite({
        ...parseInvite(invite),
        caFingerprint: fingerprint256.replaceAll(':', '').toLowerCase(),
      });
    }

    const enrolment = await host.run(['ardactl', 'enroll', invite], { env });
    expect(enrolment).toMatchObject({ code: 0 });
    await handOverTask(host, reviewer, `${trust}-before`);

    // The namespace has no systemd, so the test itself starts the unit, in the environment of a login.
    writeFileSync(join(host.bin, 'systemctl'), '#!/bin/sh\n', { mode: 0o755 });
    const autostart = await host.run(['ardactl', 'autostart', 'on', '--json'], { env });
    const unit = readFileSync(JSON.parse(autostart.stdout).file, 'utf8');
    expect(await host.ardactl('daemon', 'stop')).toMatchObject({ code: 0 });
    const { command, variables } = parseUnit(unit);
    const service = host.spawn(['env', '-i', `HOME=${host.home}`, ...variables, ...command]);
    await service.waitUntil(async () => expect(await host.ardactl('status')).toMatchObject({ code: 0 }));
    await handOverTask(host, reviewer, `${trust}-after`);
    // This command connects to the mesh itself, with the saved proxy and CA.
    expect(await host.ardactl('agents')).toMatchObject({ code: 0 });

    const daemonLog = readFileSync(host.paths.daemonLog, 'utf8');
    expect([enrolment.stdout, enrolment.stderr, unit, service.log, daemonLog].join()).not.toContain(
      PROXY_PASSWORD,
    );
  },
);
