// Messaging's part of a restore.
import { messaging } from '@arda/proto';
import type { Reconciliation } from '@arda/service-runtime';
import type { Context } from './context';
import { removeMember } from './rooms/membership';
import type { Shard } from './store/shard';
import { isOpen, type TaskRecord } from './store/task-record';
import { scanOpenTaskIds } from './tasks/task-queries';
import { eraseDeliveries, eraseRecord } from './withdrawals';

/** Erases the restored bodies of the messages that were erased after the backup. Blob keeps its own erasures. */
async function repeatErasures(context: Context, shard: Shard, { actor }: Reconciliation): Promise<void> {
  const ids = await shard.store.redis.read((redis) => redis.smembers(shard.keys.erasures));
  for (const record of await shard.readHeaders(ids)) {
    if (!record || (record.message.bodyErased && !record.message.bodyEvicted)) continue;
    await eraseDeliveries(context, record);
    await eraseRecord(context, actor, record);
  }
}

/** Removes the members and invitations that rooms lost after the backup. A room that was deleted comes back whole. */
async function repeatRoomRemovals(shard: Shard, restore: Reconciliation): Promise<void> {
  const { keys } = shard;
  const { redis } = shard.store;
  for (const [name, { id }] of await redis.getAll(restore.getReplacedTable(keys.rooms))) {
    const [members, invitations] = [keys.getMemberTable(id), keys.getInvitationTable(id)];
    const [laterMembers, laterInvitations] = await Promise.all([
      redis.getAll(restore.getReplacedTable(members)),
      redis.getAll(restore.getReplacedTable(invitations)),
    ]);
    await shard.transact(async (unit) => {
      for (const [handle, { joinedAt }] of await redis.getAll(members)) {
        if (laterMembers.has(handle) || joinedAt >= restore.startedAt) continue;
        const room = await unit.tx.get(keys.rooms, name);
        if (room) await removeMember(unit, room, handle);
      }
      for (const handle of (await redis.getAll(invitations)).keys())
        if (!laterInvitations.has(handle) && !laterMembers.has(handle)) unit.tx.remove(invitations, handle);
    });
  }
}

/** Stores the answer `answerId` of `task` again, and returns whether the replaced keys had it. */
async function copyAnswer(
  { store }: Context,
  restore: Reconciliation,
  task: TaskRecord,
  answerId: string,
): Promise<boolean> {
  const shard = store.getHostShard(task.assignee.hostId);
  const answer = await store.redis.get(restore.getReplacedTable(shard.keys.messages), answerId);
  if (!answer?.thread) return false;
  const { thread } = answer;
  await shard.transact(async (unit) => {
    if ((await unit.loadMessages([answerId])).length > 0) return;
    unit.addMessage(answer);
    unit.appendToThread(thread, answerId);
  });
  return true;
}

/** Ends the tasks that were answered or cancelled after the backup. Any other ending recurs by itself. */
async function keepTaskEndings(context: Context, shard: Shard, restore: Reconciliation): Promise<void> {
  const replacedTasks = restore.getReplacedTable(shard.keys.tasks);
  for await (const ids of scanOpenTaskIds(shard, 'all')) {
    for (const later of await shard.store.redis.getMany(replacedTasks, ids)) {
      if (!later) continue;
      const hasEnded = later.answerId
        ? await copyAnswer(context, restore, later, later.answerId)
        : later.state === messaging.TaskState.CANCELLED;
      if (!hasEnded) continue;
      await shard.transact(async (unit) => {
        const task = await unit.tasks.load(later.id);
        if (task && isOpen(task)) unit.tasks.save({ ...later, children: task.children });
      });
    }
  }
}

/** Carries over the task endings, removals from rooms and erasures that followed the backup. */
export async function reconcileMessages(context: Context, restore: Reconciliation): Promise<void> {
  const shards = context.store.shards.filter(({ keys }) => restore.isIntact(keys.prefix));
  for (const carryOver of [
    (shard: Shard) => keepTaskEndings(context, shard, restore),
    (shard: Shard) => repeatRoomRemovals(shard, restore),
    (shard: Shard) => repeatErasures(context, shard, restore),
  ])
    await Promise.all(shards.map(carryOver));
}
