import { DEFAULT_LOOP_LIMITS, getOrCreate, parseAddress } from '@arda/domain';
import {
  MessageType,
  exceedsLoopLimits,
  isAnswer,
  getStopNoteId,
  type ChainCounters,
  type Message,
  type messaging,
} from '@arda/proto';
import { ChangeEmitter, coalescePerTick } from '../change-emitter';
import type { Agent } from '../identity/agent';
import { matchesAddress } from '../identity/match-address';
import type { BatchLimits } from '../inbox/delivery-routes';
import type { Journal, JournalRecord } from '../inbox/journal';
import type { PendingSend } from '../outbox/pending-send';
import type { Spool } from '../outbox/spool';
import { isPastDeadline } from '../outbox/spooled-message';
import type { DaemonStore } from '../store/store';
import { toLocalMessage } from './local-messages';

const LOOP_LIMITS_METADATA_KEY = 'loop_limits';

/** The spooled sends that have a local route, from which a mailbox takes messages without the mesh. */
export class LocalQueue {
  /** Emitted when a send may have become deliverable, or ready for submission to the mesh. */
  readonly changes = new ChangeEmitter();
  private readonly sendsByReceiverKey = new Map<string, Set<PendingSend>>();
  /** The sends that this host's journal is known to have, which saves a query for each in every search. */
  private readonly journaledSends = new WeakSet<PendingSend>();
  /** By receiver key, this tick's blockers. A search reads the whole spool, so a burst of sends shares one. */
  private readonly blockerCache = new Map<string, Map<string, PendingSend>>();
  private readonly scheduleCacheReset = coalescePerTick(() => this.blockerCache.clear());
  private loopLimits: messaging.LoopLimits;

  constructor(
    private readonly store: DaemonStore,
    private readonly spool: Spool,
    private readonly journal: Journal,
    private readonly host: string,
  ) {
    const storedLimits = store.getMetadata(LOOP_LIMITS_METADATA_KEY);
    this.loopLimits = storedLimits ? (JSON.parse(storedLimits) as messaging.LoopLimits) : DEFAULT_LOOP_LIMITS;
    journal.onRecordChange = (record, isDeleted) => this.applyJournalRecord(record, isDeleted);
    for (const send of spool.listPending()) if (send.isSpooled) this.add(send);
  }

  get isEmpty(): boolean {
    return this.sendsByReceiverKey.size === 0;
  }

  /** Stores the mesh's loop guard limits, which apply to local deliveries during later outages. */
  setLoopLimits(limits: messaging.LoopLimits): void {
    const json = JSON.stringify(limits);
    if (json === JSON.stringify(this.loopLimits)) return;
    this.loopLimits = limits;
    void this.store.setMetadata(LOOP_LIMITS_METADATA_KEY, json);
  }

  /** Queues `send` if it has a local route, with the outcome that the journal already has for it. */
  add(send: PendingSend): void {
    const { id, localRoute, writtenAt } = send.message;
    if (!localRoute) return;
    getOrCreate(this.sendsByReceiverKey, localRoute.receiverKey, () => new Set()).add(send);
    const record = this.findJournalRecord(localRoute.to.handle, id);
    if (record) send.setLocalOutcome({ stage: record.stage, reason: record.reason, since: writtenAt });
    else if (localRoute.storeId !== this.store.id) {
      const reason = "its host's store was copied or restored, so it may have been delivered";
      send.setLocalOutcome({ stage: 'uncertain', reason, since: Date.now() });
    }
    this.changes.emit();
  }

  /** Returns the sends that the mesh has not recorded, and drops all others from the queue. */
  listSends(): PendingSend[] {
    for (const [receiverKey, sends] of this.sendsByReceiverKey) {
      for (const send of sends) if (!send.isSpooled) sends.delete(send);
      if (sends.size === 0) this.sendsByReceiverKey.delete(receiverKey);
    }
    return [...this.sendsByReceiverKey.values()].flatMap((sends) => [...sends]);
  }

  /** Returns the keys of the senders and receivers of the queued sends. */
  listAgentKeys(): string[] {
    return [...this.listSends().map(({ message }) => message.agentKey), ...this.sendsByReceiverKey.keys()];
  }

