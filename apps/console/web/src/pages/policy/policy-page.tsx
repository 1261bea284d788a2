import { Scale } from 'lucide-react';
import type { ReactNode } from 'react';
import { SECOND } from '@arda/domain';
import type { roster } from '@arda/proto';
import { useCanCall } from '../../api/session';
import { useLocalList } from '../../api/use-local-list';
import { useMesh } from '../../api/use-mesh';
import { SafeLine } from '../../ui/agent-text';
import { DataTable, defineColumn } from '../../ui/data-table';
import { Page } from '../../ui/page';
import { EmptyState } from '../../ui/placeholders';
import { RelativeTime } from '../../ui/relative-time';
import { EditPolicy } from './edit-policy';
import { PolicyAction } from './policy-action';
import { PolicyCheck } from './policy-check';

const RULE_COLUMNS = [
  defineColumn<roster.PolicyRule>('Rule', ({ number }) => number),
  defineColumn<roster.PolicyRule>('From', ({ from }) => <SafeLine text={from} />),
  defineColumn<roster.PolicyRule>('To', ({ to }) => <SafeLine text={to} />),
  defineColumn<roster.PolicyRule>('Action', ({ action }) => <PolicyAction action={action} />),
];

const GROUP_COLUMNS = [
  defineColumn<roster.OwnerGroup>('Group', ({ name }) => <SafeLine text={`group/${name}`} />),
  defineColumn<roster.OwnerGroup>('Owners', ({ owners }) => owners.join(', ')),
];

function PolicySource({ policy }: { policy: roster.Policy }): ReactNode {
  if (policy.appliedAt === undefined) return null;
  return (
    <p className="hint">
      Revision <span className="mono">{policy.revision}</span>, applied <RelativeTime at={policy.appliedAt} />{' '}
      {policy.readOnly
        ? "from the mesh's configuration, where it must be changed."
        : `by ${policy.appliedBy}.`}
    </p>
  );
}

export function PolicyPage(): ReactNode {
  const canCall = useCanCall();
  const { data, error } = useMesh('getPolicy', {}, { intervalMs: 5 * SECOND });
  const policy = data?.policy;
  const rules = useLocalList({ data: policy?.rules, error });
  const groups = useLocalList({ data: policy?.groups, error });
  return (
    <Page
      title="Policy"
      summary="Which owners may message which. The first matching rule wins."
      actions={policy && !policy.readOnly && canCall('applyPolicy') && <EditPolicy policy={policy} />}
    >
      <PolicyCheck />
      <DataTable
        name="Rules"
        columns={RULE_COLUMNS}
        list={rules}
        getRowId={({ number }) => String(number)}
        empty={
          <EmptyState icon={Scale} title="No rules">
            An owner's own messages are allowed, and those from other owners await approval. An admin can add
            rules here, or with <code>ardactl policy apply</code>.
          </EmptyState>
        }
      />
      {policy && policy.groups.length > 0 && (
        <DataTable
          name="Groups"
          columns={GROUP_COLUMNS}
          list={groups}
          getRowId={({ name }) => name}
          empty={null}
        />
      )}
      {policy && <PolicySource policy={policy} />}
    </Page>
  );
}
