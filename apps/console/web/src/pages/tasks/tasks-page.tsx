import { ListChecks } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { messaging } from '@arda/proto';
import { useVisibilityClause } from '../../api/managed-owners';
import { useSeesAllTraffic } from '../../api/session';
import { useList } from '../../api/use-list';
import { PartyLink } from '../../ui/address';
import { DataTable, RowLink, defineColumn } from '../../ui/data-table';
import { Chips, FilterTag, getSelectedChip } from '../../ui/filter-bar';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { TaskState, isTaskOpen } from '../../ui/status';
import { useFilters } from '../../ui/use-filters';
import { TaskDetail } from './task-detail';
import { TaskName } from './task-item';

const { DONE, REJECTED, EXPIRED, FAILED, CANCELLED } = messaging.TaskState;

const CHIPS = [
  { value: 'open', label: 'Open', request: {} },
  { value: 'done', label: 'Done', request: { states: [DONE] } },
  { value: 'rejected', label: 'Rejected', request: { states: [REJECTED] } },
  { value: 'expired', label: 'Expired', request: { states: [EXPIRED] } },
  { value: 'failed', label: 'Failed', request: { states: [FAILED] } },
  { value: 'cancelled', label: 'Cancelled', request: { states: [CANCELLED] } },
  { value: 'all', label: 'All', request: { includeClosed: true } },
] as const satisfies { value: string; label: string; request: Partial<messaging.ListTasksRequest> }[];

const COLUMNS = [
  defineColumn<messaging.Task>('Task', (task) => (
    <RowLink searchParams={{ task: task.id }}>
      {task.parent && <span className="tag">Sub-task</span>} <TaskName task={task} />
    </RowLink>
  )),
  defineColumn<messaging.Task>('Owed by', ({ assignee }) => <PartyLink party={assignee} />),
  defineColumn<messaging.Task>('Owed to', ({ requester }) => <PartyLink party={requester} />),
  defineColumn<messaging.Task>('State', (task) => <TaskState task={task} />),
  defineColumn<messaging.Task>('Deadline', (task) => (
    <RelativeTime at={isTaskOpen(task) || task.state === EXPIRED ? task.deadline : undefined} />
  )),
  defineColumn<messaging.Task>('Updated', ({ changedAt }) => <RelativeTime at={changedAt} />),
];

export function TasksPage(): ReactNode {
  const seesAllTraffic = useSeesAllTraffic();
  const visibilityClause = useVisibilityClause();
  const filters = useFilters();
  const chip = getSelectedChip(CHIPS, filters.get('state'));
  const partyHandle = filters.get('party');
  const selectedTaskId = filters.get('task');
  const list = useList('listTasks', { ...chip.request, partyHandle });
  const openCount = partyHandle ? undefined : list.response?.openTotal || undefined;
  const isFiltered = partyHandle !== '' || 'states' in chip.request;

  return (
    <Page
      title="Tasks"
      summary={seesAllTraffic ? 'Who owes what to whom.' : `Only the tasks ${visibilityClause}.`}
    >
      <div className="filter-bar">
        <Chips
          label="State"
          chips={CHIPS.map((stateChip) =>
            stateChip.value === 'open' ? { ...stateChip, count: openCount } : stateChip,
          )}
          selected={chip}
          onSelect={(state) => filters.set({ state })}
        />
        <FilterTag name="party" label="Agent" />
      </div>
      <DataTable
        name="Tasks"
        columns={COLUMNS}
        list={list}
        getRowId={(task) => task.id}
        empty={
          isFiltered ? (
            <NoMatch entityName="tasks" />
          ) : (
            <EmptyState icon={ListChecks} title={chip.value === 'open' ? 'No open tasks' : 'No tasks yet'}>
              Ask one of your <Link href="/agents">agents</Link> to hand work to another. It does that with{' '}
              <code>arda task</code>.
            </EmptyState>
          )
        }
      />
      {selectedTaskId && (
        <TaskDetail
          key={selectedTaskId}
          id={selectedTaskId}
          onClose={() => filters.set({ task: undefined })}
        />
      )}
    </Page>
  );
}
