import { LIMITS, MINUTE, getErrorMessage, toSafeLine } from '@arda/domain';
import type { DeliveryOutcome } from '@arda/harnesses';
import { ChangeEmitter } from '../change-emitter';
import type { JournalRecord, Journal, JournalStage } from './journal';

export type DeliveryFailure = Extract<DeliveryOutcome, { result: 'held' | 'failed' }>;

const FIRST_OUTCOME_TIMEOUT_MS = 2 * MINUTE;

/** One delivery of a batch by prompt or pull, from its journal write to its final outcome. */
export class DeliveryAttempt {
  private readonly changes = new ChangeEmitter();
  private lastResult: DeliveryOutcome['result'] | undefined;
  private journalWrite: Promise<void> = Promise.resolve();

  constructor(
    private readonly record: JournalRecord,
    private readonly journal: Journal,
    /** Called with each outcome that changes the attempt's state, and the promise of its journal write. */
    private readonly onOutcome: (outcome: DeliveryOutcome, written: Promise<void>) => void,
  ) {}

  /**
   * Writes the journal record, calls `deliver`, and resolves when the first outcome is stored.
   * @param options.noTimeout Disables `FIRST_OUTCOME_TIMEOUT_MS`, after which the outcome is uncertain.
   */
  async run(
    deliver: (report: (outcome: DeliveryOutcome) => void) => Promise<void>,
    { noTimeout }: { noTimeout: boolean },
  ): Promise<void> {
    try {
      await this.journal.write(this.record);
    } catch {
      const reason = 'its daemon cannot write to its disk';
      this.applyOutcome({ result: 'held', blockReason: { hold: 'agent_not_ready', reason } });
      return this.journalWrite;
    }
    try {
      await deliver((outcome) => this.applyOutcome(outcome));
    } catch (error) {
      this.applyOutcome({
        result: 'uncertain',
        reason: `the hand-over broke off: ${getErrorMessage(error)}`,
      });
    }
    do await this.changes.waitUntil(() => this.lastResult !== undefined, FIRST_OUTCOME_TIMEOUT_MS);
    while (noTimeout && this.lastResult === undefined);
    if (this.lastResult === undefined)
      this.applyOutcome({ result: 'uncertain', reason: 'the hand-over gave no outcome' });
    await this.journalWrite;
  }

  private applyOutcome(outcome: DeliveryOutcome): void {
    const isOpen = this.lastResult === undefined || this.lastResult === 'submitted';
    if (!isOpen && !(this.lastResult === 'uncertain' && outcome.result === 'delivered')) return;
    this.lastResult = outcome.result;
    if (outcome.result === 'delivered' || outcome.result === 'uncertain')
      this.recordStage(outcome.result, outcome.reason);
    else if (outcome.result === 'submitted')
      this.recordStage('submitted', 'its harness has it, and has given no receipt yet');
    else this.journalWrite = this.journal.delete(this.record);
    this.onOutcome(outcome, this.journalWrite);
    this.changes.emit();
  }

  private recordStage(stage: JournalStage, reason: string): void {
    this.journalWrite = this.journal.recordStage(
      this.record,
      stage,
      toSafeLine(reason, LIMITS.reasonCharacters),
    );
  }
}
