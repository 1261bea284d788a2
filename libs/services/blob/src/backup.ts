// The content of blobs in backups. Their records are in the backup of Redis's keys.
import { createHash } from 'node:crypto';
import { ArdaError, quote } from '@arda/domain';
import type { blob } from '@arda/proto';
import type { Context } from './context';
import { coversMessage } from './erasure';
import { CONTENT_KEY } from './storage/content-storage';
import { blobs, erasures, getContentKey, reconciledRestores, type BlobRecord } from './store/keys';
import { createDiskFullError } from './uploads';

const RECORDS_PER_SCAN = 200;

/** Yields the record of each complete blob, some perhaps twice. */
async function* scanCompleteRecords({ store }: Pick<Context, 'store'>): AsyncGenerator<BlobRecord> {
  let cursor = '0';
  do {
    const page = await store.redis.read((redis) => redis.hscan(blobs.key, cursor, 'COUNT', RECORDS_PER_SCAN));
    cursor = page[0];
    const records = page[1].flatMap((text, index) => (index % 2 === 1 ? blobs.decode(text, '') : []));
    yield* records.filter(({ state }) => state === 'complete');
  } while (cursor !== '0');
}

/** Yields a header and the data of each complete blob. The data of a damaged one may end early. */
export async function* exportContent(context: Context): AsyncGenerator<blob.ExportContentResponse> {
  for await (const record of scanCompleteRecords(context)) {
    const [key, { size, owner, usedAt }] = [getContentKey(record), record];
    yield { part: { header: { key, size, owner, usedAtMs: usedAt } } };
    for await (const data of context.storage.read(key, 0, size)) yield { part: { data } };
  }
}

/** Stores `chunks` as the content of `header`, unless it is stored already, was erased since, or is damaged. */
async function storeContent(
  { store, storage, config }: Context,
  { key, size, owner, usedAtMs }: blob.ContentHeader,
  chunks: AsyncIterable<Buffer>,
): Promise<void> {
  if (!CONTENT_KEY.test(key))
    throw new ArdaError(
      'INVALID_ARGUMENT',
      `header.key must be one that ExportContent returned; got ${quote(key)}.`,
    );
  const sha256 = key.slice(0, key.indexOf('.'));
  const isErased = async (): Promise<boolean> =>
    coversMessage(await store.redis.get(erasures, sha256), owner, usedAtMs);
  if ((size > 0 && (await storage.getStoredSize(key)) >= size) || (await isErased())) return;
  if ((await storage.getFreeBytes()) < size + config.minFreeBytes) throw createDiskFullError(size);

  const hash = createHash('sha256');
  const writer = await storage.openWriter(key, 0);
  let isValid = false;
  try {
    for await (const chunk of chunks) {
      await writer.append(chunk);
      hash.update(chunk);
    }
    await writer.finish();
    isValid = hash.digest('hex') === sha256 && !(await isErased());
  } finally {
    await writer.close();
    if (!isValid) await storage.delete(key);
  }
}

/** Stores the content in `requests`, and responds once all of it is durable. It changes no record. */
export async function* importContent(
  context: Context,
  requests: AsyncIterable<blob.ImportContentRequest>,
): AsyncGenerator<blob.ImportContentResponse> {
  const iterator = requests[Symbol.asyncIterator]();
  let next = await iterator.next();
  async function* readChunks(): AsyncGenerator<Buffer> {
    for (; !next.done && next.value.part?.data; next = await iterator.next()) yield next.value.part.data;
  }
  while (!next.done) {
    const header = next.value.part?.header;
    if (!header) throw new ArdaError('INVALID_ARGUMENT', 'Each content must start with `part.header`.');
    next = await iterator.next();
    await storeContent(context, header, readChunks());
    // Skips the data that `storeContent` did not need.
    while (!next.done && next.value.part?.data) next = await iterator.next();
  }
  yield {};
}

/** Once after the restore `restoreId`, removes the restored records whose content was erased or is missing. */
export async function removeRecordsWithoutContent(
  context: Pick<Context, 'store' | 'storage'>,
  restoreId: string,
): Promise<void> {
  const { store, storage } = context;
  if (await store.redis.get(reconciledRestores, restoreId)) return;
  for await (const record of scanCompleteRecords(context)) {
    if ((await storage.getStoredSize(getContentKey(record))) >= record.size) continue;
    await store.redis.transact(async (tx) => {
      if (await store.isCurrent(tx, record)) await store.remove(tx, record);
    });
  }
  await store.redis.transact((tx) => tx.put(reconciledRestores, restoreId, true));
}
