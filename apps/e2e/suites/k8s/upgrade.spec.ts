// An installation of 0.2.0's chart, upgraded to this one. Both run the current image.
import { X509Certificate } from 'node:crypto';
import { DAY, parseInvite } from '@arda/domain';
import {
  createCaCertificate,
  generatePrivateKey,
  getFingerprint,
  issueServerCertificate,
  redeemInvite,
} from '@arda/local-mesh';
import { connect } from '@arda/sdk';
import { CHART, extractPreviousChart } from './support/chart';
import { HOST, startCluster } from './support/cluster';
import { helm, kubectl } from './support/control-plane';
import { Installation, waitForCluster } from './support/installation';
import { Operator } from './support/operator';

let cluster, operator, installation;
beforeAll(async () => {
  cluster = await startCluster(['arda']);
  operator = new Operator();
  installation = new Installation(cluster.node, operator);
  const values = 'lingerSeconds=1,defaults.replicas=1,defaults.autoscaling.enabled=false';
  await helm('install', 'arda', await extractPreviousChart(), '-n', 'arda', '--set', values);
  await installation.logIn(1);
});
afterAll(async () => {
  for (const resource of [installation, operator, cluster]) await resource?.[Symbol.asyncDispose]();
});

async function upgrade(...args) {
  await helm('upgrade', 'arda', CHART, '-n', 'arda', ...args);
  await kubectl(['-n', 'arda', 'rollout', 'status', 'deployment,statefulset']);
}

/** The internal certificate is left out, because it gains the names of the blob service. */
async function readGeneratedData() {
  const secrets = ['secrets', 'internal-ca-keys', 'front-door-ca-keys', 'front-door-tls'];
  const names = [
    ...secrets.map((name) => `secret/arda-${name}`),
    'configmap/arda-internal-ca',
    'configmap/arda-front-door-ca',
  ];
  return JSON.parse(await kubectl(['-n', 'arda', 'get', '-o', 'json', ...names])).items.map(
    ({ data }) => data,
  );
}

it('keeps its tokens, certificates, hosts and queued messages through `helm upgrade`', async () => {
  const host = await installation.addHost('titan');
  const [planner, reviewer] = await Promise.all(
    ['planner', 'reviewer'].map((name) => installation.addAgent(host, name)),
  );
  const { id } = await planner.runVerb('task', {
    address: reviewer.address,
    text: 'sent before the upgrade',
  });
  await waitForCluster(async () =>
    expect(await installation.admin.messaging.listTasks({})).toMatchObject({ tasks: [{ id }] }),
  );
  const dataBefore = await readGeneratedData();

  await upgrade();

  expect(await readGeneratedData()).toEqual(dataBefore);
  await waitForCluster(async () =>
    expect(await installation.admin.messaging.listTasks({})).toMatchObject({ tasks: [{ id }] }),
  );
  await waitForCluster(async () => expect(await reviewer.pullBodies()).toEqual(['sent before the upgrade']));
  await reviewer.runVerb('result', { address: planner.handle, id, text: 'answered after it' });
  await waitForCluster(async () => expect(await planner.pullBodies()).toEqual(['answered after it']));
});

it('issues a certificate for a new hostname from the CA that 0.2.0 generated', async () => {
  const ca = installation.getCa('front-door');

  await upgrade('--reset-then-reuse-values', '--set', 'consoleHost=dashboard.example.com');

  expect(installation.getCa('front-door')).toBe(ca);
  const certificate = new X509Certificate(
    cluster.node.read('secret', 'arda', 'arda-front-door-tls')['tls.crt'],
  );
  expect(certificate.checkHost('dashboard.example.com')).toBe('dashboard.example.com');
  expect(certificate.checkIssued(new X509Certificate(ca))).toBe(true);
  expect(certificate.verify(new X509Certificate(ca).publicKey)).toBe(true);
});

it('has invites pin a company CA, so that a host enrols without trusting it beforehand', async () => {
  const [caKey, key] = [generatePrivateKey(), generatePrivateKey()];
  const ca = await createCaCertificate({ commonName: 'Company', key: caKey, lifetimeMs: DAY });
  const chain = await issueServerCertificate({
    ca: { certificate: ca, key: caKey },
    names: [HOST],
    key,
    lifetimeMs: DAY,
  });
  const items = [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'company-ca' }, data: { 'ca.crt': ca } },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'company-tls' },
      stringData: { 'tls.crt': chain, 'tls.key': key },
    },
  ];
  await kubectl(
    ['-n', 'arda', 'create', '-f', '-'],
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  );

  await upgrade(
    '--reset-then-reuse-values',
    '--set',
    'frontDoor.tls.secretName=company-tls,frontDoor.tls.caConfigMap=company-ca',
  );

  const invite = await waitForCluster(async () => {
    using admin = connect({ address: `${HOST}:443`, token: installation.getTokens()['admin-token'], ca });
    const { invite } = await admin.roster.createInvite({ host: 'laptop' });
    expect(parseInvite(invite).caFingerprint).toBe(getFingerprint(new X509Certificate(ca)));
    return invite;
  });
  expect(await redeemInvite(invite)).toMatchObject({ host: 'laptop', ca });
});
