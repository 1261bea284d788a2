import { ArdaError } from '@arda/domain';
import { StreamPool } from './stream-pool';

const TIMEOUT_MS = 2000;

/** A pool whose server answers each request with `respond`, and records the streams that are open. */
function createPool(respond: (request: unknown, streamIndex: number) => unknown) {
  const openIndexes = new Set<number>();
  let streamCount = 0;
  const pool = new StreamPool(async function* (requests, { signal }) {
    const streamIndex = streamCount++;
    const aborted = new Promise((_, reject) => signal.addEventListener('abort', reject));
    openIndexes.add(streamIndex);
    try {
      for await (const request of requests) yield Promise.race([respond(request, streamIndex), aborted]);
    } finally {
      openIndexes.delete(streamIndex);
    }
  }, TIMEOUT_MS);
  return { pool, openIndexes };
}

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick'] }));
afterEach(() => jest.useRealTimers());

it('reuses a stream for serial calls, and gives concurrent calls their own', async () => {
  const { pool } = createPool((request, streamIndex) => [request, streamIndex]);
  expect([await pool.call('a'), await pool.call('b')]).toEqual([
    ['a', 0],
    ['b', 0],
  ]);
  expect(await Promise.all([pool.call('c'), pool.call('d')])).toEqual([
    ['c', 0],
    ['d', 1],
  ]);
});

it('closes a stream after five seconds, so that another replica gets the next call', async () => {
  const { pool, openIndexes } = createPool((_, streamIndex) => streamIndex);
  await pool.call('a');
  await jest.advanceTimersByTimeAsync(5000);
  expect(await pool.call('b')).toBe(1);
  expect([...openIndexes]).toEqual([1]);
});

it.each([
  ['UNAVAILABLE', 'answered'],
  ['WRONG_SCOPE', 'WRONG_SCOPE'],
] as const)('when a reused stream ends with %s, the call is %s', async (reason, expected) => {
  const { pool } = createPool((request, streamIndex) => {
    if (request === 'second' && streamIndex === 0) throw new ArdaError(reason, 'The stream has ended.');
    return 'answered';
  });
  await pool.call('first');
  expect(await pool.call('second').catch((error: ArdaError) => error.reason)).toBe(expected);
});

it('times a call out without delaying another, and does not reuse its stream', async () => {
  const { pool } = createPool((request, streamIndex) =>
    request === 'unanswered' ? new Promise(() => undefined) : streamIndex,
  );
  const unanswered = pool.call('unanswered').catch((error: ArdaError) => error.reason);
  expect(await pool.call('other')).toBe(1);
  await jest.advanceTimersByTimeAsync(TIMEOUT_MS);
  expect(await unanswered).toBe('TIMED_OUT');
  expect(await pool.call('next')).toBe(1);
});
