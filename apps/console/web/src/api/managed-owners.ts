import { LIMITS, MINUTE } from '@arda/domain';
import type { roster } from '@arda/proto';
import { useCaller } from './session';
import { useMesh } from './use-mesh';

/** Returns the signed-in token if it has the scope manage. Undefined otherwise, and while it loads. */
export function useManagerToken(): roster.Token | undefined {
  const enabled = useCaller().scopes.includes('manage');
  return useMesh('getCaller', {}, { enabled, intervalMs: MINUTE }).data?.token;
}

/** Returns a predicate for whether the token has an admin's rights over an owner. This controls only the UI. */
export function useCanManage(): (owner: string | undefined) => boolean {
  const isAdmin = useCaller().scopes.includes('admin');
  const token = useManagerToken();
  const isGroupManager = token?.group !== undefined;
  const { data } = useMesh(
    'listOwners',
    { pageSize: LIMITS.pageSize },
    { enabled: isGroupManager, intervalMs: MINUTE },
  );
  const managedOwners = isGroupManager
    ? (data?.owners.map(({ name }) => name) ?? [])
    : token
      ? [token.owner]
      : [];
  return (owner = '') => isAdmin || managedOwners.includes(owner);
}

/** Returns whose tasks and messages the token sees if it does not see all, as the end of "Only the tasks ...". */
export function useVisibilityClause(): string {
  return useCaller().scopes.includes('manage')
    ? 'of the owners that you manage'
    : 'that this token is a party to';
}
