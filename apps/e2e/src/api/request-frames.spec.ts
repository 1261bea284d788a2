import { gzipSync } from 'node:zlib';
import { connect as connectHttp2 } from 'node:http2';
import { METHOD_ACCESS } from '@arda/auth';
import { LIMITS } from '@arda/domain';
import { redeemInvite } from '@arda/local-mesh';
import { descriptorSetBase64, messaging, roster } from '@arda/proto';
import { ScalarType, createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { Status } from 'nice-grpc-common';
import { startScriptedMesh } from './scripted-mesh';

const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(descriptorSetBase64, 'base64')),
);
const METHODS = [...registry]
  .flatMap((type) => (type.kind === 'service' ? type.methods : []))
  .map((method) => ({ path: `/${method.parent.typeName}/${method.name}`, input: method.input }));
const ANONYMOUS_PATHS = [
  ...['Enroll', 'ListIssuers', 'StartSignIn', 'FinishSignIn', 'ExchangeToken', 'SignOut'].map(
    (name) => `/arda.roster.v1.RosterService/${name}`,
  ),
  '/grpc.health.v1.Health/Check',
  '/grpc.health.v1.Health/Watch',
  '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo',
  '/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo',
];
const SEND = '/arda.messaging.v1.MessagingService/Send';

let mesh, hostToken;
const sessions = new Map();
beforeAll(async () => {
  mesh = await startScriptedMesh();
  const { invite } = await mesh.admin.roster.createInvite({ host: 'raw-frames' });
  hostToken = (await redeemInvite(invite)).token;
  for (const [name, service] of Object.entries({ ...mesh.services, blob: mesh.services.blob }))
    sessions.set(name, connectHttp2(`http://${await service.address}`));
});
afterAll(async () => {
  for (const session of sessions.values()) session.destroy();
  await mesh?.[Symbol.asyncDispose]();
});

function getPermittedToken(path) {
  const access = METHOD_ACCESS.get(path);
  if (access === 'public') return undefined;
  if (access.includes(roster.Scope.ADMIN)) return mesh.adminToken;
  return access.includes(roster.Scope.HOST) ? hostToken : mesh.serviceToken;
}

/** Sends `frame` as the call's only request and resolves to its status. Without `frame`, sends only headers. */
function callRaw(path, { frame, token, compress = false }) {
  const stream = (sessions.get(path.split('.')[1]) ?? sessions.get('roster')).request({
    ':method': 'POST',
    ':path': path,
    'content-type': 'application/grpc',
    ...(token && { authorization: `Bearer ${token}` }),
    ...(compress && { 'grpc-encoding': 'gzip' }),
  });
  if (frame) {
    const payload = compress ? gzipSync(frame) : frame;
    const prefix = Buffer.alloc(5, Number(compress));
    prefix.writeUInt32BE(payload.length, 1);
    stream.end(Buffer.concat([prefix, payload]));
  }
  return new Promise((resolve, reject) => {
    const onHeaders = ({ 'grpc-status': code, 'grpc-message': message, 'arda-reason': reason }) =>
      code && resolve({ status: Status[code], reason, message: decodeURI(message) });
    stream.on('response', onHeaders).on('trailers', onHeaders).on('error', reject).resume();
  }).finally(() => stream.close());
}

const encodeField = (field, bytes) =>
  new BinaryWriter().tag(field.number, WireType.LengthDelimited).bytes(bytes).finish();
const encodeNestedField = (parents, bytes) =>
  parents.reduceRight((inner, field) => encodeField(field, inner), bytes);

/** Returns each field that `message` can hold, with the fields that lead to it. */
function listFields(message, parents = []) {
  return message.fields.flatMap((field) => [
    { field, parents },
    ...(field.message && field.fieldKind !== 'map' ? listFields(field.message, [...parents, field]) : []),
  ]);
}
const REQUEST_FIELDS = METHODS.flatMap(({ path, input }) =>
  listFields(input).map((each) => ({ path, ...each })),
);

it('refuses a missing or unknown token on the headers alone, in every method that needs one', async () => {
  for (const { path } of METHODS.filter(({ path }) => !ANONYMOUS_PATHS.includes(path))) {
    for (const token of [undefined, 'arda_unknown'])
      expect([path, await callRaw(path, { token })]).toMatchObject([path, { reason: 'UNAUTHENTICATED' }]);
  }
});

