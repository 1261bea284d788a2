import { useQuery } from '@tanstack/react-query';
import type { SsoIssuers, SsoStart } from '@arda/console-server';
import { SECOND } from '@arda/domain';
import { postJson } from './post-json';

/** The `sessionStorage` key of the sign-in that this tab has started. */
const FLOW_STORAGE_KEY = 'arda.sso-flow';
const RETRY_INTERVAL_MS = 2 * SECOND;

export interface SsoCallback {
  readonly flow: string;
  readonly callbackQuery: string;
}

/** Returns the names of the issuers that sign people in, or none while they are unknown. */
export function useIssuerNames(): readonly string[] {
  const { data } = useQuery({
    queryKey: ['issuers'],
    queryFn: () => postJson<SsoIssuers>('sso/issuers'),
    refetchInterval: ({ state }) => state.data === undefined && RETRY_INTERVAL_MS,
  });
  return data?.issuers ?? [];
}

/** Navigates to the sign-in page of `issuer`, which returns the browser to /sign-in. */
export async function startSso(issuer: string): Promise<void> {
  const { url, flow } = await postJson<SsoStart>('sso/start', { issuer });
  sessionStorage.setItem(FLOW_STORAGE_KEY, flow);
  location.assign(url);
}

/** Returns the issuer's response if the URL has one, and removes it from the address bar and the history. */
export function consumeSsoCallback(): SsoCallback | undefined {
  const callbackQuery = location.search;
  if (location.pathname !== '/sign-in' || !new URLSearchParams(callbackQuery).has('state')) return undefined;
  history.replaceState(null, '', '/sign-in');
  const flow = sessionStorage.getItem(FLOW_STORAGE_KEY) ?? '';
  sessionStorage.removeItem(FLOW_STORAGE_KEY);
  return { flow, callbackQuery };
}
