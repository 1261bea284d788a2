import { Pencil } from 'lucide-react';
import type { ReactNode } from 'react';
import { ArdaError, hasReason } from '@arda/domain';
import type { roster } from '@arda/proto';
import { mutateMesh } from '../../api/mutate-mesh';
import { ActionDialog } from '../../ui/actions';
import { formatCountWithNoun } from '../../ui/format';

const TEMPLATE = `rules:
  # - { from: contractors, to: production, action: deny }
  # - { from: group/payments, to: group/payments, action: allow }
`;

async function applyPolicy(text: string, expectedRevision: string): Promise<roster.ApplyPolicyResponse> {
  try {
    return await mutateMesh('applyPolicy', { text, expectedRevision });
  } catch (error) {
    // `ActionDialog` closes on TOO_LATE, which would discard the edited text.
    if (!hasReason(error, 'TOO_LATE')) throw error;
    throw new ArdaError('INVALID_ARGUMENT', `${error.message} Copy your text, and reload the page.`);
  }
}

export function EditPolicy({ policy }: { policy: roster.Policy }): ReactNode {
  return (
    <ActionDialog
      trigger={
        <button className="button primary">
          <Pencil aria-hidden /> Edit the policy
        </button>
      }
      title="Edit the policy"
      description="It also applies to messages that already wait: a deny rule ends them, and an allow rule releases them."
      submitLabel="Apply"
      action={({ text = '' }) => applyPolicy(text, policy.revision)}
      success={({ ruleCount }) => `The policy is applied, with ${formatCountWithNoun(ruleCount, 'rule')}.`}
    >
      <textarea
        className="mono policy-editor"
        aria-label="Policy file"
        name="text"
        rows={16}
        wrap="off"
        spellCheck={false}
        autoCapitalize="none"
        defaultValue={policy.text || TEMPLATE}
      />
    </ActionDialog>
  );
}
