// Checks of the chart's identity values. These need no cluster.
import { parseAllDocuments } from 'yaml';
import { CHART } from './support/chart';
import { helm } from './support/control-plane';

const RULE = { claims: { groups: 'developers' }, owner: '{email}', scopes: ['host'] };
const PEOPLE = { name: 'company', url: 'https://login.test', clientId: 'arda', rules: [RULE] };
const CLUSTER = { name: 'cluster', inCluster: true, audience: 'arda', rules: [RULE] };

async function render(identity) {
  const manifests = await helm(
    'template',
    'arda',
    CHART,
    '--set-json',
    `identity=${JSON.stringify(identity)}`,
  );
  const objects = parseAllDocuments(manifests).map((document) => document.toJS());
  const findObject = (kind, name) =>
    objects.find((each) => each.kind === kind && each.metadata.name === `arda-${name}`);
  return { findObject, getPod: (name) => findObject('Deployment', name).spec.template };
}

it('gives roster alone the issuers, their Secret and egress, and replaces its pods when a rule changes', async () => {
  const issuers = [{ ...PEOPLE, clientSecretFile: 'client-secret' }];
  const { findObject, getPod } = await render({ issuers, secretName: 'sso' });
  const changed = await render({ issuers: [{ ...issuers[0], lifetime: '8h' }], secretName: 'sso' });
  const plain = await render({});

  expect(JSON.parse(findObject('ConfigMap', 'identity').data['identity.json'])).toEqual({ issuers });
  expect(getPod('roster').spec.volumes.find(({ name }) => name === 'identity').projected.sources).toEqual([
    { configMap: { name: 'arda-identity' } },
    { secret: { name: 'sso' } },
  ]);
  expect(findObject('NetworkPolicy', 'roster').spec.egress).toEqual([{}]);
  expect(changed.getPod('roster').metadata).not.toEqual(getPod('roster').metadata);
  expect(plain.findObject('ConfigMap', 'identity')).toBeUndefined();
  for (const name of ['messaging', 'console']) {
    expect(getPod(name)).toEqual(plain.getPod(name));
    expect(findObject('NetworkPolicy', name)).toEqual(plain.findObject('NetworkPolicy', name));
  }
});

it("mounts a ServiceAccount's token only in roster, and only for the cluster's own issuer", async () => {
  const [people, cluster] = [
    await render({ issuers: [PEOPLE] }),
    await render({ issuers: [PEOPLE, CLUSTER] }),
  ];
  const pods = [people.getPod('roster'), cluster.getPod('roster'), cluster.getPod('naming')];

  expect(pods.map(({ spec }) => spec.automountServiceAccountToken)).toEqual([false, true, false]);
});

it.each([
  [{ clientID: 'arda' }, /issuers\W0.*clientID/],
  [{ url: 'login.test' }, /issuers\W0\Wurl/],
  [{ rules: [{ ...RULE, scopes: ['root'] }] }, /rules\W0\Wscopes/],
  [{ rules: [{ ...RULE, claims: {} }] }, /rules\W0\Wclaims/],
  [{ clientSecretFile: 'client-secret' }, /issuers\[0\]\.clientSecretFile .* set identity\.secretName/],
])('refuses an issuer with %j, and names the field', async (fields, expected) => {
  const message = await render({ issuers: [{ ...PEOPLE, ...fields }] }).then(String, String);

  // The first line is the command, which contains the values.
  expect(message.slice(message.indexOf('\n'))).toMatch(expected);
});
