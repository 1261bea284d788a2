import { isAbsolute } from 'node:path';
import { quote } from '@arda/domain';
import {
  parseCount,
  parseOptionalAddress,
  parseOptionalText,
  parsePositiveDuration,
  parseSecret,
  defineSetting,
  type SettingValues,
} from '@arda/service-runtime';

function parseInviteCa(text: string): string {
  if (text !== 'pinned' && text !== 'public' && !isAbsolute(text))
    throw new Error(
      `The value must be "pinned", "public" or the absolute path of a CA file; got ${quote(text)}.`,
    );
  return text;
}

export const ROSTER_SETTINGS = {
  adminToken: defineSetting(
    'ARDA_ADMIN_TOKEN',
    '',
    (text) => (text ? parseSecret(text) : undefined),
    'The secret of the token named `admin`. Change it here to replace it.',
  ),
  advertise: defineSetting(
    'ARDA_ADVERTISE',
    '',
    parseOptionalAddress,
    'The address that invites carry, if not the one listened on.',
  ),
  inviteCa: defineSetting(
    'ARDA_INVITE_CA',
    'pinned',
    parseInviteCa,
    '`public` if that address has a certificate that systems already trust, so invites pin no CA. A path if it has a CA of its own, which they then pin.',
  ),
  identityFile: defineSetting(
    'ARDA_IDENTITY_FILE',
    '',
    parseOptionalText,
    'The issuers and claim rules of [single sign-on and workload identity](identity.md). It is read at the start.',
  ),
  policyFile: defineSetting(
    'ARDA_POLICY_FILE',
    '',
    parseOptionalText,
    'A [policy](policy.md) file, which roster applies when it starts. While it is set, `ardactl policy apply` is refused.',
  ),
  agentsPerHost: defineSetting(
    'ARDA_AGENTS_PER_HOST',
    '2000',
    parseCount,
    'The most agents in one snapshot.',
  ),
  shortLivedGraceMs: defineSetting(
    'ARDA_SHORT_LIVED_GRACE',
    '5m',
    parsePositiveDuration,
    'How long a host from a reusable invite may be offline before it is revoked.',
  ),
};

export type RosterConfig = SettingValues<typeof ROSTER_SETTINGS>;
