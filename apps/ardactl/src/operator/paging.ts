import { LIMITS } from '@arda/domain';
import { InvalidArgumentError, Option } from 'commander';

export { fetchAllItems, fetchItems, type LimitedList } from '@arda/domain';

export function parseCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('The value must be an integer of at most nine digits.');
}

export function createLimitOption(): Option {
  return new Option('--limit <count>', 'show at most this many')
    .argParser((text) => {
      if (parseCount(text) === 0) throw new InvalidArgumentError('The limit must be greater than 0.');
      return Number(text);
    })
    .default(LIMITS.defaultPageSize);
}
