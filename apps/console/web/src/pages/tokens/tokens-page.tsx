import type { ReactNode } from 'react';
import type { roster } from '@arda/proto';
import { KeyRound } from 'lucide-react';
import { useManagerToken } from '../../api/managed-owners';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCaller } from '../../api/session';
import { useList } from '../../api/use-list';
import { ActionDialog } from '../../ui/actions';
import { SafeLine } from '../../ui/agent-text';
import { DataTable, defineColumn } from '../../ui/data-table';
import { Creator, OwnerFilter, OwnerLink } from '../../ui/owner';
import { Page } from '../../ui/page';
import { EmptyState, NoMatch } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { useFilters } from '../../ui/use-filters';
import { CreateToken } from './create-token';
import { canRevokeToken, listScopeNames } from './permissions';

function formatScopes(token: roster.Token): string {
  const descriptions: Partial<Record<string, string>> = {
    admin: 'admin (mesh-wide)',
    manage: token.group && `manage (group/${token.group})`,
  };
  return listScopeNames(token)
    .map((name) => descriptions[name] ?? name)
    .join(', ');
}

function TokenName({ token }: { token: roster.Token }): ReactNode {
  return (
    <>
      <span className="address" title={token.name}>
        {token.name}
      </span>{' '}
      {token.id === useCaller().id && <span className="tag">Yours</span>}
    </>
  );
}

function RevokeToken({ token }: { token: roster.Token }): ReactNode {
  const caller = useCaller();
  if (!canRevokeToken(caller, useManagerToken()?.group, token)) return null;
  return (
    <ActionDialog
      trigger={
        <button className="button" aria-label={`Revoke ${token.name}`}>
          Revoke…
        </button>
      }
      title={`Revoke ${token.name}?`}
      description={`${token.id === caller.id ? 'This signs you out. ' : ''}Whatever uses it is cut off within seconds. The tokens and invites that it created end with it.`}
      submitLabel="Revoke"
      destructive
      action={() => mutateMesh('revokeToken', { name: token.name, expectedId: token.id })}
      success={`${token.name} is revoked.`}
    />
  );
}

const COLUMNS = [
  defineColumn<roster.Token>('Token', (token) => <TokenName token={token} />),
  defineColumn<roster.Token>('Scopes', (token) => <SafeLine text={formatScopes(token)} />),
  defineColumn<roster.Token>('Owner', ({ owner }) => <OwnerLink owner={owner} />),
  defineColumn<roster.Token>('Creator', (token) => <Creator {...token} />),
  defineColumn<roster.Token>('Created', ({ createdAt }) => <RelativeTime at={createdAt} />),
  defineColumn<roster.Token>('Expires', ({ expiresAt }) =>
    expiresAt ? <RelativeTime at={expiresAt} /> : 'Never',
  ),
  defineColumn<roster.Token>('Actions', (token) => <RevokeToken token={token} />),
];

export function TokensPage(): ReactNode {
  const owner = useFilters().get('owner');
  const list = useList('listTokens', { owner });
  return (
    <Page title="Tokens" summary="What tools and operators call the mesh with." actions={<CreateToken />}>
      <OwnerFilter />
      <DataTable
        name="Tokens"
        columns={COLUMNS}
        list={list}
        getRowId={(token) => token.id}
        empty={
          owner ? (
            <NoMatch entityName="tokens" />
          ) : (
            <EmptyState icon={KeyRound} title="No tokens yet">
              Create one for each tool that sends messages or reads the mesh.
            </EmptyState>
          )
        }
      />
    </Page>
  );
}
