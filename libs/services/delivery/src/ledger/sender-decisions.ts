// A host's persistent approvals and denials of other owners' senders.
import { canManage, hasAdminRights, type Caller } from '@arda/auth';
import { ArdaError, splitIntoBatches, quote } from '@arda/domain';
import { Party, type delivery } from '@arda/proto';
import { compareByKey, getPage, getPageSize, type Runtime } from '@arda/service-runtime';
import type { HostQueues } from '../store/host-queues';
import type { Partitions } from '../store/partition';
import { isAnswerOrNotice, type DeliveryRecord, type StoredDecision } from '../store/records';

const HOST_BATCH_SIZE = 200;

type Routing = Pick<DeliveryRecord, 'type' | 'from' | 'to'>;

/** Returns whether an agent or tool of one owner sent the message to a receiver of another. */
export const isCrossOwner = ({ from, to }: Routing): boolean => from.handle !== '' && from.owner !== to.owner;

/** Returns whether decisions apply to `message`. Task answers are exempt, because the receiver requested them. */
export const isSubjectToDecisions = (message: Routing): boolean =>
  isCrossOwner(message) && !isAnswerOrNotice(message);

export const isApproval = (decision: StoredDecision): boolean =>
  typeof decision === 'boolean' ? decision : decision.allowed;

/**
 * Looks up the decision of the host of `queues` on the sender of `message`. A denial of the sender's host
 * takes precedence over a decision on its handle.
 * @returns True for an approval, false for a denial, and undefined if no decision applies.
 */
export async function getSenderDecision(queues: HostQueues, message: Routing): Promise<boolean | undefined> {
  if (!isSubjectToDecisions(message)) return undefined;
  const { tx, partition } = queues.unit;
  const { hostId, handle } = message.from;
  const [hostDecision, agentDecision] = await tx.getMany(partition.keys.getDecisionTable(queues.hostId), [
    hostId,
    handle,
  ]);
  const decision = hostDecision ?? agentDecision;
  return decision === undefined ? undefined : isApproval(decision);
}

/** Returns whether the message follows the task `taskId`, whose request to the same receiver needs no approval. */
export async function isInApprovedThread(
  queues: HostQueues,
  { messageId, to }: Pick<DeliveryRecord, 'messageId' | 'to'>,
  taskId: string | undefined,
): Promise<boolean> {
  if (!taskId || taskId === messageId) return false;
  const [request] = await queues.findRecords([{ messageId: taskId, handle: to.handle }]);
  return request !== undefined && request.progress.attributes.heldFor === undefined;
}

/** Stores an approval of the agent or tool `sender`, and deletes any denial of its host. */
export function approveSender(queues: HostQueues, sender: Party): void {
  const { tx, partition } = queues.unit;
  const table = partition.keys.getDecisionTable(queues.hostId);
  tx.remove(table, sender.hostId);
  tx.put(table, sender.handle, { allowed: true, sender, decidedAt: tx.now });
  queues.markHostChanged();
}

/** Stores a denial of the host or token of `sender`, which replaces the decisions on that host's agents. */
export async function denySenderHost(queues: HostQueues, sender: Party): Promise<void> {
  const { tx, partition } = queues.unit;
  const table = partition.keys.getDecisionTable(queues.hostId);
  tx.remove(table, sender.handle);
  for (const [id, decision] of await partition.store.getAll(table))
    if (typeof decision !== 'boolean' && decision.sender.hostId === sender.hostId) tx.remove(table, id);
  tx.put(table, sender.hostId, { allowed: false, sender, decidedAt: tx.now });
  queues.markHostChanged();
}

/** Returns the keys of the denials of `hostId`: ids of hosts and tokens, or handles. */
export async function listDeniedSenderIds(partitions: Partitions, hostId: string): Promise<string[]> {
  const { store, keys } = partitions.getPartition(hostId);
  const decisions = await store.getAll(keys.getDecisionTable(hostId));
  return [...decisions].flatMap(([id, decision]) => (isApproval(decision) ? [] : [id]));
}

