/** An event with no payload. Listeners re-read the state that they depend on. */
export class ChangeEmitter {
  private readonly listeners = new Set<() => void>();

  /** Returns a function that removes `listener`. */
  addListener(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  emit(): void {
    for (const listener of this.listeners) listener();
  }

  /** Resolves when `condition` returns true, now or after an `emit`, or else after `timeoutMs`. */
  waitUntil(condition: () => boolean, timeoutMs: number): Promise<void> {
    if (condition() || timeoutMs <= 0) return Promise.resolve();
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.listeners.delete(checkCondition);
        resolve();
      };
      const checkCondition = (): void => (condition() ? finish() : undefined);
      const timer = setTimeout(finish, timeoutMs);
      this.listeners.add(checkCondition);
    });
  }
}

/**
 * Returns a function whose calls in one event loop tick run `callback` once.
 * @param schedule Defers the run. The default is `setImmediate`.
 */
export function coalescePerTick(
  callback: () => void,
  schedule: (run: () => void) => void = setImmediate,
): () => void {
  let isScheduled = false;
  return () => {
    if (isScheduled) return;
    isScheduled = true;
    schedule(() => {
      isScheduled = false;
      callback();
    });
  };
}
