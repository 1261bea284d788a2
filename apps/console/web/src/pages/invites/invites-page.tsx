import { Ticket } from 'lucide-react';
import type { ReactNode } from 'react';
import type { roster } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { useList } from '../../api/use-list';
import { ActionDialog } from '../../ui/actions';
import { DataTable, defineColumn } from '../../ui/data-table';
import { Creator, OwnerFilter, OwnerLink } from '../../ui/owner';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { useFilters } from '../../ui/use-filters';
import { InviteHost } from '../hosts/invite-host';

function WithdrawInvite({ invite: { host, id } }: { invite: roster.Invite }): ReactNode {
  return (
    <ActionDialog
      trigger={
        <button className="button" aria-label={`Withdraw the invite for ${host}`}>
          Withdraw…
        </button>
      }
      title={`Withdraw the invite for ${host}?`}
      description="No machine can enrol with it any more. Hosts that have enrolled stay."
      submitLabel="Withdraw"
      destructive
      action={() => mutateMesh('withdrawInvites', { host, id })}
      success={({ withdrawn }) =>
        withdrawn > 0
          ? `The invite for ${host} is withdrawn.`
          : `The invite for ${host} had been used or had ended.`
      }
    />
  );
}

const COLUMNS = [
  defineColumn<roster.Invite>('Host', ({ host, reusable }) => (
    <>
      <span className="address" title={host}>
        {host}
      </span>{' '}
      {reusable && <span className="tag">Reusable</span>}
    </>
  )),
  defineColumn<roster.Invite>('Owner', ({ owner }) => <OwnerLink owner={owner} />),
  defineColumn<roster.Invite>('Creator', ({ createdBy }) => <Creator createdBy={createdBy} />),
  defineColumn<roster.Invite>('Created', ({ createdAt }) => <RelativeTime at={createdAt} />),
  defineColumn<roster.Invite>('Expires', ({ expiresAt }) => <RelativeTime at={expiresAt} />),
  defineColumn<roster.Invite>('Actions', (invite) => <WithdrawInvite invite={invite} />),
];

export function InvitesPage(): ReactNode {
  const owner = useFilters().get('owner');
  const list = useList('listInvites', { owner });
  return (
    <Page
      title="Invites"
      summary="The invites with which a machine can still enrol."
      actions={<InviteHost />}
    >
      <OwnerFilter />
      <DataTable
        name="Invites"
        columns={COLUMNS}
        list={list}
        getRowId={(invite) => invite.id}
        empty={
          owner ? (
            <NoMatch entityName="invites" />
          ) : (
            <EmptyState icon={Ticket} title="No open invites">
              An invite is listed here until it is used, is withdrawn or expires.
            </EmptyState>
          )
        }
      />
    </Page>
  );
}
