import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { createConnection } from 'node:net';
import { METHOD_ACCESS } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import { blob, delivery, descriptorSetBase64, messaging, naming, roster } from '@arda/proto';
import {
  ScriptedHost,
  SocketAgent,
  waitUntil,
  startTestMesh,
  type TestHost,
  type TestMesh,
} from '@arda/testing';
import { VERB_NAMES, getVerb } from '@arda/verbs';
import {
  ScalarType,
  createFileRegistry,
  fromBinary,
  type DescField,
  type DescMessage,
} from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import fc from 'fast-check';

const SERVICES = {
  roster: roster.RosterServiceDefinition,
  naming: naming.NamingServiceDefinition,
  messaging: messaging.MessagingServiceDefinition,
  delivery: delivery.DeliveryServiceDefinition,
  blob: blob.BlobServiceDefinition,
};
const CALLS_PER_METHOD = 12;

let mesh: TestMesh, host: TestHost, receiver: SocketAgent, sender: SocketAgent, waiting: string;
beforeAll(async () => {
  mesh = await startTestMesh();
  host = await mesh.addHost('titan');
  [receiver, sender] = await Promise.all([
    SocketAgent.join(host, 'receiver'),
    SocketAgent.join(host, 'sender'),
  ]);
});
afterAll(() => mesh[Symbol.asyncDispose]());

// Each test checks that no service crashed or logged a failure, and that queued messages are intact.
beforeEach(async () => {
  waiting = expect.getState().currentTestName!;
  await sender.send(receiver, waiting, { wait: '0' });
});
afterEach(async () => {
  expect(
    mesh
      .getLogs()
      .split('\n')
      .filter((line) => /"level":"error"/.test(line)),
  ).toEqual([]);
  await waitUntil(async () => expect((await receiver.pullBodies()).at(-1)).toBe(waiting));
});

const edgeCaseText = (...valid: string[]) =>
  fc.oneof(
    fc.constantFrom(...valid),
    fc.constantFrom(
      '',
      ' ',
      '\0',
      '-1',
      '0-0',
      '9'.repeat(20),
      '__proto__',
      '{a}*',
      'a b',
      '\x1b[2J',
      'x'.repeat(5000),
    ),
    fc.string({ unit: 'binary', maxLength: 8 }),
  );

const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(descriptorSetBase64, 'base64')),
);

/** Returns an arbitrary for one value of `field`, or for one item if it is repeated. */
function createValueArbitrary(field: DescField, text: fc.Arbitrary<string>): fc.Arbitrary<unknown> {
  if (field.enum) return fc.nat(9);
  if (field.message?.typeName === 'google.protobuf.Timestamp') return fc.date({ noInvalidDate: true });
  if (field.message) return createArbitrary(field.message, text);
  if (field.scalar === ScalarType.STRING) return text;
  if (field.scalar === ScalarType.BYTES) return text.map((value) => Buffer.from(value));
  if (field.scalar === ScalarType.BOOL) return fc.boolean();
  return fc.constantFrom(0, 0, 1, 2, 3, 99, 2 ** 31 - 1);
}

/** Returns an arbitrary for the fields of the message type `type`. */
function createArbitrary(type: DescMessage, text: fc.Arbitrary<string>): fc.Arbitrary<unknown> {
  const fields = type.fields.map((field) => {
    const value = createValueArbitrary(field, text);
    if (field.fieldKind === 'list') return [field.localName, fc.array(value, { maxLength: 3 })];
    if (field.fieldKind === 'map') return [field.localName, fc.dictionary(text, value, { maxKeys: 3 })];
    const isOptional = field.fieldKind === 'message' || field.proto.proto3Optional;
    return [field.localName, isOptional ? fc.option(value, { nil: undefined }) : value];
  });
  return fc.record(Object.fromEntries(fields));
}

it('gRPC answers any values in any request with a result or a reason of its own', async () => {
  using other = await ScriptedHost.enrol(mesh, 'other');
  const [one, two] = [await other.join('one'), await other.join('two')];
  const task = await one.sendTask(two.address, 'real');
  await other.api.messaging.createRoom({ agent: one.handle, room: 'ops' });
  const text = edgeCaseText('', '', '', one.handle, one.handle, two.address, task.id, 'ops');

  const failures: unknown[] = [];
  for (const [service, { fullName, methods }] of Object.entries(SERVICES)) {
    for (const [key, { name, requestStream, responseStream }] of Object.entries(methods)) {
      const access = METHOD_ACCESS.get(`/${fullName}/${name}`)!;
      if (access.includes(roster.Scope.SERVICE as never)) continue;
      const asHost = access.includes(roster.Scope.HOST as never) && key !== 'revokeHost';
      const { input } = registry.getService(fullName)!.methods.find((method) => method.name === name)!;
      const client = (asHost ? other.api : mesh.admin)[service];
      for (const request of fc.sample(createArbitrary(input, text), {
        seed: 7,
        numRuns: CALLS_PER_METHOD,
      })) {
        const requests = (async function* () {
          yield request;
        })();
        try {
          const reply = client[key](requestStream ? requests : request);
          if (responseStream) for await (const first of reply) if (first) break;
          await reply;
        } catch (error) {
          const isClear = error instanceof ArdaError && error.reason !== 'INTERNAL' && !error.transient;
          if (!isClear) failures.push([name, String(error), JSON.stringify(request).slice(0, 300)]);
        }
      }
    }
  }
  expect(failures).toEqual([]);
});

