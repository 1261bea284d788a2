import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { createContext, use } from 'react';
import type { AllowedCall, Caller, SignInResponse } from '@arda/console-server';
import { SECOND, hasReason } from '@arda/domain';
import { PAGE_KEY_STORAGE_KEY, postJson } from './post-json';
import { CALLER_QUERY_KEY, queryClient } from './query-client';
import type { SsoCallback } from './sso';

const SESSION_CHECK_INTERVAL_MS = 2 * SECOND;

export const CallerContext = createContext<Caller | null>(null);

/** Returns the signed-in caller. */
export function useCaller(): Caller {
  const caller = use(CallerContext);
  if (caller === null) throw new Error('useCaller requires a CallerContext provider.');
  return caller;
}

/** Returns whether the token sees every task and message, and not only those that it is a party to. */
export function useSeesAllTraffic(): boolean {
  return useCanCall()('getTraffic');
}

/** Returns a predicate for whether the token's scopes permit an RPC. This controls only the UI. */
export function useCanCall(): (call: AllowedCall) => boolean {
  const { calls } = useCaller();
  return (call) => calls.includes(call);
}

async function fetchCaller(): Promise<Caller | null> {
  try {
    return localStorage.getItem(PAGE_KEY_STORAGE_KEY) === null ? null : await postJson<Caller>('caller');
  } catch (error) {
    if (hasReason(error, 'UNAUTHENTICATED', 'ACCESS_LAPSED')) return null;
    throw error;
  }
}

/**
 * Queries the signed-in caller. The data is null when there is no session. Unlike the page's queries, this
 * one also polls in a paused or hidden tab, so that a revocation or an expiry ends the session there too.
 */
export function useCallerQuery(): UseQueryResult<Caller | null> {
  return useQuery({
    queryKey: CALLER_QUERY_KEY,
    queryFn: fetchCaller,
    refetchInterval: ({ state }) => state.data !== null && SESSION_CHECK_INTERVAL_MS,
    refetchIntervalInBackground: true,
  });
}

/** Discards all fetched data when another tab signs in or out, since tabs share one session. */
export function watchSessionInOtherTabs(): void {
  addEventListener('storage', ({ key }) => {
    // `key` is null when the storage was cleared.
    if (key === PAGE_KEY_STORAGE_KEY || key === null) void queryClient.resetQueries();
  });
}

export async function signIn(credential: { token: string } | { link: string } | SsoCallback): Promise<void> {
  const { pageKey } = await postJson<SignInResponse>(
    'flow' in credential ? 'sso/finish' : 'sign-in',
    credential,
  );
  localStorage.setItem(PAGE_KEY_STORAGE_KEY, pageKey);
  await queryClient.cancelQueries({ queryKey: CALLER_QUERY_KEY });
  queryClient.setQueryData(CALLER_QUERY_KEY, await fetchCaller());
}

/** Deletes the page key, which ends the session even if the request that clears the cookie fails. */
export async function signOut(): Promise<void> {
  // The request carries the page key, with which the console ends a session from single sign-on in the mesh too.
  const response = postJson('sign-out');
  localStorage.removeItem(PAGE_KEY_STORAGE_KEY);
  queryClient.setQueryData(CALLER_QUERY_KEY, null);
  await response.catch(() => undefined);
}
