import { parsePolicy } from '@arda/policy/parser';
import { parseAllDocuments } from 'yaml';
import { CHART } from './support/chart';
import { helm } from './support/control-plane';

const RULES = [
  { from: '007', to: 'group/on', action: 'deny' },
  { from: '*', to: 'pool/reviewers', action: 'allow' },
];

async function render(policy) {
  const text = await helm('template', 'arda', CHART, '--set-json', `policy=${JSON.stringify(policy)}`);
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const findObject = (kind, name) =>
    objects.find((each) => each.kind === kind && each.metadata.name === name);
  return { findObject, getPod: (name) => findObject('Deployment', `arda-${name}`).spec.template };
}

describe('the policy value', () => {
  it("becomes the file in roster's ARDA_POLICY_FILE", async () => {
    const { findObject, getPod } = await render({ rules: RULES, groups: { on: ['null'] } });
    const { containers, volumes } = getPod('roster').spec;
    const { value: path } = containers[0].env.find(({ name }) => name === 'ARDA_POLICY_FILE');
    const mount = containers[0].volumeMounts.find(({ mountPath }) => path.startsWith(`${mountPath}/`));
    const { configMap } = volumes.find(({ name }) => name === mount.name);
    const { key } = configMap.items.find((item) => `${mount.mountPath}/${item.path}` === path);

    expect(parsePolicy(findObject('ConfigMap', configMap.name).data[key])).toEqual({
      rules: RULES,
      groups: [{ name: 'on', owners: ['null'] }],
    });
  });

  it("replaces only roster's pods when it changes, and is unset by default", async () => {
    const [full, empty, unset] = await Promise.all([{ rules: RULES }, { rules: [] }, {}].map(render));

    expect(empty.getPod('roster').spec).toEqual(full.getPod('roster').spec);
    expect(empty.getPod('roster').metadata).not.toEqual(full.getPod('roster').metadata);
    expect(unset.getPod('messaging')).toEqual(full.getPod('messaging'));
    expect(JSON.stringify(unset.getPod('roster'))).not.toContain('ARDA_POLICY_FILE');
  });

  it.each([{ action: 'block' }, { from: 'Alice' }, { to: undefined }])(
    'refuses a rule with %j',
    async (fields) => {
      await expect(render({ rules: [RULES[0], { ...RULES[1], ...fields }] })).rejects.toThrow(
        '/policy/rules/1',
      );
    },
  );
});
