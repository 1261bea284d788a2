// The chart's pods and the example agent pod, as real containers of the built image, behind a real Traefik.
// podman has no control plane, so the test assigns addresses, supplies the Secrets and runs no probe.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DAY, MINUTE, generateTokenSecret } from '@arda/domain';
import { createCaCertificate, generatePrivateKey, issueServerCertificate } from '@arda/local-mesh';
import { Client, connect } from '@arda/sdk';
import { TestProcess, resolveRepoPath, waitUntil } from '@arda/testing';
import { parseAllDocuments, stringify } from 'yaml';

if (!process.env.ARDA_IMAGE_SUITE)
  throw new Error('Run this suite with `npm run test:image`, which creates its network namespace.');
const { image } = JSON.parse(process.env.ARDA_IMAGE_SUITE);
const HOST = 'arda.example.com';
const CHART_VALUES = {
  'image.repository': image.split(':')[0],
  'image.tag': image.split(':')[1],
  secretName: 'tokens',
  'tls.secretName': 'tls',
  'frontDoor.tls.secretName': 'tls',
  'frontDoor.tls.caConfigMap': 'ca',
};
const directory = mkdtempSync(join(tmpdir(), 'arda-image-'));
const [adminToken, redisPassword] = [generateTokenSecret(), generateTokenSecret()];
let connectOptions, admin, traefik, pods;

const run = async (program, ...args) => (await promisify(execFile)(program, args)).stdout;
const podman = (...args) => run('podman', ...args);
const removePods = () => podman('pod', 'rm', '--all', '--force', '--time=0');
const parseObjects = (text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
const createSecret = (name, stringData) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData,
});

function writeFile(name, content) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

/** Returns the Pod of a Deployment or StatefulSet, which listens on the loopback address `address`. */
function toPod({ metadata, spec: { template, volumeClaimTemplates = [] } }, address) {
  const { containers, initContainers = [], volumes, ...spec } = template.spec;
  const toContainer = ({ name, image, command, args, env, resources, securityContext, volumeMounts }) => ({
    ...{ name, image, command, args, resources, securityContext, volumeMounts },
    // podman does not expand $(NAME).
    env: env.map((variable) => ({
      ...variable,
      value: variable.value?.replace('0.0.0.0', address).replace('$(REDIS_PASSWORD)', redisPassword),
    })),
  });
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: metadata.name, labels: template.metadata.labels },
    spec: {
      ...spec,
      // podman has neither sidecars nor projected volumes.
      containers: [...initContainers, ...containers].map(toContainer),
      volumes: [
        ...volumes.map((volume) =>
          volume.projected ? { name: volume.name, secret: { secretName: 'tls' } } : volume,
        ),
        ...volumeClaimTemplates.map(({ metadata: { name } }) => ({ name, emptyDir: {} })),
      ].map((volume) => (volume.persistentVolumeClaim ? { name: volume.name, emptyDir: {} } : volume)),
    },
  };
}

function playObjects(objects) {
  const path = writeFile('objects.yaml', objects.map((object) => stringify(object)).join('---\n'));
  return podman('kube', 'play', '--quiet', '--network=host', path);
}

async function createTlsFiles(names) {
  const [caKey, key] = [generatePrivateKey(), generatePrivateKey()];
  const ca = await createCaCertificate({ commonName: 'Test', key: caKey, lifetimeMs: DAY });
  const certificate = await issueServerCertificate({
    ca: { certificate: ca, key: caKey },
    names,
    key,
    lifetimeMs: DAY,
  });
  return { 'ca.crt': ca, 'tls.crt': certificate + ca, 'tls.key': key };
}

/** Starts Traefik with the routes of the chart's Ingresses. */
function startFrontDoor(ingresses, tls) {
  const [routers, services] = [{}, {}];
  for (const { host, http } of ingresses.flatMap(({ spec }) => spec.rules)) {
    for (const { path, backend } of http.paths) {
      const { name, port } = backend.service;
      routers[Object.keys(routers).length] = {
        rule: `Host(\`${host}\`) && PathPrefix(\`${path}\`)`,
        service: name,
        tls: {},
      };
      services[name] = { loadBalancer: { servers: [{ url: `https://${name}.arda.svc:${port.number}` }] } };
    }
  }
  const certificates = [{ certFile: tls['tls.crt'], keyFile: tls['tls.key'] }];
  const routesPath = writeFile(
    'routes.yaml',
    stringify({ http: { routers, services }, tls: { certificates } }),
  );
  return new TestProcess(
    [
      'traefik',
      ...['--global.checknewversion=false', '--global.sendanonymoususage=false'],
      ...['--entrypoints.https.address=127.0.0.1:443', `--providers.file.filename=${routesPath}`],
      `--serverstransport.rootcas=${writeFile('ca.crt', tls['ca.crt'])}`,
    ],
    { env: { PATH: process.env.PATH } },
  );
}

