// Checks of `helm template` output. These need no cluster.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { CHART, PRODUCTION, SERVICES, extractPreviousChart } from './support/chart';
import { helm } from './support/control-plane';
import { ensureDirectory } from './support/environment';

const GATEWAY = ['--set', 'frontDoor.kind=gateway'];
const DIGEST = `sha256:${'0123456789abcdef'.repeat(4)}`;

const renderText = (...args) => helm('template', 'arda', CHART, '-n', 'arda', ...args);
const render = async (...args) =>
  parseAllDocuments(await renderText(...args)).map((document) => document.toJS());
const listByKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const findObject = (objects, kind, name) =>
  listByKind(objects, kind).find(({ metadata }) => metadata.name === name);
const listPods = (objects) => objects.flatMap(({ spec }) => spec?.template ?? []);
const getPodSpec = (objects, name) => findObject(objects, 'Deployment', name).spec.template.spec;
const listVariables = (objects, name, pattern) =>
  getPodSpec(objects, name).containers[0].env.filter((variable) => pattern.test(variable.name));

describe('default values', () => {
  it('render the same text every time, with no Secret in it', async () => {
    expect(await renderText()).toBe(await renderText());
    expect(listByKind(await render(), 'Secret')).toEqual([]);
  });

  it('let the bootstrap Job access only the objects that it generates', async () => {
    const { rules } = findObject(await render(), 'Role', 'arda-bootstrap');

    expect(rules.map(({ resources, resourceNames }) => [resources, resourceNames])).toEqual([
      [['configmaps'], ['arda-front-door-ca', 'arda-internal-ca']],
      [
        ['secrets'],
        [
          'arda-secrets',
          'arda-front-door-ca-keys',
          'arda-front-door-tls',
          'arda-internal-ca-keys',
          'arda-internal-tls',
        ],
      ],
    ]);
  });

  it('let a new pod stay unready for a long migration, without a restart or the loss of an old pod', async () => {
    const objects = await render();

    for (const name of SERVICES) {
      const { spec } = findObject(objects, 'Deployment', `arda-${name}`);
      const [{ startupProbe, livenessProbe, readinessProbe }] = spec.template.spec.containers;
      expect(spec.progressDeadlineSeconds).toBeGreaterThanOrEqual(15 * 60);
      expect(spec.strategy.rollingUpdate.maxUnavailable).toBe(0);
      expect([startupProbe, livenessProbe, readinessProbe].map(({ grpc }) => grpc.service)).toEqual([
        undefined,
        undefined,
        'readiness',
      ]);
    }
  });

  it('are not needed by `helm upgrade --reuse-values`, which keeps those of 0.2.0', async () => {
    const chart = ensureDirectory('reused-values');
    cpSync(CHART, chart, { recursive: true });
    cpSync(join(await extractPreviousChart(), 'values.yaml'), join(chart, 'values.yaml'));

    expect(await helm('template', 'arda', chart, '-n', 'arda')).toBe(await renderText());
  });
});

describe('custom values', () => {
  let objects;
  beforeAll(async () => (objects = await render('-f', join(__dirname, 'custom-values.yaml'))));

  it('name and label every object', () => {
    for (const { metadata } of objects)
      expect(metadata).toMatchObject({ name: expect.stringMatching(/^mesh-/), labels: { team: 'platform' } });
  });

  it("apply to every pod, and keep the selector's labels and the other security settings", () => {
    expect(listPods(objects)).toHaveLength(8);
    for (const { metadata, spec } of listPods(objects)) {
      const component = spec.containers[0].name;
      expect(metadata.labels).toMatchObject({
        team: 'platform',
        'cost-center': '42',
        'app.kubernetes.io/component': component,
      });
      expect(spec).toMatchObject({
        serviceAccountName: component === 'bootstrap' ? 'mesh-bootstrap' : 'workload',
        automountServiceAccountToken: component === 'bootstrap',
        affinity: { nodeAffinity: {} },
        securityContext: { runAsUser: component === 'redis' ? 3000 : 2000, runAsNonRoot: true },
      });
      expect(spec.containers[0]).toMatchObject({
        image: component === 'redis' ? 'redis:8.8' : `arda@${DIGEST}`,
        securityContext: { readOnlyRootFilesystem: component !== 'roster', allowPrivilegeEscalation: false },
      });
    }
  });

  it('add volumes, envFrom, spread constraints and annotations', () => {
    const { volumes, containers, topologySpreadConstraints } = getPodSpec(objects, 'mesh-roster');

    expect(volumes).toContainEqual({ name: 'temp', emptyDir: {} });
    expect(containers[0].volumeMounts).toContainEqual({ name: 'temp', mountPath: '/tmp' });
    expect(containers[0].envFrom).toEqual([{ configMapRef: { name: 'settings' } }]);
    expect(topologySpreadConstraints).toMatchObject([{ topologyKey: 'rack' }]);
    expect(findObject(objects, 'Service', 'mesh-roster').metadata.annotations).toEqual({
      'example.com/tier': 'internal',
    });
    expect(findObject(objects, 'StatefulSet', 'mesh-redis').spec.template.metadata.annotations).toMatchObject(
      { 'example.com/backup': 'daily' },
    );
  });

  it("set a variable from a reference, which replaces the chart's or the default source", () => {
    expect(listVariables(objects, 'mesh-roster', /RETENTION|SERVICE_TOKEN|PER_HOST/)).toEqual([
      { name: 'ARDA_RETENTION', valueFrom: { configMapKeyRef: { name: 'settings', key: 'retention' } } },
      { name: 'ARDA_SERVICE_TOKEN', valueFrom: { secretKeyRef: { name: 'vault', key: 'token' } } },
      { name: 'ARDA_AGENTS_PER_HOST', value: '1000000' },
    ]);
  });
});

