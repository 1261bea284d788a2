import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND, coalesceCalls } from '@arda/domain';
import { toMilliseconds, type roster } from '@arda/proto';

/** A workload's OpenID Connect token, or a function that returns a current one. */
export type IdentityTokenSource = string | (() => string | Promise<string>);

const MAX_POLL_INTERVAL_MS = 10 * SECOND;

/** Keeps a secret valid by exchanging a workload's identity token for it, halfway through each lifetime. */
export class TokenExchanger {
  private readonly closing = new AbortController();
  private lifetimeMs = Infinity;
  /** The start of the last successful exchange, by the wall clock, which also advances during a suspension. */
  private exchangedAt: number | undefined;
  private readonly exchangeIfDue = coalesceCalls(async () => {
    if (this.exchangedAt !== undefined && Date.now() < this.exchangedAt + this.lifetimeMs / 2) return;
    const startedAt = Date.now();
    const identityToken = (typeof this.source === 'string' ? this.source : await this.source()).trim();
    const { lifetime } = await this.roster.exchangeToken(
      { ...this.request, identityToken },
      { signal: this.closing.signal },
    );
    [this.exchangedAt, this.lifetimeMs] = [startedAt, lifetime ? toMilliseconds(lifetime) : Infinity];
  });

  /** @param onError - Receives the error of each failed renewal, which is then retried. */
  constructor(
    private readonly roster: roster.RosterServiceClient,
    private readonly request: { readonly token: string; readonly renewOnly?: boolean },
    private readonly source: IdentityTokenSource,
    private readonly onError: (error: unknown) => void = () => undefined,
  ) {}

  /**
   * Resolves once the secret is valid, which takes an exchange at the first call and after an expiry.
   * @throws ArdaError `IDENTITY_REFUSED` with the cause, `UNAVAILABLE`, or the error of `source`.
   */
  async ensureAccess(): Promise<void> {
    if (this.exchangedAt === undefined || Date.now() >= this.exchangedAt + this.lifetimeMs)
      await this.exchangeIfDue();
  }

  /** Renews the secret until `close` is called. The timer does not keep the process alive. */
  async renewUntilClosed(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      await this.exchangeIfDue().catch((error: unknown) => signal.aborted || this.onError(error));
      const delayMs = Math.min(MAX_POLL_INTERVAL_MS, this.lifetimeMs / 10);
      await sleep(delayMs, undefined, { signal, ref: false }).catch(() => undefined);
    }
  }

  close(): void {
    this.closing.abort();
  }
}
