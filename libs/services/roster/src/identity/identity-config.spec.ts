import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DAY, HOUR, MINUTE } from '@arda/domain';
import { readIdentityConfig } from './identity-config';

const RULE = { claims: { groups: 'developers' }, owner: '{email}', scopes: ['host'] };
const PEOPLE = { name: 'company', url: 'https://login.test', clientId: 'arda', rules: [RULE] };
const WORKLOADS = { name: 'ci', url: 'https://ci.test', audience: 'arda', rules: [RULE] };
const directory = mkdtempSync(join(tmpdir(), 'arda-identity-'));
afterAll(() => rmSync(directory, { recursive: true }));

function readText(text) {
  writeFileSync(join(directory, 'identity.yaml'), text);
  return readIdentityConfig(join(directory, 'identity.yaml'), {});
}
const readIssuers = (...issuers) => readText(JSON.stringify({ issuers }));
const withRule = (fields, issuer = PEOPLE) => ({ ...issuer, rules: [RULE, { ...RULE, ...fields }] });

it('gives people a day and workloads an hour, and finds files beside the identity file', () => {
  writeFileSync(join(directory, 'secret'), 'x');

  expect(readIssuers({ ...PEOPLE, clientSecretFile: 'secret' }, WORKLOADS)).toMatchObject([
    { lifetimeMs: DAY, checkIntervalMs: 10 * MINUTE, clientSecretFile: join(directory, 'secret') },
    { lifetimeMs: HOUR },
  ]);
});

it.each([
  ['issuers[0]: Unrecognized key: "clientID"', { ...PEOPLE, clientID: 'arda' }],
  ['issuers[0]: Set either clientId', { ...PEOPLE, audience: 'arda' }],
  ['issuers[0].name: ', { ...PEOPLE, name: 'Company' }],
  ['issuers[0].url: ', { ...PEOPLE, url: 'http://login.test' }],
  ['issuers[0].url: ', { ...PEOPLE, url: undefined }],
  ['issuers[0].jwksUrl: ', { ...WORKLOADS, jwksUrl: 'keys' }],
  ['issuers[0].lifetime: "1 fortnight" is not a duration', { ...PEOPLE, lifetime: '1 fortnight' }],
  ['issuers[0].checkInterval: ', { ...PEOPLE, checkInterval: '1d' }],
  ['issuers[0].clientSecretFile: ENOENT', { ...PEOPLE, clientSecretFile: 'missing' }],
  ['issuers[0].clientSecretFile: The field needs clientId', { ...WORKLOADS, clientSecretFile: 'secret' }],
  ['issuers[0].caFile: ', { ...PEOPLE, caFile: 'identity.yaml' }],
  ['issuers[0].requestScopes: ', { ...PEOPLE, requestScopes: ['email'] }],
  ['issuers[0].inCluster: Roster does not run in a pod', { ...WORKLOADS, url: undefined, inCluster: true }],
  ['issuers[0].rules[1].scopes[0]: ', withRule({ scopes: ['service'] })],
  ['issuers[0].rules[1].claims: ', withRule({ claims: {} })],
  ['issuers[0].rules[1].claims.groups: ', withRule({ claims: { groups: null } })],
  ['issuers[0].rules[1].claims: A rule for workloads', withRule({ claims: { sub: '*' } }, WORKLOADS)],
  ['issuers[0].rules[1].owner: ', withRule({ owner: '{email' })],
  ['issuers[0].rules[1].groups[0]: ', withRule({ owner: 'team', groups: ['{groups}'] })],
])('refuses a mistake with "%s"', (expected, issuer) => {
  expect(() => readIssuers(issuer)).toThrow(expected);
});

it('refuses two issuers with one name, and gives the line of a syntax error', () => {
  expect(() => readIssuers(PEOPLE, { ...WORKLOADS, name: 'company' })).toThrow('issuers[1].name: ');
  expect(() => readText('issuers:\n  - name: a\n   url: b\n')).toThrow('line 3');
});
