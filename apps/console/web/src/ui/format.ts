import { HOUR, MINUTE, SECOND } from '@arda/domain';
import { getEnumName } from '@arda/proto';

const numberFormat = new Intl.NumberFormat('en');

export function formatCount(count: number): string {
  return numberFormat.format(count);
}

/** Formats `milliseconds` to one decimal, so that axis ticks 2.5 minutes apart do not read 3m, 5m, 8m. */
export function formatDelay(milliseconds: number): string {
  const roundToTenths = (unitMs: number): number => Number((milliseconds / unitMs).toFixed(1));
  if (milliseconds < SECOND) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < 2 * MINUTE) return `${roundToTenths(SECOND)}s`;
  return milliseconds < 2 * HOUR ? `${roundToTenths(MINUTE)}m` : `${roundToTenths(HOUR)}h`;
}

/** Formats `byteCount` to one decimal, such as "44 bytes" or "2.5 MiB". */
export function formatFileSize(byteCount: number): string {
  if (byteCount < 1024) return formatCountWithNoun(byteCount, 'byte');
  const [unitBytes, unit] = byteCount < 1024 ** 2 ? [1024, 'KiB'] : [1024 ** 2, 'MiB'];
  return `${formatCount(Number((byteCount / unitBytes).toFixed(1)))} ${unit}`;
}

export function formatCountWithNoun(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Returns the display label of the enum member `value`, such as "Not delivered" for `NOT_DELIVERED`. */
export function getEnumLabel<Enum extends Record<string, string | number>>(
  values: Enum,
  value: Enum[keyof Enum],
): string {
  return toSentenceCase(getEnumName(values, value));
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function toSentenceCase(snakeCaseName: string): string {
  return capitalize(snakeCaseName).replaceAll('_', ' ');
}

/** Returns a prefix of `id` that is long enough for `arda status`. */
export function formatShortId(id: string): string {
  return id.slice(0, 8);
}