it.each([
  ['redis.extrenal.secretName=redis', 'extrenal'],
  ['defaults.env.ARDA_RETENTION.secretKeyRef.name=vault', 'ARDA_RETENTION'],
  ['components.blob.replicas=2', 'blob.s3.bucket'],
  ['image.digest=latest', 'digest'],
  ['frontDoor.tls.caConfigMap=company-ca', 'frontDoor.tls.secretName'],
  ['tls.secretName=own,tls.issuerRef.name=own', 'tls.issuerRef'],
  ['frontDoor.kind=alb,frontDoor.tls.secretName=own', 'ACM'],
])('refuses %s, and names the value', async (assignment, expectedText) => {
  await expect(render('--set', assignment)).rejects.toThrow(new RegExp(`Error:[^]*${expectedText}`));
});

describe('the blob service', () => {
  const listPeers = (objects, name, direction) =>
    findObject(objects, 'NetworkPolicy', `arda-${name}`).spec[direction].flatMap(
      ({ from, to = from, ports }) =>
        (to ?? []).map(
          ({ podSelector }) => `${podSelector?.matchLabels['app.kubernetes.io/component']}:${ports[0].port}`,
        ),
    );

  it('has one replica on a volume by default, and may talk to messaging and the console', async () => {
    const objects = await render('--set', 'defaults.replicas=3,redis.bundled.storageClassName=fast');

    expect(findObject(objects, 'Deployment', 'arda-blob').spec).toMatchObject({
      replicas: 1,
      strategy: { rollingUpdate: { maxSurge: 0 } },
    });
    expect(findObject(objects, 'HorizontalPodAutoscaler', 'arda-blob')).toBeUndefined();
    expect(findObject(objects, 'PersistentVolumeClaim', 'arda-blobs').spec.storageClassName).toBe('fast');
    expect(listPeers(objects, 'blob', 'ingress')).toEqual(
      expect.arrayContaining(['messaging:7421', 'console:7420']),
    );
    expect(listPeers(objects, 'blob', 'egress')).toEqual(
      expect.arrayContaining(['messaging:7421', 'redis:6379']),
    );
    expect(listPeers(objects, 'messaging', 'ingress')).toContain('blob:7421');
    expect(listPeers(objects, 'messaging', 'egress')).toContain('blob:7421');
  });

  it('has replicas, no volume and egress with a bucket, whose credentials no other pod gets', async () => {
    const objects = await render(
      '--set',
      'blob.s3.bucket=files,blob.s3.endpoint=https://s3.example.com,blob.s3.secretName=keys',
    );

    expect(listByKind(objects, 'PersistentVolumeClaim')).toEqual([]);
    expect(findObject(objects, 'HorizontalPodAutoscaler', 'arda-blob').spec.minReplicas).toBe(2);
    expect(findObject(objects, 'NetworkPolicy', 'arda-blob').spec.egress).toEqual([{}]);
    expect(listVariables(objects, 'arda-blob', /AWS|S3|DIRECTORY/)).toEqual([
      ...['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'].map((key) => ({
        name: key,
        valueFrom: { secretKeyRef: { name: 'keys', key } },
      })),
      { name: 'ARDA_BLOB_S3_BUCKET', value: 'files' },
      { name: 'ARDA_BLOB_S3_ENDPOINT', value: 'https://s3.example.com' },
    ]);
    expect(listVariables(objects, 'arda-messaging', /AWS|S3/)).toEqual([]);
  });
});

