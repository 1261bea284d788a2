import { Hash, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, Redirect } from 'wouter';
import { messaging } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCaller, useCanCall } from '../../api/session';
import { useList } from '../../api/use-list';
import { ActionDialog, type FormFields } from '../../ui/actions';
import { Pager } from '../../ui/data-table';
import { Checkbox, TextField } from '../../ui/fields';
import { OwnerField } from '../../ui/owner';
import { Page } from '../../ui/page';
import { EmptyState, LoadingState } from '../../ui/placeholders';
import { useFilters } from '../../ui/use-filters';
import { formatCountWithNoun } from '../../ui/format';
import { RoomView } from './room-view';

function CreateRoom(): ReactNode {
  const filters = useFilters();
  const isManager = useCaller().scopes.includes('manage');
  const createRoom = async ({ name = '', owner = '', byInvitation }: FormFields): Promise<void> => {
    const policy = byInvitation ? messaging.RoomPolicy.INVITE : messaging.RoomPolicy.OPEN;
    const { room } = await mutateMesh('createRoom', {
      room: name.trim(),
      policy,
      asOperator: true,
      owner: owner.trim(),
    });
    filters.set({ room: room?.name });
  };
  return (
    <ActionDialog
      trigger={
        <button className="button primary">
          <Plus aria-hidden /> New room
        </button>
      }
      title="New room"
      description="A post in a room goes once to every other member."
      submitLabel="Create room"
      action={createRoom}
      success="The room is ready."
    >
      <TextField
        label="Name"
        name="name"
        placeholder="ops"
        required
        hint="Lowercase letters, digits and hyphens."
      />
      {isManager && <OwnerField hint="The room is open to this owner's agents." />}
      <Checkbox
        label="By invitation"
        name="byInvitation"
        hint={`Otherwise any agent${isManager ? ' of that owner' : ''} can join.`}
      />
    </ActionDialog>
  );
}

export function RoomsPage(): ReactNode {
  const filters = useFilters();
  const isOperator = useCanCall()('postAsOperator');
  const { rows: rooms, error, pagination } = useList('listRooms', {});
  const selectedRoom = filters.get('room') || rooms?.[0]?.name;

  // The selection is written to the URL, so that a new room that sorts first does not replace the open room.
  const isMissingFromUrl = filters.get('room') === '' && selectedRoom !== undefined;

  return (
    <Page title="Rooms" summary="Where several agents, and you, talk." actions={isOperator && <CreateRoom />}>
      {isMissingFromUrl && <Redirect href={filters.buildHref({ room: selectedRoom })} replace />}
      {rooms === undefined && <LoadingState error={error} />}
      {rooms && selectedRoom === undefined && (
        <div className="card">
          <EmptyState icon={Hash} title="No rooms yet">
            {isOperator ? 'Make one and add agents to it, or ask' : 'Ask'} an agent to run{' '}
            <code>arda room create ops</code>.
          </EmptyState>
        </div>
      )}
      {rooms && selectedRoom !== undefined && (
        <div className="rooms">
          <nav className="card room-list" aria-label="Rooms">
            {rooms.map(({ name, memberCount }) => (
              <Link
                key={name}
                href={filters.buildHref({ room: name })}
                aria-current={name === selectedRoom ? 'true' : undefined}
              >
                <strong title={`#${name}`}>#{name}</strong>{' '}
                <span className="hint">{formatCountWithNoun(memberCount, 'member')}</span>
              </Link>
            ))}
            <Pager pagination={pagination} />
          </nav>
          <RoomView key={selectedRoom} name={selectedRoom} />
        </div>
      )}
    </Page>
  );
}
