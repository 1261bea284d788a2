export interface RunningServices extends AsyncDisposable {
  readonly address: string;
  /** Ends streams so that their clients resume elsewhere, and lets unary calls finish. */
  close(): Promise<void>;
}

/** One start of a process's services. */
export interface ServicesStart {
  /** The services abort this when a restore starts. */
  readonly superseded: AbortController;
  /** The address on which they listened before a restart. */
  readonly previousAddress?: string;
}

/** Runs the services of `start`, and starts them again after each restore, which invalidates all that they cache. */
export async function restartOnRestore(
  start: (start: ServicesStart) => Promise<RunningServices>,
): Promise<RunningServices> {
  let current: RunningServices | undefined;
  let isClosed = false;

  async function startLatest(previousAddress?: string): Promise<string> {
    const superseded = new AbortController();
    const started = await start({ superseded, previousAddress }).catch((error: unknown) => {
      if (!superseded.signal.aborted) throw error;
    });
    if (!started) return startLatest(previousAddress);
    current = started;
    const restart = async (): Promise<void> => {
      await started.close();
      current = undefined;
      if (!isClosed) await startLatest(started.address);
    };
    // A failed restart is an unhandled rejection, which ends the process as a failed start does.
    if (superseded.signal.aborted || isClosed) await restart();
    else superseded.signal.addEventListener('abort', () => void restart());
    return started.address;
  }

  async function close(): Promise<void> {
    isClosed = true;
    await current?.close();
  }

  return { address: await startLatest(), close, [Symbol.asyncDispose]: close };
}
