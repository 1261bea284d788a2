// Which actions on tokens the mesh would accept. This controls only the UI.
import type { Caller } from '@arda/console-server';
import { getEnumName, roster } from '@arda/proto';

export const listScopeNames = ({ scopes }: roster.Token): string[] =>
  scopes.map((scope) => getEnumName(roster.Scope, scope));

export function canGrantScope({ scopes }: Caller, scopeName: string): boolean {
  return scopes.includes('admin') || scopeName === 'send' || scopes.includes(scopeName);
}

/** @param callerGroup - The group that `caller` manages, if any. */
export function canRevokeToken(
  caller: Caller,
  callerGroup: string | undefined,
  token: roster.Token,
): boolean {
  // ARDA_ADMIN_TOKEN defines this token, so only a change of that setting replaces it.
  const isConfiguredAdmin = token.name === 'admin' && !token.createdBy && !token.identity;
  const hasGroup =
    caller.scopes.includes('admin') || token.group === undefined || token.group === callerGroup;
  return !isConfiguredAdmin && hasGroup && listScopeNames(token).every((name) => canGrantScope(caller, name));
}
