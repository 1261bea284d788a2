import { ArdaError, LIMITS } from '@arda/domain';
import { ATTACHMENT_ENTRY_BYTES, toDuration, type Duration, type Party, type messaging } from '@arda/proto';
import { BatchSizeLimit } from './batch-size-limit';
import type { Connection } from './connect';
import { Duplex } from './duplex';
import { retryCall, type RetryOptions } from './reconnect';
import { fromRefusal } from './refusals';

interface PendingSend {
  readonly draft: messaging.Draft;
  readonly writtenAt: number;
  readonly resolve: (acceptance: messaging.Acceptance) => void;
  readonly reject: (error: unknown) => void;
}

/** A second batch keeps the mesh busy while the first one's response is in transit. */
const BATCHES_IN_FLIGHT = 2;
/** The minimum size of a split batch, because each batch costs the mesh a disk write. */
const MIN_BATCH_SHARE = 128;
const MIN_REPORTED_WAIT_MS = 50;

/** Converts `milliseconds` to a draft's `waitedFor`. Returns undefined up to `MIN_REPORTED_WAIT_MS`. */
export const toReportedWait = (milliseconds: number): Duration | undefined =>
  milliseconds > MIN_REPORTED_WAIT_MS ? toDuration(milliseconds) : undefined;

/** Fills in the `to` that an `abridged` response omits from `verdicts`. */
export function restoreReceivers(verdicts: readonly messaging.Verdict[]): void {
  let receiver: Party | undefined;
  for (const { acceptance } of verdicts) if (acceptance) receiver = acceptance.to ??= receiver;
}

/** Sends drafts in order, in batches on one stream. After a reconnect, resends unanswered drafts with the same keys. */
export class Sender {
  private waiting: PendingSend[] = [];
  private inFlight: PendingSend[][] = [];
  private stream: Duplex<messaging.SendRequest, messaging.SendResponse> | undefined;
  private running = false;
  private readonly batchSizeLimit = new BatchSizeLimit();
  /** The time of the stream's last response. No draft is sent before the first, which `sinceLastResponse` needs. */
  private lastResponseAt: number | undefined;
  /** The time of the first `send` in the current event loop tick. */
  private tickStartedAt: number | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly retry: RetryOptions,
  ) {}

  send(draft: messaging.Draft): Promise<messaging.Acceptance> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ draft, writtenAt: this.scheduleFlush(), resolve, reject });
      if (!this.running) void this.run();
    });
  }

  /** Schedules one `flush` after the current tick, and returns `tickStartedAt`. */
  private scheduleFlush(): number {
    if (this.tickStartedAt === undefined) {
      this.tickStartedAt = performance.now();
      setImmediate(() => {
        this.tickStartedAt = undefined;
        this.flush();
      });
    }
    return this.tickStartedAt;
  }

  private async run(): Promise<void> {
    this.running = true;
    const error = await retryCall((onHealthy) => this.runStream(onHealthy), this.retry).catch(
      (thrown: unknown) => thrown,
    );
    this.running = false;
    for (const { reject } of this.waiting.splice(0)) reject(error);
  }

  private async runStream(onHealthy: () => void): Promise<void> {
    const stream = new Duplex<messaging.SendRequest, messaging.SendResponse>(
      (...call) => this.connection.messaging.send(...call),
      {
        signal: this.retry.signal,
        idleTimeoutMs: this.connection.keepaliveMs * 2,
        onIdle: () => this.write([]),
      },
    );
    this.stream = stream;
    this.write([]);
    try {
      for await (const { verdicts } of stream) {
        if (verdicts.length > 0 || this.waiting.length === 0) onHealthy();
        this.lastResponseAt = performance.now();
        restoreReceivers(verdicts);
        this.batchSizeLimit.recordAnsweredBatch(verdicts.length);
        this.inFlight.shift()?.forEach(({ resolve, reject }, index) => {
          const { acceptance, refusal } = verdicts[index] ?? {};
          if (acceptance) resolve(acceptance);
          else
            reject(
              refusal
                ? fromRefusal(refusal)
                : new ArdaError('INTERNAL', 'The mesh gave this message no verdict.'),
            );
        });
        // Deferring the flush lets the callers that were just resolved add their next drafts to the batch.
        this.scheduleFlush();
      }
    } finally {
      this.stream = this.lastResponseAt = undefined;
      this.batchSizeLimit.recordLostBatch(this.inFlight[0]?.length ?? 0);
      this.waiting = [...this.inFlight.flat(), ...this.waiting];
      this.inFlight = [];
    }
  }

  private flush(): void {
    if (this.lastResponseAt === undefined) return;
    while (this.waiting.length > 0 && this.inFlight.length < BATCHES_IN_FLIGHT)
      this.write(this.waiting.splice(0, this.getNextBatchSize()));
  }

  /** Returns how many waiting drafts form the next batch, so that the batches in flight have similar sizes. */
  private getNextBatchSize(): number {
    const outstanding = this.inFlight.reduce((sum, batch) => sum + batch.length, this.waiting.length);
    const splitSize = Math.max(MIN_BATCH_SHARE, outstanding / BATCHES_IN_FLIGHT);
    let [count, bytes] = [0, 0];
    for (const { draft } of this.waiting) {
      if (count >= this.batchSizeLimit.value || bytes >= LIMITS.batchBytes || count >= splitSize) break;
      count++;
      bytes += Buffer.byteLength(draft.body) + draft.attachments.length * ATTACHMENT_ENTRY_BYTES;
    }
    return count;
  }

  private write(batch: PendingSend[]): void {
    const now = performance.now();
    for (const { draft, writtenAt } of batch) draft.waitedFor = toReportedWait(now - writtenAt);
    this.stream?.send({
      drafts: batch.map(({ draft }) => draft),
      sinceLastResponse: toDuration(now - (this.lastResponseAt ?? now)),
      unanswered: this.inFlight.length,
      abridged: true,
    });
    this.inFlight.push(batch);
  }
}
