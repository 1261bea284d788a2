import { SocketAgent } from '@arda/testing';
import { CpuMeter } from '../cpu-meter';
import {
  ArrivalTracker,
  DEFAULT_CONCURRENCY,
  runConcurrently,
  measureInPairs,
  measureDuration,
  formatRatio,
  formatInteger,
  type BenchmarkResult,
} from '../measure';
import { BenchMesh } from '../meshes';
import { JetStream } from '../peers/jetstream';
import { listAgents, measureToolThroughput } from '../traffic';
import { LARGE_REDIS_ENV } from '../workloads/clients';

/** Enough for a run of several seconds, so that the first run warms up the JIT compiler. */
const MESSAGE_COUNT = 200_000;

interface ThroughputCase {
  readonly description: string;
  readonly target?: number;
  readonly count?: number;
  readonly otherProcesses?: Record<string, number>;
  /** Sends `count` messages, and returns messages per second. */
  readonly run: (count: number) => Promise<number>;
}

async function* compareWithJetStream(
  mesh: BenchMesh,
  { description, target, count = MESSAGE_COUNT, otherProcesses, run }: ThroughputCase,
): AsyncGenerator<BenchmarkResult> {
  await using peer = await JetStream.start();
  const { node, native } = await mesh.getProcessIds();
  const label = description.toLowerCase().replace(/\W+/g, '-');
  let cpuUsage = '';
  async function runSubject(): Promise<number> {
    const meter = new CpuMeter(label, { node: { ...node, ...otherProcesses }, native });
    let rate = NaN;
    await meter.measureRun(async () => {
      rate = await run(count);
      return count;
    });
    cpuUsage = meter.formatUsage();
    return rate;
  }
  const { subject, baseline, ratio } = await measureInPairs(runSubject, () => peer.measureThroughput(count));
  const measured = `${formatInteger(subject)}/s against JetStream ${peer.version}'s ${formatInteger(baseline)}/s; ${formatRatio(ratio)}. CPU µs per operation: ${cpuUsage}`;
  yield { description, measured, ...(target && { target: `${target}x`, isTargetMet: ratio >= target }) };
}

async function* benchmarkToolPair(
  mesh: BenchMesh,
  description: string,
  target: number,
): AsyncGenerator<BenchmarkResult> {
  const [sender, receiver] = [
    await mesh.createTool('sender'),
    await mesh.createTool('receiver', { serviceName: 'delivery' }),
  ];
  yield* compareWithJetStream(mesh, {
    description,
    target,
    run: (count) => measureToolThroughput(sender, receiver, 'receiver@api', count),
  });
}

export async function* benchmarkThroughput(): AsyncGenerator<BenchmarkResult> {
  await using mesh = await BenchMesh.startInOneProcess(LARGE_REDIS_ENV);
  yield* benchmarkToolPair(mesh, 'Streaming API, services in one process', 1);

  const sender = await mesh.createTool('spreader');
  const agents = listAgents(
    await Promise.all(Array.from({ length: 20 }, (_, index) => mesh.createScriptedHost(`host-${index}`, 10))),
  );
  async function sendRoundRobin(count: number): Promise<number> {
    const arrivals = agents.map((agent) => {
      const tracker = new ArrivalTracker(count / agents.length);
      agent.onMessages = (messages) => messages.forEach(({ body }) => tracker.recordArrival(body));
      return tracker.completion;
    });
    const send = (index: number): Promise<unknown> =>
      sender.send(
        agents[index % agents.length]?.address ?? '',
        ArrivalTracker.createBody(Math.floor(index / agents.length)),
      );
    return (
      (count /
        (await measureDuration(() =>
          Promise.all([runConcurrently(count, DEFAULT_CONCURRENCY, send), ...arrivals]),
        ))) *
      1000
    );
  }
  yield* compareWithJetStream(mesh, {
    description: 'The same, in turn to 200 agents on 20 hosts',
    count: 50_000,
    run: sendRoundRobin,
  });
}

export async function* benchmarkFourProcesses(): AsyncGenerator<BenchmarkResult> {
  await using mesh = await BenchMesh.startInFourProcesses();
  yield* benchmarkToolPair(mesh, 'Streaming API, four service processes', 1);
}

export async function* benchmarkDaemons(): AsyncGenerator<BenchmarkResult> {
  await using mesh = await BenchMesh.startInOneProcess(LARGE_REDIS_ENV);
  const hosts = [await mesh.createDaemonHost('from'), await mesh.createDaemonHost('to')] as const;
  const [sender, receiver] = [
    await SocketAgent.join(hosts[0], 'sender'),
    await SocketAgent.join(hosts[1], 'receiver'),
  ];
  receiver.follow();
  async function run(count: number): Promise<number> {
    const arrivals = new ArrivalTracker(count);
    receiver.onPrint = () =>
      receiver.received.splice(0).forEach(({ body }) => arrivals.recordArrival(String(body)));
    const sendAll = (): Promise<void> =>
      runConcurrently(count, DEFAULT_CONCURRENCY, (index) =>
        sender.send(receiver, ArrivalTracker.createBody(index), { wait: '0' }),
      );
    return (count / (await measureDuration(() => Promise.all([sendAll(), arrivals.completion])))) * 1000;
  }
  const otherProcesses = {
    'sending-daemon': hosts[0].daemon?.pid ?? NaN,
    'receiving-daemon': hosts[1].daemon?.pid ?? NaN,
  };
  yield* compareWithJetStream(mesh, {
    description: 'Host to host through two daemons',
    target: 0.5,
    count: 50_000,
    otherProcesses,
    run,
  });
}
