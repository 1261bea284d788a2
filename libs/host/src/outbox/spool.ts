import { ArdaError } from '@arda/domain';
import type { OutgoingFiles } from '../attachments/outgoing-files';
import { History } from '../store/history';
import type { DaemonStore } from '../store/store';
import { PendingSend, type SendStorage } from './pending-send';
import type { SendRecord } from './send-status';
import type { SpooledAttachments, SpooledMessage } from './spooled-message';

const MAX_ANSWER_PAGES = 20;

/** Stores and indexes the sends that have no final status, and the history of all sends. */
export class Spool implements SendStorage {
  private readonly pendingById = new Map<string, PendingSend>();
  /** For each send whose insert is not on disk yet, the promise of that write. */
  private readonly insertsById = new Map<string, Promise<void>>();
  private readonly history: History<SendRecord>;
  private uncommittedInserts = 0;
  private lastPosition = 0;

  constructor(
    private readonly store: DaemonStore,
    private readonly outgoingFiles: OutgoingFiles,
  ) {
    this.history = new History(store, 'sent', ({ id }) => [id]);
    const rows = store
      .queryRows<{ position: number; json: string; submitted: number }>(
        'SELECT position, letter AS json, offered AS submitted FROM spool ORDER BY position',
      )
      .map((row) => ({ ...row, message: JSON.parse(row.json) as SpooledMessage }));
    const recordsById = new Map(
      this.history.find(rows.map(({ message }) => message.id)).map((record) => [record.id, record]),
    );
    for (const { position, message, submitted } of rows) {
      const record = recordsById.get(message.id);
      const savedRecord = record?.refusal ? undefined : record;
      const send = new PendingSend(this, position, message, submitted === 1, undefined, savedRecord);
      // The previous process may have replied to the sender, and may have had a submission in flight.
      send.markDetached();
      if (submitted === 1) send.markResultLost();
      this.pendingById.set(message.id, send);
      this.lastPosition = position;
    }
  }

  /** The number of sends whose `onCommit` has not been called yet. */
  get uncommittedCount(): number {
    return this.uncommittedInserts;
  }

  /** Returns the pending sends, oldest first. */
  listPending(): PendingSend[] {
    return [...this.pendingById.values()];
  }

  getPending(id: string): PendingSend | undefined {
    return this.pendingById.get(id);
  }

  /**
   * Inserts a send. Await `waitUntilStored` before replying to its sender.
   *
   * @param isSubmitted Whether it will be submitted immediately, which then needs no second write.
   * @param onCommit Called in insertion order after the commit and before its fsync. Only a power
   *   failure can still lose the row, and the sender has then had no reply.
   */
  add(
    message: SpooledMessage,
    body: string,
    isSubmitted: boolean,
    onCommit: (send: PendingSend) => void,
  ): PendingSend {
    const { id } = message;
    const send = new PendingSend(
      this,
      ++this.lastPosition,
      message,
      isSubmitted,
      isSubmitted ? body : undefined,
    );
    this.pendingById.set(id, send);
    this.uncommittedInserts++;
    const values = [send.position, JSON.stringify(message), Number(isSubmitted), body];
    const synced = this.store.write('INSERT INTO spool VALUES (?, ?, ?, ?)', ...values);
    const stored: Promise<void> = this.store.waitForCommit().then(
      async () => {
        this.uncommittedInserts--;
        onCommit(send);
        await synced;
        if (this.insertsById.get(id) === stored) this.insertsById.delete(id);
      },
      (error: ArdaError) => {
        this.uncommittedInserts--;
        this.pendingById.delete(id);
        this.insertsById.delete(id);
        throw new ArdaError(error.reason, `Nothing was sent. ${error.message}`);
      },
    );
    this.insertsById.set(id, stored);
    return send;
  }

  /**
   * Returns a promise of the insert of send `id`, or `undefined` if that is complete. The promise
   * rejects with STORE_FAILED, in which case the send is discarded.
   */
  waitUntilStored(id: string): Promise<void> | undefined {
    return this.insertsById.get(id);
  }

  /** Returns the latest record of send `id`, if the agent with `agentKey` sent it. */
  getRecord(id: string, agentKey: string): SendRecord | undefined {
    const record = this.pendingById.get(id)?.record ?? this.history.find([id]).at(-1);
    return record?.agentKey === agentKey ? record : undefined;
  }

  /** Returns the answers to task `taskId` that this host has sent, except recalled and refused ones.  */
  listAnswers(taskId: string): SendRecord[] {
    // An answer leaves the spool only after its request has.
    const mayBeInHistory = this.getPending(taskId)?.isSpooled !== true;
    const records = [
      ...(mayBeInHistory ? this.history.searchLatest(`"answeredTaskId":"${taskId}"`, MAX_ANSWER_PAGES) : []),
      ...this.listPending().map(({ record }) => record),
    ].filter(({ answeredTaskId }) => answeredTaskId === taskId);
    const latestRecords = new Map(records.map((record) => [record.id, record])).values();
    return [...latestRecords].filter(({ status, refusal }) => status !== 'recalled' && !refusal);
  }

  /** Returns the ids of the agent's sends that start with the hex digits `prefix`. */
  findIdsByPrefix(prefix: string, agentKey: string): string[] {
    return [
      ...this.listPending()
        .filter(({ message }) => message.agentKey === agentKey && message.id.startsWith(prefix))
        .map(({ message }) => message.id),
      ...this.history.findIdsByPrefix(prefix, (record) => record.agentKey === agentKey),
    ];
  }

  /** Deletes the copies of `attachments` unless a pending send has them, as after a refusal or a repeated key. */
  async deleteUnlessSpooled(attachments: SpooledAttachments): Promise<void> {
    if (!this.listPending().some(({ message }) => message.attachments === attachments))
      await this.outgoingFiles.delete(attachments);
  }

  readBody(position: number): string {
    // Read as bytes, because the driver truncates text at a NUL.
    const sql = 'SELECT CAST(body AS BLOB) AS bytes FROM spool WHERE position = ?';
    return this.store.queryRow<{ bytes: Buffer }>(sql, position)?.bytes.toString() ?? '';
  }

  clearContent({ position, message }: PendingSend): void {
    void this.outgoingFiles.delete(message.attachments);
    const write = (): void => {
      this.store
        .write("UPDATE spool SET body = '' WHERE position = ?", position)
        .catch(() => this.store.deferWrite(write));
      this.store.scheduleScrub();
    };
    this.store.deferWrite(write);
  }

  markSubmitted(position: number): Promise<void> {
    return this.store.write('UPDATE spool SET offered = 1 WHERE position = ?', position);
  }

  deleteRow(position: number, finalRecord?: SendRecord): Promise<void> {
    if (finalRecord) this.history.writePage([finalRecord]);
    return this.store.write('DELETE FROM spool WHERE position = ?', position);
  }

  /** If a crash loses `record`, the message is resubmitted under its idempotency key. */
  saveRecord(record: SendRecord): void {
    this.history.add(record);
  }

  release({ message, position }: PendingSend, { flush }: { flush: boolean }): void {
    this.pendingById.delete(message.id);
    this.history.scheduleDelete(position);
    if (message.attachments) void this.outgoingFiles.delete(message.attachments);
    this.store.scheduleScrub();
    if (flush) void this.store.flush();
  }
}