it('refuses a wrong scope on the headers alone', async () => {
  const path = '/arda.delivery.v1.DeliveryService/Inspect';
  expect(await callRaw(path, { token: hostToken })).toMatchObject({ reason: 'WRONG_SCOPE' });
});

it.each(ANONYMOUS_PATHS)(
  'takes only a small frame without a token at %s, compressed or not',
  async (path) => {
    const frame = encodeField({ number: 1 }, Buffer.alloc(LIMITS.anonymousRequestBytes, 'x'));
    for (const compress of [false, true])
      expect(await callRaw(path, { frame, compress })).toMatchObject({ status: 'RESOURCE_EXHAUSTED' });
  },
);

it('limits the entries of every repeated request field, and names it', async () => {
  const repeatedFields = REQUEST_FIELDS.filter(({ field }) => ['list', 'map'].includes(field.fieldKind));
  expect(repeatedFields.length).toBeGreaterThan(20);
  for (const { path, field, parents } of repeatedFields) {
    const token = getPermittedToken(path);
    const count = (token === mesh.serviceToken ? 10 : 1) * LIMITS.requestEntries + 1;
    const entries = field.packed
      ? encodeField(field, Buffer.alloc(count))
      : Buffer.alloc(count * encodeField(field, Buffer.alloc(0)).length, encodeField(field, Buffer.alloc(0)));

    expect([path, await callRaw(path, { frame: encodeNestedField(parents, entries), token })]).toMatchObject([
      path,
      { reason: 'LIMIT_EXCEEDED', message: expect.stringContaining(`\`${field.name}\``) },
    ]);
  }
});

it('limits how often a singular field is repeated', async () => {
  const frame = Buffer.alloc(LIMITS.frameBytes, encodeField({ number: 1 }, Buffer.alloc(0)));
  expect(await callRaw(`${SEND}Message`, { frame, token: mesh.adminToken })).toMatchObject({
    reason: 'LIMIT_EXCEEDED',
  });
});

it('refuses invalid UTF-8 in every string field of every request, and names the field', async () => {
  const stringFields = REQUEST_FIELDS.filter(({ field }) => field.scalar === ScalarType.STRING);
  expect(stringFields.length).toBeGreaterThan(100);
  for (const { path, field, parents } of stringFields) {
    const frame = encodeNestedField([...parents, field], Buffer.from([0x61, 0xff]));
    const names = [...parents, field].map(
      ({ name, fieldKind }) => name + (fieldKind === 'list' ? '[0]' : ''),
    );

    expect([path, await callRaw(path, { frame, token: getPermittedToken(path) })]).toEqual([
      path,
      {
        status: 'INVALID_ARGUMENT',
        reason: 'INVALID_ARGUMENT',
        message: `The field \`${names.join('.')}\` is not valid UTF-8.`,
      },
    ]);
  }
});

it('gives the index of the draft whose long body is not UTF-8', async () => {
  const drafts = ['first', 'second', `${'é'.repeat(500)}#`].map((body) => ({ to: '@nobody', body }));
  const frame = Buffer.from(messaging.SendRequest.encode(messaging.SendRequest.create({ drafts })).finish());
  frame[frame.lastIndexOf('#')] = 0xc3;

  expect(await callRaw(SEND, { frame, token: mesh.adminToken })).toMatchObject({
    message: 'The field `drafts[2].body` is not valid UTF-8.',
  });
});

it('answers INVALID_ARGUMENT to a truncated frame', async () => {
  for (const frame of [Buffer.from([0x0a, 0x05, 0x0a]), Buffer.from([0x0a, 0x80])])
    expect(await callRaw(SEND, { frame, token: mesh.adminToken })).toMatchObject({
      status: 'INVALID_ARGUMENT',
    });
});

it('keeps valid text exactly, with a byte order mark and U+FFFD', async () => {
  const [sender, receiver] = await mesh.agents('sender', 'receiver');
  const body = '\ufeff\ufffd é 😀';
  const { id } = await sender.send(receiver.address, body);

  expect((await mesh.admin.messaging.getMessage({ id, withBody: true })).message.body).toBe(body);
});
