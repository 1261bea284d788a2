import { getToolHandle, type Caller } from '@arda/auth';
import { ArdaError, DAY, HOUR, LIMITS, MINUTE } from '@arda/domain';
import { DeliveryStatus, toMilliseconds, validateDuration, type delivery } from '@arda/proto';
import { AuditLog, listAuditEvents, type Call, type Runtime } from '@arda/service-runtime';
import { getFreeCapacity } from './enqueue';
import type { EnqueueRouter } from './enqueue-router';
import type { DeliveryQueries } from './ledger/delivery-queries';
import { findMessageIds } from './ledger/id-search';
import {
  REQUEUE,
  applyIntervention,
  createPurge,
  createRelease,
  type Intervention,
} from './ledger/interventions';
import {
  authorizeHostId,
  deleteSenderDecision,
  listDeniedSenderIds,
  listSenderDecisions,
} from './ledger/sender-decisions';
import { recallMessages } from './recall';
import { AUDIT_KEY } from './store/keys';
import type { Partitions } from './store/partition';
import { readTraffic } from './store/traffic';
import { applyOutcomes } from './streams/outcomes';
import type { StreamRegistry } from './streams/stream-registry';
import { closeHost } from './sweeps';
import { watchFailures } from './watch-failures';

export class DeliveryHandlers implements delivery.DeliveryServiceImplementation<Call> {
  private readonly audit: AuditLog;

  constructor(
    private readonly runtime: Runtime,
    private readonly partitions: Partitions,
    private readonly streams: StreamRegistry,
    private readonly router: EnqueueRouter,
    private readonly queries: DeliveryQueries,
  ) {
    this.audit = new AuditLog(runtime.store, AUDIT_KEY, runtime.log);
  }

  attach(
    requests: AsyncIterable<delivery.AttachRequest>,
    call: Call,
  ): AsyncGenerator<delivery.AttachResponse> {
    return this.streams.handleAttach(requests, call);
  }

  async confirm(
    { messageIds }: delivery.ConfirmRequest,
    { caller }: Call,
  ): Promise<delivery.ConfirmResponse> {
    if (messageIds.length > LIMITS.batchMessages)
      throw new ArdaError(
        'LIMIT_EXCEEDED',
        `message_ids may have ${LIMITS.batchMessages} ids; got ${messageIds.length}.`,
      );
    const handle = getToolHandle(caller);
    const outcomes = messageIds.map((messageId) => ({
      messageId,
      handle,
      status: DeliveryStatus.DELIVERED,
      reason: '',
      failedAttempt: false,
    }));
    await this.partitions
      .getPartition(caller.id)
      .updateHost(caller.id, (queues) => applyOutcomes(queues, outcomes), {
        prefetch: (queues) => queues.findRecords(outcomes),
      });
    return {};
  }

  listDeliveries(
    request: delivery.ListDeliveriesRequest,
    { caller }: Call,
  ): Promise<delivery.ListDeliveriesResponse> {
    return this.queries.listDeliveries(caller, request);
  }

  async getDelivery(
    { messageId }: delivery.GetDeliveryRequest,
    { caller }: Call,
  ): Promise<delivery.GetDeliveryResponse> {
    return { deliveries: await this.queries.getDeliveries(caller, messageId) };
  }

  findMessageIds(
    request: delivery.FindMessageIdsRequest,
    { caller }: Call,
  ): Promise<delivery.FindMessageIdsResponse> {
    return findMessageIds(this.partitions, caller, request);
  }

  release(request: delivery.ReleaseRequest, { caller }: Call): Promise<delivery.ReleaseResponse> {
    return this.intervene(caller, request, createRelease(request.always));
  }

  purge(request: delivery.PurgeRequest, { caller }: Call): Promise<delivery.PurgeResponse> {
    return this.intervene(caller, request, createPurge(request.always));
  }

  requeue(request: delivery.RequeueRequest, { caller }: Call): Promise<delivery.RequeueResponse> {
    return this.intervene(caller, request, REQUEUE);
  }

  listSenderDecisions(
    request: delivery.ListSenderDecisionsRequest,
    { caller }: Call,
  ): Promise<delivery.ListSenderDecisionsResponse> {
    return listSenderDecisions(this.runtime, this.partitions, caller, request);
  }

