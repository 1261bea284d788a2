import { UserPlus, X } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { formatHandle } from '@arda/domain';
import type { messaging } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { ActionButton, ActionDialog } from '../../ui/actions';
import { PartyLink } from '../../ui/address';
import { Checkbox, TextField } from '../../ui/fields';
import { formatCount } from '../../ui/format';

const INITIAL_MEMBER_COUNT = 50;

interface MembersProps {
  readonly room: string;
  readonly members: readonly messaging.RoomMember[];
}

function AddMember({ room }: { room: string }): ReactNode {
  return (
    <ActionDialog
      trigger={
        <button className="icon-button" aria-label="Add a member" title="Add a member">
          <UserPlus aria-hidden />
        </button>
      }
      title={`Add a member to #${room}`}
      description="It receives every later post, and can read the transcript."
      submitLabel="Add member"
      action={({ address = '', mentionsOnly }) =>
        mutateMesh('addRoomMember', {
          room,
          address: address.trim(),
          mentionsOnly: mentionsOnly !== undefined,
        })
      }
      success="The member is added."
    >
      <TextField label="Address" name="address" placeholder="reviewer@desktop" required />
      <Checkbox label="Mentions only" name="mentionsOnly" hint="Only posts that name it wake it." />
    </ActionDialog>
  );
}

export function Members({ room, members, isOperator }: MembersProps & { isOperator: boolean }): ReactNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const visibleMembers = isExpanded ? members : members.slice(0, INITIAL_MEMBER_COUNT);
  return (
    <section className="card members" aria-label="Members">
      <div className="card-header">
        <h2>Members</h2>
        <span className="muted">{formatCount(members.length)}</span>
        {isOperator && <AddMember room={room} />}
      </div>
      {members.length === 0 && (
        <p className="placeholder muted">
          Nobody yet. An agent joins with <code>arda room join {room}</code>.
        </p>
      )}
      <ul>
        {visibleMembers.map(
          ({ party, mentionsOnly }) =>
            party && (
              <li key={party.handle}>
                <div>
                  <PartyLink party={party} />
                  {mentionsOnly && <p className="hint">Mentions only</p>}
                </div>
                {isOperator && (
                  <ActionButton
                    className="icon-button"
                    aria-label={`Remove ${party.address}`}
                    title="Remove from the room"
                    action={() => mutateMesh('removeRoomMember', { room, address: formatHandle(party) })}
                    success={`${party.address} has left #${room}.`}
                  >
                    <X aria-hidden />
                  </ActionButton>
                )}
              </li>
            ),
        )}
        {visibleMembers.length < members.length && (
          <li>
            <button className="link" onClick={() => setIsExpanded(true)}>
              Show all {formatCount(members.length)}
            </button>
          </li>
        )}
      </ul>
    </section>
  );
}
