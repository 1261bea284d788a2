import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { ArdaError } from '@arda/domain';
import { messaging } from '@arda/proto';
import { callMesh } from '../../api/call-mesh';
import { useCanManage } from '../../api/managed-owners';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCaller } from '../../api/session';
import { useList } from '../../api/use-list';
import { useMesh } from '../../api/use-mesh';
import { ActionDialog, type FormFields } from '../../ui/actions';
import { PartyLink } from '../../ui/address';
import { Reason } from '../../ui/agent-text';
import { Pager } from '../../ui/data-table';
import { DetailPanel, PropertyList, Section } from '../../ui/detail-panel';
import { Checkbox, TextField } from '../../ui/fields';
import { MessageList } from '../../ui/message-list';
import { LoadingState } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { MessageStatus, TaskState, isTaskOpen } from '../../ui/status';
import { formatShortId } from '../../ui/format';
import { TaskItem } from './task-item';
import { AssigneeStatus, StopNoteStatus } from './task-progress';

const RELATED_TASKS_PAGE_SIZE = 10;

function RelatedTask({ id }: { id: string }): ReactNode {
  const { data, error } = useMesh('getMessage', { id });
  if (data?.task) return <TaskItem task={data.task} />;
  return <li className="item muted">{error?.message ?? `Task ${formatShortId(id)}`}</li>;
}

function RelatedTasks({ title, ids }: { title: string; ids: readonly string[] }): ReactNode {
  const [visibleCount, setVisibleCount] = useState(RELATED_TASKS_PAGE_SIZE);
  if (ids.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="items">
        {ids.slice(0, visibleCount).map((id) => (
          <RelatedTask key={id} id={id} />
        ))}
      </ul>
      {ids.length > visibleCount && (
        <button className="link" onClick={() => setVisibleCount(visibleCount + RELATED_TASKS_PAGE_SIZE)}>
          Show more of the {ids.length}
        </button>
      )}
    </Section>
  );
}

function Thread({ id }: { id: string }): ReactNode {
  // ListThread returns a short page only at its size limit, so one request per page is enough.
  const { rows, error, pagination } = useList('listThread', { id }, { maxRequests: 1 });
  if (rows === undefined) return <LoadingState error={error} />;
  return (
    <>
      <MessageList messages={rows} />
      {rows.every(({ body, bodyErased }) => body === '' && !bodyErased) && (
        <p className="hint">This token cannot read bodies.</p>
      )}
      <Pager pagination={pagination} />
    </>
  );
}

/**
 * Cancels the task `id`.
 * @throws ArdaError `TASK_CLOSED` if the task has already ended.
 */
async function cancelTask(id: string, { why, force }: FormFields): Promise<void> {
  // Cancel is idempotent, so its response does not show that somebody else had cancelled the task.
  const { task } = await callMesh('getMessage', { id });
  if (task?.state === messaging.TaskState.CANCELLED)
    throw new ArdaError('TASK_CLOSED', `Task ${id} has already ended as cancelled.`);
  await mutateMesh('cancel', { id, why, force: force !== undefined });
}

function CancelTask({ task }: { task: messaging.Task }): ReactNode {
  return (
    <ActionDialog
      trigger={<button className="button">Cancel task…</button>}
      title="Cancel this task?"
      description="If it still waits, it is recalled. Otherwise its assignee is asked to stop, and it stays open until the assignee answers."
      submitLabel="Cancel task"
      destructive
      action={(fields) => cancelTask(task.id, fields)}
      success="The cancel is recorded."
    >
      <TextField label="Why" name="why" placeholder="Optional" />
      <Checkbox label="Close it without waiting for the assignee" name="force" />
    </ActionDialog>
  );
}

export function TaskDetail({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const caller = useCaller();
  const { data, error } = useMesh('getMessage', { id });
  const task = data?.task;
  const canCancel = useCanManage()(task?.requester?.owner) || task?.requester?.hostId === caller.id;
  return (
    <DetailPanel title={`Task ${formatShortId(id)}`} onClose={onClose}>
      {data === undefined && <LoadingState error={error} />}
      {data && !task && <p className="notice">This message is not part of a task.</p>}
      {task && (
        <>
          {task.stopRequested && isTaskOpen(task) && (
            <p className="notice" data-tone="warning">
              A stop has been requested, and its assignee has not answered yet.
            </p>
          )}
          <PropertyList
            properties={{
              State: <TaskState task={task} />,
              Why: task.reason && <Reason text={task.reason} />,
              'Owed by': <PartyLink party={task.assignee} />,
              'Assignee status': isTaskOpen(task) && <AssigneeStatus task={task} />,
              'Owed to': <PartyLink party={task.requester} />,
              Request: data.message?.id === task.id && (
                <Link className="plain-link" href={`/deliveries?message=${task.id}`}>
                  <MessageStatus status={data.state?.status} />{' '}
                  <span className="muted">{data.state?.reason}</span>
                </Link>
              ),
              'Stop note': task.stopNoteState && <StopNoteStatus state={task.stopNoteState} />,
              Created: <RelativeTime at={task.createdAt} />,
              Deadline: task.deadline && <RelativeTime at={task.deadline} />,
              Id: <span className="mono">{task.id}</span>,
            }}
          />
          {isTaskOpen(task) && canCancel && (
            <div className="button-row">
              <CancelTask task={task} />
            </div>
          )}
          <RelatedTasks title="Part of" ids={task.parent ? [task.parent] : []} />
          <RelatedTasks title="Sub-tasks" ids={task.children} />
          <Section title="Thread">
            <Thread id={task.id} />
          </Section>
        </>
      )}
    </DetailPanel>
  );
}
