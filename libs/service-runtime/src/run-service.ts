import { ArdaError } from '@arda/domain';
import type { RunningServices } from './restore/restart-on-restore';
import type { ServiceModule } from './runtime';
import { serve } from './serve';

/** Runs `module` as the main program: serves until SIGTERM or SIGINT, and then drains and exits. */
export function runService(module: ServiceModule): void {
  let running: RunningServices | undefined;
  // The handlers are installed first, because process 1 of a container ignores a signal that has no handler.
  for (const signal of ['SIGTERM', 'SIGINT'])
    process.once(signal, () => void Promise.resolve(running?.close()).then(() => process.exit(0)));
  serve([module], process.env).then(
    (started) => (running = started),
    (error: unknown) => {
      console.error('error:', error instanceof ArdaError ? error.message : error);
      process.exit(1);
    },
  );
}
