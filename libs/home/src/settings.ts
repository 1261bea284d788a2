import {
  ArdaError,
  DAY,
  DEFAULT_ATTACHMENT_LIMITS,
  MINUTE,
  SECOND,
  getErrorMessage,
  parseDuration,
  quote,
  toSafeText,
} from '@arda/domain';
import { parse as parseToml } from 'smol-toml';
import type { HomePaths } from './paths';
import { readTextIfPresent } from './text-file';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'];
// Node's timers hold a signed 32-bit number of milliseconds.
const MAX_DURATION_MS = 2 ** 31 - 1;

function throwInvalidValue(expected: string): never {
  throw new Error(`Write ${expected}.`);
}

const parseBoolean = (value: unknown): boolean =>
  typeof value === 'boolean' ? value : throwInvalidValue('true or false');

const parsePositiveInteger = (value: unknown): number =>
  Number.isSafeInteger(value) && Number(value) > 0
    ? Number(value)
    : throwInvalidValue('a whole number above 0');

const parseLogLevel = (value: unknown): string =>
  LOG_LEVELS.find((logLevel) => logLevel === value) ??
  throwInvalidValue(`one of "${LOG_LEVELS.join('", "')}"`);

function parseDurationMs(value: unknown): number {
  const milliseconds =
    typeof value === 'string' ? parseDuration(value) : throwInvalidValue('a duration like "2m"');
  return milliseconds > 0 && milliseconds <= MAX_DURATION_MS
    ? milliseconds
    : throwInvalidValue('a duration above 0 and of at most 24 days');
}

/** The parser and default value of each key in config.toml. Durations are parsed to milliseconds. */
export const SETTINGS = {
  auto_name: { parse: parseBoolean, defaultValue: true },
  typing: { parse: parseBoolean, defaultValue: true },
  idle_reminder: { parse: parseDurationMs, defaultValue: 2 * MINUTE },
  blocked_notice: { parse: parseDurationMs, defaultValue: 2 * MINUTE },
  restart_grace: { parse: parseDurationMs, defaultValue: MINUTE },
  spool_sweep: { parse: parseDurationMs, defaultValue: MINUTE },
  keepalive: { parse: parseDurationMs, defaultValue: 20 * SECOND },
  spool_limit: { parse: parsePositiveInteger, defaultValue: 10_000 },
  agent_limit: { parse: parsePositiveInteger, defaultValue: 2000 },
  attachment_size_limit: { parse: parsePositiveInteger, defaultValue: DEFAULT_ATTACHMENT_LIMITS.fileBytes },
  attachment_count_limit: { parse: parsePositiveInteger, defaultValue: DEFAULT_ATTACHMENT_LIMITS.fileCount },
  attachment_retention: { parse: parseDurationMs, defaultValue: 7 * DAY },
  log_level: { parse: parseLogLevel, defaultValue: 'info' },
};

export type Settings = {
  readonly [Key in keyof typeof SETTINGS]: ReturnType<(typeof SETTINGS)[Key]['parse']>;
};

function parseTomlFile(path: string): Record<string, unknown> {
  const text = readTextIfPresent(path) ?? '';
  try {
    return parseToml(text);
  } catch (error) {
    throw new ArdaError(
      'BAD_CONFIG',
      `${path} is not valid TOML. ${toSafeText(getErrorMessage(error)).slice(0, 500)}`,
    );
  }
}

/**
 * Reads `configFile`, with defaults for absent keys and for a missing file.
 * @throws ArdaError BAD_CONFIG for invalid TOML, an unknown key or an invalid value.
 */
export function loadSettings({ configFile }: HomePaths): Settings {
  const configured = parseTomlFile(configFile);
  const unknownKey = Object.keys(configured).find((key) => !Object.hasOwn(SETTINGS, key));
  if (unknownKey !== undefined) {
    throw new ArdaError(
      'BAD_CONFIG',
      `${configFile} has no setting ${quote(unknownKey)}. The settings are ${Object.keys(SETTINGS).join(', ')}.`,
    );
  }
  const entries = Object.entries(SETTINGS).map(([key, { parse, defaultValue }]) => {
    try {
      return [key, key in configured ? parse(configured[key]) : defaultValue];
    } catch (error) {
      throw new ArdaError(
        'BAD_CONFIG',
        `${configFile} has a bad value for ${key}. ${getErrorMessage(error)}`,
      );
    }
  });
  return Object.fromEntries(entries) as Settings;
}
