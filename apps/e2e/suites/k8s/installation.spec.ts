import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { generateTokenSecret } from '@arda/domain';
import { redeemInvite } from '@arda/local-mesh';
import { roster } from '@arda/proto';
import { resolveRepoPath } from '@arda/testing';
import { parse } from 'yaml';
import { runUnderTraffic } from '../under-traffic';
import { requestOverTls } from './support/api';
import { CHART, PRODUCTION, SERVICES } from './support/chart';
import { HOST, startCluster } from './support/cluster';
import { helm, kubectl } from './support/control-plane';
import { Installation, waitForCluster } from './support/installation';
import { Operator } from './support/operator';
import { ensureDirectory, promtool, run, tempDirectory } from './support/environment';

const ALERTS = join(CHART, 'files/alerts.yaml');
const SERVER_NAME = 'arda-roster.arda.svc';

let cluster, node, operator;
beforeAll(async () => {
  cluster = await startCluster(['arda', 'trial']);
  node = cluster.node;
  operator = new Operator();
});
afterAll(async () => {
  await operator?.[Symbol.asyncDispose]();
  await cluster?.[Symbol.asyncDispose]();
});

const listPanelQueries = () =>
  JSON.parse(readFileSync(join(CHART, 'files/dashboard.json'), 'utf8')).panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr),
  );
const listAlertRules = () => parse(readFileSync(ALERTS, 'utf8')).groups.flatMap(({ rules }) => rules);

describe('the chart', () => {
  const render = (...values) => helm('template', 'arda', CHART, '-n', 'trial', '--dry-run=server', ...values);
  const applyDryRun = (manifests) =>
    kubectl('-n trial apply --server-side --dry-run=server --warnings-as-errors -f -'.split(' '), manifests);

  it.each([
    ['ALB', ['--set', 'frontDoor.kind=alb'], ['Ingress']],
    ['customised', ['-f', join(__dirname, 'custom-values.yaml')], ['StatefulSet']],
    ['default', [], ['Job', 'Ingress', 'ServersTransport', 'StatefulSet', 'PrometheusRule']],
    [
      'production',
      PRODUCTION,
      ['GRPCRoute', 'BackendTLSPolicy', 'BackendTrafficPolicy', 'Certificate', 'PodMonitor'],
    ],
  ])('is accepted with %s values in a restricted namespace, with no warning', async (_, values, kinds) => {
    const applied = await applyDryRun(await render(...values));

    for (const kind of [
      'Deployment',
      'HorizontalPodAutoscaler',
      'PodDisruptionBudget',
      'NetworkPolicy',
      ...kinds,
    ])
      expect(applied).toContain(`${kind.toLowerCase()}.`);
  });

  it('would not be accepted with a pod that may run as root', async () => {
    const manifests = (await render()).replaceAll('"runAsNonRoot":true', '"runAsNonRoot":false');

    await expect(applyDryRun(manifests)).rejects.toThrow('would violate PodSecurity');
  });

  it('has alerts that fire when they should, each with its advice, and panels whose queries parse', async () => {
    const panels = join(tempDirectory, 'panels.yaml');
    const rules = listPanelQueries().map((expr, index) => ({
      record: `panel${index}`,
      expr: expr.replaceAll('$__rate_interval', '1m'),
    }));
    writeFileSync(panels, JSON.stringify({ groups: [{ name: 'panels', rules }] }));

    await run([promtool, 'check', 'rules', ALERTS, panels]);
    await run([promtool, 'test', 'rules', join(__dirname, 'alerts.test.yaml')]);
    const page = readFileSync(resolveRepoPath('docs/operations.md'), 'utf8');
    for (const { alert } of listAlertRules()) expect(page).toContain(`| \`${alert}\` |`);
  });
});

