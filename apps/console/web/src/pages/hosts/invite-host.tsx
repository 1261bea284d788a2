import { useQuery } from '@tanstack/react-query';
import { Copy, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { InviteInfo } from '@arda/console-server';
import { parseDuration } from '@arda/domain';
import { toDuration, type roster } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { postJson } from '../../api/post-json';
import { ActionButton, ActionDialog, type FormFields } from '../../ui/actions';
import { Checkbox, TextField } from '../../ui/fields';
import { OwnerField } from '../../ui/owner';
import { RelativeTime } from '../../ui/relative-time';

async function createInvite({
  host = '',
  owner = '',
  lifetime = '',
  reusable,
}: FormFields): Promise<roster.CreateInviteResponse> {
  return mutateMesh('createInvite', {
    host: host.trim(),
    owner: owner.trim(),
    reusable: reusable !== undefined,
    lifetime: toDuration(parseDuration(lifetime.trim())),
  });
}

function LoopbackWarning({ invite }: { invite: string }): ReactNode {
  const { data } = useQuery({
    queryKey: ['invite-info', invite],
    queryFn: () => postJson<InviteInfo>('invite-info', { invite }),
  });
  if (!data?.isLoopback) return null;
  return (
    <div className="notice form" data-tone="warning" role="alert">
      <p>
        This mesh listens on loopback only, so no other machine can use the invite. To open it, with TLS, run
        this on its machine, and invite again.
      </p>
      <pre className="command">{`ardactl down && ardactl up --detach --listen 0.0.0.0:${data.port}`}</pre>
    </div>
  );
}

function InviteCommand({ invite, expiresAt }: roster.CreateInviteResponse): ReactNode {
  const command = `ardactl enroll ${invite}`;
  return (
    <>
      <p className="muted">
        Run this on the machine. It is shown only now, and expires <RelativeTime at={expiresAt} />.
      </p>
      <pre className="command">{command}</pre>
      <ActionButton
        className="button primary"
        autoFocus
        action={() => navigator.clipboard.writeText(command)}
        success="Copied."
      >
        <Copy aria-hidden /> Copy the command
      </ActionButton>
      <LoopbackWarning invite={invite} />
    </>
  );
}

export function InviteHost(): ReactNode {
  return (
    <ActionDialog
      trigger={
        <button className="button primary">
          <Plus aria-hidden /> Invite a host
        </button>
      }
      title="Invite a host"
      description="An invite lets a machine join the mesh with its agents."
      submitLabel="Create invite"
      action={createInvite}
      renderResult={(created) => <InviteCommand {...created} />}
    >
      <TextField
        label="Host name"
        name="host"
        placeholder="desktop"
        required
        hint="Lowercase letters, digits and hyphens."
      />
      <OwnerField hint="Mail between owners waits for approval." />
      <TextField label="Good for" name="lifetime" defaultValue="15m" required />
      <Checkbox
        label="Reusable"
        name="reusable"
        hint="Enrols any number of short-lived hosts, such as CI runners."
      />
    </ActionDialog>
  );
}
