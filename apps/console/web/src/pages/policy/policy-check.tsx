import { useState, type ReactNode } from 'react';
import { formatPolicyCheck, type roster } from '@arda/proto';
import { useMesh } from '../../api/use-mesh';
import { getFormFields } from '../../ui/actions';
import { TextField } from '../../ui/fields';
import { ErrorAlert } from '../../ui/placeholders';
import { PolicyAction } from './policy-action';

/** A form that shows the policy's action for a sender and a receiver. The result follows changes of the policy. */
export function PolicyCheck(): ReactNode {
  const [request, setRequest] = useState<roster.CheckPolicyRequest>();
  const { data, error } = useMesh('checkPolicy', request ?? {}, { enabled: request !== undefined });
  return (
    <form
      className="card policy-check"
      aria-label="Check the policy"
      onChange={() => setRequest(undefined)}
      onSubmit={(event) => {
        event.preventDefault();
        const { from = '', to = '' } = getFormFields(event.currentTarget);
        setRequest({ from: from.trim(), to: to.trim() });
      }}
    >
      <TextField label="From" name="from" placeholder="contractors" required />
      <TextField label="To" name="to" placeholder="production" required />
      <button className="button">Check</button>
      <output>
        {request && data && (
          <>
            <PolicyAction action={data.action} /> <span>{formatPolicyCheck(request, data)}</span>
          </>
        )}
      </output>
      <ErrorAlert error={error} />
    </form>
  );
}
