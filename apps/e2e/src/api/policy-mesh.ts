import { setOwnerGroups } from '@arda/policy';
import { Store } from '@arda/redis';
import type { Connection } from '@arda/sdk';
import { ScriptedHost, TestService, findFreePort, startRouter, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

export interface PolicyMesh extends AsyncDisposable {
  readonly base: ScriptedMesh;
  readonly admin: Connection;
  /** Starts an agent on a new host of `owner`. The host's calls alternate between two replicas of each service. */
  addAgent(owner: string): Promise<ScriptedAgent>;
  /** Applies a policy of `rules`, each written as "FROM TO ACTION". */
  applyRules(...rules: string[]): Promise<unknown>;
  /** Sets the groups of `owner`, as a sign-in does. */
  setClaimedGroups(owner: string, groups: string[]): Promise<unknown>;
  /** Returns the Prometheus text of the second replicas. */
  readMetrics(): Promise<string>;
}

/** Starts a mesh with two replicas of each service that uses the policy. */
export async function startPolicyMesh(): Promise<PolicyMesh> {
  const base = await startScriptedMesh();
  const replicaPairs = await Promise.all(
    (['roster', 'messaging', 'delivery'] as const).map(async (name) => {
      const env = { ...base.services[name].env, ARDA_METRICS_LISTEN: `127.0.0.1:${await findFreePort()}` };
      return [name, base.services[name], new TestService(name, env)] as const;
    }),
  );
  const callCounts = new Map<string, number>();
  const router = await startRouter((path) => {
    const [, first, second] = replicaPairs.find(([name]) => path.startsWith(`/arda.${name}.`)) ?? [];
    const callCount = callCounts.get(path) ?? 0;
    callCounts.set(path, callCount + 1);
    return (callCount % 2 === 0 ? first : second)?.address ?? Promise.resolve(base.address);
  });
  await Promise.all(replicaPairs.map(([, , second]) => second.address));
  const store = await Store.open(base.redis.url, { onError: () => undefined });
  const hosts: ScriptedHost[] = [];
  let hostCount = 0;
  return {
    base,
    admin: base.admin,
    async addAgent(owner) {
      const host = await ScriptedHost.enrol({ ...base, address: router.address }, `h${++hostCount}`, owner);
      hosts.push(host);
      return host.join('agent');
    },
    applyRules(...lines) {
      const rules = lines.map((line) => line.split(' ')).map(([from, to, action]) => ({ from, to, action }));
      return base.admin.roster.applyPolicy({ text: JSON.stringify({ rules }) });
    },
    setClaimedGroups: (owner, groups) => store.transact((tx) => setOwnerGroups(tx, owner, groups)),
    async readMetrics() {
      const urls = replicaPairs.map(([, , { env }]) => `http://${env.ARDA_METRICS_LISTEN}/metrics`);
      return (await Promise.all(urls.map(async (url) => (await fetch(url)).text()))).join('');
    },
    async [Symbol.asyncDispose]() {
      store.close();
      for (const host of hosts) host[Symbol.dispose]();
      for (const resource of [router, ...replicaPairs.map(([, , second]) => second), base])
        await resource[Symbol.asyncDispose]();
    },
  };
}
