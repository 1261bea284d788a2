import { naming, roster } from '@arda/proto';
import { connect, type Connection } from '@arda/sdk';
import { TestService, waitUntil } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

const { ONLINE, OFFLINE, LEFT, REVOKED } = naming.Presence;

let mesh: ScriptedMesh;
let replica: TestService;
/** A connection to a naming replica that handles none of the writes. */
let other: Connection;
beforeAll(async () => {
  mesh = await startScriptedMesh({ redis: { kind: 'local' } });
  replica = new TestService('naming', mesh.services.naming.env);
  other = connect({ address: await replica.address, token: mesh.serviceToken });
});
afterAll(async () => {
  other.close();
  await replica[Symbol.asyncDispose]();
  await mesh[Symbol.asyncDispose]();
});

async function resolveAddress(address: string) {
  const [resolution] = (await other.naming.resolveBatch({ queries: [{ address }] })).resolutions;
  return resolution?.entry?.party?.handle ?? resolution?.refusal?.reason;
}

const getPresence = async (handle: string) =>
  (await other.naming.resolveBatch({ handles: [handle] })).entries[0]?.presence;

it('knows the holder of a name as soon as another replica has stored it', async () => {
  const host = await mesh.host();
  let [holder, next] = [await host.join('baton'), await host.join('waiting')];
  for (let turn = 0; turn < 20; turn++) {
    expect(await resolveAddress(`baton@${host.name}`)).toBe(holder.handle);
    [holder.reported.name, next.reported.name] = ['waiting', 'baton'];
    [holder, next] = [next, holder];
    await host.report();
  }
});

it('follows an agent that goes offline, comes back, leaves and is revoked', async () => {
  const [agent] = await mesh.agents('wanderer');
  expect(await getPresence(agent.handle)).toBe(ONLINE);
  agent.host.disconnect();
  await waitUntil(async () => expect(await getPresence(agent.handle)).toBe(OFFLINE));
  await agent.host.connect();
  expect(await getPresence(agent.handle)).toBe(ONLINE);
  await agent.leave();
  expect([await getPresence(agent.handle), await resolveAddress(agent.address)]).toEqual([
    LEFT,
    'UNKNOWN_NAME',
  ]);
  await mesh.admin.roster.revokeHost({ host: agent.host.name });
  expect([await getPresence(agent.handle), await resolveAddress(agent.address)]).toEqual([
    REVOKED,
    'UNKNOWN_HOST',
  ]);
});

it('gives a name to the successor of a tool that is not retired yet, after a restart too', async () => {
  const { naming: book } = mesh.connect(mesh.serviceToken);
  const register = (hostId: string) =>
    book.registerHost({ hostId, name: 'ci', owner: 'default', tool: true });
  await register('earlier');
  await resolveAddress('ci@api');
  const { toolHandle } = await register('later');
  await book.openLease({ hostId: 'earlier' });
  expect(await resolveAddress('ci@api')).toBe(toolHandle);
  await mesh.services.naming.restart();
  await waitUntil(async () =>
    expect((await mesh.admin.naming.resolve({ address: 'ci@api' })).entry?.party?.handle).toBe(toolHandle),
  );
});

it('forgets what Redis has lost, even when as many other changes have followed', async () => {
  const create = (name: string) => mesh.admin.roster.createToken({ name, scopes: [roster.Scope.SEND] });
  await mesh.redis.save();
  await create('lost');
  expect(await resolveAddress('lost@api')).toMatch(/^[0-9a-f]{8}$/);
  await mesh.redis.restart();
  await waitUntil(() => create('kept'));
  await waitUntil(async () => expect(await resolveAddress('kept@api')).toMatch(/^[0-9a-f]{8}$/));
  expect(await resolveAddress('lost@api')).toBe('UNKNOWN_NAME');
});
