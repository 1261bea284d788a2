import { Copy, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { parseDuration } from '@arda/domain';
import { roster, toDuration } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { useCaller } from '../../api/session';
import { ActionButton, ActionDialog, type FormFields } from '../../ui/actions';
import { Checkbox, TextField } from '../../ui/fields';
import { OwnerField } from '../../ui/owner';
import { RelativeTime } from '../../ui/relative-time';
import { canGrantScope } from './permissions';

const SCOPES = [
  { name: 'send', scope: roster.Scope.SEND, hint: 'Sends and receives as NAME@api.' },
  {
    name: 'read',
    scope: roster.Scope.READ,
    hint: "Sees every owner's agents, tasks and deliveries, without bodies.",
  },
  { name: 'manage', scope: roster.Scope.MANAGE, hint: 'An admin of one owner or group only.' },
  {
    name: 'admin',
    scope: roster.Scope.ADMIN,
    hint: "Mesh-wide, whatever its owner. Reads every owner's messages.",
  },
] as const;

async function createToken(fields: FormFields): Promise<roster.CreateTokenResponse> {
  const { name = '', owner = '', group = '', lifetime = '' } = fields;
  return mutateMesh('createToken', {
    name: name.trim(),
    scopes: SCOPES.filter((choice) => fields[choice.name] !== undefined).map(({ scope }) => scope),
    owner: owner.trim(),
    group: group.trim() || undefined,
    lifetime: lifetime.trim() === '' ? undefined : toDuration(parseDuration(lifetime.trim())),
  });
}

function TokenSecret({ token, secret }: roster.CreateTokenResponse): ReactNode {
  return (
    <>
      <p className="muted">
        The secret of {token?.name} is shown only now.{' '}
        {token?.expiresAt ? (
          <>
            It expires <RelativeTime at={token.expiresAt} />.
          </>
        ) : (
          'It never expires.'
        )}
      </p>
      <pre className="command">{secret}</pre>
      <ActionButton
        className="button primary"
        autoFocus
        action={() => navigator.clipboard.writeText(secret)}
        success="Copied."
      >
        <Copy aria-hidden /> Copy the secret
      </ActionButton>
    </>
  );
}

export function CreateToken(): ReactNode {
  const caller = useCaller();
  return (
    <ActionDialog
      trigger={
        <button className="button primary">
          <Plus aria-hidden /> New token
        </button>
      }
      title="New token"
      description="It ends when your own token does, at the latest."
      submitLabel="Create token"
      action={createToken}
      renderResult={(created) => <TokenSecret {...created} />}
    >
      <TextField
        label="Name"
        name="name"
        placeholder="ci"
        required
        hint="Lowercase letters, digits and hyphens."
      />
      <div className="field" role="group" aria-label="Scopes">
        {SCOPES.filter(({ name }) => canGrantScope(caller, name)).map(({ name, hint }) => (
          <Checkbox key={name} label={name} name={name} hint={hint} />
        ))}
      </div>
      <OwnerField hint="The person or team that it belongs to." />
      {caller.scopes.includes('admin') && (
        <TextField
          label="Group"
          name="group"
          hint="With manage: the group that it covers in place of its owner."
        />
      )}
      <TextField
        label="Good for"
        name="lifetime"
        placeholder="90d"
        hint="Empty means as long as your own token."
      />
    </ActionDialog>
  );
}
