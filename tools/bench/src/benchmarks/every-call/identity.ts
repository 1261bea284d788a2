import { generateTokenSecret } from '@arda/domain';
import { connect } from '@arda/sdk';
import { authorizeAtProvider } from '@arda/testing';
import { createUniqueName, type BenchmarkFixture } from './fixture';
import { getErrorReason, measureMedian, type RpcTimings } from './timing';

type IdentityMethod = 'listIssuers' | 'startSignIn' | 'finishSignIn' | 'exchangeToken' | 'signOut';

export const BENCHMARK_ISSUERS = [
  { name: 'people', rules: [{ claims: { groups: 'developers' }, owner: '{email}', scopes: ['send'] }] },
  { name: 'ci', audience: 'ci', rules: [{ claims: { sub: 'job-*' }, owner: 'ci', scopes: ['send'] }] },
];

function createExchangeRequest({ provider }: BenchmarkFixture): { identityToken: string; token: string } {
  const identityToken = provider.signWorkloadToken({ aud: 'ci', sub: createUniqueName('job') });
  return { identityToken, token: generateTokenSecret() };
}

async function isAccepted({ mesh }: BenchmarkFixture, token: string): Promise<boolean> {
  using connection = connect({ address: mesh.address, token });
  return (await getErrorReason(connection.roster.getCaller({}))) === undefined;
}

export const IDENTITY_TIMINGS: Pick<RpcTimings<'roster'>, IdentityMethod> = {
  listIssuers: ({ admin }) =>
    measureMedian({ call: () => admin.roster.listIssuers({}), check: ({ names }) => names[0] === 'people' }),
  startSignIn: ({ admin, provider }) =>
    measureMedian({
      call: () => admin.roster.startSignIn({ redirectUri: provider.redirectUri }),
      check: ({ url }) => url.startsWith(provider.url),
    }),
  finishSignIn: (fixture) =>
    measureMedian({
      async setUp() {
        const account = createUniqueName('person');
        await fixture.provider.setAccount(account);
        return authorizeAtProvider(fixture.admin, fixture.provider, account);
      },
      call: (request) => fixture.admin.roster.finishSignIn(request),
      check: (_, { token }) => isAccepted(fixture, token),
    }),
  exchangeToken: (fixture) =>
    measureMedian({
      setUp: () => createExchangeRequest(fixture),
      call: (request) => fixture.admin.roster.exchangeToken(request),
      check: (_, { token }) => isAccepted(fixture, token),
    }),
  signOut: (fixture) =>
    measureMedian({
      async setUp() {
        const request = createExchangeRequest(fixture);
        await fixture.admin.roster.exchangeToken(request);
        return { token: request.token };
      },
      call: (request) => fixture.admin.roster.signOut(request),
      check: async (_, { token }) => !(await isAccepted(fixture, token)),
    }),
};