/** Polls `check`, and adds every container's log to its last error. */
async function waitForContainers(check) {
  try {
    return await waitUntil(check, { timeoutMs: 3 * MINUTE });
  } catch (cause) {
    throw new Error(await run('sh', '-c', 'podman ps -a; podman logs --names $(podman ps -aq) 2>&1'), {
      cause,
    });
  }
}

beforeAll(async () => {
  // An interrupted run leaves its pods.
  await removePods();
  const valueOptions = Object.entries(CHART_VALUES).map(([name, value]) => `--set=${name}=${value}`);
  const objects = parseObjects(
    await run('helm', 'template', 'arda', resolveRepoPath('k8s/chart'), '-n', 'arda', ...valueOptions),
  );
  const listKinds = (...kinds) => objects.filter(({ kind }) => kinds.includes(kind));
  const getAddress = (index) => `127.0.1.${index + 1}`;
  pods = listKinds('StatefulSet', 'Deployment').map((workload, index) => toPod(workload, getAddress(index)));
  const hostEntries = listKinds('Service').map(({ metadata, spec: { selector } }) => {
    const isSelected = (pod) =>
      Object.keys(selector).every((label) => pod.metadata.labels[label] === selector[label]);
    return [getAddress(pods.findIndex(isSelected)), `${metadata.name}.arda.svc`];
  });
  hostEntries.push(...['localhost', HOST, `console.${HOST}`].map((name) => ['127.0.0.1', name]));
  // The suite has its own mount namespace, and podman copies this file into each container.
  await run(
    'mount',
    '--bind',
    writeFile('hosts', hostEntries.map((entry) => `${entry.join(' ')}\n`).join('')),
    '/etc/hosts',
  );

  const tls = await createTlsFiles(hostEntries.map(([, name]) => name));
  const tokens = ['service-token', 'console-secret'].map((name) => [name, generateTokenSecret()]);
  await playObjects([
    createSecret('tls', tls),
    createSecret('tokens', {
      'admin-token': adminToken,
      'redis-password': redisPassword,
      ...Object.fromEntries(tokens),
    }),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'ca' }, data: { 'ca.crt': tls['ca.crt'] } },
    ...listKinds('ConfigMap').filter(({ metadata }) => metadata.name === 'arda-redis'),
    ...pods,
  ]);
  traefik = startFrontDoor(listKinds('Ingress'), tls);
  connectOptions = { address: `${HOST}:443`, token: adminToken, ca: tls['ca.crt'] };
  admin = connect(connectOptions);
  await waitForContainers(() => Promise.all([admin.roster.getCaller({}), admin.messaging.listRooms({})]));
});
afterAll(async () => {
  admin?.close();
  await traefik?.kill();
  await removePods();
  rmSync(directory, { recursive: true });
});

it('carries a task with a file to an agent in the example pod, and its result back', async () => {
  const { invite } = await admin.roster.createInvite({ host: 'worker' });
  const example = readFileSync(resolveRepoPath('k8s/examples/agent-pods.yaml'), 'utf8');
  const deployment = parseObjects(example.replaceAll(/(?<=image: )arda:\S+/g, image)).find(
    ({ kind }) => kind === 'Deployment',
  );
  // No API server issues the pod a token, so it enrols with an invite.
  const [daemon] = deployment.spec.template.spec.initContainers;
  daemon.args = ['daemon', 'run'];
  daemon.env = [
    ...daemon.env.filter(({ name }) => name === 'ARDA_HOME'),
    { name: 'ARDA_INVITE', value: invite },
  ];
  await playObjects([toPod(deployment, '')]);
  await waitForContainers(() => admin.naming.resolve({ address: 'worker@worker' }));

  using client = new Client(connectOptions);
  const task = await client.handOver('worker@worker', 'Build it.', {
    attachments: [{ name: 'input.txt', data: Buffer.from('input') }],
  });

  expect(await client.result(task.id)).toMatchObject({
    state: 'done',
    text: `done by ${deployment.metadata.name}`,
  });
});

it("runs each of the chart's containers without a restart, as a user who is not root, on a read-only root", async () => {
  const names = pods.flatMap(({ metadata, spec }) =>
    spec.containers.map(({ name }) => `${metadata.name}-${name}`),
  );
  const format =
    '{{.Name}} {{.State.Status}} {{.RestartCount}} {{.Config.User}} {{.HostConfig.ReadonlyRootfs}}';

  expect((await podman('container', 'inspect', `--format=${format}`, ...names)).trim().split('\n')).toEqual(
    names.map((name) => `${name} running 0 ${name.startsWith('arda-redis') ? '999:999' : '1000:1000'} true`),
  );
});

it('serves the dashboard', async () => {
  const script = `fetch('https://console.${HOST}/').then((response) => response.text()).then(console.log)`;
  const environment = '--env=NODE_EXTRA_CA_CERTS=/etc/arda/tls/ca.crt';

  await waitForContainers(async () =>
    expect(await podman('exec', environment, 'arda-console-console', 'node', '-e', script)).toContain(
      '<script',
    ),
  );
});

it('runs `ardactl demo` with the Redis that the image installs', async () => {
  expect(await podman('run', '--rm', '--network=host', image, 'demo')).toContain('The task is done');
});
