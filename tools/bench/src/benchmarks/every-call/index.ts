import { blob, delivery, messaging, naming, roster } from '@arda/proto';
import { TestProvider } from '@arda/testing';
import { VERB_NAMES } from '@arda/verbs';
import { formatMilliseconds, type ResultTable } from '../../measure';
import { BenchMesh } from '../../meshes';
import { ARDACTL_TIMINGS } from './ardactl';
import { BLOB_TIMINGS } from './attachments';
import { DELIVERY_TIMINGS } from './delivery';
import { BENCHMARK_ISSUERS } from './identity';
import { MANAGER_TIMINGS } from './managers';
import { MESSAGING_TIMINGS } from './messaging';
import { NAMING_TIMINGS } from './naming';
import { ROSTER_TIMINGS } from './roster';
import { LARGE, SMALL, createFixture, type BenchmarkFixture } from './fixture';
import type { TimingCases, Timing } from './timing';
import { VERB_TIMINGS } from './verbs';

type TimingCase = readonly [call: string, timing: Timing];
type Timings = Readonly<Partial<Record<string, TimingCases>>>;

function expandCases(call: string, cases: TimingCases = {}): TimingCase[] {
  const timings = Object.entries(typeof cases === 'function' ? { '': cases } : cases);
  if (timings.length === 0) throw new Error(`${call} has no timing. Add one in tools/bench.`);
  return timings.map(([variant, timing]) => [variant ? `${call}, ${variant}` : call, timing]);
}

/** Lists the timings of every verb and RPC that the product defines, and of the `ardactl` commands. */
function listTimingCases(): TimingCase[] {
  const services = [
    ['roster', roster.RosterServiceDefinition, ROSTER_TIMINGS],
    ['naming', naming.NamingServiceDefinition, NAMING_TIMINGS],
    ['messaging', messaging.MessagingServiceDefinition, MESSAGING_TIMINGS],
    ['delivery', delivery.DeliveryServiceDefinition, DELIVERY_TIMINGS],
    ['blob', blob.BlobServiceDefinition, BLOB_TIMINGS],
  ] as const;
  const rpcs = services.flatMap(([service, { methods }, timings]) =>
    Object.entries<{ name: string }>(methods).map(([key, { name }]) => ({
      service,
      name,
      cases: (timings as Timings)[key],
    })),
  );
  const isShared = (name: string): boolean => rpcs.filter((rpc) => rpc.name === name).length > 1;
  return [
    ...VERB_NAMES.flatMap((verb) => expandCases(`\`${verb}\``, VERB_TIMINGS[verb])),
    ...rpcs.flatMap(({ service, name, cases }) =>
      expandCases(isShared(name) ? `${name} of ${service}` : name, cases),
    ),
    ...MANAGER_TIMINGS,
    ...Object.entries(ARDACTL_TIMINGS).flatMap(([command, timing]) =>
      expandCases(`\`ardactl ${command}\``, timing),
    ),
  ];
}

async function measureRow(
  [call, timing]: TimingCase,
  fixtures: readonly BenchmarkFixture[],
): Promise<string[]> {
  const row = [call];
  try {
    for (const fixture of fixtures) row.push(formatMilliseconds(await timing(fixture)));
  } catch (cause) {
    throw new Error(`${call} failed on the ${row.length === 1 ? 'small' : 'large'} mesh.`, { cause });
  }
  return row;
}

/** Times every call on a small and a large mesh. The table has two groups of columns, to halve its length. */
export async function* benchmarkEveryCall(): AsyncGenerator<ResultTable> {
  const timingCases = listTimingCases();
  await using provider = await TestProvider.start();
  const env = { ARDA_IDENTITY_FILE: provider.writeIdentityFile(BENCHMARK_ISSUERS) };
  await using small = await BenchMesh.startInOneProcess(env);
  await using large = await BenchMesh.startInOneProcess(env);
  const fixtures = [await createFixture(small, SMALL, provider), await createFixture(large, LARGE, provider)];
  const rows: string[][] = [];
  for (const timingCase of timingCases) rows.push(await measureRow(timingCase, fixtures));

  const [left, right] = [rows.splice(0, Math.ceil(rows.length / 2)), rows];
  yield {
    headings: ['Call', 'Small', 'Large', 'Call', 'Small', 'Large'],
    alignments: ['---', '---:', '---:', '---', '---:', '---:'],
    rows: left.map((row, index) => [...row, ...(right[index] ?? ['', '', ''])]),
  };
}
