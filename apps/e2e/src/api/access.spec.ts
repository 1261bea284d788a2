import { METHOD_ACCESS } from '@arda/auth';
import { generateTokenSecret } from '@arda/domain';
import {
  DeliveryStatus,
  MessageType,
  blob,
  delivery,
  messaging,
  naming,
  roster,
  toDuration,
} from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import { createChannel, createClient } from 'nice-grpc';
import { HealthDefinition } from 'nice-grpc-server-health';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

const { HOST, READ, SEND, ADMIN, SERVICE } = roster.Scope;
const DEFINITIONS = {
  roster: roster.RosterServiceDefinition,
  naming: naming.NamingServiceDefinition,
  messaging: messaging.MessagingServiceDefinition,
  delivery: delivery.DeliveryServiceDefinition,
  blob: blob.BlobServiceDefinition,
};
const METHODS = Object.entries(DEFINITIONS).flatMap(([service, { fullName, methods }]) =>
  Object.entries(methods).map(([key, method]) => ({
    service,
    key,
    path: `/${fullName}/${method.name}`,
    ...method,
  })),
);

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh();
});
afterAll(() => mesh[Symbol.asyncDispose]());

/** Calls a method with an empty request, and returns the error's reason if the call fails. */
async function getFailureReason(
  connection: Connection,
  { service, key, requestStream, responseStream }: (typeof METHODS)[0],
) {
  try {
    const reply = (connection as never)[service][key](
      requestStream
        ? (async function* () {
            yield {};
          })()
        : {},
    );
    if (responseStream) for await (const first of reply) return first && 'OK';
    await reply;
    return 'OK';
  } catch (error) {
    return (error as { reason: string }).reason;
  }
}

it('refuses every RPC with no token, an unknown token, and each scope that does not open it', async () => {
  const tokens = new Map([
    [READ, (await mesh.tool('reader', { scopes: [READ] })).token],
    [SEND, (await mesh.tool('sender')).token],
    [ADMIN, mesh.adminToken],
    [SERVICE, mesh.serviceToken],
    [HOST, (await mesh.host()).token],
  ]);
  const [anonymous, unknown] = [mesh.connect(), mesh.connect(generateTokenSecret())];
  const connections = [...tokens].map(([scope, token]) => ({ scope, connection: mesh.connect(token) }));

  // The results of an empty request, in a mesh without an issuer.
  const publicMethodReasons = {
    Enroll: 'INVITE_INVALID',
    ListIssuers: 'OK',
    StartSignIn: 'BAD_CONFIG',
    FinishSignIn: 'BAD_CONFIG',
    ExchangeToken: 'BAD_CONFIG',
    SignOut: 'BAD_CONFIG',
  };

  for (const method of METHODS) {
    const { path } = method;
    const access = METHOD_ACCESS.get(path)!;
    const refusal = access === 'public' ? publicMethodReasons[method.name] : 'UNAUTHENTICATED';
    expect([
      path,
      await getFailureReason(anonymous, method),
      await getFailureReason(unknown, method),
    ]).toEqual([path, refusal, refusal]);
    if (access === 'public') continue;
    const wrong = connections.filter(({ scope }) => !access.includes(scope));
    expect(wrong.length).toBeGreaterThan(0);
    for (const { scope, connection } of wrong)
      expect([path, scope, await getFailureReason(connection, method)]).toEqual([path, scope, 'WRONG_SCOPE']);
  }
  expect(METHODS.filter(({ path }) => METHOD_ACCESS.get(path) === 'public').map(({ name }) => name)).toEqual(
    Object.keys(publicMethodReasons),
  );
});

it('says what a token of the wrong scope tried to do, and how to get one that may', async () => {
  const { mesh: reader } = await mesh.tool('onlooker', { scopes: [READ] });
  await expect(reader.roster.createInvite({ host: 'titan' })).rejects.toThrow(
    "A token with the scope read may not invite a host. Ask the mesh's admin for a token with the scope manage or admin.",
  );
  await expect(reader.messaging.sendMessage({})).rejects.toThrow(
    /may not send a message.*scope send or admin/,
  );
  await expect(reader.messaging.remind({})).rejects.toThrow("Only an enrolled host's daemon");
});

