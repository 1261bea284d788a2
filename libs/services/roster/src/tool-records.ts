import type { Transaction } from '@arda/redis';
import * as keys from './store/keys';
import type { ToolRecord } from './store/records';
import type { RosterStore } from './store/roster-store';

/** Stores `record` as the description of the tool `name`, or deletes that if `record` is undefined. */
export function putToolRecord(store: RosterStore, tx: Transaction, name: string, record?: ToolRecord): void {
  tx.put(keys.toolDescriptions, name, record);
  store.changes.append(tx, { reported: [], toolName: name });
}
