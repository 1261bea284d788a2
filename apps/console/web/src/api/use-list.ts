import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { callMesh, type MeshRequest, type MeshResponse } from './call-mesh';
import { trackSlowRequest } from './staleness';
import { useCanCall } from './session';
import { POLL_INTERVAL_MS, dropDataOnRejection, type PollingOptions } from './use-mesh';

export const PAGE_SIZE = 50;

/** The page size of each request under a `rowFilter`, which may discard most rows. */
const SCAN_PAGE_SIZE = 200;

const ROWS_FIELD_BY_METHOD = {
  listAgents: 'agents',
  listHosts: 'hosts',
  listTokens: 'tokens',
  listInvites: 'invites',
  listAuditEvents: 'events',
  listTasks: 'tasks',
  listThread: 'messages',
  listRooms: 'rooms',
  listDeliveries: 'deliveries',
  listSenderDecisions: 'decisions',
} as const;

type ListCall = keyof typeof ROWS_FIELD_BY_METHOD;
type ListRows<Name extends ListCall> = MeshResponse<Name>[(typeof ROWS_FIELD_BY_METHOD)[Name] &
  keyof MeshResponse<Name>];

interface ListOptions<Name extends ListCall> extends PollingOptions {
  /** The maximum number of requests for one page. */
  readonly maxRequests?: number;
  /** Keeps only matching rows, for a condition that the RPC cannot express. A page may then exceed `pageSize`. */
  readonly rowFilter?: (row: ListRows<Name> extends (infer Row)[] ? Row : never) => boolean;
}

interface Page<Name extends ListCall> {
  readonly rows: ListRows<Name>;
  /** The last response, which has the totals and the next page token. */
  readonly response: MeshResponse<Name>;
  readonly requestCount: number;
  readonly isComplete: boolean;
}

/**
 * Fetches one page of the list RPC `name`. The mesh may return short pages under a selective filter, so this
 * makes up to `maxRequests` requests and yields the accumulated rows after each.
 */
async function* fetchPageIncrementally<Name extends ListCall>(
  name: Name,
  request: MeshRequest<Name>,
  { maxRequests = 25, rowFilter }: ListOptions<Name>,
  signal: AbortSignal,
): AsyncGenerator<Page<Name>> {
  const minRowCount = request.pageSize ?? PAGE_SIZE;
  let rows: unknown[] = [];
  let { pageToken } = request;
  for (let requestCount = 1, isComplete = false; !isComplete; requestCount++) {
    const pageSize = rowFilter ? SCAN_PAGE_SIZE : minRowCount - rows.length;
    const response = await trackSlowRequest(callMesh(name, { ...request, pageSize, pageToken }, signal));
    const responseRows = Reflect.get(response, ROWS_FIELD_BY_METHOD[name]) as never[];
    rows = [...rows, ...(rowFilter ? responseRows.filter(rowFilter) : responseRows)];
    pageToken = response.nextPageToken;
    isComplete = rows.length >= minRowCount || pageToken === '' || requestCount === maxRequests;
    yield { rows: rows as ListRows<Name>, response, requestCount, isComplete };
  }
}

export interface Pagination {
  /** One-based. */
  readonly pageNumber: number;
  readonly goToPrevious: (() => void) | undefined;
  readonly goToNext: (() => void) | undefined;
}

export interface ListQueryResult<Rows> {
  readonly rows: Rows | undefined;
  readonly error: Error | null;
  /** True while `rows` belong to the previous filter or page and the new rows are loading. */
  readonly isPlaceholder: boolean;
  /** True while further requests may append rows to this page. */
  readonly isSearching: boolean;
  readonly pagination: Pagination;
}

/** Polls one page of the list RPC `name`. A change of `request` resets the pagination to the first page. */
export function useList<Name extends ListCall>(
  name: Name,
  request: MeshRequest<Name>,
  options: ListOptions<Name> = {},
): ListQueryResult<ListRows<Name>> & { readonly response: MeshResponse<Name> | undefined } {
  const { enabled = true, intervalMs = POLL_INTERVAL_MS } = options;
  const canCall = useCanCall();
  const filterKey = JSON.stringify(request);
  const [cursorStack, setCursorStack] = useState({ filter: filterKey, tokens: [] as string[] });
  if (cursorStack.filter !== filterKey) setCursorStack({ filter: filterKey, tokens: [] });
  const pageTokens = cursorStack.filter === filterKey ? cursorStack.tokens : [];

  const pageRequest = { ...request, pageToken: pageTokens.at(-1) };
  const isEnabled = enabled && canCall(name);
  const query = useQuery<Page<Name>>({
    queryKey: ['mesh', name, 'page', pageRequest],
    queryFn: async ({ client, queryKey, signal }) => {
      const isInitialFetch = client.getQueryData(queryKey) === undefined;
      let latestPage: Page<Name> | undefined;
      for await (latestPage of fetchPageIncrementally(name, pageRequest, options, signal)) {
        if (isInitialFetch) client.setQueryData(queryKey, latestPage);
      }
      return latestPage as Page<Name>;
    },
    enabled: isEnabled,
    placeholderData: keepPreviousData,
    // The interval grows with the number of requests per page, to bound the load on the mesh.
    refetchInterval: ({ state }) => intervalMs * (state.data?.requestCount ?? 1),
  });

  const page = isEnabled ? dropDataOnRejection(query).data : undefined;
  const nextToken = page?.isComplete && page.response.nextPageToken;
  const createPageHandler = (targetTokens: string[]) => (): void => {
    if (!query.isPlaceholderData) setCursorStack({ filter: filterKey, tokens: targetTokens });
  };
  return {
    rows: page?.rows,
    response: page?.response,
    error: query.error,
    isPlaceholder: query.isPlaceholderData,
    isSearching: page?.isComplete === false,
    pagination: {
      pageNumber: pageTokens.length + 1,
      goToPrevious: pageTokens.length > 0 ? createPageHandler(pageTokens.slice(0, -1)) : undefined,
      goToNext: nextToken ? createPageHandler([...pageTokens, nextToken]) : undefined,
    },
  };
}
