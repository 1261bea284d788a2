/** The fixed limits of the API. Configurable limits are settings of the services. */
export const LIMITS = {
  bodyBytes: 1024 * 1024,
  descriptionCharacters: 80,
  titleCharacters: 256,
  cwdCharacters: 1024,
  addressCharacters: 200,
  idempotencyKeyCharacters: 256,
  reasonCharacters: 500,
  summaryCharacters: 120,
  batchMessages: 1000,
  /** A batch ends with the body that reaches this total size. */
  batchBytes: 1024 * 1024,
  /** The maximum size of a gRPC message. Equals gRPC's default, so every client can read every response. */
  frameBytes: 4 * 1024 * 1024,
  /** The maximum size of a request without a token: enrolment, health, reflection and the dashboard's sign-in. */
  anonymousRequestBytes: 16 * 1024,
  /** The entries of all repeated fields of one request together. */
  requestEntries: 50_000,
  /** The HTTP/2 flow-control window. With the default of 64 KiB, one batch would wait for several window updates. */
  flowWindowBytes: 1024 * 1024,
  attachmentNameBytes: 255,
  /** The size of the data in one frame of an upload or download. A larger one delays other messages. */
  transferChunkBytes: 64 * 1024,
  defaultPageSize: 100,
  pageSize: 1000,
  /** The size of a policy file, which is room for about 4,000 rules. */
  policyBytes: 256 * 1024,
} as const;

/** The loop guard's default maximum of a chain's depth and of its wake count. */
export const DEFAULT_LOOP_LIMITS = { loopLimit: 100, wakeBudget: 2000 };

/** The default maximum size of one attachment, and number of attachments in one message. */
export const DEFAULT_ATTACHMENT_LIMITS = { fileBytes: 100 * 1024 * 1024, fileCount: 20 };