describe('OpenShift', () => {
  it.each([
    ['--api-versions', 'security.openshift.io/v1'],
    ['--set', 'openShift=true'],
  ])('assigns the ids of every pod with %s %s', async (...args) => {
    const pods = listPods(await render(...args));

    expect(pods).toHaveLength(8);
    expect(JSON.stringify(pods)).not.toMatch(/"(runAsUser|runAsGroup|fsGroup)"/);
  });

  it('has its DNS pods allowed on port 5353', async () => {
    const objects = await render();

    for (const name of [...SERVICES, 'console'])
      expect(findObject(objects, 'NetworkPolicy', `arda-${name}`).spec.egress).toContainEqual({
        to: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'openshift-dns' } } }],
        ports: ['UDP', 'TCP'].map((protocol) => ({ port: 5353, protocol })),
      });
  });
});

describe('production values', () => {
  it('generate nothing, and give each service only the Redis URLs that it needs', async () => {
    const objects = await render(...PRODUCTION);
    const listRedisKeys = (name) =>
      listVariables(objects, name, /REDIS_URL$/).map(
        ({ name, valueFrom }) => `${name} ${valueFrom.secretKeyRef.key}`,
      );

    expect(objects.filter(({ kind }) => ['Secret', 'Job', 'Role'].includes(kind))).toEqual([]);
    expect(listRedisKeys('arda-roster')).toHaveLength([...SERVICES, 'blob'].length);
    expect(listRedisKeys('arda-roster')).toContain('ARDA_DELIVERY_REDIS_URL delivery');
    expect(listRedisKeys('arda-delivery')).toEqual([
      'ARDA_DELIVERY_REDIS_URL delivery',
      'ARDA_ROSTER_REDIS_URL url',
    ]);
    expect(listRedisKeys('arda-console')).toEqual([]);
  });

  it('allow egress to a Redis outside the cluster', async () => {
    const objects = await render(...PRODUCTION);

    for (const name of SERVICES) {
      const { egress } = findObject(objects, 'NetworkPolicy', `arda-${name}`).spec;
      const portsOpenToAnyAddress = egress
        .filter(({ to }) => !to)
        .flatMap(({ ports }) => ports.map(({ port }) => port));
      expect(portsOpenToAnyAddress).toContain(6379);
    }
  });
});

describe('the front door', () => {
  it("raises Envoy Gateway's limits on concurrent streams", async () => {
    const objects = await render(
      ...PRODUCTION,
      '--api-versions',
      'gateway.envoyproxy.io/v1alpha1/BackendTrafficPolicy',
    );
    const { circuitBreaker } = findObject(objects, 'BackendTrafficPolicy', 'arda-mesh').spec;

    for (const limit of ['maxConnections', 'maxPendingRequests', 'maxParallelRequests'])
      expect(circuitBreaker[limit]).toBeGreaterThan(100_000);
  });

  it.each([
    ['className=istio', 'grpc', 'false'],
    ['parentRefs[0].name=shared,frontDoor.gateway.appProtocol=grpc', 'grpc', 'false'],
    ['className=traefik', 'https', undefined],
  ])('with the gateway %s has the appProtocol %s', async (assignment, appProtocol, sidecarLabel) => {
    const objects = await render(...GATEWAY, '--set', `frontDoor.gateway.${assignment}`);
    const getAppProtocol = (name) => findObject(objects, 'Service', `arda-${name}`).spec.ports[0].appProtocol;

    expect(SERVICES.map(getAppProtocol)).toEqual(Array(4).fill(appProtocol));
    expect(['console', 'naming-peers', 'redis'].map(getAppProtocol)).toEqual(['https', 'tls', 'tls']);
    const { labels } = findObject(objects, 'Deployment', 'arda-roster').spec.template.metadata;
    expect(labels['sidecar.istio.io/inject']).toBe(sidecarLabel);
  });

  it('routes each gRPC service and the console through ALB', async () => {
    const objects = await render('--set', 'frontDoor.kind=alb');
    // The AWS Load Balancer Controller adds a wildcard only to a path of type Prefix.
    const findBackend = (ingress, requestPath) =>
      ingress.spec.rules[0].http.paths.find(({ path, pathType }) =>
        pathType === 'Prefix' ? requestPath.startsWith(path) : requestPath === path,
      )?.backend.service.name;
    const [mesh, dashboard] = ['mesh', 'console'].map((name) =>
      findObject(objects, 'Ingress', `arda-${name}`),
    );
    const getProtocolVersion = ({ metadata }) =>
      metadata.annotations['alb.ingress.kubernetes.io/backend-protocol-version'];

    expect(findBackend(mesh, '/arda.messaging.v1.MessagingService/Send')).toBe('arda-messaging');
    expect(findBackend(mesh, '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo')).toBe(
      'arda-roster',
    );
    expect(findBackend(dashboard, '/agents')).toBe('arda-console');
    expect([mesh, dashboard].map(getProtocolVersion)).toEqual(['GRPC', undefined]);
    expect(listVariables(objects, 'arda-roster', /INVITE_CA/)).toMatchObject([{ value: 'public' }]);
  });
});
