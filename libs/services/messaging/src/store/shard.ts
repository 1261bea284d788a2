import { GroupCommitter, type OperationOptions } from '@arda/redis';
import { ShardReader } from './shard-reader';
import { ShardUnit } from './shard-unit';
import type { ShardSet } from './shard-set';

/** The messages of an eighth of the hosts, the tasks assigned to those hosts, and an eighth of the rooms. */
export class Shard extends ShardReader {
  private readonly committer: GroupCommitter<ShardUnit>;

  constructor(
    readonly store: ShardSet<Shard>,
    index: number,
  ) {
    super(store.redis, index, store.log);
    this.committer = new GroupCommitter(store.redis, (tx) => new ShardUnit(this, tx));
  }

  /**
   * Runs `apply` atomically, in a commit that it shares with other waiting operations. It may run several times,
   * so it must have no effect outside `unit`, and it delays the shard while it waits, so it must call no service.
   */
  transact<Result>(
    apply: (unit: ShardUnit) => Result | Promise<Result>,
    options?: OperationOptions<ShardUnit>,
  ): Promise<Result> {
    return this.committer.run(apply, options);
  }
}
