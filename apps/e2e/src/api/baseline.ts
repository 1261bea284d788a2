import { MessageType } from '@arda/proto';
import { waitUntil } from '@arda/testing';
import { readKeyLengths } from './mesh-inspection';
import type { ScriptedMesh } from './scripted-mesh';

/** Keys whose size has a bound of its own: audit logs, tombstones, counters with a TTL or a fixed set of fields. */
const BOUNDED_KEY = /:(audit(:\w+)?|handle-tombstones|traffic:\d+|index-counts|cursors)$/;
/** These logs keep their newest entry. */
const TRIMMED_LOG = /:(changes|retirements|setbacks)$/;

/** Returns the number of entries of each key that must not grow as hosts come and go. */
export async function readGrowingKeys(mesh: ScriptedMesh): Promise<Record<string, number>> {
  return Object.fromEntries(
    Object.entries(await readKeyLengths(mesh)).filter(
      ([key, length]) => !BOUNDED_KEY.test(key) && !(TRIMMED_LOG.test(key) && length <= 1),
    ),
  );
}

/** Enrols a host whose ten agents use notes, tasks and a room, and revokes it. Returns their handles. */
export async function runShortLivedHost(mesh: ScriptedMesh): Promise<string[]> {
  using host = await mesh.host();
  const [requester, assignee, busy] = [host.add('requester'), host.add('assignee'), host.add('busy')];
  for (let index = 0; index < 7; index++) host.add(`${host.name}-${index}`);
  await host.connect();
  await busy.pause();
  const { id } = await requester.sendTask(assignee.address, 'work');
  await assignee.answer(MessageType.RESULT, id);
  await requester.sendTask(busy.address, 'never read');
  await host.api.messaging.createRoom({ agent: requester.handle, room: host.name });
  await requester.send(`#${host.name}`, 'post');
  await waitUntil(() => requester.messages.length > 0);
  await mesh.admin.roster.revokeHost({ host: host.name });
  return [...host.agents].map(({ handle }) => handle);
}
