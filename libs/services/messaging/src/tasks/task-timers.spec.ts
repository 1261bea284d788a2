import { DAY } from '@arda/domain';
import { MessageType, messaging } from '@arda/proto';
import { Store } from '@arda/redis';
import { readSettings } from '@arda/service-runtime';
import { startRedis } from '@arda/testing';
import { MESSAGING_SETTINGS } from '../config';
import { createMessage } from '../store/message-record';
import { MessagingStore } from '../store/messaging-store';
import { dispatchTaskEvent, saveNewTask } from './task-commits';
import { TaskTimers } from './task-timers';

it('keeps the messages of a task whose timer shares a commit with the withdrawal of its stop note', async () => {
  await using server = await startRedis({ kind: 'local' });
  const redis = await Store.open(server.url, { onError: () => undefined });
  using _ = { [Symbol.dispose]: () => redis.close() };
  const config = { ...readSettings(MESSAGING_SETTINGS, {}), retentionMs: DAY };
  const store = new MessagingStore(redis, config, { level: 'silent' });
  const party = {
    handle: '0123abcd',
    name: 'agent',
    address: 'agent@titan',
    hostId: '0'.repeat(16),
    owner: '',
  };
  const shard = store.getHostShard(party.hostId);
  const id = '1'.repeat(20);
  await shard.transact(async (unit) => {
    const fields = { id, type: MessageType.TASK_REQUEST, from: party, to: party, body: 'work' };
    const request = { message: createMessage({ ...fields, sentAt: new Date(unit.tx.now) }) };
    unit.addMessage(request);
    saveNewTask(unit, request);
    Object.assign(await unit.tasks.load(id), { state: messaging.TaskState.CANCELLED, withdrawStopNoteAt: 1 });
  });
  // The withdrawal changes the record that the timer has just found due, to one that needs nothing but deletion.
  const transact = shard.transact.bind(shard);
  jest.spyOn(shard, 'transact').mockImplementationOnce(async (fireTimer) => {
    const [dueTasks] = await Promise.all([
      transact(fireTimer),
      transact(async (unit) =>
        dispatchTaskEvent(unit, await unit.tasks.load(id), { type: 'stopNoteRecallCompleted' }),
      ),
    ]);
    expect(dueTasks).toMatchObject([{ id, withdrawStopNoteAt: undefined }]);
    return dueTasks;
  });
  const onError = jest.fn();

  await new TaskTimers({ store, config }, shard, onError, 60_000).fireDueTimers();

  expect(onError).not.toHaveBeenCalled();
  expect(await store.readTask(id)).not.toHaveProperty('withdrawStopNoteAt', 1);
  expect((await store.readHeader(id))?.message.id).toBe(id);
});