  /** Returns the sends that `receiver` can be given now: stop notes first, and then in FIFO order. */
  listDeliverable(receiver: Agent): PendingSend[] {
    const candidates = [...(this.sendsByReceiverKey.get(receiver.key) ?? [])].filter((send) =>
      this.isCandidate(send),
    );
    if (candidates.length === 0) return [];
    const blockers = this.findBlockersBySender(receiver);
    return [
      ...candidates.filter(({ message }) => message.cancel),
      ...candidates.filter(
        ({ message, position }) =>
          !message.cancel && position < (blockers.get(message.agentKey)?.position ?? Infinity),
      ),
    ];
  }

  /** Returns the next batch for `receiver`, within `limits`. The first message always fits. */
  readBatch(
    receiver: Agent,
    limits: BatchLimits,
    { stopNotesOnly, isReserved }: { stopNotesOnly: boolean; isReserved: (re: string) => boolean },
  ): Message[] {
    const batch: Message[] = [];
    let bodyBytes = 0;
    const sends = this.listDeliverable(receiver).filter(({ message }) => !isReserved(message.re ?? ''));
    for (const send of sends.slice(0, limits.maxMessages)) {
      if (stopNotesOnly && !send.message.cancel) break;
      const message = toLocalMessage(this.spool, send);
      bodyBytes += Buffer.byteLength(message.body);
      if (batch.length > 0 && bodyBytes > limits.maxBytes) break;
      batch.push(message);
    }
    return batch;
  }

  /** Returns the earlier message of the same sender that `send` must not overtake, as of this tick, for a status. */
  findBlocker(send: PendingSend, receiver: Agent): PendingSend | undefined {
    this.scheduleCacheReset();
    const blockers = getOrCreate(this.blockerCache, receiver.key, () => this.findBlockersBySender(receiver));
    const blocker = blockers.get(send.message.agentKey);
    return blocker && blocker.position < send.position ? blocker : undefined;
  }

  isHeldByLoopGuard({ message }: PendingSend): boolean {
    return !message.cancel && !isAnswer(message.type) && this.exceedsLoopLimits(message);
  }

  exceedsLoopLimits(counters: ChainCounters): boolean {
    return exceedsLoopLimits(counters, this.loopLimits);
  }

  private isCandidate(send: PendingSend): boolean {
    const { message } = send;
    if (!send.isAvailableLocally || this.isHeldByLoopGuard(send) || isPastDeadline(message)) return false;
    // A cancel can cross a failed attempt to deliver its task. Then only the mesh settles the two.
    if (!message.cancel)
      return message.type !== MessageType.TASK_REQUEST || !this.spool.getPending(getStopNoteId(message.id));
    const taskId = message.re ?? '';
    return (
      !this.spool.getPending(taskId)?.isAvailableLocally &&
      this.spool.listAnswers(taskId).every(({ type }) => type === MessageType.ACK)
    );
  }

  /** Returns, by sender key, the oldest undelivered send that may be for `receiver` and that needs the mesh. */
  private findBlockersBySender(receiver: Agent): Map<string, PendingSend> {
    const blockers = new Map<string, PendingSend>();
    for (const send of this.spool.listPending()) {
      const { id, agentKey, re = '', localRoute } = send.message;
      if (blockers.has(agentKey) || send.isAvailableLocally || send.localOutcome) continue;
      if (this.journaledSends.has(send)) continue;
      const to = send.record.pinnedTo ?? send.message.to;
      const mayBeForReceiver = localRoute
        ? localRoute.receiverKey === receiver.key
        : to === ''
          ? this.spool.getRecord(re, receiver.key) !== undefined
          : matchesAddress(receiver, parseAddress(to), this.host);
      if (!mayBeForReceiver) continue;
      if (this.findJournalRecord(receiver.handle, id)) this.journaledSends.add(send);
      else blockers.set(agentKey, send);
    }
    return blockers;
  }

  private findJournalRecord(handle: string, id: string): JournalRecord | undefined {
    return this.journal.findPreviousAttempts({ handle, ids: [id], requeues: {} }).get(id);
  }

  private applyJournalRecord({ ids, stage, reason }: JournalRecord, isDeleted: boolean): void {
    if (this.isEmpty && !isDeleted) return;
    for (const id of ids) {
      const send = this.spool.getPending(id);
      if (send && isDeleted) this.journaledSends.delete(send);
      if (send?.message.localRoute && send.isSpooled)
        send.setLocalOutcome(isDeleted ? undefined : { stage, reason, since: Date.now() });
    }
    this.changes.emit();
  }
}
