import { getOrCreate } from '@arda/domain';
import type { MessagingStore } from '../store/messaging-store';
import type { TaskChange } from '../store/commit-event';

export interface TaskListener {
  /** @param change - What changed, if this replica committed it. */
  onTaskChange(taskId: string, change?: TaskChange): void;
}

/** Passes the changes of tasks, by any replica, to this replica's listeners for those tasks. */
export class TaskNotifications {
  private readonly listenersByTaskId = new Map<string, Set<TaskListener>>();

  constructor(store: MessagingStore) {
    store.on('commit', ({ taskChanges }) =>
      taskChanges.forEach((change) => this.notify(change.task.id, change)),
    );
    store.on('foreignTaskChanges', (taskIds) => taskIds.forEach((taskId) => this.notify(taskId)));
  }

  subscribe(taskId: string, listener: TaskListener): void {
    getOrCreate(this.listenersByTaskId, taskId, () => new Set()).add(listener);
  }

  unsubscribe(taskId: string, listener: TaskListener): void {
    const listeners = this.listenersByTaskId.get(taskId);
    if (listeners?.delete(listener) && listeners.size === 0) this.listenersByTaskId.delete(taskId);
  }

  private notify(taskId: string, change?: TaskChange): void {
    this.listenersByTaskId.get(taskId)?.forEach((listener) => listener.onTaskChange(taskId, change));
  }
}
