import { GRPC_STATUS_BY_REASON, ArdaError, MINUTE } from '@arda/domain';
import type { AuditEventInput, AuditLog } from './audit-log';

/** The key of roster's audit log, to which every service adds its failed authentications. */
export const ROSTER_AUDIT_KEY = 'arda:{roster}:audit';
export const FAILURE_WINDOW_MS = MINUTE;

const MAX_EVENTS_PER_WINDOW = 20;
const MAX_CAUSE_LENGTH = 200;
/** A client renews a lapsed secret by itself, so that reason is routine. */
const UNAUDITED_REASONS: readonly string[] = ['ACCESS_LAPSED'];
const ANONYMOUS_ACTOR = { name: 'anonymous' };

/**
 * Audits the failed authentications of one process. In each window, it records the first failure for each client
 * address, method and reason, up to `MAX_EVENTS_PER_WINDOW`, and counts the others.
 */
export class AuthenticationFailures {
  private readonly recordedKeys = new Set<string>();
  private suppressedCount = 0;

  /** @param onError - Called if an event cannot be stored. */
  constructor(
    private readonly audit: AuditLog,
    private readonly onError: (error: unknown) => void,
  ) {}

  /**
   * Records `error` in the background if its gRPC status is UNAUTHENTICATED, and ignores any other error.
   * @param peer - The client's address and port.
   */
  record(error: unknown, methodPath: string, peer: string): void {
    if (!(error instanceof ArdaError) || GRPC_STATUS_BY_REASON[error.reason] !== 'UNAUTHENTICATED') return;
    const { reason, message } = error;
    if (UNAUDITED_REASONS.includes(reason)) return;
    const address = peer.replace(/:\d+$/, '');
    const key = `${address} ${methodPath} ${reason}`;
    if (this.recordedKeys.has(key) || this.recordedKeys.size >= MAX_EVENTS_PER_WINDOW) {
      this.suppressedCount++;
      return;
    }
    this.recordedKeys.add(key);
    void this.commit({
      action: 'auth.fail',
      subject: methodPath.slice(methodPath.lastIndexOf('.') + 1),
      details: { address, reason, cause: message.slice(0, MAX_CAUSE_LENGTH) },
    });
  }

  /** Records the number of suppressed failures, and starts a new window. Call every `FAILURE_WINDOW_MS`. */
  async endWindow(): Promise<void> {
    const count = this.suppressedCount;
    this.recordedKeys.clear();
    this.suppressedCount = 0;
    if (count > 0) await this.commit({ action: 'auth.fail_many', subject: '', details: { count } });
  }

  private commit(event: AuditEventInput): Promise<void> {
    return this.audit.commit(ANONYMOUS_ACTOR, { ...event, category: 'failure' }).catch(this.onError);
  }
}
