// Tries every RPC in the protos as every scope, on the caller's own objects and on another owner's.
import { ArdaError } from '@arda/domain';
import { descriptorSetBase64, listEnumNames, roster } from '@arda/proto';
import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { setGroups } from './credentials';
import { BLOB_ROWS } from './scope-matrix/blob';
import { DELIVERY_ROWS } from './scope-matrix/delivery';
import { MatrixFixture, OTHER_OWNER, OWN_OWNER } from './scope-matrix/fixture';
import { MESSAGING_ROWS } from './scope-matrix/messaging';
import { NAMING_ROWS } from './scope-matrix/naming';
import { ROSTER_ROWS } from './scope-matrix/roster';

const ROWS_BY_SERVICE = {
  RosterService: ROSTER_ROWS,
  NamingService: NAMING_ROWS,
  MessagingService: MESSAGING_ROWS,
  DeliveryService: DELIVERY_ROWS,
  BlobService: BLOB_ROWS,
};

const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(descriptorSetBase64, 'base64')),
);
const CASES = [...registry.files]
  .flatMap(({ services }) => services)
  .filter(({ typeName }) => typeName.startsWith('arda.'))
  .flatMap(({ methods }) => methods)
  .flatMap(({ parent, name, localName }) => {
    const title = `${parent.name}.${name}`;
    const rows = ROWS_BY_SERVICE[parent.name]?.[localName];
    if (!rows || 'expected' in rows) return [[title, rows]];
    return Object.entries(rows).map(([variant, row]) => [`${title} (${variant})`, row]);
  });

let fixture: MatrixFixture;
/** By column, the scope whose outcomes apply, and a function that creates a caller. */
const COLUMNS = {
  ...Object.fromEntries(
    listEnumNames(roster.Scope).map((scope) => [scope, [scope, () => fixture.createToken(scope)]]),
  ),
  'manage, of a group': [
    'manage',
    () => fixture.createToken('manage', { owner: 'head', group: 'own-group' }),
  ],
  anonymous: ['anonymous', async () => ({ api: fixture.mesh.connect(), agent: '' })],
  host: ['host', () => fixture.createAgent(OWN_OWNER)],
  service: ['service', async () => fixture.service],
};
const sharedCallers = {};
let otherAgent;

beforeAll(async () => {
  fixture = await MatrixFixture.start();
  await fixture.mesh.services.blob.address;
  await setGroups(fixture.mesh, OWN_OWNER, ['own-group']);
  await setGroups(fixture.mesh, OTHER_OWNER, ['other-group']);
  otherAgent = await fixture.createAgent(OTHER_OWNER);
  for (const [column, [, createCaller]] of Object.entries(COLUMNS))
    sharedCallers[column] = await createCaller();
});
afterAll(() => fixture?.[Symbol.asyncDispose]());

async function getOutcome(row, caller, target) {
  try {
    const result = await row.call(caller, target, fixture);
    return typeof result === 'string' ? result : 'OK';
  } catch (error) {
    if (error instanceof ArdaError) return error.reason;
    throw error;
  }
}

/** Returns the outcomes of `row` for the own object and for another owner's. */
async function getColumnOutcomes(row, column) {
  const [scope, createCaller] = COLUMNS[column];
  const caller = row.needsNewCaller ? await createCaller() : sharedCallers[column];
  const ownParty = scope === 'host' || scope === 'send' ? caller : sharedCallers.host;
  // The own call goes last, because it may revoke the caller.
  const other = await getOutcome(row, caller, fixture.createTarget(OTHER_OWNER, otherAgent));
  return [await getOutcome(row, caller, fixture.createTarget(OWN_OWNER, ownParty)), other];
}

it.each(CASES)('%s gives each scope its expected outcomes', async (title, row) => {
  if (!row) throw new Error(`${title} has no row in apps/e2e/suites/access/scope-matrix. Add one.`);
  const columns = Object.keys(COLUMNS);
  const expected = columns.map((column) => {
    const [scope] = COLUMNS[column];
    const outcomes = row.expected[scope] ?? (scope === 'anonymous' ? 'UNAUTHENTICATED' : 'WRONG_SCOPE');
    return [column, Array.isArray(outcomes) ? outcomes : [outcomes, outcomes]];
  });

  const actual = await Promise.all(
    columns.map(async (column) => [column, await getColumnOutcomes(row, column)]),
  );

  expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(expected));
});
