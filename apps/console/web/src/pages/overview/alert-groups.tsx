import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { MANUAL_REJECTION_REASONS, POLICY_DENIAL_REASON_PREFIX, SECOND } from '@arda/domain';
import { DeliveryStatus, Hold, messaging, roster, getEnumName, type delivery } from '@arda/proto';
import { useList, type ListQueryResult } from '../../api/use-list';
import { Address } from '../../ui/address';
import { Reason, SafeLine } from '../../ui/agent-text';
import { RelativeTime } from '../../ui/relative-time';
import type { Tone } from '../../ui/status';
import { formatTerminalLocation } from '../agents/agent-detail';
import { PrimaryDeliveryAction, getDeliveryRowId } from '../deliveries/delivery-actions';
import { TaskName, TaskParties } from '../tasks/task-item';
import { useDeliveryTotals } from './totals';

const MAX_ITEMS_PER_GROUP = 3;

export interface AlertGroup {
  readonly title: string;
  readonly tone: Tone;
  /** The URL of the full list. */
  readonly href: string;
  readonly total?: number;
  /** The newest items, or undefined until the first response. */
  readonly items: ReactNode[] | undefined;
  readonly error: Error | null;
}

interface AlertItemProps {
  readonly href: string;
  readonly title: ReactNode;
  readonly since: Date | undefined;
  readonly detail: ReactNode;
  readonly action?: ReactNode;
}

function AlertItem({ href, title, since, detail, action }: AlertItemProps): ReactNode {
  return (
    <li className="item">
      <div>
        <Link className="plain-link item-title" href={href}>
          {title}
        </Link>
        <p className="hint">
          <RelativeTime at={since} /> · {detail}
        </p>
      </div>
      {action}
    </li>
  );
}

/** Returns the rows of `list`, or undefined while its search is still running and has found none. */
function getFoundRows<Row>({ rows, isSearching }: ListQueryResult<Row[]>): Row[] | undefined {
  return isSearching && rows?.length === 0 ? undefined : rows;
}

function useBlockedAgents(): AlertGroup {
  const list = useList('listAgents', {
    statuses: [roster.AgentStatus.BLOCKED],
    pageSize: MAX_ITEMS_PER_GROUP,
  });
  return {
    title: 'Blocked agents',
    tone: 'warning',
    href: '/agents?status=blocked',
    total: list.response?.total,
    error: list.error,
    items: list.rows?.map((agent) => (
      <AlertItem
        key={agent.handle}
        href={`/agents?agent=${agent.handle}`}
        title={<Address address={agent.address} />}
        since={agent.changedAt}
        detail={<SafeLine text={`Answer it in ${formatTerminalLocation(agent)}.`} />}
      />
    )),
  };
}

function useOverdueTasks(): AlertGroup {
  const list = useList(
    'listTasks',
    { states: [messaging.TaskState.EXPIRED], pageSize: MAX_ITEMS_PER_GROUP },
    { intervalMs: 5 * SECOND, maxRequests: Infinity, rowFilter: (task) => task.answerId === '' },
  );
  const unanswered = getFoundRows(list);
  return {
    title: 'Overdue tasks',
    tone: 'bad',
    href: '/tasks?state=expired',
    total: list.pagination.goToNext ? undefined : unanswered?.length,
    error: list.error,
    items: unanswered
      ?.slice(0, MAX_ITEMS_PER_GROUP)
      .map((task) => (
        <AlertItem
          key={task.id}
          href={`/tasks?task=${task.id}`}
          title={<TaskName task={task} />}
          since={task.deadline}
          detail={<TaskParties task={task} />}
        />
      )),
  };
}

interface DeliveryAlertOptions {
  readonly title: string;
  readonly filter: { hold: Hold } | { status: DeliveryStatus };
  /** The number of matching deliveries, or undefined if the mesh has no counter for the filter. */
  readonly total?: number;
  /** Replaces the status reason where that would only repeat `title`. */
  readonly remediation?: ReactNode;
}

function DeliveryAlertItem({
  row,
  remediation,
}: {
  row: delivery.Delivery;
  remediation?: ReactNode;
}): ReactNode {
  return (
    <AlertItem
      href={`/deliveries?message=${row.messageId}&to=${row.to?.handle}`}
      title={
        <>
          <Address address={row.from?.address} /> <span className="muted">to</span>{' '}
          <Address address={row.to?.address} />
        </>
      }
      since={row.state?.since}
      detail={remediation ?? <Reason text={row.state?.reason} />}
      action={<PrimaryDeliveryAction row={row} />}
    />
  );
}

