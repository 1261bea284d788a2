import { createNotRegisteredError } from '@arda/auth';
import { ArdaError } from '@arda/domain';
import { naming, toDuration } from '@arda/proto';
import { toRefusal } from '@arda/sdk';
import { HEARTBEAT_MS, type Call } from '@arda/service-runtime';
import type { NameCache } from './name-cache';
import type { HostRegistry } from './host-registry';
import { Resolver } from './resolver';
import { deregistrationsChannel } from './store/keys';
import type { NamingStore } from './store/naming-store';
import { toEntry } from './store/records';

const DEREGISTRATION_BATCH_SIZE = 20;

export class NamingHandlers implements naming.NamingServiceImplementation<Call> {
  constructor(
    private readonly store: NamingStore,
    private readonly registry: HostRegistry,
    private readonly cache: NameCache,
  ) {}

  async resolve({ address }: naming.ResolveRequest, { caller }: Call): Promise<naming.ResolveResponse> {
    await this.cache.catchUp();
    const resolver = new Resolver(
      this.cache,
      { hostId: caller.id, owner: caller.owner },
      this.store.redis.now(),
    );
    return { entry: toEntry(await resolver.resolve({ address })) };
  }

  async resolveBatch({
    askerHostId,
    queries,
    handles,
  }: naming.ResolveBatchRequest): Promise<naming.ResolveBatchResponse> {
    await this.cache.catchUp();
    const now = this.store.redis.now();
    const callerHost = askerHostId === '' ? undefined : await this.cache.getHost(askerHostId);
    if (!callerHost && askerHostId !== '') throw createNotRegisteredError();
    const resolver = new Resolver(this.cache, { hostId: askerHostId, owner: callerHost?.owner ?? '' }, now);

    const resolve = async (query: naming.Query): Promise<naming.Resolution> => {
      try {
        const holder = await resolver.resolve(query);
        const { heldSince, inherited = false } = holder;
        const heldFor = heldSince === undefined ? undefined : toDuration(Math.max(0, now - heldSince));
        return { entry: toEntry(holder), heldFor, inherited };
      } catch (error) {
        if (!(error instanceof ArdaError) || error.transient) throw error;
        return naming.Resolution.create({ refusal: toRefusal(error) });
      }
    };
    const [resolutions, bindings] = await Promise.all([
      Promise.all(queries.map(resolve)),
      Promise.all(handles.map((handle) => this.cache.getBinding(handle))),
    ]);
    return { resolutions, entries: bindings.filter((holder) => holder !== undefined).map(toEntry) };
  }

  async registerHost(request: naming.RegisterHostRequest): Promise<naming.RegisterHostResponse> {
    return { toolHandle: (await this.registry.register(request)).toolHandle ?? '' };
  }

  async retireHost({ hostId }: naming.RetireHostRequest): Promise<naming.RetireHostResponse> {
    await this.registry.deregister(hostId);
    return {};
  }

  async openLease(request: naming.OpenLeaseRequest): Promise<naming.OpenLeaseResponse> {
    return { lease: await this.registry.openLease(request), lifetime: toDuration(this.registry.leaseMs) };
  }

  async renewLeases({ leases }: naming.RenewLeasesRequest): Promise<naming.RenewLeasesResponse> {
    return { ...(await this.registry.renewLeases(leases)), lifetime: toDuration(this.registry.leaseMs) };
  }

  async closeLease({
    lease = naming.Lease.create(),
  }: naming.CloseLeaseRequest): Promise<naming.CloseLeaseResponse> {
    await this.registry.closeLease(lease);
    return {};
  }

  async setAgents({
    lease = naming.Lease.create(),
    agents,
  }: naming.SetAgentsRequest): Promise<naming.SetAgentsResponse> {
    return { parties: await this.registry.setAgents(lease, agents) };
  }

  async *watchRetirements(
    { afterCursor }: naming.WatchRetirementsRequest,
    { signal }: Call,
  ): AsyncGenerator<naming.WatchRetirementsResponse> {
    let cursor = afterCursor;
    for await (const pollAgain of this.store.redis.notifications.subscribeWithPolling(
      deregistrationsChannel,
      HEARTBEAT_MS,
      signal,
    )) {
      const page = await this.store.deregistrations.readAfter(cursor, DEREGISTRATION_BATCH_SIZE);
      cursor = page.cursor;
      if (page.entries.length === DEREGISTRATION_BATCH_SIZE) pollAgain();
      yield {
        cursor,
        hostIds: page.entries.map(({ entry }) => entry.hostId),
        handles: page.entries.flatMap(({ entry }) => entry.handles),
      };
    }
  }
}
