import { hasReason } from '@arda/domain';
import { setOwnerGroups } from '@arda/policy';
import { roster } from '@arda/proto';
import { Store } from '@arda/redis';
import type { Connection } from '@arda/sdk';
import { waitUntil, type TestMesh } from '@arda/testing';

export interface CreatedToken extends roster.Token {
  readonly secret: string;
  readonly api: Connection;
}

/** Has `creator` create a token, by default with the scope send, and connects with it. */
export async function createToken(
  mesh: TestMesh,
  creator: Connection,
  request: Partial<roster.CreateTokenRequest>,
): Promise<CreatedToken> {
  const { token, secret } = await creator.roster.createToken({ scopes: [roster.Scope.SEND], ...request });
  return { ...roster.Token.create(token), secret, api: mesh.connect(secret) };
}

/** Stores `groups` as those of `owner`, as a sign-in does. The services learn of it shortly afterwards. */
export async function setGroups(mesh: TestMesh, owner: string, groups: readonly string[]): Promise<void> {
  const store = await Store.open(mesh.redis.url, { onError: () => undefined });
  await store.transact((tx) => setOwnerGroups(tx, owner, groups)).finally(() => store.close());
}

/** Resolves once roster and messaging, which cache tokens separately, both refuse the token of `api`. */
export async function expectRevoked(api: Connection): Promise<void> {
  const isRefused = (call: Promise<unknown>): Promise<boolean> =>
    call.then(
      () => false,
      (error: unknown) => hasReason(error, 'UNAUTHENTICATED'),
    );
  await waitUntil(
    async () => (await isRefused(api.roster.getCaller({}))) && isRefused(api.messaging.listTasks({})),
  );
}
