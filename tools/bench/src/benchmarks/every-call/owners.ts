import { roster } from '@arda/proto';
import { ScriptedHost } from '@arda/testing';
import { runConcurrently } from '../../measure';
import { createUniqueName, type BenchmarkFixture } from './fixture';
import { measureMedian, type RpcTimings } from './timing';

/** Each round of an offboarding creates `3 * entryCount` credentials first. */
const OFFBOARDING_ROUND_COUNT = 1;

/** Creates an owner with `size.entryCount` hosts, tokens and invites, and returns its name. */
async function createOwner({ mesh, admin, size }: BenchmarkFixture): Promise<string> {
  const owner = createUniqueName('owner');
  await runConcurrently(size.entryCount, 32, async (index) => {
    const name = `${owner}-${index}`;
    (await ScriptedHost.enrol(mesh, name, owner))[Symbol.dispose]();
    await admin.roster.createInvite({ host: `${name}-new`, owner });
    await admin.roster.createToken({ name, owner, scopes: [roster.Scope.READ] });
  });
  return owner;
}

export const OWNER_TIMINGS: Pick<RpcTimings<'roster'>, 'listOwners' | 'offboardOwner' | 'reinstateOwner'> = {
  listOwners: ({ admin, size }) =>
    measureMedian({
      call: () => admin.roster.listOwners({}),
      check: ({ owners }) => owners.some(({ hostCount }) => hostCount > size.entryCount),
    }),
  offboardOwner: (fixture) =>
    measureMedian(
      {
        setUp: () => createOwner(fixture),
        call: (owner) => fixture.admin.roster.offboardOwner({ owner }),
        check: ({ hostCount, tokenCount, inviteCount }) =>
          [hostCount, tokenCount, inviteCount].every((count) => count === fixture.size.entryCount),
      },
      OFFBOARDING_ROUND_COUNT,
    ),
  reinstateOwner: ({ admin }) =>
    measureMedian({
      setUp: () => admin.roster.offboardOwner({ owner: 'reinstated' }),
      call: () => admin.roster.reinstateOwner({ owner: 'reinstated' }),
      check: ({ wasOffboarded }) => wasOffboarded,
    }),
};
