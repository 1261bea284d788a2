import { ArdaError, DAY, LIMITS, SECOND, getErrorMessage, parseDuration } from '@arda/domain';

const DEFAULT_WAIT_MS = 10 * SECOND;

/**
 * Returns the value `text` of the option `optionName` in milliseconds.
 * @throws ArdaError USAGE if `text` is not a duration.
 */
export function parseDurationOption(optionName: string, text: string | undefined): number | undefined {
  try {
    return text === undefined ? undefined : parseDuration(text);
  } catch (error) {
    throw new ArdaError('USAGE', `Invalid --${optionName}: ${getErrorMessage(error)}`);
  }
}

/** The options that the sending verbs share, and those of `task`. */
export interface SendOptionsInput {
  readonly wait?: string;
  readonly key?: string;
  readonly deadline?: string;
  readonly await?: boolean;
  readonly timeout?: string;
}

/**
 * Validates `input`, and returns its `wait` and `deadline` in milliseconds.
 * @throws ArdaError USAGE.
 */
export function parseSendOptions(input: SendOptionsInput): {
  waitMs: number;
  deadlineMs: number | undefined;
} {
  const { key } = input;
  const waitMs = Math.min(DAY, parseDurationOption('wait', input.wait) ?? DEFAULT_WAIT_MS);
  const deadlineMs = parseDurationOption('deadline', input.deadline);
  if (deadlineMs === 0)
    throw new ArdaError('USAGE', `--deadline must be longer than 0; got ${input.deadline}.`);
  if (key === '' || Number(key?.length) > LIMITS.idempotencyKeyCharacters) {
    throw new ArdaError(
      'USAGE',
      `--key must have 1 to ${LIMITS.idempotencyKeyCharacters} characters; got ${key?.length}.`,
    );
  }
  if (input.timeout !== undefined && !input.await)
    throw new ArdaError(
      'USAGE',
      `--timeout ${input.timeout} needs --await. To make the task expire, use --deadline.`,
    );
  return { waitMs: input.await ? 0 : waitMs, deadlineMs };
}
