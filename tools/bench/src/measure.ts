import { readFileSync, writeFileSync } from 'node:fs';
import type { BenchmarkOptions } from './options';

/** One row of the report. `isTargetMet` is absent if there is no `target`. */
export interface BenchmarkResult {
  readonly description: string;
  readonly measured: string;
  readonly target?: string;
  readonly isTargetMet?: boolean;
}

/** Results that are printed as a separate Markdown table. */
export interface ResultTable {
  readonly headings: readonly string[];
  readonly alignments: readonly ('---' | '---:')[];
  readonly rows: readonly (readonly string[])[];
}

/** `name` is the benchmark's name on the command line. */
export type Benchmark = (
  options: BenchmarkOptions,
  name: string,
) => AsyncGenerator<BenchmarkResult | ResultTable>;

const DEFAULT_PAIR_COUNT = 5;
/** 512 bytes of non-repeating prose, so that compression of stored bodies has a realistic effect. */
export const BODY = [
  'Please review the retry logic on branch fix-retry. Since Tuesday, uploads over 40 MB fail about one time in ',
  'six with ECONNRESET, and the client then gives up without backing off. I moved the jitter into ',
  'src/net/backoff.ts and capped the delay at 30 seconds. Check that a cancelled request is never sent twice, ',
  'and that the new unit tests cover a 429 with a Retry-After header. Do not change the public options. Send ',
  'back what you found, how you verified it, and the hash of any commit that you have made on top of my own work.',
]
  .join('')
  .slice(0, 512);
export const DEFAULT_CONCURRENCY = 512;

export function getPercentile(values: readonly number[], quantile: number): number {
  return (
    values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * quantile))] ?? NaN
  );
}

export const getMedian = (values: readonly number[]): number => getPercentile(values, 0.5);

export const formatInteger = (value: number): string => Math.round(value).toLocaleString('en');

export const formatMilliseconds = (value: number): string =>
  value < 100 ? value.toPrecision(value < 1 ? 2 : 3) : formatInteger(value);

export const formatDuration = (value: number): string => `${formatMilliseconds(value)} ms`;

export const formatRatio = (ratio: number): string => `${ratio.toFixed(2)}x`;

export const createArray = <Item>(count: number, createItem: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => createItem(index));

/** Returns the item at `index` modulo the length of `items`. */
export const getCyclic = <Item>(items: readonly Item[], index: number): Item =>
  items[index % items.length] as Item;

export async function measureDuration(operation: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}

/** Runs `operation` `count` times sequentially, and returns each duration in milliseconds. */
export async function collectSamples(
  count: number,
  operation: (index: number) => Promise<unknown>,
): Promise<number[]> {
  const durationsMs: number[] = [];
  for (let index = 0; index < count; index++) durationsMs.push(await measureDuration(() => operation(index)));
  return durationsMs;
}

/**
 * Runs `subject` and `baseline` alternately, `pairCount` times after one warm-up pair.
 * @returns The median of each, and the median of the pairs' ratios.
 */
export async function measureInPairs(
  subject: () => Promise<number>,
  baseline: () => Promise<number>,
  pairCount = DEFAULT_PAIR_COUNT,
): Promise<{ subject: number; baseline: number; ratio: number }> {
  const results: [number, number][] = [];
  for (let pairIndex = 0; pairIndex <= pairCount; pairIndex++)
    results.push([await subject(), await baseline()]);
  results.shift();
  return {
    subject: getMedian(results.map(([a]) => a)),
    baseline: getMedian(results.map(([, b]) => b)),
    ratio: getMedian(results.map(([a, b]) => a / b)),
  };
}

/** Calls `operation` for each index below `count`, in order, with at most `concurrency` calls in flight. */
export async function runConcurrently(
  count: number,
  concurrency: number,
  operation: (index: number) => Promise<unknown>,
): Promise<void> {
  let nextIndex = 0;
  await Promise.all(
    Array.from({ length: concurrency }, async () => {
      while (nextIndex < count) await operation(nextIndex++);
    }),
  );
}

/** Checks that each of `count` numbered messages arrives once, whole and in order. */
export class ArrivalTracker {
  readonly completion: Promise<void>;
  private receivedCount = 0;
  private settle: (error?: Error) => void = () => undefined;

  constructor(private readonly count: number) {
    this.completion = new Promise(
      (resolve, reject) => (this.settle = (error) => (error ? reject(error) : resolve())),
    );
  }

  static createBody(index: number): string {
    return String(index).padEnd(8) + BODY.slice(8);
  }

  get isComplete(): boolean {
    return this.receivedCount === this.count;
  }

  recordArrival(body: string): void {
    if (parseInt(body) !== this.receivedCount || body.length !== BODY.length)
      this.settle(new Error(`Expected message ${this.receivedCount}; got ${body.slice(0, 8)}.`));
    if (++this.receivedCount === this.count) this.settle();
  }
}

/** Returns the total CPU time of `pids` in milliseconds, from Linux's /proc. */
export function readCpuMs(...pids: number[]): number {
  const statFields = pids.map(
    (pid) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [],
  );
  return statFields.reduce((sum, fields) => sum + (Number(fields[11]) + Number(fields[12])) * 10, 0);
}

function readStatusMiB(pid: number, field: string): number {
  return (
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
  );
}

export const readResidentMiB = (...pids: number[]): number =>
  pids.reduce((sum, pid) => sum + readStatusMiB(pid, 'VmRSS'), 0);

export const readPeakMiB = (pid: number): number => readStatusMiB(pid, 'VmHWM');

/** Sets the value of `readPeakMiB` for `pid` to its current resident size. */
export const resetPeakMemory = (pid: number): void => writeFileSync(`/proc/${pid}/clear_refs`, '5');

/** Returns the id of the first child process of `pid`. */
export const readChildPid = (pid: number): number =>
  parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));

/** Compares the latency of `large` with that of `small`, each as the median of `count` calls. */
export async function measureSlowdown(
  operation: string,
  count: number,
  large: () => Promise<unknown>,
  small: () => Promise<unknown>,
): Promise<BenchmarkResult> {
  const createMedianTimer = (call: () => Promise<unknown>) => async () =>
    getMedian(await collectSamples(count, call));
  const { subject, baseline, ratio } = await measureInPairs(
    createMedianTimer(large),
    createMedianTimer(small),
    2 * DEFAULT_PAIR_COUNT,
  );
  return {
    description: operation,
    measured: `${formatDuration(subject)} against ${formatDuration(baseline)}; ${formatRatio(ratio)}`,
    target: '1.25x',
    isTargetMet: ratio <= 1.25,
  };
}
