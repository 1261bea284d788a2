import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query';
import { hasReason } from '@arda/domain';

export const CALLER_QUERY_KEY = ['caller'];

/** Clears the cached caller if `error` rejects its token, which makes the app show the sign-in page. */
function handleAuthenticationError(error: Error): void {
  if (hasReason(error, 'UNAUTHENTICATED', 'ACCESS_LAPSED')) queryClient.setQueryData(CALLER_QUERY_KEY, null);
}

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: handleAuthenticationError }),
  mutationCache: new MutationCache({
    onError: (error, _variables, _context, mutation) => {
      // A rejected sign-in concerns the new credential, and not the current session.
      if (!mutation.meta?.isSignIn) handleAuthenticationError(error);
    },
  }),
  defaultOptions: {
    // No retries, because the next poll retries. No cache, so a page never opens with stale data.
    // A mesh on loopback is reachable even when the browser reports that it is offline.
    queries: { retry: false, gcTime: 0, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});
