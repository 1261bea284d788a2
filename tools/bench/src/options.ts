import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { SECOND } from '@arda/domain';

/** On two busy cores, V8 takes about this many runs to compile the message path. */
const WARM_UP_RUN_COUNT = 4;

/** Command-line options of the many-client workloads. */
export interface BenchmarkOptions {
  /** How long each run generates load. */
  readonly runDurationMs: number;
  readonly warmUpRunCount: number;
  readonly measuredRunCount: number;
  /** Whether JetStream or BullMQ is measured too. */
  readonly includePeer: boolean;
  /** Where CPU profiles are written, or `undefined` if profiling is off. */
  readonly profileDirectory: string | undefined;
}

/**
 * Parses `args` into the benchmark names and the options.
 * @throws Error if an option is unknown, or `--seconds` is not a positive number.
 */
export function parseCommandLine(args: string[]): { names: string[]; options: BenchmarkOptions } {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      short: { type: 'boolean', default: false },
      seconds: { type: 'string', default: '1.5' },
      'skip-peer': { type: 'boolean', default: false },
      'cpu-prof': { type: 'boolean', default: false },
    },
  });
  const runDurationMs = Number(values.seconds) * SECOND;
  if (!(runDurationMs > 0 && Number.isFinite(runDurationMs)))
    throw new Error(`--seconds must be a positive number; got "${values.seconds}".`);
  return {
    names: positionals,
    options: {
      runDurationMs,
      warmUpRunCount: values.short ? 0 : WARM_UP_RUN_COUNT,
      measuredRunCount: values.short ? 1 : 5,
      includePeer: !values['skip-peer'],
      profileDirectory: values['cpu-prof'] ? resolve('.cache/bench/profiles') : undefined,
    },
  };
}
