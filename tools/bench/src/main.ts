import { cpus, totalmem } from 'node:os';
import { benchmarkAttachments } from './benchmarks/attachments';
import { benchmarkBacklog } from './benchmarks/backlog';
import { benchmarkCommands } from './benchmarks/command';
import { benchmarkEveryCall } from './benchmarks/every-call';
import { benchmarkFleet } from './benchmarks/fleet';
import { benchmarkIdleDaemon, benchmarkRedisMemory } from './benchmarks/footprint';
import { benchmarkLatency } from './benchmarks/latency';
import { benchmarkPolicy } from './benchmarks/policy';
import { benchmarkResources } from './benchmarks/resources';
import { benchmarkRoom } from './benchmarks/room';
import { benchmarkThroughput, benchmarkFourProcesses, benchmarkDaemons } from './benchmarks/throughput';
import type { Benchmark, BenchmarkResult, ResultTable } from './measure';
import { parseCommandLine } from './options';
import { enableProfiling } from './profiler';
import { createAllToAllBenchmark } from './workloads/all-to-all';
import { benchmarkBystander } from './workloads/bystander';
import { benchmarkClusterShare } from './workloads/cluster-share';
import { benchmarkMixedTraffic } from './workloads/mixed';
import { benchmarkReplicas } from './workloads/replicas';
import { benchmarkTasks } from './workloads/tasks';

/** The many-client workloads. The name `workloads` selects them all. */
const WORKLOADS: Readonly<Record<string, Benchmark>> = {
  tasks: benchmarkTasks,
  'notes-500': createAllToAllBenchmark({ clientCount: 50, concurrency: 500, bodyBytes: 512 }, 1),
  'notes-2500': createAllToAllBenchmark({ clientCount: 50, concurrency: 2500, bodyBytes: 512 }, 2),
  'clients-5': createAllToAllBenchmark({ clientCount: 5, concurrency: 500, bodyBytes: 512 }),
  'clients-500': createAllToAllBenchmark({ clientCount: 500, concurrency: 2500, bodyBytes: 512 }),
  'large-bodies': createAllToAllBenchmark({ clientCount: 50, concurrency: 500, bodyBytes: 16_384 }),
  mixed: benchmarkMixedTraffic,
  replicas: benchmarkReplicas,
  'cluster-share': benchmarkClusterShare,
  bystander: benchmarkBystander,
};

const BENCHMARKS: Readonly<Record<string, Benchmark>> = {
  ...WORKLOADS,
  throughput: benchmarkThroughput,
  'four-processes': benchmarkFourProcesses,
  daemons: benchmarkDaemons,
  latency: benchmarkLatency,
  attachments: benchmarkAttachments,
  command: benchmarkCommands,
  fleet: benchmarkFleet,
  backlog: benchmarkBacklog,
  room: benchmarkRoom,
  policy: benchmarkPolicy,
  'redis-memory': benchmarkRedisMemory,
  'idle-daemon': benchmarkIdleDaemon,
  'every-call': benchmarkEveryCall,
  resources: benchmarkResources,
};

const formatRow = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;

function toTable({ description, measured, target, isTargetMet }: BenchmarkResult): ResultTable {
  return {
    headings: ['Work', 'Measured', 'Target'],
    alignments: ['---', '---', '---'],
    rows: [
      [description, measured, target === undefined ? '' : `${target}: ${isTargetMet ? 'met' : '**missed**'}`],
    ],
  };
}

async function main(args: string[]): Promise<void> {
  const { names: requestedNames, options } = parseCommandLine(args);
  const names = requestedNames.flatMap((name) => (name === 'workloads' ? Object.keys(WORKLOADS) : name));
  const unknownNames = names.filter((name) => !Object.hasOwn(BENCHMARKS, name));
  if (unknownNames.length > 0)
    throw new Error(
      `No benchmark is named ${unknownNames.join(' or ')}. Choose from: workloads, ${Object.keys(BENCHMARKS).join(', ')}.`,
    );
  console.log(
    `Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
  );
  if (options.profileDirectory !== undefined) {
    enableProfiling(options.profileDirectory);
    console.log(`CPU profiles are written to ${options.profileDirectory}`);
  }
  let previousHeader = '';
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (names.length > 0 && !names.includes(name)) continue;
    for await (const result of benchmark(options, name)) {
      const { headings, alignments, rows } = 'rows' in result ? result : toTable(result);
      const header = `\n${formatRow(headings)}\n${formatRow(alignments)}`;
      if (header !== previousHeader) console.log((previousHeader = header));
      for (const row of rows) console.log(formatRow(row));
    }
  }
}

main(process.argv.slice(2)).then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(error);
    process.exit(1);
  },
);
