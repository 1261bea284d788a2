import { setTimeout as sleep } from 'node:timers/promises';
import { ArdaError, LIMITS, SECOND, quote, toSafeLine } from '@arda/domain';
import { fetchAuditEvents, type AuditEvent, type AuditFilter } from '@arda/proto';
import { InvalidArgumentError, Option, type Command } from 'commander';
import * as z from 'zod/mini';
import { defineCommand } from '../define-command';
import { runWithMesh } from '../operator/access';
import { AuditFollower } from '../operator/audit-follower';
import { createOwnerFilterOption, parseDurationArgument } from '../operator/options';
import { createLimitOption } from '../operator/paging';
import { defineView, createListReport } from '../operator/view';
import { printProgress, printReport } from '../terminal/report';

const POLL_INTERVAL_MS = SECOND;

interface AuditOptions {
  readonly since?: Date;
  readonly owner?: string;
  readonly action?: string;
  readonly follow?: boolean;
  readonly limit: number;
}

const auditView = defineView({
  listKey: 'events',
  toJson: (event: AuditEvent) => ({
    id: event.id,
    at: event.at,
    actor: event.actor,
    actor_id: event.actorId || undefined,
    actor_owner: event.actorOwner || undefined,
    action: event.action,
    subject: event.subject,
    owner: event.owner || undefined,
    details: event.details,
  }),
  columns: {
    Time: ({ at }) => at?.toISOString(),
    Actor: ({ actor }) => actor,
    Action: ({ action }) => action,
    Owner: ({ owner }) => owner,
    Subject: ({ subject }) => subject,
    Details: ({ details }) =>
      Object.entries(details)
        .map((entry) => entry.join('='))
        .join(' '),
  },
  truncatableColumns: ['Subject', 'Details'],
  emptyText: 'No recorded event matches.',
});

/**
 * Parses a duration before now, an ISO 8601 date in UTC, or an ISO 8601 time with its offset.
 * @throws InvalidArgumentError if `text` is none of them.
 */
function parseSince(text: string): Date {
  if (!/^\d{4}-/.test(text)) return new Date(Math.max(0, Date.now() - parseDurationArgument(text)));
  if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success)
    return new Date(text);
  throw new InvalidArgumentError(
    `A time must be like 2027-01-31 or 2027-01-31T09:00:00Z; got ${quote(text)}.`,
  );
}

function printEvent(command: Command, event: AuditEvent): void {
  const json = auditView.toJson(event);
  const cells = Object.values(auditView.columns).map((formatCell) => String(formatCell(json) ?? '-'));
  printReport(command, { json, text: cells.map((cell) => toSafeLine(cell, LIMITS.bodyBytes)).join('  ') });
}

/** Prints the events from `filter.since`, or else the last `limit`, and then each new one until the process ends. */
async function followEvents(command: Command, filter: AuditFilter, limit: number): Promise<never> {
  // Without `since`, the first poll starts at the oldest of the last `limit` events.
  const { items } = await runWithMesh((mesh) => fetchAuditEvents(mesh, filter, limit));
  const follower = new AuditFollower({ ...filter, since: filter.since ?? items.at(-1)?.at });
  for (let isUnavailable = false; ; await sleep(POLL_INTERVAL_MS)) {
    try {
      for (const event of await runWithMesh((mesh) => follower.poll(mesh))) printEvent(command, event);
      isUnavailable = false;
    } catch (error) {
      if (!(error instanceof ArdaError && error.transient)) throw error;
      if (!isUnavailable) printProgress('The mesh is unavailable. No event is skipped when it returns.');
      isUnavailable = true;
    }
  }
}

async function runAudit(this: Command, { since, owner, action, follow, limit }: AuditOptions): Promise<void> {
  const filter = { since, owner, actionPrefix: action };
  if (follow) return followEvents(this, filter, limit);
  const events = await runWithMesh((mesh) => fetchAuditEvents(mesh, filter, limit));
  printReport(this, createListReport(auditView, events));
}

export function registerCommand(program: Command): void {
  defineCommand(program, 'audit', {
    summary: 'List what admins and owners have done, newest first.',
    examples: [
      'ardactl audit --limit 20',
      'ardactl audit --owner ana --since 7d',
      'ardactl audit --since 2027-01-31T09:00:00Z --follow --json',
    ],
  })
    .addOption(
      new Option(
        '--since <time>',
        'only from this time: a duration ago such as 2h, or an ISO 8601 date or time',
      ).argParser(parseSince),
    )
    .addOption(createOwnerFilterOption("only this owner's actions, and those on its objects"))
    .option('--action <prefix>', 'only actions that start with this, such as token. or auth.fail')
    .option(
      '-f, --follow',
      'print one event a line, oldest first, and wait for more; with --since, --limit does not apply',
    )
    .addOption(createLimitOption())
    .action(runAudit);
}
