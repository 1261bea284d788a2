import { SECOND } from '@arda/domain';
import {
  AUDITED_SERVICES,
  compareNewestEventFirst,
  fetchServiceAuditEvents,
  type AuditEvent,
  type AuditFilter,
  type AuditedService,
} from '@arda/proto';
import type { Connection } from '@arda/sdk';

/** A service reads several streams, on Redis nodes whose clocks may differ, so each poll repeats this much. */
const POLL_OVERLAP_MS = 10 * SECOND;

/** Polls the services' audit logs, and returns each event once. */
export class AuditFollower {
  /** By service, the events of its last poll, newest first. */
  private readonly lastEvents = new Map<AuditedService, AuditEvent[]>();

  constructor(private readonly filter: AuditFilter) {}

  /** Returns the events that no earlier call returned, oldest first. A call that fails loses none. */
  async poll(mesh: Connection): Promise<AuditEvent[]> {
    const polls = AUDITED_SERVICES.map(async (service) => {
      const newestMs = this.lastEvents.get(service)?.[0]?.at?.getTime() ?? 0;
      const since = new Date(Math.max(newestMs - POLL_OVERLAP_MS, this.filter.since?.getTime() ?? 0));
      const { items } = await fetchServiceAuditEvents(mesh[service], { ...this.filter, since }, Infinity);
      return { service, events: items };
    });
    const newEvents = (await Promise.all(polls)).flatMap(({ service, events }) => {
      const knownIds = new Set(this.lastEvents.get(service)?.map(({ id }) => id));
      this.lastEvents.set(service, events);
      return events.filter(({ id }) => !knownIds.has(id));
    });
    return newEvents.sort(compareNewestEventFirst).reverse();
  }
}
