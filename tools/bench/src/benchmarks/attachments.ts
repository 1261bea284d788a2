import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_ATTACHMENT_LIMITS, SECOND } from '@arda/domain';
import { digestFile } from '@arda/sdk';
import { McpClient, SocketAgent, type JsonOutput } from '@arda/testing';
import { CpuMeter } from '../cpu-meter';
import {
  BODY,
  createArray,
  formatDuration,
  formatInteger,
  formatRatio,
  getMedian,
  measureInPairs,
  readChildPid,
  readPeakMiB,
  readResidentMiB,
  resetPeakMemory,
  type Benchmark,
} from '../measure';
import { BenchMesh } from '../meshes';
import { HttpTransfer } from '../peers/http-transfer';

const LARGE_FILE_BYTES = DEFAULT_ATTACHMENT_LIMITS.fileBytes;
const MAX_RATIO = 2;
const MAX_GROWTH_MIB = 64;
const NOTE_INTERVAL_MS = 10;
const SMALL_SENDS = [
  { fileCount: 0, fileBytes: 0, description: 'A note with no file' },
  { fileCount: 1, fileBytes: 10 * 1024, description: 'One file of 10 KiB' },
  { fileCount: 1, fileBytes: 3 * 1024 * 1024, description: 'One file of 3 MiB' },
  { fileCount: 20, fileBytes: 10 * 1024, description: '20 files of 10 KiB' },
];
const SMALL_SENDS_PER_RUN = 5;

/** Attachments from an MCP call to the hand-over on another host, through two real daemons. */
export const benchmarkAttachments: Benchmark = async function* (options, label) {
  await using mesh = await BenchMesh.startInOneProcess();
  using http = await HttpTransfer.start();
  const [sendingHost, receivingHost] = [
    await mesh.createDaemonHost('from'),
    await mesh.createDaemonHost('to'),
  ];
  await using sender = await McpClient.startAsAgent(sendingHost, 'sender');
  const noteSender = await SocketAgent.join(sendingHost, 'other');
  const receiver = await SocketAgent.join(receivingHost, 'receiver');
  const arrivalListeners = new Map<string, (message: JsonOutput) => void>();
  receiver.onPrint = (messages) =>
    messages.forEach((message) => arrivalListeners.get(String(message.body))?.(message));
  receiver.follow();

  /** Calls `send` with a new body, and returns the message and the milliseconds until its hand-over. */
  async function measureArrival(send: (body: string) => Promise<unknown>): Promise<[JsonOutput, number]> {
    const body = `${arrivalListeners.size} ${BODY}`;
    const startedAt = performance.now();
    const arrival = new Promise<[JsonOutput, number]>((resolve) =>
      arrivalListeners.set(body, (message) => resolve([message, performance.now() - startedAt])),
    );
    await send(body);
    return arrival;
  }

  /** Writes files with new content, so that the mesh has none of them yet, and returns their paths. */
  function createFiles(fileCount: number, fileBytes: number): string[] {
    return createArray(fileCount, (index) => {
      const path = join(sendingHost.home, `file-${index}`);
      writeFileSync(path, Buffer.alloc(fileBytes, randomBytes(64 * 1024 + 1)), { flush: true });
      return path;
    });
  }

  const sendFiles = (attachments: string[]): Promise<[JsonOutput, number]> =>
    measureArrival((message) => sender.call('send_message', { to: receiver.address, message, attachments }));

  /** @throws Error unless the received files of `message` equal those at `paths`. */
  async function checkFiles(message: JsonOutput, paths: readonly string[]): Promise<void> {
    const received = message.attachments as { path: string }[];
    for (const [index, path] of paths.entries()) {
      const [expected, actual] = [await digestFile(path), await digestFile(received[index]?.path ?? '')];
      if (actual.sha256 !== expected.sha256)
        throw new Error(`${path} arrived with the hash ${actual.sha256}.`);
    }
  }

  /** Sends notes between the same two hosts, to the same receiver, until `load` settles. Returns their latencies. */
  async function measureNotesDuring(load: Promise<unknown>): Promise<number[]> {
    let isRunning = true;
    const finished = load.finally(() => (isRunning = false));
    const latenciesMs: number[] = [];
    while (isRunning) {
      latenciesMs.push((await measureArrival((body) => noteSender.send(receiver, body)))[1]);
      await sleep(NOTE_INTERVAL_MS);
    }
    await finished;
    return latenciesMs;
  }

  for (const { fileCount, fileBytes, description } of SMALL_SENDS) {
    const durationsMs: number[] = [];
    while (durationsMs.length < SMALL_SENDS_PER_RUN * options.measuredRunCount) {
      const paths = createFiles(fileCount, fileBytes);
      const [message, durationMs] = await sendFiles(paths);
      await checkFiles(message, paths);
      durationsMs.push(durationMs);
    }
    yield { description: `${description}: p50`, measured: formatDuration(getMedian(durationsMs)) };
  }

  const pidsByName = {
    '`arda mcp`': readChildPid(sender.harnessPid),
    'sending daemon': sendingHost.daemon?.pid ?? NaN,
    services: mesh.servicePids[0] ?? NaN,
    'receiving daemon': receivingHost.daemon?.pid ?? NaN,
  };
  const initialSizes = Object.entries(pidsByName).map(([name, pid]) => {
    resetPeakMemory(pid);
    return { name, pid, initialMiB: readResidentMiB(pid) };
  });
  const meter = new CpuMeter(label, { node: pidsByName, native: {} });
  let largePaths: string[] = [];
  async function runTransfer(): Promise<number> {
    largePaths = createFiles(1, LARGE_FILE_BYTES);
    let result: [JsonOutput, number] = [{}, NaN];
    await meter.measureRun(async () => ((result = await sendFiles(largePaths)), LARGE_FILE_BYTES / 2 ** 20));
    await checkFiles(result[0], largePaths);
    return result[1];
  }
  const { subject, baseline, ratio } = await measureInPairs(
    runTransfer,
    () => http.measureTransfer(largePaths[0] ?? ''),
    options.measuredRunCount,
  );
  yield {
    description: 'One file of 100 MiB',
    measured: `${formatDuration(subject)} against ${formatDuration(baseline)} for a plain HTTP upload and download; ${formatRatio(ratio)}. CPU µs per MiB: ${meter.formatUsage()}`,
    target: `${MAX_RATIO}x`,
    isTargetMet: ratio <= MAX_RATIO,
  };
  const growths = initialSizes.map(({ name, pid, initialMiB }) => ({
    name,
    mib: readPeakMiB(pid) - initialMiB,
  }));
  yield {
    description: 'The peak growth of each process over those transfers',
    measured: growths.map(({ name, mib }) => `${name} ${formatInteger(mib)} MiB`).join(', '),
    target: `${MAX_GROWTH_MIB} MiB`,
    isTargetMet: growths.every(({ mib }) => mib < MAX_GROWTH_MIB),
  };

  const notes = await measureInPairs(
    async () => getMedian(await measureNotesDuring(sendFiles(createFiles(1, LARGE_FILE_BYTES)))),
    async () => getMedian(await measureNotesDuring(sleep(SECOND / 2))),
    options.measuredRunCount,
  );
  yield {
    description:
      "Another agent's notes between the same hosts, to the same receiver, during such a transfer: p50",
    measured: `${formatDuration(notes.subject)} against ${formatDuration(notes.baseline)} with no transfer; ${formatRatio(notes.ratio)}`,
    target: `${MAX_RATIO}x`,
    isTargetMet: notes.ratio <= MAX_RATIO,
  };
};
