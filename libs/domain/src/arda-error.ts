/** The gRPC status code of each error reason. */
export const GRPC_STATUS_BY_REASON = {
  INVALID_ARGUMENT: 'INVALID_ARGUMENT',
  INVALID_ADDRESS: 'INVALID_ARGUMENT',
  INVALID_NAME: 'INVALID_ARGUMENT',
  RESERVED_NAME: 'INVALID_ARGUMENT',
  INVALID_BODY: 'INVALID_ARGUMENT',
  BODY_TOO_LARGE: 'INVALID_ARGUMENT',
  INVALID_ATTACHMENT: 'INVALID_ARGUMENT',
  ATTACHMENT_TOO_LARGE: 'INVALID_ARGUMENT',
  SELF_ADDRESSED: 'INVALID_ARGUMENT',
  AMBIGUOUS_ID: 'INVALID_ARGUMENT',

  UNAUTHENTICATED: 'UNAUTHENTICATED',
  INVITE_INVALID: 'UNAUTHENTICATED',
  IDENTITY_REFUSED: 'UNAUTHENTICATED',
  ACCESS_LAPSED: 'UNAUTHENTICATED',
  WRONG_SCOPE: 'PERMISSION_DENIED',
  NOT_YOUR_AGENT: 'PERMISSION_DENIED',
  NOT_ASSIGNEE: 'PERMISSION_DENIED',
  NOT_SENDER: 'PERMISSION_DENIED',
  NOT_A_MEMBER: 'PERMISSION_DENIED',
  NOT_INVITED: 'PERMISSION_DENIED',
  OWNER_OFFBOARDED: 'PERMISSION_DENIED',
  POLICY_DENIED: 'PERMISSION_DENIED',

  UNKNOWN_NAME: 'NOT_FOUND',
  UNKNOWN_HOST: 'NOT_FOUND',
  UNKNOWN_MESSAGE: 'NOT_FOUND',
  UNKNOWN_TASK: 'NOT_FOUND',
  UNKNOWN_ROOM: 'NOT_FOUND',
  UNKNOWN_DECISION: 'NOT_FOUND',
  UNKNOWN_TOKEN: 'NOT_FOUND',
  AGENT_GONE: 'NOT_FOUND',
  BODY_ERASED: 'NOT_FOUND',
  BODY_EVICTED: 'NOT_FOUND',
  UNKNOWN_ATTACHMENT: 'NOT_FOUND',
  ATTACHMENT_ERASED: 'NOT_FOUND',
  ATTACHMENT_EVICTED: 'NOT_FOUND',

  NAME_TAKEN: 'ALREADY_EXISTS',
  KEY_REUSED: 'ALREADY_EXISTS',

  AMBIGUOUS_ADDRESS: 'FAILED_PRECONDITION',
  HOST_OFFLINE: 'FAILED_PRECONDITION',
  ADDRESS_CHANGED: 'FAILED_PRECONDITION',
  WRONG_REQUESTER: 'FAILED_PRECONDITION',
  ALREADY_ANSWERED: 'FAILED_PRECONDITION',
  TASK_CLOSED: 'FAILED_PRECONDITION',
  TOO_LATE: 'FAILED_PRECONDITION',
  OUT_OF_ORDER: 'FAILED_PRECONDITION',
  PAST_RETENTION: 'FAILED_PRECONDITION',
  POLICY_READ_ONLY: 'FAILED_PRECONDITION',
  NOT_HELD: 'FAILED_PRECONDITION',
  NOT_REQUEUEABLE: 'FAILED_PRECONDITION',
  BAD_CONFIG: 'FAILED_PRECONDITION',
  MAINTENANCE_RUNNING: 'FAILED_PRECONDITION',
  NEWER_FORMAT: 'FAILED_PRECONDITION',
  INSECURE_ADDRESS: 'FAILED_PRECONDITION',

  RATE_LIMITED: 'RESOURCE_EXHAUSTED',
  INBOX_FULL: 'RESOURCE_EXHAUSTED',
  QUOTA_EXCEEDED: 'RESOURCE_EXHAUSTED',
  MESH_FULL: 'RESOURCE_EXHAUSTED',
  LIMIT_EXCEEDED: 'RESOURCE_EXHAUSTED',

  ATTACHMENT_CORRUPTED: 'DATA_LOSS',
  FENCED: 'ABORTED',
  CANCELLED: 'CANCELLED',
  TIMED_OUT: 'DEADLINE_EXCEEDED',
  UNAVAILABLE: 'UNAVAILABLE',
  INTERNAL: 'INTERNAL',

  // The following reasons are local to a host, and are never sent over gRPC.
  USAGE: 'INVALID_ARGUMENT',
  INVALID_BACKUP: 'INVALID_ARGUMENT',
  FILE_REFUSED: 'INVALID_ARGUMENT',
  NOT_AN_AGENT: 'FAILED_PRECONDITION',
  NOT_ENROLLED: 'FAILED_PRECONDITION',
  DAEMON_NOT_RUNNING: 'UNAVAILABLE',
  SANDBOXED: 'PERMISSION_DENIED',
  VERSION_MISMATCH: 'FAILED_PRECONDITION',
  FOREIGN_ORIGIN: 'PERMISSION_DENIED',
  MODEL_UNKNOWN: 'NOT_FOUND',
  SPOOL_FULL: 'RESOURCE_EXHAUSTED',
  DISK_FULL: 'RESOURCE_EXHAUSTED',
  STORE_FAILED: 'INTERNAL',
} as const;

/** The stable, machine-readable cause of an {@link ArdaError}, such as `UNKNOWN_NAME`. */
export type Reason = keyof typeof GRPC_STATUS_BY_REASON;

export interface ErrorDetails {
  /** Addresses or ids that the caller may have meant. */
  readonly choices?: readonly string[];
  readonly retryAfterMs?: number;
  readonly replayed?: boolean;
  /** The underlying error, which is logged and never sent to a client. */
  readonly cause?: unknown;
}

/**
 * The error of every failed call. `reason` is stable, and `message` gives the cause and the next step.
 * @example
 * if (error instanceof ArdaError && error.reason === 'UNKNOWN_NAME') console.log(error.choices);
 */
export class ArdaError extends Error {
  override readonly name = 'ArdaError';
  /** Addresses or ids that the caller may have meant. */
  readonly choices: readonly string[];
  /** The time to wait before a retry, if the mesh specified one. */
  readonly retryAfterMs: number | undefined;
  /** Whether the error is the stored result of an earlier call with the same idempotency key. */
  readonly replayed: boolean;

  constructor(
    readonly reason: Reason,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, { cause: details.cause });
    this.choices = details.choices ?? [];
    this.retryAfterMs = details.retryAfterMs;
    this.replayed = details.replayed ?? false;
  }

  /** Whether a retry may succeed. If true, the failed call may or may not have taken effect. */
  get transient(): boolean {
    return this.reason === 'UNAVAILABLE' || this.reason === 'TIMED_OUT';
  }
}

export function hasReason(error: unknown, ...reasons: Reason[]): error is ArdaError {
  return error instanceof ArdaError && reasons.includes(error.reason);
}

export function getErrorMessage(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error
    ? String(error.message)
    : String(error);
}

/** The last sentence of the error for an unreachable mesh. A caller with a more specific hint replaces it. */
export const RETRY_HINT = 'Try again shortly, or run `ardactl doctor`.';
