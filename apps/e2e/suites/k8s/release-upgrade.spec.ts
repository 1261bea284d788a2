// The real 0.2.0, with its own chart, image and daemons, is upgraded under traffic by `helm upgrade` alone.
import { redeemInvite } from '@arda/local-mesh';
import { TestHost, waitUntil } from '@arda/testing';
import { runUnderTraffic } from '../under-traffic';
import { startPreviousDaemon } from '../upgrade/previous-clients';
import { getPreviousReleasePath } from '../upgrade/previous-release';
import { CHART, SERVICES } from './support/chart';
import { startCluster } from './support/cluster';
import { helm, kubectl } from './support/control-plane';
import { PREVIOUS_RELEASE_TAG } from './support/image';
import { Installation } from './support/installation';
import { Operator } from './support/operator';

const VALUES = 'lingerSeconds=1,defaults.replicas=2,defaults.autoscaling.enabled=false';

let cluster, operator, installation;
beforeAll(async () => {
  const previousChart = getPreviousReleasePath('k8s/chart');
  cluster = await startCluster(['arda']);
  operator = new Operator();
  installation = new Installation(cluster.node, operator);
  await helm(
    'install',
    'arda',
    previousChart,
    '-n',
    'arda',
    '--set',
    `${VALUES},image.tag=${PREVIOUS_RELEASE_TAG}`,
  );
  await installation.logIn(2);
});
afterAll(async () => {
  for (const resource of [installation, operator, cluster]) await resource?.[Symbol.asyncDispose]();
});

async function addAgentOnPreviousDaemon(name) {
  const { invite } = await installation.admin.roster.createInvite({ host: `${name}-host` });
  const host = new TestHost(await redeemInvite(invite), installation.admin, {});
  installation.hosts.push(host);
  await startPreviousDaemon(host);
  return installation.addAgent(host, name);
}

it('loses and doubles no message, and ends a task that was open', async () => {
  const [planner, reviewer] = await Promise.all(['planner', 'reviewer'].map(addAgentOnPreviousDaemon));
  const { id } = await planner.runVerb('task', {
    address: reviewer.address,
    text: 'sent before the upgrade',
  });
  const listOutputs = () =>
    SERVICES.flatMap((name) => installation.listReadyPods(name)).map(
      ({ containers }) => containers[0].process.stdout,
    );

  await runUnderTraffic('note', planner, reviewer, async () => {
    await helm(
      'upgrade',
      'arda',
      CHART,
      '-n',
      'arda',
      '--reset-then-reuse-values',
      '--set',
      'image.tag=current',
    );
    await kubectl(['-n', 'arda', 'rollout', 'status', 'deployment,statefulset']);
  });

  expect(
    listOutputs()
      .join('')
      .match(/migration finished/g).length,
  ).toBeGreaterThanOrEqual(2);
  await reviewer.runVerb('result', { address: planner.handle, id, text: 'answered after it' });
  await waitUntil(async () => expect(await planner.pullBodies()).toContain('answered after it'));
  expect((await installation.admin.messaging.listTasks({})).tasks).toEqual([]);
});

it('then carries an attachment, and tells the agent of a 0.2.0 daemon about it', async () => {
  const archivist = await addAgentOnPreviousDaemon('archivist');

  const isIntact = await installation.sendFile(archivist.address, 1000);

  expect(await isIntact()).toBe(true);
  await waitUntil(async () =>
    expect(await archivist.pullBodies()).toEqual([
      expect.stringMatching(/not downloaded.*"file" \(1000 bytes\)/),
    ]),
  );
});
