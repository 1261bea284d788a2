import { LIMITS } from './limits';

type ListPage<Key extends string> = Record<Key, unknown[]> & { nextPageToken: string };
type PageFetcher<Page> = (page: { pageSize: number; pageToken: string }) => Promise<Page>;

export interface LimitedList<Item> {
  readonly items: Item[];
  /** Whether items beyond the limit exist. */
  readonly hasMore: boolean;
}

/** Returns the first `limit` items from `fetchPage`, whose responses hold them in the field `key`. */
export async function fetchItems<Key extends string, Page extends ListPage<Key>>(
  fetchPage: PageFetcher<Page>,
  key: Key,
  limit: number,
): Promise<LimitedList<Page[Key][number]>> {
  const items: Page[Key][number][] = [];
  let pageToken = '';
  do {
    const page = await fetchPage({ pageSize: Math.min(limit + 1, LIMITS.pageSize), pageToken });
    items.push(...page[key]);
    pageToken = page.nextPageToken;
  } while (pageToken !== '' && items.length <= limit);
  return { items: items.slice(0, limit), hasMore: items.length > limit };
}

export async function fetchAllItems<Key extends string, Page extends ListPage<Key>>(
  fetchPage: PageFetcher<Page>,
  key: Key,
): Promise<Page[Key][number][]> {
  return (await fetchItems(fetchPage, key, Infinity)).items;
}
