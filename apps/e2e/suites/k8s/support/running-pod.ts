import { mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { MINUTE } from '@arda/domain';
import { waitUntil, type TestProcess } from '@arda/testing';
import { Mutex } from 'async-mutex';
import type { KubernetesApi } from './api';
import { Container } from './container';
import { kubectl } from './control-plane';
import { getImage } from './image';
import { writeLauncher } from './launcher';
import type { ContainerSpec, FileSource, Pod, Volume } from './objects';
import { API_SERVER_PORT, NODE_IP, ensureDirectory, run, spawnLogged } from './environment';

export const NODE_NAME = 'test-node';

/** The user of a pod that names none, in the range from which OpenShift assigns one. */
export const ASSIGNED_USER_ID = 1_000_680_000;

export type ReadData = (
  kind: 'secret' | 'configMap',
  namespace: string,
  name: string,
) => Record<string, string>;

/** One pod on the fake node: its network, volumes and containers, and its status in the API. */
export class RunningPod {
  readonly name: string;
  readonly containers: Container[] = [];
  private readonly path: string;
  private readonly projected = new Map<string, string>();
  private readonly reporting = new Mutex();
  private readonly started: Promise<void>;
  private stopped: Promise<void> | undefined;
  private serviceAccountToken = '';
  private network: TestProcess | undefined;

  constructor(
    readonly pod: Pod,
    readonly ip: string,
    private readonly api: KubernetesApi,
    private readonly read: ReadData,
  ) {
    this.name = pod.metadata.name;
    this.path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${this.name}`;
    this.started = this.start();
  }

  get isStopping(): boolean {
    return this.stopped !== undefined;
  }

  onChange(): void {
    if (this.pod.spec.restartPolicy === 'Never') return;
    void this.reporting.runExclusive(() => {
      const { initContainers = [], containers } = this.pod.spec;
      const ready =
        this.containers.filter((container) => container.ready).length ===
        initContainers.length + containers.length;
      const conditions = [
        { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: new Date() },
      ];
      const status = { phase: 'Running', podIP: this.ip, podIPs: [{ ip: this.ip }], conditions };
      return this.api.send('PATCH', `${this.path}/status`, { status });
    });
  }

  /** Replaces each volume's files atomically, through a symbolic link, as a kubelet does. */
  refreshVolumes(): void {
    for (const volume of this.pod.spec.volumes) {
      const files = this.listVolumeFiles(volume);
      if (files.length === 0 || this.projected.get(volume.name) === JSON.stringify(files)) continue;
      const directory = this.getVolumeDirectory(volume.name);
      const version = mkdtempSync(join(directory, '..version-'));
      for (const [name, content] of files) {
        writeFileSync(join(version, name), content);
        if (!this.projected.has(volume.name)) symlinkSync(`..data/${name}`, join(directory, name));
      }
      symlinkSync(basename(version), join(directory, '..next'));
      renameSync(join(directory, '..next'), join(directory, '..data'));
      this.projected.set(volume.name, JSON.stringify(files));
    }
  }

  /** Stops the main containers, and then the sidecars. */
  stop(): Promise<void> {
    return (this.stopped ??= this.started.then(async () => {
      const { containers, terminationGracePeriodSeconds: grace } = this.pod.spec;
      for (const main of [true, false]) {
        const group = this.containers.filter(({ spec }) => containers.includes(spec) === main);
        await Promise.all(group.map((container) => container.stop(grace)));
      }
      await this.network?.kill();
      await this.api.send('DELETE', this.path, { gracePeriodSeconds: 0 });
    }));
  }

  async kill(): Promise<void> {
    await Promise.all([...this.containers, this.network].map(async (child) => child?.kill()));
  }

  private async start(): Promise<void> {
    await this.api.send('POST', `${this.path}/binding`, {
      metadata: { name: this.name },
      target: { name: NODE_NAME },
    });
    const network = (this.network = spawnLogged('networks', [
      'unshare',
      '--net',
      'sh',
      '-c',
      'echo made; exec sleep infinity',
    ]));
    await network.waitForOutput(/made/);
    await run(
      ['ip', '-batch', '-'],
      `link add name pod${network.pid} master pods up type veth peer name eth0 netns ${network.pid}\n`,
    );
    await run(
      ['nsenter', '-n', '-t', String(network.pid), 'ip', '-batch', '-'],
      `link set lo up\naddress add ${this.ip}/16 dev eth0\nlink set eth0 up\n`,
    );
    const { serviceAccountName, volumes } = this.pod.spec;
    // No manifest projects more than one token.
    const [tokenSource] = volumes
      .flatMap(({ projected }) => projected?.sources ?? [])
      .flatMap((source) => source.serviceAccountToken ?? []);
    if (tokenSource)
      this.serviceAccountToken = await kubectl([
        '-n',
        this.pod.metadata.namespace,
        'create',
        'token',
        serviceAccountName,
        ...['--bound-object-kind=Pod', `--bound-object-name=${this.name}`],
        ...(tokenSource.audience ? [`--audience=${tokenSource.audience}`] : []),
      ]);
    await waitUntil(() => this.refreshVolumes());

    for (const spec of this.pod.spec.initContainers ?? []) {
      const sidecar = this.launch(spec, network);
      await waitUntil(() => sidecar.ready, { timeoutMs: MINUTE });
    }
    const [first] = this.pod.spec.containers.map((spec) => this.launch(spec, network));
    // For `kubectl exec`.
    const link = join(ensureDirectory('exec'), this.name);
    rmSync(link, { force: true });
    symlinkSync(first?.launcher ?? '', link);
  }

  private launch(spec: ContainerSpec, network: TestProcess): Container {
    const launcher = writeLauncher(ensureDirectory('pods', this.pod.metadata.uid, spec.name), {
      image: getImage(spec.image),
      networkPid: network.pid,
      user: this.pod.spec.securityContext.runAsUser ?? ASSIGNED_USER_ID,
      env: this.resolveEnvironment(spec),
      mounts: (spec.volumeMounts ?? []).map(({ name, mountPath, readOnly }) => ({
        from: this.getVolumeDirectory(name),
        to: mountPath,
        readOnly,
      })),
    });
    const container = new Container(spec, this, launcher);
    this.containers.push(container);
    void (this.pod.spec.restartPolicy === 'Never' ? this.runToCompletion(container) : container.run());
    return container;
  }

  /** Runs a Job's only container, and reports its exit code. */
  private async runToCompletion(container: Container): Promise<void> {
    const exitCode = (await container.runOnce()).code ?? 1;
    const { name, image } = container.spec;
    const status = {
      phase: exitCode === 0 ? 'Succeeded' : 'Failed',
      containerStatuses: [{ name, image, state: { terminated: { exitCode } } }],
    };
    await this.api.send('PATCH', `${this.path}/status`, { status });
  }

  private resolveEnvironment(spec: ContainerSpec): Record<string, string> {
    const env: Record<string, string> = {
      KUBERNETES_SERVICE_HOST: NODE_IP,
      KUBERNETES_SERVICE_PORT: String(API_SERVER_PORT),
    };
    for (const { name, value = '', valueFrom } of spec.env ?? []) {
      const secret = valueFrom?.secretKeyRef;
      if (secret) env[name] = this.read('secret', this.pod.metadata.namespace, secret.name)[secret.key] ?? '';
      else if (valueFrom)
        env[name] = this.name; // metadata.name is the only field that the manifests reference.
      else
        env[name] = value.replace(/\$\((\w+)\)/g, (reference, earlier: string) => env[earlier] ?? reference);
    }
    return env;
  }

  private getVolumeDirectory(volume: string): string {
    const claim = this.pod.spec.volumes.find(({ name }) => name === volume)?.persistentVolumeClaim;
    return claim
      ? ensureDirectory('claims', claim.claimName)
      : ensureDirectory('pods', this.pod.metadata.uid, 'volumes', volume);
  }

  private listVolumeFiles({ configMap, projected }: Volume): [name: string, content: string][] {
    return (projected?.sources ?? (configMap ? [{ configMap }] : [])).flatMap(
      (source): [string, string][] => {
        const [[kind, { name, items }]] = Object.entries(source) as [[string, FileSource]];
        if (kind === 'serviceAccountToken') return [['token', this.serviceAccountToken]];
        if (kind !== 'secret' && kind !== 'configMap') return [];
        const data = this.read(kind, this.pod.metadata.namespace, name);
        return (
          items?.map(({ key, path }): [string, string] => [path, data[key] ?? '']) ?? Object.entries(data)
        );
      },
    );
  }
}
