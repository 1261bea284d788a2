import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { ArdaError, DAY, HOUR, MINUTE, getErrorMessage, parseOwner, quote } from '@arda/domain';
import { checkGroupName } from '@arda/policy';
import { isLoopback } from '@arda/sdk';
import { parsePositiveDuration } from '@arda/service-runtime';
import { parse } from 'yaml';
import { en } from 'zod/locales';
import * as z from 'zod/mini';
import { expandTemplate, listTemplateClaims, type ClaimRule } from './claim-rules';

/** A validated entry of `issuers`, with absolute paths. `clientId` is set for people, and not for workloads. */
export interface IssuerConfig {
  readonly name: string;
  readonly url: string;
  readonly clientId?: string;
  /** The required "aud" claim. */
  readonly audience: string;
  readonly clientSecretFile?: string;
  readonly requestScopes: readonly string[];
  readonly requestParameters: Readonly<Record<string, string>>;
  readonly jwksUrl?: string;
  readonly caFile?: string;
  /** The file of the token that authenticates requests to `jwksUrl`. */
  readonly bearerTokenFile?: string;
  readonly lifetimeMs: number;
  readonly checkIntervalMs: number;
  readonly rules: readonly ClaimRule[];
}

const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';
const DEFAULT_REQUEST_SCOPES = ['openid', 'email', 'profile', 'offline_access'];
const PEOPLE_FIELDS = ['clientSecretFile', 'requestScopes', 'requestParameters'] as const;

/** Returns whether `url` uses TLS, or is an http:// URL of this machine. */
export function isSecureUrl({ protocol, hostname }: URL): boolean {
  return protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname.replace(/^\[|\]$/g, '')));
}

const text = z.string().check(z.minLength(1));
const pattern = z.union([text, z.number(), z.boolean()]);

const ruleSchema = z.strictObject({
  claims: z.record(
    text,
    z.union([pattern, z.array(pattern).check(z.minLength(1))], 'Expected a pattern or a list of patterns'),
  ),
  owner: text,
  groups: z.optional(z.array(text)),
  scopes: z.array(z.enum(['host', 'read', 'send', 'manage', 'admin'])).check(z.minLength(1)),
  managedGroup: z.optional(text),
});

const issuerSchema = z.strictObject({
  name: z.string().check(z.regex(/^[a-z][a-z0-9-]{0,19}$/)),
  url: z.optional(text),
  clientId: z.optional(text),
  clientSecretFile: z.optional(text),
  requestScopes: z.optional(z.array(text)),
  requestParameters: z.optional(z.record(text, z.string())),
  audience: z.optional(text),
  inCluster: z.optional(z.boolean()),
  jwksUrl: z.optional(text),
  caFile: z.optional(text),
  lifetime: z.optional(text),
  checkInterval: z.optional(text),
  rules: z.array(ruleSchema).check(z.minLength(1)),
});

const fileSchema = z.strictObject({ issuers: z.array(issuerSchema) });

/** Returns the result of `read`. If it throws, rethrows with `field` at the start of the message. */
function readField<Value>(field: string, read: () => Value): Value {
  try {
    return read();
  } catch (cause) {
    throw new Error(`${field}: ${getErrorMessage(cause)}`, { cause });
  }
}

function checkField(field: string, isValid: boolean, message: string): void {
  if (!isValid) throw new Error(`${field}: ${message}`);
}

function checkUrl(field: string, value: string): void {
  const url = URL.parse(value);
  const isValid = url !== null && isSecureUrl(url) && url.username + url.password + url.hash === '';
  checkField(field, isValid, 'The value must be an https:// URL without credentials or a fragment.');
}

function parseRule(field: string, rule: z.infer<typeof ruleSchema>, isForPeople: boolean): ClaimRule {
  const claims = Object.entries(rule.claims).map(
    ([name, value]) => [name, [value].flat().map(String)] as const,
  );
  checkField(`${field}.claims`, claims.length > 0, 'A rule must test at least one claim.');
  checkField(
    `${field}.claims`,
    isForPeople || claims.some(([, patterns]) => patterns.every((each) => !/^\*+$/.test(each))),
    'A rule for workloads must restrict a claim, because an issuer may serve other organisations too.',
  );
  readField(`${field}.owner`, () => parseOwner(expandTemplate(rule.owner, () => 'x')));
  rule.groups?.forEach((group, index) => {
    readField(`${field}.groups[${index}]`, () => checkGroupName(expandTemplate(group, () => 'x')));
    const claimCount = listTemplateClaims(group).length;
    checkField(`${field}.groups[${index}]`, claimCount <= 1, 'A group may come from only one claim.');
    checkField(
      `${field}.groups[${index}]`,
      claimCount === 0 || listTemplateClaims(rule.owner).length > 0,
      `Groups cannot come from a claim, because several identities share the owner ${quote(rule.owner)}.`,
    );
  });
  const { scopes, managedGroup } = rule;
  checkField(
    `${field}.scopes`,
    !(scopes.includes('manage') && scopes.includes('admin')),
    'The list may have manage or admin, but not both: admin covers the whole mesh.',
  );
  if (managedGroup !== undefined) {
    readField(`${field}.managedGroup`, () => checkGroupName(managedGroup));
    checkField(`${field}.managedGroup`, scopes.includes('manage'), 'The field needs the scope manage.');
  }
  return { ...rule, claims };
}