it('serves health by service name, and reflection by both of its names, with no token', async () => {
  const channel = createChannel(await mesh.services.roster.address);
  const health = createClient(HealthDefinition, channel);
  const SERVING = 1;
  for (const service of ['', 'readiness', roster.RosterServiceDefinition.fullName])
    await waitUntil(async () => expect(await health.check({ service })).toEqual({ status: SERVING }));
  await expect(health.check({ service: 'unheard.Of' })).rejects.toThrow('NOT_FOUND');

  const LIST_SERVICES = Buffer.from([0x3a, 0]);
  for (const version of ['v1', 'v1alpha']) {
    const ask = {
      path: `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
      requestStream: false,
      responseStream: false,
      requestSerialize: () => LIST_SERVICES,
      responseDeserialize: String,
    };
    expect(await createClient({ ask }, channel).ask({})).toContain(
      messaging.MessagingServiceDefinition.fullName,
    );
  }
  channel.close();
});

it('answers an empty request to every RPC with a result or a clear refusal', async () => {
  for (const method of METHODS) {
    const access = METHOD_ACCESS.get(method.path)!;
    const token = access.includes(ADMIN as never)
      ? mesh.adminToken
      : access.includes(HOST as never)
        ? (await mesh.host()).token
        : mesh.serviceToken;
    expect([method.path, await getFailureReason(mesh.connect(token), method)]).not.toEqual([
      method.path,
      expect.stringMatching(/INTERNAL|UNAVAILABLE/),
    ]);
  }
});

it.each(['host', 'tool'])(
  "lets no %s send as, answer for, or read or touch the mail of another's agent",
  async (kind) => {
    const [requester, assignee, own] = await mesh.agents('requester', 'assignee', 'own');
    await assignee.pause();
    const { id } = await requester.sendTask(assignee.address, 'private');
    await requester.host.api.messaging.createRoom({ agent: requester.handle, room: `of-${kind}` });
    const api = kind === 'host' ? own.host.api : (await mesh.tool('intruder')).mesh;
    const self = kind === 'host' ? own.handle : '';
    const expectRejected = (call: Promise<unknown>, reason: string) =>
      expect(call).rejects.toMatchObject({ reason });
    const watch = (agent: string) => api.messaging.watchTask({ agent, id })[Symbol.asyncIterator]().next();
    await waitUntil(() => mesh.admin.delivery.getDelivery({ messageId: id }));

    await expectRejected(
      api.messaging.sendMessage({ draft: { agent: requester.handle, to: assignee.address, body: 'forged' } }),
      'NOT_YOUR_AGENT',
    );
    await expectRejected(
      api.messaging.sendMessage({
        draft: { agent: assignee.handle, type: MessageType.RESULT, re: id, body: 'forged' },
      }),
      'NOT_YOUR_AGENT',
    );
    await expectRejected(
      api.messaging.sendMessage({ draft: { agent: self, type: MessageType.RESULT, re: id, body: 'forged' } }),
      'UNKNOWN_TASK',
    );
    await expectRejected(
      api.messaging.joinRoom({ agent: assignee.handle, room: `of-${kind}` }),
      'NOT_YOUR_AGENT',
    );
    for (const agent of [self, requester.handle, assignee.handle]) {
      await expectRejected(api.messaging.getMessage({ agent, id, withBody: true }), 'UNKNOWN_MESSAGE');
      await expectRejected(api.messaging.listThread({ agent, id }), 'UNKNOWN_MESSAGE');
      await expectRejected(api.messaging.cancel({ agent, id }), 'UNKNOWN_MESSAGE');
      await expectRejected(watch(agent), 'UNKNOWN_TASK');
      await expectRejected(api.messaging.readRoom({ agent, room: `of-${kind}` }), 'NOT_A_MEMBER');
      await expectRejected(api.messaging.leaveRoom({ agent, room: `of-${kind}` }), 'NOT_A_MEMBER');
      expect((await api.messaging.listTasks({ agent, partyHandle: assignee.handle })).tasks).toEqual([]);
    }
    for (const method of ['getDelivery', 'release', 'purge', 'requeue'] as const)
      await expectRejected(api.delivery[method]({ messageId: id }), 'UNKNOWN_MESSAGE');
    expect((await api.delivery.listDeliveries({})).deliveries).toEqual([]);
    await expectRejected(api.roster.revokeHost({ host: assignee.host.name }), 'WRONG_SCOPE');

    const theft = {
      open: {},
      readiness: [{ handle: assignee.handle }],
      outcomes: [{ messageId: id, handle: assignee.handle }],
    };
    const responses = [];
    for await (const response of api.delivery.attach(
      (async function* () {
        yield theft;
      })(),
    ))
      responses.push(response);
    expect(responses).toMatchObject([{ pushes: [] }]);
    expect((await requester.getStatus(id)).state?.status).toBe(DeliveryStatus.QUEUED);
  },
);

it('shows a reading token the ledger and tasks, and no body', async () => {
  const [a, b] = await mesh.agents('a', 'b');
  const { id } = await a.sendTask(b.address, 'private');
  const { messaging: reader } = (await mesh.tool('auditor', { scopes: [READ] })).mesh;

  await expect(reader.getMessage({ id, withBody: true })).rejects.toMatchObject({ reason: 'WRONG_SCOPE' });
  const seen = [
    await reader.getMessage({ id }),
    await reader.listThread({ id }),
    await reader.listTasks({ partyHandle: a.handle }),
  ];
  for (const reply of seen) expect(JSON.stringify(reply)).toContain(id);
  expect(JSON.stringify(seen)).not.toContain('private');
});

it('cuts the open streams of a token that is revoked or expires, and frees its address', async () => {
  const [revoked, expiring] = [
    await mesh.tool('revoked'),
    await mesh.tool('expiring', { lifetime: toDuration(1500) }),
  ];
  const cuts = [revoked, expiring].map((tool) =>
    expect(tool.inbox().next()).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' }),
  );
  await mesh.admin.naming.resolve({ address: 'revoked@api' });
  await mesh.admin.roster.revokeToken({ name: 'revoked' });
  await Promise.all(cuts);
  for (const address of ['revoked@api', 'expiring@api']) {
    await waitUntil(() =>
      expect(mesh.admin.naming.resolve({ address })).rejects.toMatchObject({ reason: 'UNKNOWN_NAME' }),
    );
  }
  expect(
    (await mesh.admin.roster.listAuditEvents({ pageSize: 1, actionPrefix: 'token.' })).events,
  ).toMatchObject([{ actor: 'admin', action: 'token.revoke', subject: 'revoked' }]);
});
