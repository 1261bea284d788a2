import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { MINUTE } from '@arda/domain';
import { toDuration, type delivery } from '@arda/proto';
import { useCanCall, useSeesAllTraffic } from '../../api/session';
import { useMesh } from '../../api/use-mesh';
import { formatCount } from '../../ui/format';
import { STATUS_CHIPS, countAgents } from '../agents/status-chips';

/** Polls the delivery totals, with the shortest traffic window. */
export function useDeliveryTotals(): delivery.GetTrafficResponse | undefined {
  return useMesh('getTraffic', { window: toDuration(MINUTE) }).data;
}

interface TileProps {
  readonly href: string;
  readonly label: string;
  readonly count: number | undefined;
  readonly note: string | undefined;
}

function Tile({ href, label, count, note }: TileProps): ReactNode {
  return (
    <Link className="card tile" href={href}>
      <span className="muted">{label}</span>
      <strong>{count === undefined ? '–' : formatCount(count)}</strong>
      <span className="hint">{note}</span>
    </Link>
  );
}

export function Totals(): ReactNode {
  const canReadTotals = useCanCall()('listHosts');
  const canReadDeliveryTotals = useSeesAllTraffic();
  const agents = useMesh('listAgents', { pageSize: 1 }).data;
  const hosts = useMesh('listHosts', { pageSize: 1 }, { enabled: canReadTotals }).data;
  const tasks = useMesh('listTasks', { pageSize: 1 }, { enabled: canReadTotals }).data;
  const deliveryTotals = useDeliveryTotals();
  if (!canReadTotals) return null;

  const [, working, idle] = STATUS_CHIPS;
  const heldCount = deliveryTotals && deliveryTotals.awaitingApproval + deliveryTotals.behindLoopGuard;
  return (
    <div className="tiles">
      <Tile
        href="/agents"
        label="Agents"
        count={agents?.total}
        note={
          agents &&
          [working, idle]
            .map(({ value, statuses }) => `${formatCount(countAgents(agents.counts, statuses))} ${value}`)
            .join(', ')
        }
      />
      <Tile
        href="/hosts"
        label="Hosts connected"
        count={hosts?.connected}
        note={hosts && `${formatCount(hosts.total - hosts.connected)} offline`}
      />
      <Tile href="/tasks" label="Open tasks" count={tasks?.openTotal} note="Awaiting a result" />
      {canReadDeliveryTotals && (
        <Tile
          href="/deliveries?status=queued"
          label="Messages waiting"
          count={deliveryTotals && deliveryTotals.queued + (heldCount ?? 0)}
          note={heldCount === undefined ? undefined : `${formatCount(heldCount)} for a decision`}
        />
      )}
    </div>
  );
}