/** Returns the issuer of the cluster in which roster's pod runs, and the fields with which the pod reads its keys. */
function getClusterFields(
  field: string,
  { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' }: NodeJS.ProcessEnv,
): Partial<IssuerConfig> {
  checkField(field, host !== '', 'Roster does not run in a pod. Set url and caFile instead.');
  const bearerTokenFile = `${SERVICE_ACCOUNT_DIRECTORY}/token`;
  const [, payload = ''] = readField(field, () => readFileSync(bearerTokenFile, 'utf8')).split('.');
  return {
    url: (JSON.parse(Buffer.from(payload, 'base64url').toString()) as { iss: string }).iss,
    jwksUrl: `https://${host.includes(':') ? `[${host}]` : host}:${port}/openid/v1/jwks`,
    caFile: `${SERVICE_ACCOUNT_DIRECTORY}/ca.crt`,
    bearerTokenFile,
  };
}

function parseIssuer(
  field: string,
  issuer: z.infer<typeof issuerSchema>,
  directory: string,
  env: NodeJS.ProcessEnv,
): IssuerConfig {
  const { name, url = '', clientId, jwksUrl, requestScopes = DEFAULT_REQUEST_SCOPES } = issuer;
  const isForPeople = clientId !== undefined;
  checkField(
    field,
    isForPeople !== (issuer.audience !== undefined),
    'Set either clientId, for people, or audience, for workloads.',
  );
  for (const key of PEOPLE_FIELDS)
    checkField(`${field}.${key}`, isForPeople || !(key in issuer), 'The field needs clientId.');
  checkField(`${field}.requestScopes`, requestScopes.includes('openid'), 'The list must include "openid".');
  checkField(
    `${field}.inCluster`,
    !issuer.inCluster || (issuer.url ?? clientId ?? jwksUrl ?? issuer.caFile) === undefined,
    'The field excludes url, clientId, jwksUrl and caFile.',
  );
  if (!issuer.inCluster) checkUrl(`${field}.url`, url);
  if (jwksUrl !== undefined) checkUrl(`${field}.jwksUrl`, jwksUrl);

  const readDuration = (key: 'lifetime' | 'checkInterval'): number | undefined =>
    readField(`${field}.${key}`, () => (issuer[key] ? parsePositiveDuration(issuer[key]) : undefined));
  const lifetimeMs = readDuration('lifetime') ?? (isForPeople ? DAY : HOUR);
  const checkIntervalMs = readDuration('checkInterval') ?? Math.min(10 * MINUTE, lifetimeMs / 2);
  checkField(`${field}.lifetime`, lifetimeMs <= 30 * DAY, 'The duration must be at most 30d.');
  checkField(
    `${field}.checkInterval`,
    checkIntervalMs <= lifetimeMs / 2,
    'The duration must be at most half of lifetime.',
  );

  function resolveFile(
    key: 'clientSecretFile' | 'caFile',
    content: RegExp,
    kind: string,
  ): string | undefined {
    if (issuer[key] === undefined) return undefined;
    const path = resolve(directory, issuer[key]);
    const fileText = readField(`${field}.${key}`, () => readFileSync(path, 'utf8'));
    checkField(`${field}.${key}`, content.test(fileText), `${path} contains no ${kind}.`);
    return path;
  }
  return {
    name,
    url,
    clientId,
    audience: clientId ?? issuer.audience ?? '',
    clientSecretFile: resolveFile('clientSecretFile', /\S/, 'secret'),
    requestScopes,
    requestParameters: issuer.requestParameters ?? {},
    jwksUrl,
    caFile: resolveFile('caFile', /-----BEGIN CERTIFICATE-----/, 'PEM certificate'),
    lifetimeMs,
    checkIntervalMs,
    rules: issuer.rules.map((rule, index) => parseRule(`${field}.rules[${index}]`, rule, isForPeople)),
    ...(issuer.inCluster && getClusterFields(`${field}.inCluster`, env)),
  };
}

function parseIdentityFile(path: string, env: NodeJS.ProcessEnv): IssuerConfig[] {
  const { data, error } = fileSchema.safeParse(parse(readFileSync(path, 'utf8')), {
    error: en().localeError,
  });
  if (error) {
    const messages = error.issues.map(
      (issue) => `${z.core.toDotPath(issue.path) || 'the file'}: ${issue.message}.`,
    );
    throw new Error(messages.join(' '));
  }
  const issuers = data.issuers.map((issuer, index) =>
    parseIssuer(`issuers[${index}]`, issuer, dirname(path), env),
  );
  issuers.forEach(({ name, url, audience }, index) => {
    const earlier = issuers.slice(0, index);
    checkField(
      `issuers[${index}].name`,
      earlier.every((other) => other.name !== name),
      `Another issuer is named ${quote(name)}.`,
    );
    checkField(
      `issuers[${index}].url`,
      earlier.every((other) => other.url !== url || other.audience !== audience),
      'Another issuer has the same url and the same clientId or audience.',
    );
  });
  return issuers;
}

/**
 * Reads the issuers and their rules from the YAML or JSON file at `path`. No issuer is contacted.
 * @throws ArdaError `BAD_CONFIG`, which names the invalid field.
 */
export function readIdentityConfig(path: string, env: NodeJS.ProcessEnv): IssuerConfig[] {
  try {
    return parseIdentityFile(path, env);
  } catch (error) {
    throw new ArdaError('BAD_CONFIG', `The identity file ${path} is invalid. ${getErrorMessage(error)}`);
  }
}
