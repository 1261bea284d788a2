// The cells and the form field that the pages of hosts, tokens, invites and audit events share.
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { SHARED_OWNER } from '@arda/domain';
import type { roster } from '@arda/proto';
import { useManagerToken } from '../api/managed-owners';
import { SafeLine } from './agent-text';
import { TextField } from './fields';
import { FilterTag } from './filter-bar';
import { useFilters } from './use-filters';

/** Renders `owner` as a link that sets the page's URL parameter `owner`. */
export function OwnerLink({ owner }: { owner: string }): ReactNode {
  const href = useFilters().buildHref({ owner });
  if (owner === '') return <SafeLine text="" />;
  return (
    <Link className="plain-link" href={href}>
      <SafeLine text={owner} />
    </Link>
  );
}

/** Renders the token that created a credential, or the subject for which an issuer did. */
export function Creator({ createdBy, identity }: Pick<roster.Token, 'createdBy' | 'identity'>): ReactNode {
  return <SafeLine text={createdBy?.name ?? identity?.subject} />;
}

/** The form field `owner`. A manager of one owner cannot change it, and a manager of a group must fill it in. */
export function OwnerField({ hint }: { hint: string }): ReactNode {
  const manager = useManagerToken();
  const field = { label: 'Owner', name: 'owner' };
  if (!manager) return <TextField key="admin" {...field} placeholder={SHARED_OWNER} hint={hint} />;
  if (manager.group === undefined)
    return <TextField key="owner" {...field} value={manager.owner} readOnly hint={hint} />;
  return (
    <TextField key="group" {...field} required hint={`An owner in the group ${manager.group}. ${hint}`} />
  );
}

/** Shows the URL parameter `owner`, if it is set, as a button that removes it. */
export function OwnerFilter(): ReactNode {
  if (useFilters().get('owner') === '') return null;
  return (
    <div className="filter-bar">
      <FilterTag name="owner" label="Owner" />
    </div>
  );
}
