import { useMemo, useState } from 'react';
import { PAGE_SIZE, type ListQueryResult } from './use-list';
import type { QueryResult } from './use-mesh';

/** Returns one page of a list that an RPC returns whole. */
export function useLocalList<Row>({ data, error }: QueryResult<Row[]>): ListQueryResult<Row[]> {
  const [requestedPageNumber, setPageNumber] = useState(1);
  const pageCount = Math.max(1, Math.ceil((data?.length ?? 0) / PAGE_SIZE));
  const pageNumber = Math.min(requestedPageNumber, pageCount);
  const rows = useMemo(
    () => data?.slice((pageNumber - 1) * PAGE_SIZE, pageNumber * PAGE_SIZE),
    [data, pageNumber],
  );
  return {
    rows,
    error,
    isPlaceholder: false,
    isSearching: false,
    pagination: {
      pageNumber,
      goToPrevious: pageNumber > 1 ? () => setPageNumber(pageNumber - 1) : undefined,
      goToNext: pageNumber < pageCount ? () => setPageNumber(pageNumber + 1) : undefined,
    },
  };
}