describe('an installation', () => {
  let installation, admin, titan, desktop, planner, reviewer;

  const getSecrets = () => installation.getTokens();
  const getCa = (name) => installation.getCa(name);
  const upgrade = (...values) =>
    helm('-n', 'arda', 'upgrade', 'arda', CHART, '--reset-then-reuse-values', ...values);
  const listProcesses = () =>
    node
      .listRunningPods()
      .flatMap(({ name, containers }) => containers.map(({ process }) => [name, process.pid]));
  const listReadyPods = (component) => installation.listReadyPods(component);

  async function fetchMetrics({ ip }) {
    const options = {
      host: ip,
      port: 7423,
      path: '/metrics',
      ca: getCa('internal'),
      servername: SERVER_NAME,
      agent: false,
    };
    return text(await requestOverTls(options));
  }

  async function fetchCertificate(options) {
    const socket = connectTls({ ALPNProtocols: ['h2', 'http/1.1'], ...options });
    await once(socket, 'secureConnect');
    const certificate = socket.getPeerX509Certificate();
    socket.destroy();
    return certificate;
  }

  beforeAll(async () => {
    installation = new Installation(node, operator);
    // A short lingerSeconds only speeds up the suite.
    await helm('install', 'arda', CHART, '-n', 'arda', '--set', 'lingerSeconds=2');
    await installation.logIn(2);
    admin = installation.admin;
    [titan, desktop] = await Promise.all([installation.addHost('titan'), installation.addHost('desktop')]);
    [planner, reviewer] = await Promise.all([
      installation.addAgent(titan, 'planner'),
      installation.addAgent(desktop, 'reviewer'),
    ]);
  });
  afterAll(() => installation?.[Symbol.asyncDispose]());

  it('delivers a task between two hosts through the front door', async () => {
    const { id } = await planner.runVerb('task', {
      address: reviewer.address,
      text: 'review the retry logic',
    });
    await waitForCluster(async () =>
      expect(await reviewer.pull()).toMatchObject([{ id, type: 'task_request' }]),
    );
    await reviewer.runVerb('result', { address: planner.handle, id, text: 'it holds' });

    await waitForCluster(async () =>
      expect(await planner.pull()).toMatchObject([{ re: id, body: 'it holds' }]),
    );
    expect(await planner.runVerb('status', { id })).toMatchObject({ task_state: 'done' });
  });

  it('signs an operator in to a console that reaches each service', async () => {
    const { sign_in_url: link } = await operator.ardactlJson('dashboard');
    const { host, origin, hash } = new URL(link);
    const postJson = (path, body, headers) =>
      requestOverTls(
        {
          host,
          path,
          method: 'POST',
          ca: getCa('front-door'),
          agent: false,
          headers: { origin, 'content-type': 'application/json', ...headers },
        },
        JSON.stringify(body),
      );
    const signedIn = await postJson('/api/sign-in', { link: hash.slice(1) });
    const session = {
      cookie: signedIn.headers['set-cookie'][0].split(';')[0],
      'x-arda-page-key': JSON.parse(await text(signedIn)).pageKey,
    };

    for (const call of ['listAgents', 'listTasks', 'listDeliveries'])
      expect(await text(await postJson(`/api/mesh/${call}`, { includeClosed: true }, session))).toContain(
        'reviewer@desktop',
      );
  });

  it('carries an attachment through the front door, and keeps it when its pod is replaced', async () => {
    const isIntact = await installation.sendFile(
      (await installation.addAgent(titan, 'archivist')).address,
      5 * 1024 * 1024,
    );

    await kubectl(['-n', 'arda', 'rollout', 'restart', 'deployment', 'arda-blob']);
    await kubectl(['-n', 'arda', 'rollout', 'status', 'deployment', 'arda-blob']);

    expect(await isIntact()).toBe(true);
  });

  it('refuses the service token at the front door', async () => {
    using asService = installation.connectAs(getSecrets()['service-token']);

    await expect(asService.naming.resolveBatch({})).rejects.toMatchObject({ reason: 'WRONG_SCOPE' });
  });

  it("answers ALB's default gRPC health check with UNIMPLEMENTED", async () => {
    for (const { ip } of SERVICES.flatMap(listReadyPods)) {
      const session = connectHttp2(`https://${ip}:7420`, { ca: getCa('internal'), servername: SERVER_NAME });
      const stream = session.request({
        ':method': 'POST',
        ':path': '/AWS.ALB/healthcheck',
        'content-type': 'application/grpc',
      });
      const [headers] = await once(stream.end(), 'response');
      session.destroy();

      expect(headers['grpc-status']).toBe('12');
    }
  });

  it('serves every metric that an alert or a panel names', async () => {
    const served = (await Promise.all([...SERVICES, 'blob'].flatMap(listReadyPods).map(fetchMetrics))).join(
      '\n',
    );
    const queries = [...listPanelQueries(), ...listAlertRules().map(({ expr }) => expr)].join('\n');
    const names = new Set(queries.match(/\w+(?=\{)/g).filter((name) => name !== 'up'));

    expect(names.size).toBeGreaterThan(10);
    expect([...names].filter((name) => !new RegExp(`^${name}[{ ]`, 'm').test(served))).toEqual([]);
  });

  it('loses and duplicates no message in a rolling restart of every service', async () => {
    const before = SERVICES.flatMap(listReadyPods);

    await runUnderTraffic('restart', planner, reviewer, async () => {
      const deployments = SERVICES.map((name) => `arda-${name}`);
      await kubectl(['-n', 'arda', 'rollout', 'restart', 'deployment', ...deployments]);
      await kubectl(['-n', 'arda', 'rollout', 'status', 'deployment', ...deployments]);
      await waitForCluster(() => before.every(({ containers }) => !containers[0].process.running));
    });

    expect(
      await Promise.all(before.map(async ({ containers }) => (await containers[0].process.finished).code)),
    ).toEqual(Array(8).fill(0));
  });

  it('sends calls between services to a replica that is added', async () => {
    const before = listReadyPods('naming');

    await runUnderTraffic('growth', planner, reviewer, async () => {
      await kubectl(['-n', 'arda', 'scale', 'deployment/arda-naming', '--replicas=3']);
      await waitForCluster(async () => {
        const added = listReadyPods('naming').find((pod) => !before.includes(pod));
        expect(await fetchMetrics(added)).toMatch(/^arda_calls_total.*ResolveBatch.*"OK"/m);
      });
    });
  });

  it('keeps its tokens, certificates and pods through an upgrade', async () => {
    const readSecrets = () =>
      ['secrets', 'internal-tls', 'front-door-tls'].map((name) =>
        node.read('secret', 'arda', `arda-${name}`),
      );
    const [before, pods] = [readSecrets(), listProcesses()];

    await upgrade('--set', 'monitoring.labels.release=changed');

    expect(readSecrets()).toEqual(before);
    expect(listProcesses()).toEqual(pods);
  });

  it('rotates both CAs by the documented steps, with no pod restarted', async () => {
    const pods = listProcesses();
    await expect(upgrade('--set', 'tls.authorities={second,first}')).rejects.toThrow('arda-bootstrap');
    expect([...node.history.values()].at(-1).containers[0].process.stderr).toContain(
      'Nothing trusts the CA "second"',
    );
    const trustBothCas = async () => {
      // `trust` changes nothing for a CA that the mesh does not use.
      writeFileSync(join(titan.home, 'wrong.pem'), getCa('internal'));
      expect(await titan.ardactl('trust', 'wrong.pem')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('Nothing was changed'),
      });
      for (const host of installation.hosts) {
        expect(await host.ardactl('trust', join(operator.home, 'arda-ca.pem'))).toMatchObject({
          code: 0,
        });
      }
      await Promise.all([planner.connect(), reviewer.connect()]);
    };

    await operator.runDocumentedSteps('Rotate a CA', 0);
    await Promise.all([trustBothCas(), operator.runDocumentedSteps('First login')]);
    await runUnderTraffic('rotation', planner, reviewer, async () => {
      await operator.runDocumentedSteps('Rotate a CA', 1);
      const getSigner = (set) => new X509Certificate(getCa(set)).toString();
      const toEndpoint = (port) => (pod) => ({
        host: pod.ip,
        port,
        servername: SERVER_NAME,
        ca: getSigner('internal'),
      });
      const endpoints = [
        { host: HOST, servername: HOST, port: 443, ca: getSigner('front-door') },
        ...[7420, 7421, 7423].flatMap((port) => SERVICES.flatMap(listReadyPods).map(toEndpoint(port))),
        ...listReadyPods('console').map(toEndpoint(7420)),
        ...listReadyPods('redis').map(toEndpoint(6379)),
      ];
      for (const endpoint of endpoints)
        expect((await waitForCluster(() => fetchCertificate(endpoint))).issuer).toContain('second');
      await operator.runDocumentedSteps('Rotate a CA', 2);
      // Each service must now reconnect to Redis, and verify it with the new CA.
      await operator.runScript(
        'kubectl -n arda exec arda-redis-0 -- redis-cli -s /run/redis/redis.sock client kill type normal',
      );
    });

    await installation.logIn(2);
    admin = installation.admin;
    expect(await (await installation.addHost('newcomer')).getStatus()).toMatchObject({ connected: true });
    expect(listProcesses()).toEqual(pods);
  });

  it('runs the example of agents in pods, whose host enrols with no Secret and leaves with its pod', async () => {
    const listWorkers = async () =>
      (await admin.roster.listAgents({})).agents.filter(({ name }) => name === 'worker');
    await operator.runDocumentedSteps('Agents in pods');
    const [{ address }] = await waitForCluster(
      async () => (await listWorkers()).length === 1 && listWorkers(),
    );

    expect((await admin.roster.listHosts({})).hosts).toContainEqual(
      expect.objectContaining({
        name: address.split('@')[1],
        shortLived: true,
        identity: { issuer: 'https://kubernetes.default.svc', subject: 'system:serviceaccount:arda:workers' },
      }),
    );
    expect(await kubectl(['-n', 'arda', 'get', 'deployment/workers', '-o', 'json'])).not.toMatch(/secret/i);
    const exchangeToken = async (...args) =>
      admin.roster.exchangeToken({
        identityToken: (await kubectl(['-n', 'arda', 'create', 'token', ...args])).trim(),
        token: generateTokenSecret(),
        host: 'refused',
      });
    await expect(exchangeToken('workers')).rejects.toThrow(
      'has the audience "https://kubernetes.default.svc"',
    );
    await expect(exchangeToken('default', '--audience=arda')).rejects.toThrow('No rule of this mesh matches');

    const { id } = await planner.runVerb('task', { address, text: 'build it' });
    await waitForCluster(async () =>
      expect(await planner.pull()).toContainEqual(
        expect.objectContaining({ re: id, body: expect.stringMatching(/^done by workers-/) }),
      ),
    );
    await kubectl(['-n', 'arda', 'delete', 'deployment/workers']);

    await waitForCluster(async () =>
      expect((await admin.roster.listHosts({})).hosts.map(({ name }) => name).join()).not.toContain(
        'workers',
      ),
    );
    expect(await listWorkers()).toEqual([]);
  });

  it('restores hosts, open tasks and queued messages by the documented steps, with no redelivery, and no revocation or erasure undone', async () => {
    const sendAndWaitUntilQueued = async (to, body) => {
      const { id } = await planner.send(to, body);
      await waitForCluster(async () =>
        expect(await planner.runVerb('status', { id })).toMatchObject({ status: 'queued' }),
      );
      return id;
    };
    const idleAgent = await installation.addAgent(desktop, 'idle');
    const task = await planner.runVerb('task', { address: reviewer.address, text: 'backup: a task' });
    await waitForCluster(async () => (await reviewer.pullBodies()).includes('backup: a task'));
    const readLater = await sendAndWaitUntilQueued(
      reviewer,
      'backup: read between the backup and the restore',
    );
    await sendAndWaitUntilQueued(idleAgent, 'backup: still queued');

    const erasedId = await sendAndWaitUntilQueued(idleAgent, 'backup: erased');

    const [revokedHost, invite] = [
      await installation.addHost('revoked-host'),
      await operator.ardactlJson('hosts', 'invite', 'unwanted'),
    ];
    const [kept, revoked] = await Promise.all(
      ['kept', 'revoked'].map((name) => admin.roster.createToken({ name, scopes: [roster.Scope.ADMIN] })),
    );

    await operator.runDocumentedSteps('Back up');
    await operator.runScript('ardactl hosts revoke revoked-host --yes; ardactl hosts withdraw unwanted');
    await admin.roster.revokeToken({ name: 'revoked' });
    await admin.messaging.eraseMessage({ id: erasedId });
    await waitForCluster(async () => (await reviewer.pull()).some(({ id }) => id === readLater));
    await sendAndWaitUntilQueued(idleAgent, 'backup: sent after the backup');
    await expect(
      operator.runScript('head -c 500 arda.backup > cut.backup; ardactl restore cut.backup --yes'),
    ).rejects.toThrow('is truncated or corrupt');
    await operator.runDocumentedSteps('Restore');
    const readErased = (client) => client.messaging.getMessage({ id: erasedId, withBody: true });
    await waitForCluster(async () =>
      expect((await readErased(admin)).message).toMatchObject({ body: '', bodyErased: true }),
    );

    await waitForCluster(async () =>
      expect(
        await reviewer.runVerb('result', { address: planner.handle, id: task.id, text: 'backup: done' }),
      ).toHaveProperty('id'),
    );
    await waitForCluster(async () => (await planner.pullBodies()).includes('backup: done'));
    await planner.send(reviewer, 'backup: the last');
    const listBackupBodies = async (agent) =>
      (await agent.pullBodies()).filter((body) => body.startsWith('backup'));
    await waitForCluster(
      async () =>
        (await listBackupBodies(reviewer)).includes('backup: the last') &&
        (await listBackupBodies(idleAgent)).length >= 2,
    );
    expect(await listBackupBodies(reviewer)).toEqual([
      'backup: a task',
      'backup: read between the backup and the restore',
      'backup: the last',
    ]);
    expect(await listBackupBodies(idleAgent)).toEqual([
      'backup: still queued',
      'backup: sent after the backup',
    ]);
    expect((await admin.roster.listHosts({})).hosts.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['titan', 'desktop']),
    );
    expect((await admin.roster.listTokens({})).tokens.map(({ name }) => name)).toEqual([
      'admin',
      kept.token.name,
    ]);
    for (const token of [revokedHost.token, revoked.secret]) {
      using revokedClient = installation.connectAs(token);
      await expect(readErased(revokedClient)).rejects.toMatchObject({
        reason: 'UNAUTHENTICATED',
      });
    }
    await expect(redeemInvite(invite.invite)).rejects.toMatchObject({ reason: 'INVITE_INVALID' });
  });

  it('is alive but not ready while Redis is unreachable', async () => {
    const [redis, [service]] = [
      listReadyPods('redis')[0].containers[0],
      listReadyPods('messaging')[0].containers,
    ];

    redis.process.child.kill('SIGSTOP');
    await waitForCluster(async () => !(await service.runProbe(service.spec.readinessProbe)));

    expect(await service.runProbe(service.spec.livenessProbe)).toBe(true);
    redis.process.child.kill('SIGCONT');
    await waitForCluster(() => service.runProbe(service.spec.readinessProbe));
  });

  it('has logged no body, token or password', async () => {
    const logs = await run([
      'sh',
      '-c',
      `cat ${ensureDirectory('logs')}/arda-* ${ensureDirectory('logs')}/workers-*`,
    ]);

    expect(logs).toContain('"serving"');
    for (const secret of [
      ...Object.values(getSecrets()),
      titan.token,
      'review the retry logic',
      'backup: ',
      'build it',
    ])
      expect(logs).not.toContain(secret);
  });
});
