import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { RecordFile, getHomePaths } from '@arda/home';
import * as z from 'zod/mini';

type Variables = Record<string, string>;

const PROXY_VARIABLE_PATTERN = /^(https?|all|no|grpc|no_grpc)_proxy$/i;
const CA_VARIABLE_PATTERN = /^(NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SSL_CERT_DIR)$/;
/** ARDA_ variables that locate the state, identify a caller, or hold a credential that mesh.json overrides. */
const EXCLUDED_VARIABLE_PATTERN =
  /^ARDA_(HOME|INVITE|ADDRESS|HARNESS|ACCEPT_PEER_WORK|OPENCODE_.*|.*(TOKEN|TOKEN_FILE|SECRET|REDIS_URL))$/;

function isSetting(name: string): boolean {
  if (name.startsWith('ARDA_')) return !EXCLUDED_VARIABLE_PATTERN.test(name);
  return PROXY_VARIABLE_PATTERN.test(name) || CA_VARIABLE_PATTERN.test(name);
}

/** Returns `value`, as an absolute path if the variable `name` holds a relative one. */
function resolvePathValue(name: string, value: string): string {
  const isPath =
    name === 'NODE_EXTRA_CA_CERTS' ||
    name.endsWith('_FILE') ||
    (name === 'ARDA_REDIS_SERVER' && value.includes('/'));
  return isPath ? resolve(value) : value;
}

function selectSettings(env: NodeJS.ProcessEnv): Variables {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value && isSetting(name) ? [[name, resolvePathValue(name, value)]] : [],
    ),
  );
}

/** Returns the file of the saved variables. Its mode is 0600, because a proxy URL may contain a password. */
export function getSavedEnvironmentFile(env: NodeJS.ProcessEnv): RecordFile<{ variables: Variables }> {
  return new RecordFile(
    join(getHomePaths(env).stateDirectory, 'environment.json'),
    z.object({ variables: z.record(z.string(), z.string()) }),
    'Delete it, and run `ardactl up` or `ardactl daemon restart` with your proxy and ARDA_ variables set.',
  );
}

export function readSavedVariables(env: NodeJS.ProcessEnv): Variables {
  return getSavedEnvironmentFile(env).read()?.variables ?? {};
}

/**
 * Adds to `env` each saved variable that `env` sets in neither spelling, and deletes empty settings from `env`.
 * @returns The names of the added variables.
 */
export function applySavedEnvironment(env: NodeJS.ProcessEnv): string[] {
  const explicitNames = Object.keys(env).filter(isSetting);
  const overriddenNames = new Set(explicitNames.map((name) => name.toUpperCase()));
  const addedEntries = Object.entries(readSavedVariables(env)).filter(
    ([name]) => !overriddenNames.has(name.toUpperCase()),
  );
  for (const name of explicitNames) if (!env[name]) Reflect.deleteProperty(env, name);
  Object.assign(env, selectSettings(env), Object.fromEntries(addedEntries));
  return addedEntries.map(([name]) => name);
}

/** Replaces the saved variables with the settings in `env`, to which `applySavedEnvironment` was applied. */
export function saveEnvironment(env: NodeJS.ProcessEnv): void {
  const variables = selectSettings(env);
  if (!isDeepStrictEqual(variables, readSavedVariables(env)))
    getSavedEnvironmentFile(env).write({ variables });
}
