import { splitIntoBatches } from '@arda/domain';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from '../../src/api/scripted-mesh';

export const SLOW = { timeoutMs: 180_000 };

export const startMesh = (maxmemory: string, env = {}): Promise<ScriptedMesh> =>
  startScriptedMesh({ env, redis: { settings: { maxmemory } } });

/** Returns "accepted" or the reason of the refusal. It repeats a send that is rate limited. */
export async function trySend(send: () => Promise<unknown>): Promise<string | false> {
  return waitUntil(
    () =>
      send().then(
        () => 'accepted',
        ({ reason }: { reason: string }) => reason !== 'RATE_LIMITED' && reason,
      ),
    SLOW,
  );
}

/** Returns `agentsPerHost` connected agents on each of `hostCount` hosts. */
export async function startAgents(
  mesh: ScriptedMesh,
  hostCount: number,
  agentsPerHost: number,
): Promise<ScriptedAgent[]> {
  const hosts = await Promise.all(Array.from({ length: hostCount }, () => mesh.host()));
  const agents = hosts.flatMap((host) =>
    Array.from({ length: agentsPerHost }, (_, index) => host.add(`agent-${index}`)),
  );
  await Promise.all(hosts.map((host) => host.connect()));
  return agents;
}

export async function createRoom(
  { admin }: ScriptedMesh,
  room: string,
  members: ScriptedAgent[],
): Promise<void> {
  await admin.messaging.createRoom({ room, asOperator: true });
  for (const batch of splitIntoBatches(members, { count: 20 }))
    await Promise.all(batch.map(({ address }) => admin.messaging.addRoomMember({ room, address })));
}
