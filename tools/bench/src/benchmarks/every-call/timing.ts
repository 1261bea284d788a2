import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import type { Connection } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import { getMedian } from '../../measure';
import type { BenchmarkFixture } from './fixture';

export const ROUND_COUNT = 5;

/** Returns the duration of one call in milliseconds. */
export type Timing = (fixture: BenchmarkFixture) => Promise<number>;

/** One timing, or several, keyed by the variant text that follows the call's name in the table. */
export type TimingCases = Timing | Readonly<Record<string, Timing>>;

/** Requires a timing for every method of `Service` at compile time. */
export type RpcTimings<Service extends 'roster' | 'naming' | 'messaging' | 'delivery' | 'blob'> = Readonly<
  Record<keyof Connection[Service], TimingCases>
>;

interface TimedCall<Input, Result> {
  /** Creates one round's input, untimed. If omitted, the input is the round index. */
  readonly setUp?: (round: number) => Input | Promise<Input>;
  readonly call: (input: Input) => Promise<Result>;
  /** Returns whether the call had its expected effect. Polled until it returns true or times out. */
  readonly check: (result: Result, input: Input) => boolean | Promise<boolean>;
}

/**
 * Returns the median duration of `call` in milliseconds.
 * @throws Error if `check` fails in any round.
 */
export async function measureMedian<Result, Input = number>(
  { setUp, call, check }: TimedCall<Input, Result>,
  roundCount = ROUND_COUNT,
): Promise<number> {
  const durationsMs: number[] = [];
  for (let round = 0; round < roundCount; round++) {
    const input = setUp ? await setUp(round) : (round as Input);
    const startedAt = performance.now();
    const result = await call(input);
    durationsMs.push(performance.now() - startedAt);
    await waitUntil(() => check(result, input)).catch((cause: unknown) => {
      const resultText = inspect(result, { maxArrayLength: 3, maxStringLength: 200 });
      throw new Error(`The call did not have its expected effect. Its result was ${resultText}`, { cause });
    });
  }
  return getMedian(durationsMs);
}

/** Returns the error reason with which `call` rejects, or `undefined` if it resolves. */
export function getErrorReason(call: Promise<unknown>): Promise<string | undefined> {
  return call.then(
    () => undefined,
    ({ reason }: { reason: string }) => reason,
  );
}

/**
 * Returns the updates of `stream`, up to and including the first that satisfies `isLast`.
 * @throws Error if the stream ends before that update.
 */
export async function collectUpdates<Update>(
  stream: AsyncIterable<Update>,
  isLast: (update: Update) => boolean,
): Promise<Update[]> {
  const updates: Update[] = [];
  for await (const update of stream) {
    updates.push(update);
    if (isLast(update)) return updates;
  }
  throw new Error('The stream ended early.');
}

/** Opens a stream, sends `request`, and returns the first response. */
export async function sendSingleRequest<Request, Response>(
  open: (requests: AsyncIterable<NoInfer<Request>>) => AsyncIterable<Response>,
  request: Request,
): Promise<Response> {
  const [response] = await collectUpdates(open(Readable.from([request])), () => true);
  return response as Response;
}
