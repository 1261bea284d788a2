import { Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { messaging } from '@arda/proto';
import { useCanManage } from '../../api/managed-owners';
import { mutateMesh } from '../../api/mutate-mesh';
import { queryClient } from '../../api/query-client';
import { useMesh } from '../../api/use-mesh';
import { ActionDialog } from '../../ui/actions';
import { LoadingState } from '../../ui/placeholders';
import { formatCountWithNoun } from '../../ui/format';
import { Composer } from './composer';
import { Members } from './members';
import { Transcript } from './transcript';

function DeleteRoom({ room: { id, name } }: { room: messaging.Room }): ReactNode {
  const [, navigate] = useLocation();
  const deleteRoom = async (): Promise<void> => {
    await mutateMesh('deleteRoom', { room: name, expectedId: id });
    // `/rooms` selects the first cached room, so the deleted room must leave the cache first.
    await queryClient.refetchQueries({ queryKey: ['mesh', 'listRooms'] });
    navigate('/rooms', { replace: true });
  };
  return (
    <ActionDialog
      trigger={
        <button className="icon-button" aria-label={`Delete #${name}`} title="Delete this room">
          <Trash2 aria-hidden />
        </button>
      }
      title={`Delete #${name}?`}
      description="Its transcript and its list of members go with it."
      submitLabel="Delete room"
      destructive
      action={deleteRoom}
      success={`#${name} is deleted.`}
    />
  );
}

export function RoomView({ name }: { name: string }): ReactNode {
  const canManage = useCanManage();
  const { data, error } = useMesh('getRoom', { room: name });
  if (data?.room === undefined) {
    return (
      <div className="card room">
        <LoadingState error={error} />
      </div>
    );
  }
  const { room, members } = data;
  const isOperator = canManage(room.owner);
  return (
    <>
      <section className="card room" aria-label={`#${room.name}`}>
        <div className="card-header">
          <h2>#{room.name}</h2>
          <span className="tag">
            {room.policy === messaging.RoomPolicy.INVITE ? 'By invitation' : 'Open'}
          </span>
          <span className="muted">{formatCountWithNoun(room.lastSequence, 'post')}</span>
          {isOperator && <DeleteRoom room={room} />}
        </div>
        <Transcript room={room.name} lastSequence={room.lastSequence} />
        {isOperator && members.every(({ party }) => canManage(party?.owner)) && <Composer room={room.name} />}
      </section>
      <Members room={room.name} members={members} isOperator={isOperator} />
    </>
  );
}
