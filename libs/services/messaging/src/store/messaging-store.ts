import { SHARD_COUNT } from './keys';
import { Shard } from './shard';
import { ShardSet } from './shard-set';

/** Messaging's shards, each of which can commit transactions. */
export class MessagingStore extends ShardSet<Shard> {
  readonly shards: readonly Shard[] = Array.from(
    { length: SHARD_COUNT },
    (_, index) => new Shard(this, index),
  );
}
