import { SECOND, getOrCreate } from '@arda/domain';
import { delivery } from '@arda/proto';
import type { Store } from '@arda/redis';
import type { BackgroundJobs } from '@arda/service-runtime';
import { LRUCache } from 'lru-cache';
import { validateEnqueueRequest, enqueue, listReceivers } from './enqueue';
import { getReplicaChannel } from './store/keys';
import type { Partitions } from './store/partition';

type Capacities = Iterable<readonly [handle: string, free: number]>;

/** What one replica publishes to another: a request as base64 protobuf, or its response. */
type ReplicaMessage =
  | { readonly requestId: number; readonly replyTo: string; readonly request: string }
  | { readonly requestId: number; readonly capacities?: Capacities };

const FORWARD_TIMEOUT_MS = SECOND;
/** For how long nothing is forwarded to a replica that has not responded. */
const UNRESPONSIVE_PAUSE_MS = 5 * SECOND;

/**
 * Has each host's messages enqueued by the replica that holds its Attach stream. That replica pushes them in the
 * same commit, and as the host's only writer it meets no conflicts. Correctness does not depend on this: if the
 * other replica does not respond, this one enqueues, which is idempotent.
 */
export class EnqueueRouter {
  private readonly pendingResponses = new Map<number, (capacities: Capacities | undefined) => void>();
  private readonly unresponsiveReplicas = new LRUCache<string, true>({
    max: 100,
    ttl: UNRESPONSIVE_PAUSE_MS,
  });
  private nextRequestId = 0;

  constructor(
    private readonly store: Store,
    private readonly partitions: Partitions,
    private readonly background: BackgroundJobs,
  ) {}

  async listen(): Promise<void> {
    const { store, partitions, background } = this;
    await store.notifications.listen(
      getReplicaChannel(partitions.replicaId),
      (text) =>
        void this.handleMessage(JSON.parse(text) as ReplicaMessage).catch((error: unknown) =>
          background.warn('answering another replica', error),
        ),
      background.signal,
    );
  }

  /** Resolves once every item of `request` is stored, with the free capacity of each receiver's mailbox. */
  async enqueue(request: delivery.EnqueueRequest): Promise<Capacities> {
    validateEnqueueRequest(request.parcels);
    const replicaIds = await this.findRemoteStreams(request.parcels);
    if (replicaIds.size === 0) return enqueue(this.partitions, request);

    const groupsByReplicaId = new Map<string | undefined, delivery.Parcel[]>();
    for (const requestItem of request.parcels) {
      for (const replicaId of new Set(
        listReceivers(requestItem).map(({ hostId }) => replicaIds.get(hostId)),
      )) {
        const roomReceivers = requestItem.roomReceivers.filter(
          ({ hostId }) => replicaIds.get(hostId) === replicaId,
        );
        getOrCreate(groupsByReplicaId, replicaId, () => []).push({ ...requestItem, roomReceivers });
      }
    }
    const results = [...groupsByReplicaId].map(async ([replicaId, parcels]) => {
      if (replicaId === undefined) return [...(await enqueue(this.partitions, { ...request, parcels }))];
      const capacities = await this.forward(replicaId, { ...request, parcels });
      return [...(capacities ?? (await enqueue(this.partitions, { parcels, isRetry: true })))];
    });
    return (await Promise.all(results)).flat();
  }

  /** Returns, by host id, the other responsive replica that holds the host's stream. */
  private async findRemoteStreams(parcels: readonly delivery.Parcel[]): Promise<Map<string, string>> {
    const hostIds = new Set<string>();
    for (const requestItem of parcels)
      for (const { hostId } of listReceivers(requestItem)) hostIds.add(hostId);
    const replicaIds = new Map<string, string>();
    await Promise.all(
      [...hostIds].map(async (hostId) => {
        const replicaId = await this.partitions.getPartition(hostId).findRemoteStream(hostId);
        if (replicaId !== undefined && !this.unresponsiveReplicas.has(replicaId))
          replicaIds.set(hostId, replicaId);
      }),
    );
    return replicaIds;
  }

  /** Resolves with undefined if the replica `replicaId` fails or does not respond in time. */
  private async forward(
    replicaId: string,
    request: delivery.EnqueueRequest,
  ): Promise<Capacities | undefined> {
    const requestId = this.nextRequestId++;
    let timer: NodeJS.Timeout | undefined;
    const response = new Promise<Capacities | undefined>((resolve) => {
      this.pendingResponses.set(requestId, resolve);
      timer = setTimeout(() => {
        this.unresponsiveReplicas.set(replicaId, true);
        resolve(undefined);
      }, FORWARD_TIMEOUT_MS);
    });
    try {
      const encoded = Buffer.from(delivery.EnqueueRequest.encode(request).finish()).toString('base64');
      await this.publish(replicaId, { requestId, replyTo: this.partitions.replicaId, request: encoded });
      return await response;
    } finally {
      clearTimeout(timer);
      this.pendingResponses.delete(requestId);
    }
  }

  private async handleMessage(message: ReplicaMessage): Promise<void> {
    const { requestId } = message;
    if (!('request' in message)) return this.pendingResponses.get(requestId)?.(message.capacities);
    let capacities: Capacities | undefined;
    try {
      const request = delivery.EnqueueRequest.decode(Buffer.from(message.request, 'base64'));
      capacities = [...(await enqueue(this.partitions, request))];
    } finally {
      await this.publish(message.replyTo, { requestId, capacities });
    }
  }

  private async publish(replicaId: string, message: ReplicaMessage): Promise<void> {
    await this.store.read((redis) => redis.publish(getReplicaChannel(replicaId), JSON.stringify(message)));
  }
}
