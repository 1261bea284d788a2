import { getErrorMessage, parseDuration } from '@arda/domain';
import { toDuration, type Duration } from '@arda/proto';
import { InvalidArgumentError, Option } from 'commander';

/**
 * Parses an option's duration, such as "2h", into milliseconds.
 * @throws InvalidArgumentError if `text` is not a positive duration.
 */
export function parseDurationArgument(text: string): number {
  try {
    const durationMs = parseDuration(text);
    if (durationMs < 1) throw new Error('The duration must be longer than zero.');
    return durationMs;
  } catch (error) {
    throw new InvalidArgumentError(getErrorMessage(error));
  }
}

export function createExpiresOption(defaultDescription: string): Option {
  return new Option(
    '--expires <duration>',
    `how long it works, such as 2h or 30d (default: ${defaultDescription})`,
  ).argParser((text): Duration => toDuration(parseDurationArgument(text)));
}

export function createOwnerOption(): Option {
  return new Option(
    '--owner <owner>',
    "the person or team it belongs to (default: the mesh's shared owner, or a manager's own)",
  );
}

export function createOwnerFilterOption(description = "only this owner's"): Option {
  return new Option('--owner <owner>', description);
}

export function createYesOption(): Option {
  return new Option('-y, --yes', 'do not ask first');
}
