import type { MessageRecord } from './message-record';
import type { OutboxEntry } from './outbox-entry';
import type { TaskRecord } from './task-record';

/** What one commit did to one task. */
export interface TaskChange {
  readonly task: TaskRecord;
  readonly previousThreadTail: string | undefined;
  /** What the commit appended to the task's thread, if that was only answers. Otherwise it is empty. */
  readonly answers: MessageRecord[];
}

/** What one commit of this replica did. */
export interface CommitEvent {
  readonly addedEntries: readonly OutboxEntry[];
  readonly deletedEntries: readonly OutboxEntry[];
  readonly taskChanges: readonly TaskChange[];
}
