import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { MINUTE } from '@arda/domain';
import { redeemInvite } from '@arda/local-mesh';
import type { Attachment } from '@arda/proto';
import { Client as ToolClient, connect, streamAttachment } from '@arda/sdk';
import { SocketAgent, TestHost, waitUntil } from '@arda/testing';
import { SERVICES } from './chart';
import { HOST } from './cluster';
import type { FakeNode } from './fake-node';
import type { Operator } from './operator';
import type { RunningPod } from './running-pod';

type Client = ReturnType<typeof connect>;

/** Polls `check` with a timeout that allows for a rollout. */
export function waitForCluster<Result>(check: () => Result | Promise<Result>): Promise<Result> {
  return waitUntil(check, { timeoutMs: 2 * MINUTE });
}

/** The release `arda` in the namespace `arda`, and the hosts that are enrolled in it. */
export class Installation implements AsyncDisposable {
  readonly hosts: TestHost[] = [];
  private adminClient: Client | undefined;

  constructor(
    private readonly node: FakeNode,
    private readonly operator: Operator,
  ) {}

  get admin(): Client {
    return (this.adminClient ??= this.connectAs(this.getTokens()['admin-token']));
  }

  getTokens(): Record<string, string> {
    return this.node.read('secret', 'arda', 'arda-secrets');
  }

  getCa(name: 'internal' | 'front-door'): string | undefined {
    return this.node.read('configMap', 'arda', `arda-${name}-ca`)['ca.crt'];
  }

  listReadyPods(component: string): RunningPod[] {
    return this.node
      .listRunningPods(component)
      .filter(({ containers }) => containers.length > 0 && containers.every(({ ready }) => ready));
  }

  connectAs(token: string | undefined): Client {
    return connect({ address: `${HOST}:443`, token, ca: this.getCa('front-door') });
  }

  /** Waits for `minReplicaCount` ready pods of each Deployment, and logs in with the current CA. */
  async logIn(minReplicaCount: number): Promise<void> {
    await waitForCluster(() =>
      [...SERVICES, 'console'].every((component) => this.listReadyPods(component).length >= minReplicaCount),
    );
    await waitForCluster(() => this.operator.runDocumentedSteps('First login'));
    this.adminClient?.close();
    this.adminClient = undefined;
  }

  async addHost(name: string): Promise<TestHost> {
    const { invite } = await this.operator.ardactlJson('hosts', 'invite', name);
    const host = new TestHost(await redeemInvite(String(invite)), this.admin, {});
    this.hosts.push(host);
    await host.startDaemon();
    return host;
  }

  /** Registers an agent on `host`, and waits until its address resolves. */
  async addAgent(host: TestHost, name: string): Promise<SocketAgent> {
    const agent = await SocketAgent.join(host, name);
    await waitForCluster(() => this.admin.naming.resolve({ address: agent.address }));
    return agent;
  }

  /**
   * Sends a file of `size` random bytes from the admin to `address`, through the front door.
   * @returns A function that downloads it, and returns whether it has the same bytes.
   */
  async sendFile(address: string, size: number): Promise<() => Promise<boolean>> {
    const data = randomBytes(size);
    const token = this.getTokens()['admin-token'] ?? '';
    using tool = new ToolClient({ address: `${HOST}:443`, token, ca: this.getCa('front-door') });
    const { id } = await tool.send(address, 'a file', { attachments: [{ name: 'file', data }] });
    const attachment = (await tool.status(id)).message?.attachments[0] as Attachment;
    return async () => (await buffer(streamAttachment(this.admin, attachment, 0))).equals(data);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.adminClient?.close();
    await Promise.all(this.hosts.map((host) => host[Symbol.asyncDispose]()));
  }
}