function toSenderDecision(hostId: string, id: string, stored: StoredDecision): delivery.SenderDecision {
  const { sender, decidedAt } =
    typeof stored === 'boolean' ? { sender: Party.create({ handle: id }), decidedAt: undefined } : stored;
  return {
    id,
    hostId,
    allowed: isApproval(stored),
    coversHost: id === sender.hostId,
    sender,
    decidedAt: decidedAt === undefined ? undefined : new Date(decidedAt),
  };
}

/**
 * Returns the id and owner of the host or token `hostId`, which is `caller` if it is empty. A revoked one has no owner.
 * @throws WRONG_SCOPE if it is neither `caller` nor of an owner that `caller` manages.
 */
export async function authorizeHostId(
  { readTokenOwners }: Runtime,
  caller: Caller,
  hostId: string,
): Promise<Pick<Caller, 'id' | 'owner'>> {
  if (hostId === '' || hostId === caller.id) return caller;
  const owner = (hasAdminRights(caller) && (await readTokenOwners()).get(hostId)) || '';
  if (canManage(caller, owner)) return { id: hostId, owner };
  throw new ArdaError(
    'WRONG_SCOPE',
    `host_id ${quote(hostId)} is not the caller's own id. Only an admin or its manager may access another host's decisions.`,
  );
}

async function listManagedHostIds({ readTokenOwners }: Runtime, caller: Caller): Promise<string[]> {
  return [...(await readTokenOwners())].flatMap(([id, owner]) => (canManage(caller, owner) ? id : [])).sort();
}

/** Returns one page of decisions, ordered by host id and decision id. */
export async function listSenderDecisions(
  runtime: Runtime,
  partitions: Partitions,
  caller: Caller,
  request: delivery.ListSenderDecisionsRequest,
): Promise<delivery.ListSenderDecisionsResponse> {
  const { pageToken } = request;
  const pageSize = getPageSize(request);
  const getSortKey = ({ hostId, id }: delivery.SenderDecision): string => `${hostId} ${id}`;
  const [firstHostId = ''] = pageToken.split(' ');
  const hostIds =
    request.hostId === '' && hasAdminRights(caller)
      ? (await listManagedHostIds(runtime, caller)).filter((hostId) => hostId >= firstHostId)
      : [(await authorizeHostId(runtime, caller, request.hostId)).id];

  let decisions: delivery.SenderDecision[] = [];
  for (const batch of splitIntoBatches(hostIds, { count: HOST_BATCH_SIZE })) {
    const reads = batch.map(async (hostId) => {
      const { store, keys } = partitions.getPartition(hostId);
      return [...(await store.getAll(keys.getDecisionTable(hostId)))].map((row) =>
        toSenderDecision(hostId, ...row),
      );
    });
    decisions = decisions.concat(
      (await Promise.all(reads)).flat().filter((each) => getSortKey(each) > pageToken),
    );
    if (decisions.length > pageSize) break;
  }
  const { items, nextPageToken } = getPage(decisions.sort(compareByKey(getSortKey)), getSortKey, request);
  return { decisions: items, nextPageToken };
}

/**
 * Deletes one decision, after which the sender's messages await approval again.
 * @returns The deleted decision.
 * @throws UNKNOWN_DECISION if the host has no decision with `id`.
 */
export function deleteSenderDecision(
  partitions: Partitions,
  hostId: string,
  id: string,
): Promise<delivery.SenderDecision> {
  return partitions.getPartition(hostId).updateHost(hostId, async ({ unit: { tx, partition } }) => {
    const table = partition.keys.getDecisionTable(hostId);
    const stored = await tx.get(table, id);
    if (stored === undefined)
      throw new ArdaError('UNKNOWN_DECISION', `The host has no approval or denial with id ${quote(id)}.`);
    tx.remove(table, id);
    return toSenderDecision(hostId, id, stored);
  });
}
