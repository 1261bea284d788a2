import { canManage, hasAdminRights, type Caller } from '@arda/auth';
import { MINUTE } from '@arda/domain';
import type { Message, Party, messaging } from '@arda/proto';
import type { AuditEventInput } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import type { MessagingStore } from '../store/messaging-store';

/** The dashboard polls, so one replica records a token's repeated read only once in this time. */
const REPEAT_INTERVAL_MS = 10 * MINUTE;
const MAX_REMEMBERED_READS = 50_000;

/** The fields with free text in the responses of MessagingService. A task's summary is the start of a body. */
interface TextFields {
  readonly message?: Message;
  readonly messages?: readonly Message[];
  readonly posts?: readonly Message[];
  readonly task?: messaging.Task;
  readonly tasks?: readonly messaging.Task[];
  readonly updates?: readonly TextFields[];
}

/** Returns the owner through which `caller` may read what `parties` exchanged, or undefined if it is one of them. */
function findReadOwner(caller: Caller, parties: readonly (Party | undefined)[]): string | undefined {
  if (parties.some((party) => party?.hostId === caller.id)) return undefined;
  return parties.find((party) => party?.owner && canManage(caller, party.owner))?.owner ?? '';
}

/** Returns one event for each body in `response`, and one for each task's summary, except the caller's own. */
function listReadEvents(caller: Caller, response: TextFields): AuditEventInput[] {
  const { message, messages = [], posts = [], task, tasks = [], updates = [] } = response;
  const events = updates.flatMap((update) => listReadEvents(caller, update));
  for (const { id, from, to, body } of [...(message ? [message] : []), ...messages, ...posts]) {
    const owner = body === '' ? undefined : findReadOwner(caller, [from, to]);
    if (owner !== undefined)
      events.push({
        action: 'message.read',
        subject: id,
        owner,
        details: { from: from?.address, to: to?.address },
      });
  }
  for (const { requester, assignee, summary } of task ? [task] : tasks) {
    const owner = summary === '' ? undefined : findReadOwner(caller, [requester, assignee]);
    if (owner !== undefined) events.push({ action: 'task.read_summaries', subject: owner, owner });
  }
  return events;
}

/** Records what admins and managers read of others' messages, before they get it. */
export class BodyReadAudit {
  private readonly recentReads = new LRUCache<string, true>({
    max: MAX_REMEMBERED_READS,
    ttl: REPEAT_INTERVAL_MS,
  });

  constructor(private readonly store: MessagingStore) {}

  /**
   * Returns `response` once the reads in it are recorded.
   * @throws ArdaError `UNAVAILABLE` if they cannot be stored.
   */
  async recordResponse<Response extends TextFields>(caller: Caller, response: Response): Promise<Response> {
    if (!hasAdminRights(caller)) return response;
    const eventsByKey = new Map<string, AuditEventInput>();
    for (const event of listReadEvents(caller, response)) {
      const key = `${caller.id} ${event.action} ${event.subject}`;
      if (!this.recentReads.has(key)) eventsByKey.set(key, { ...event, category: 'read' });
    }
    if (eventsByKey.size > 0)
      await this.store.getHostShard(caller.id).audit.commit(caller, ...eventsByKey.values());
    for (const key of eventsByKey.keys()) this.recentReads.set(key, true);
    return response;
  }

  /** Returns `responses`, each passed through `recordResponse`. */
  recordStream<Response extends TextFields>(
    caller: Caller,
    responses: AsyncGenerator<Response>,
  ): AsyncGenerator<Response> {
    return hasAdminRights(caller) ? this.recordEach(caller, responses) : responses;
  }

  private async *recordEach<Response extends TextFields>(
    caller: Caller,
    responses: AsyncGenerator<Response>,
  ): AsyncGenerator<Response> {
    for await (const response of responses) yield await this.recordResponse(caller, response);
  }
}
