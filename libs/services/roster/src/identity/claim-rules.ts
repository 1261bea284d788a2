import { ArdaError, OWNER_NAME, SHARED_OWNER, quote } from '@arda/domain';

/** The verified claims of an identity. */
export type Claims = Readonly<Record<string, unknown>> & { readonly sub: string };

export type ScopeName = 'host' | 'read' | 'send' | 'manage' | 'admin';

export interface ClaimRule {
  /** Each claim must have a value that matches one of its patterns. In a pattern, `*` matches any text. */
  readonly claims: readonly (readonly [name: string, patterns: readonly string[]])[];
  /** A template, in which `{NAME}` is the value of the claim NAME. So is each of `groups`. */
  readonly owner: string;
  readonly groups?: readonly string[];
  readonly scopes: readonly ScopeName[];
  /** With the scope manage: the group whose owners it covers, in place of `owner`. */
  readonly managedGroup?: string;
}

/** What the first matching rule gives an identity. */
export interface RuleMatch extends Pick<ClaimRule, 'scopes' | 'managedGroup'> {
  readonly owner: string;
  /** The unaltered values of the claims from which `owner` was derived. Empty if the rule names the owner. */
  readonly ownerValues: readonly string[];
  /** Whether `owner` is the identity's verified e-mail address. */
  readonly isEmailOwner: boolean;
  /** Undefined if the owner's groups stay as they are. */
  readonly groups: readonly string[] | undefined;
}

const PLACEHOLDER = /\{([^{}]+)\}/g;

export function createIdentityRefusedError(message: string): ArdaError {
  return new ArdaError('IDENTITY_REFUSED', message);
}

export function listTemplateClaims(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, name = '']) => name);
}

/** Replaces each `{NAME}` in `template`. Only ASCII letters are lower-cased, so no other letter becomes one. */
export function expandTemplate(template: string, getValue: (claim: string) => string): string {
  return template.replace(PLACEHOLDER, (_, name: string) =>
    getValue(name).replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
  );
}

/** Returns the scalar values of the claim at `path`. A dot is part of a key, or separates nested keys. */
function listClaimValues(claims: unknown, path: string): string[] {
  if (typeof claims !== 'object' || claims === null) return [];
  return Object.entries(claims).flatMap(([key, value]: [string, unknown]) => {
    if (path.startsWith(`${key}.`)) return listClaimValues(value, path.slice(key.length + 1));
    return key === path
      ? [value]
          .flat()
          .filter((item) => typeof item !== 'object' && item !== undefined)
          .map(String)
      : [];
  });
}

/** Returns whether all of `value` matches `pattern`. Unlike a regular expression, this never backtracks. */
export function matchesPattern(value: string, pattern: string): boolean {
  const [prefix = '', ...parts] = pattern.split('*');
  const suffix = parts.pop();
  if (suffix === undefined) return value === prefix;
  let offset = prefix.length;
  for (const part of parts) {
    const index = value.indexOf(part, offset);
    if (index === -1) return false;
    offset = index + part.length;
  }
  return value.startsWith(prefix) && value.slice(offset).endsWith(suffix);
}

function matchesRule(claims: Claims, rule: ClaimRule): boolean {
  return rule.claims.every(([name, patterns]) =>
    listClaimValues(claims, name).some((value) => patterns.some((pattern) => matchesPattern(value, pattern))),
  );
}

function checkEmailVerified(claims: Claims, { claims: conditions, owner, groups = [] }: ClaimRule): void {
  const usedClaims = [...conditions.map(([name]) => name), ...[owner, ...groups].flatMap(listTemplateClaims)];
  // Amazon Cognito sends the boolean as a string.
  if (!usedClaims.includes('email') || claims.email_verified === true || claims.email_verified === 'true')
    return;
  throw createIdentityRefusedError(
    `The issuer has not verified the e-mail address ${quote(listClaimValues(claims, 'email').join())}: the claim "email_verified" is not true.`,
  );
}

function getOwnerValue(claims: Claims, name: string): string {
  const [value, ...otherValues] = listClaimValues(claims, name);
  if (value && otherValues.length === 0) return value;
  throw createIdentityRefusedError(
    `The owner comes from the claim ${quote(name)}, which must have one value.`,
  );
}

/** Returns the groups that `templates` yield. A claim value that is not a valid name yields none. */
function listGroups(claims: Claims, templates: readonly string[]): string[] {
  const groups = templates.flatMap((template) => {
    const [name] = listTemplateClaims(template);
    if (name === undefined) return template;
    return listClaimValues(claims, name).map((value) => expandTemplate(template, () => value));
  });
  return [...new Set(groups.filter((group) => OWNER_NAME.test(group)))].sort();
}

/**
 * Applies the first of `rules` that matches `claims`.
 * @throws ArdaError `IDENTITY_REFUSED` if no rule matches, if the rule uses an unverified e-mail address, or if
 *   the claims yield no valid owner.
 */
export function applyClaimRules(rules: readonly ClaimRule[], claims: Claims): RuleMatch {
  const rule = rules.find((candidate) => matchesRule(claims, candidate));
  if (!rule) {
    throw createIdentityRefusedError(
      `No rule of this mesh matches the claims of the subject ${quote(claims.sub)}. Ask the mesh's admin for access.`,
    );
  }
  checkEmailVerified(claims, rule);
  const ownerValues = listTemplateClaims(rule.owner).map((name) => getOwnerValue(claims, name));
  const isDerived = ownerValues.length > 0;
  const owner = expandTemplate(rule.owner, (name) => getOwnerValue(claims, name));
  if (!OWNER_NAME.test(owner) || (isDerived && owner === SHARED_OWNER)) {
    throw createIdentityRefusedError(
      `The claims yield ${quote(owner)}, which cannot be an owner. Ask the mesh's admin for a rule that names one.`,
    );
  }
  return {
    owner,
    ownerValues,
    isEmailOwner: rule.owner === '{email}',
    groups: rule.groups ? listGroups(claims, rule.groups) : isDerived ? [] : undefined,
    scopes: rule.scopes,
    managedGroup: rule.managedGroup,
  };
}
