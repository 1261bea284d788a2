import { canListOwner } from '@arda/auth';
import type { roster } from '@arda/proto';
import { HEARTBEAT_MS, type Call } from '@arda/service-runtime';
import type { RosterView } from './roster-view';
import { toAgent } from './agent-visibility';
import { changesChannel } from './store/keys';
import type { RosterStore } from './store/roster-store';

const CHANGE_BATCH_SIZE = 200;
const AGENTS_PER_UPDATE = 500;

/** The host id of each agent to include in an update, by handle. */
type HostIdsByHandle = Map<string, string>;

/**
 * Yields the roster's changes after `afterRevision`. The change log identifies the agents and `view` supplies their
 * current state, so a slow watcher skips intermediate states.
 */
export async function* watchAgents(
  store: RosterStore,
  view: RosterView,
  afterRevision: string,
  { caller, signal }: Call,
): AsyncGenerator<roster.WatchAgentsResponse> {
  const addHostAgents = (changedAgents: HostIdsByHandle, hostId: string): void => {
    for (const handle of view.hosts.get(hostId)?.agents.keys() ?? []) changedAgents.set(handle, hostId);
  };

  let revision = afterRevision;
  let lastUpdateAt = -Infinity;
  for await (const pollAgain of store.redis.notifications.subscribeWithPolling(
    changesChannel,
    HEARTBEAT_MS,
    signal,
  )) {
    const page = revision === '' ? undefined : await store.changes.readAfter(revision, CHANGE_BATCH_SIZE);
    await view.catchUp();
    const reset = !page || page.isCursorInvalid;
    const changedAgents: HostIdsByHandle = new Map();
    if (reset) for (const hostId of view.hosts.keys()) addHostAgents(changedAgents, hostId);
    for (const { entry } of reset ? [] : page.entries) {
      if (!('hostId' in entry)) continue;
      for (const handle of entry.handles) changedAgents.set(handle, entry.hostId);
      if (entry.whole) addHostAgents(changedAgents, entry.hostId);
    }
    if (page?.entries.length === CHANGE_BATCH_SIZE) pollAgain();
    const previousRevision = reset ? '' : revision;
    revision = reset ? view.revision : page.cursor;
    if (!reset && changedAgents.size === 0 && performance.now() - lastUpdateAt < HEARTBEAT_MS) continue;

    const all = [...changedAgents];
    for (let start = 0; start === 0 || start < all.length; start += AGENTS_PER_UPDATE) {
      const last = start + AGENTS_PER_UPDATE >= all.length;
      const update: roster.WatchAgentsResponse = {
        revision: last ? revision : previousRevision,
        reset: reset && start === 0,
        changed: [],
        removedHandles: [],
      };
      for (const [handle, hostId] of all.slice(start, start + AGENTS_PER_UPDATE)) {
        const host = view.hosts.get(hostId);
        const agent = host?.agents.get(handle);
        if (host && !canListOwner(caller, host.record.owner)) continue;
        if (host && agent) update.changed.push(toAgent(caller, host, agent));
        else update.removedHandles.push(handle);
      }
      yield update;
    }
    lastUpdateAt = performance.now();
  }
}