  async deleteSenderDecision(
    request: delivery.DeleteSenderDecisionRequest,
    { caller }: Call,
  ): Promise<delivery.DeleteSenderDecisionResponse> {
    const host = await authorizeHostId(this.runtime, caller, request.hostId);
    const decision = await deleteSenderDecision(this.partitions, host.id, request.id);
    const action = decision.allowed ? 'sender.undo_allow' : 'sender.undo_deny';
    const subject = `${decision.sender?.address || decision.id} on ${decision.hostId}`;
    await this.audit.commit(caller, { action, subject, owner: host.owner });
    return { decision };
  }

  async getTraffic({ window }: delivery.GetTrafficRequest): Promise<delivery.GetTrafficResponse> {
    validateDuration('window', window);
    const windowMs = window ? toMilliseconds(window) : HOUR;
    if (windowMs < MINUTE || windowMs > DAY)
      throw new ArdaError('INVALID_ARGUMENT', `window must be from a minute to a day; got ${windowMs} ms.`);
    const partitionKeys = this.partitions.all.map(({ keys }) => keys);
    const [minutes, counts] = await Promise.all([
      readTraffic(this.runtime.store, partitionKeys, windowMs),
      this.queries.countByIndex(),
    ]);
    const { queued, approval, loop_guard: behindLoopGuard, uncertain, not_delivered: notDelivered } = counts;
    return { minutes, queued, awaitingApproval: approval, behindLoopGuard, uncertain, notDelivered };
  }

  listAuditEvents(
    request: delivery.ListAuditEventsRequest,
    { caller }: Call,
  ): Promise<delivery.ListAuditEventsResponse> {
    return listAuditEvents([this.audit], caller, request);
  }

  async enqueue(request: delivery.EnqueueRequest): Promise<delivery.EnqueueResponse> {
    const capacities = await this.router.enqueue(request);
    return { capacities: [...capacities].map(([handle, free]) => this.toCapacity(handle, free)) };
  }

  async inspect({
    messages,
    mailboxes,
    withMemory,
    denyingHostId,
  }: delivery.InspectRequest): Promise<delivery.InspectResponse> {
    const capacities = mailboxes.map(async (locator) => {
      const partition = this.partitions.getPartition(locator.hostId);
      const { mailbox } = await partition.readRecipientState(locator);
      return this.toCapacity(locator.handle, getFreeCapacity(mailbox, partition.config.waitingLimit));
    });
    const [states, ...rest] = await Promise.all([this.queries.getStates(messages), ...capacities]);
    const deniedSenderIds = denyingHostId ? await listDeniedSenderIds(this.partitions, denyingHostId) : [];
    return {
      states,
      capacities: rest,
      deniedSenderIds,
      memory: withMemory ? await this.readMemory() : undefined,
    };
  }

  async recall(request: delivery.RecallRequest): Promise<delivery.RecallResponse> {
    return { states: await recallMessages(this.partitions, request) };
  }

  async closeHost({ hostId }: delivery.CloseHostRequest): Promise<delivery.CloseHostResponse> {
    const { retentionMs } = this.runtime.config;
    await this.partitions.getPartition(hostId).updateHost(hostId, (queues) => closeHost(queues, retentionMs));
    return {};
  }

  watchSetbacks(
    request: delivery.WatchSetbacksRequest,
    { signal }: Call,
  ): AsyncGenerator<delivery.WatchSetbacksResponse> {
    return watchFailures(this.runtime.store, this.partitions, request, signal);
  }

  private async readMemory(): Promise<delivery.RedisMemory> {
    const { store } = this.runtime;
    await store.refreshServerStatus();
    const { usedBytes, maxBytes, epoch } = store.serverStatus;
    return { usedBytes, maxBytes: Number.isFinite(maxBytes) ? maxBytes : 0, serverIds: epoch.split(',') };
  }

  private toCapacity(handle: string, free: number): delivery.Capacity {
    const { store, config } = this.runtime;
    return { handle, free, storeFull: store.memoryUsageRatio > config.refuseAbove };
  }

  private async intervene(
    caller: Caller,
    { messageId, handle }: delivery.MessageRef,
    intervention: Intervention,
  ): Promise<delivery.ReleaseResponse> {
    const records = (await this.queries.findRecords(caller, messageId)).filter(
      ({ to }) => handle === '' || to.handle === handle,
    );
    const deliveries = await applyIntervention(this.partitions, caller, records, intervention);
    await this.audit.commit(caller, {
      action: intervention.auditAction,
      subject: messageId,
      owner: deliveries[0]?.to?.owner,
      details: {
        from: deliveries[0]?.from?.address,
        to: deliveries[0]?.to?.address,
        count: deliveries.length,
      },
    });
    return { deliveries };
  }
}