it('gRPC ends a call whose bytes are no request with a status', async () => {
  const session = connectHttp2(`http://${mesh.address}`);
  const framed = (length: number, bytes: Uint8Array) =>
    Buffer.concat([Buffer.of(0), Buffer.from(length.toString(16).padStart(8, '0'), 'hex'), bytes]);
  const bodies = [
    framed(2 ** 32 - 1, Buffer.alloc(9)),
    framed(3, Buffer.of(0x0a, 0xff, 0xff)),
    ...fc
      .sample(fc.uint8Array({ minLength: 8 }), { seed: 7, numRuns: 10 })
      .map((bytes) => framed(bytes.length, bytes)),
  ];
  for (const { fullName, methods } of Object.values(SERVICES)) {
    for (const body of bodies) {
      const call = session.request({
        ':method': 'POST',
        ':path': `/${fullName}/${Object.values(methods)[0].name}`,
        'content-type': 'application/grpc',
        authorization: `Bearer ${mesh.adminToken}`,
      });
      let status: unknown;
      for (const event of ['response', 'trailers'])
        call.on(event, (headers) => (status = headers['grpc-status']));
      await once(call.end(body).resume(), 'close');
      expect(Number(status)).toBeGreaterThan(0);
    }
  }
  session.close();
});

it("the daemon's verbs answer any input with a result or a reason of their own", async () => {
  const [agent, peer] = await Promise.all([SocketAgent.join(host, 'fuzzer'), SocketAgent.join(host, 'peer')]);
  const { id } = await agent.runVerb('task', { address: peer.address, text: 'real', wait: '0' });
  const text = edgeCaseText(
    peer.address,
    id,
    id.slice(0, 6),
    '#ops',
    'ops',
    '1e9y',
    '999999y',
    '0.0001ms',
    '1s',
  );
  const forms = { flag: fc.constant(false), count: fc.constantFrom(0, 1, 2 ** 32 - 1) };

  const failures: unknown[] = [];
  for (const verb of VERB_NAMES) {
    const params = Object.entries(getVerb(verb).params);
    const fields = params.map(([name, { form }]) => [
      name,
      name === 'wait' ? fc.constant('0') : (forms[form] ?? text),
    ]);
    const requiredKeys = params.flatMap(([name, { required }]) =>
      required || name === 'wait' ? [name] : [],
    );
    const inputs = fc.oneof(
      { arbitrary: fc.record(Object.fromEntries(fields), { requiredKeys }), weight: 5 },
      fc.jsonValue(),
    );
    for (const input of fc.sample(inputs, { seed: 7, numRuns: 25 })) {
      const { error } = await agent.runVerb(verb, input as never);
      if (['INTERNAL', 'UNAVAILABLE'].includes(error?.reason)) failures.push([verb, input, error]);
    }
  }
  expect(failures).toEqual([]);
});

it("the daemon's socket outlives any lines and bytes", async () => {
  const frames = fc.record(
    {
      id: fc.jsonValue(),
      method: fc.oneof(
        fc.constantFrom('hello', 'verb', 'control.register', 'control.overrideHold'),
        fc.jsonValue(),
      ),
      ...{ params: fc.jsonValue(), result: fc.jsonValue(), error: fc.jsonValue() },
    },
    { requiredKeys: [] },
  );
  const lines = fc.oneof(
    frames.map((frame) => Buffer.from(JSON.stringify(frame))),
    fc.uint8Array(),
    fc.constant(Buffer.from('['.repeat(100_000))),
  );
  const socket = createConnection(host.paths.daemonSocket).setEncoding('utf8');
  let answers = '';
  socket.on('data', (chunk) => (answers += chunk));
  socket.write(
    `${JSON.stringify({ id: 1, method: 'hello', params: { protocol: 1, version: '0', pid: -1 } })}\n`,
  );
  for (const line of fc.sample(lines, { seed: 7, numRuns: 300 }))
    socket.write(Buffer.concat([line, Buffer.from('\n')]));
  socket.write('{"id":"last","method":"control.status"}\n');

  await waitUntil(() => expect(answers).toContain('"id":"last","result"'));
  socket.destroy();
});
