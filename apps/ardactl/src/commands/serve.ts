import { Argument, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { runBundle } from '../installed-path';

export function registerCommand(program: Command): void {
  defineCommand(program, 'serve', {
    summary: 'Run one service in the foreground.',
    details: 'It is configured by ARDA_* variables, logs JSON lines, and drains on SIGTERM.',
    examples: ['ARDA_LISTEN=127.0.0.1:7401 ARDA_REDIS_URL=redis://127.0.0.1:6379 ardactl serve naming'],
  })
    .addArgument(
      new Argument('<service>').choices(['roster', 'naming', 'messaging', 'delivery', 'blob', 'console']),
    )
    .action((service: string) => runBundle(service));
}
