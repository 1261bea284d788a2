import type { ReactNode } from 'react';
import { roster } from '@arda/proto';
import { getEnumLabel } from '../../ui/format';
import { Status, type Tone } from '../../ui/status';

const TONES: Partial<Record<roster.PolicyAction, Tone>> = {
  [roster.PolicyAction.ALLOW]: 'good',
  [roster.PolicyAction.HOLD]: 'warning',
  [roster.PolicyAction.DENY]: 'bad',
};

export function PolicyAction({ action }: { action: roster.PolicyAction }): ReactNode {
  return <Status tone={TONES[action]}>{getEnumLabel(roster.PolicyAction, action)}</Status>;
}