function useDeliveryAlerts({ title, filter, total, remediation }: DeliveryAlertOptions): AlertGroup {
  // A filter with no counter has no index either and needs a scan of the queues, so it is polled less often.
  const intervalMs = total === undefined ? 10 * SECOND : undefined;
  const list = useList(
    'listDeliveries',
    { ...filter, pageSize: MAX_ITEMS_PER_GROUP },
    { enabled: total !== 0, intervalMs, maxRequests: 1 },
  );
  const isHoldFilter = 'hold' in filter;
  return {
    title,
    tone: 'warning',
    href: `/deliveries?${isHoldFilter ? `hold=${getEnumName(Hold, filter.hold)}` : `status=${getEnumName(DeliveryStatus, filter.status)}`}`,
    total,
    error: list.error,
    items:
      total === 0
        ? []
        : list.rows?.map((row) => (
            <DeliveryAlertItem key={getDeliveryRowId(row)} row={row} remediation={remediation} />
          )),
  };
}

const OPERATOR_DECISION_REASONS: ReadonlySet<string | undefined> = new Set(
  Object.values(MANUAL_REJECTION_REASONS),
);

/** Returns the group of undelivered messages, excluding those that an operator or the policy denied, or that were purged. */
function useUndeliveredAlerts(undeliveredCount: number | undefined): AlertGroup {
  const list = useList(
    'listDeliveries',
    { status: DeliveryStatus.NOT_DELIVERED, pageSize: MAX_ITEMS_PER_GROUP },
    {
      enabled: undeliveredCount !== 0,
      maxRequests: Infinity,
      rowFilter: ({ state }) =>
        !OPERATOR_DECISION_REASONS.has(state?.reason) &&
        !state?.reason.startsWith(POLICY_DENIAL_REASON_PREFIX),
    },
  );
  const rows = undeliveredCount === 0 ? [] : getFoundRows(list);
  return {
    title: 'Not delivered',
    tone: 'bad',
    href: '/deliveries?status=not_delivered',
    total: list.pagination.goToNext ? undefined : rows?.length,
    error: list.error,
    items: rows
      ?.slice(0, MAX_ITEMS_PER_GROUP)
      .map((row) => <DeliveryAlertItem key={getDeliveryRowId(row)} row={row} />),
  };
}

/** Returns the groups of items that need operator action, in descending priority. */
export function useAlertGroups(): AlertGroup[] {
  const totals = useDeliveryTotals();
  const heldCountIfKnown = totals?.queued === 0 ? 0 : undefined;
  return [
    useBlockedAgents(),
    useDeliveryAlerts({
      title: 'Awaiting approval',
      filter: { hold: Hold.AWAITING_APPROVAL },
      total: totals?.awaitingApproval,
      remediation: 'From another owner. Open it to read it first.',
    }),
    useDeliveryAlerts({
      title: 'Stopped loops',
      filter: { hold: Hold.LOOP_GUARD },
      total: totals?.behindLoopGuard,
      remediation: 'These agents kept waking each other.',
    }),
    useDeliveryAlerts({
      title: 'Held by a draft',
      filter: { hold: Hold.DRAFT },
      total: heldCountIfKnown,
      remediation: "Send or clear the text in the receiver's input box.",
    }),
    useDeliveryAlerts({
      title: 'Held by a pause',
      filter: { hold: Hold.PAUSED },
      total: heldCountIfKnown,
      remediation: (
        <>
          Run <code>ardactl resume</code> on the receiver's host.
        </>
      ),
    }),
    useDeliveryAlerts({
      title: 'Receiver not ready',
      filter: { hold: Hold.AGENT_NOT_READY },
      total: heldCountIfKnown,
    }),
    useUndeliveredAlerts(totals?.notDelivered),
    useDeliveryAlerts({
      title: 'Uncertain',
      filter: { status: DeliveryStatus.UNCERTAIN },
      total: totals?.uncertain,
      remediation: 'It may have arrived. Look at the receiver first.',
    }),
    useOverdueTasks(),
  ];
}
