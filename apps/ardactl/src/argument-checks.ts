import { checkValidUtf8, describeRepeatedOption } from '@arda/domain';
import type { Command } from 'commander';

/** Options whose parser accumulates every occurrence. */
const REPEATABLE_FLAGS = ['--attach', '--scope'];

/** Makes `command` reject invalid UTF-8, and a second value for an option, which would replace the first. */
export function addArgumentChecks(command: Command): void {
  for (const option of command.options) {
    let firstValue: string | undefined;
    command.on(`option:${option.name()}`, (value: unknown) => {
      if (typeof value !== 'string') return;
      checkValidUtf8(option.name(), value);
      firstValue ??= value;
      const flag = `--${option.name()}`;
      if (value !== firstValue && !REPEATABLE_FLAGS.includes(flag))
        command.error(describeRepeatedOption(flag, firstValue, value));
    });
  }
  command.hook('preAction', () => {
    for (const [index, argument] of command.registeredArguments.entries())
      checkValidUtf8(argument.name(), String(command.processedArgs[index]));
  });
}
