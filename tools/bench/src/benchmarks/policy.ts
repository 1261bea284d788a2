import type { Client } from '@arda/sdk';
import { ScriptedHost, waitUntil, type ScriptedAgent } from '@arda/testing';
import {
  BODY,
  collectSamples,
  createArray,
  formatDuration,
  formatRatio,
  getCyclic,
  getMedian,
  measureDuration,
  measureInPairs,
  runConcurrently,
  type BenchmarkResult,
} from '../measure';
import { BenchMesh } from '../meshes';
import { POLICY_OWNER_COUNT, createPolicyText, getOwnerName } from '../policy-table';
import { sendAndAwaitReceipt } from '../traffic';

const BURST_SIZE = 10;
/** The distance from a sender's owner to its receiver's owner, for each kind of pair. */
const OFFSETS = { sameOwner: 0, approved: 1, unapproved: 2 };

interface Owner {
  readonly sender: Client;
  readonly receiver: ScriptedAgent;
}

/** Returns a duration in milliseconds for sends from each owner to the owner `offset` after it. */
type Workload = (owners: readonly Owner[], offset: number) => Promise<number>;

async function createOwners(mesh: BenchMesh): Promise<Owner[]> {
  const owners: Owner[] = [];
  await runConcurrently(POLICY_OWNER_COUNT, 10, async (index) => {
    const owner = getOwnerName(index);
    const host = mesh.addResource(await ScriptedHost.enrol(mesh, `host-${index}`, owner));
    owners[index] = {
      sender: await mesh.createTool(`tool-${index}`, { owner }),
      receiver: await host.join('agent'),
    };
  });
  await runConcurrently(POLICY_OWNER_COUNT, 10, async (index) => {
    const { address } = getCyclic(owners, index + OFFSETS.approved).receiver;
    const { id } = await getCyclic(owners, index).sender.send(address, BODY);
    await waitUntil(() => mesh.admin.delivery.release({ messageId: id, always: true }));
  });
  return owners;
}

const measureLatency: Workload = async (owners, offset) =>
  getMedian(
    await collectSamples(owners.length, (index) =>
      sendAndAwaitReceipt(getCyclic(owners, index).sender, getCyclic(owners, index + offset).receiver),
    ),
  );

const measureBurst: Workload = (owners, offset) =>
  measureDuration(() =>
    Promise.all(
      owners.flatMap(({ sender }, index) => {
        const { receiver } = getCyclic(owners, index + offset);
        let remainingCount = BURST_SIZE;
        const arrival = new Promise<void>((resolve) => {
          receiver.onMessages = ({ length }) => (remainingCount -= length) === 0 && resolve();
        });
        return [arrival, ...createArray(BURST_SIZE, () => sender.send(receiver.address, BODY))];
      }),
    ),
  );

export async function* benchmarkPolicy(): AsyncGenerator<BenchmarkResult> {
  await using mesh = await BenchMesh.startInOneProcess();
  const owners = await createOwners(mesh);
  const createRun = (text: string, workload: Workload, offset: number) => async () => {
    await waitUntil(async () => (await mesh.admin.delivery.getTraffic({})).queued === 0);
    await mesh.admin.roster.applyPolicy({ text });
    return workload(owners, offset);
  };
  const { sameOwner, approved, unapproved } = OFFSETS;
  for (const [description, workload, subjectOffset, baselineOffset] of [
    ['one send within an owner', measureLatency, sameOwner, sameOwner],
    ['one send that a rule allows, against one that is approved', measureLatency, unapproved, approved],
    ['3,000 concurrent sends of that kind', measureBurst, unapproved, approved],
  ] as const) {
    const { subject, baseline, ratio } = await measureInPairs(
      createRun(createPolicyText(), workload, subjectOffset),
      createRun('rules: []', workload, baselineOffset),
    );
    yield {
      description: `300 owners and 1,000 rules, against no policy: ${description}`,
      measured: `${formatDuration(subject)} against ${formatDuration(baseline)}; ${formatRatio(ratio)}`,
      target: '1.1x',
      isTargetMet: ratio <= 1.1,
    };
  }
}
