import { hasReason } from '@arda/domain';
import { DeliveryStatus, Hold, MessageType, messaging, parseEnumName, listEnumNames } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { createDeliveryChangeReport, deliveryView } from '../operator/delivery-view';
import { applyDeliveryAction } from '../operator/delivery-action';
import { resolveMessageId, resolveHandle } from '../operator/id-resolution';
import { convertMessageToJson, formatMessage } from '../operator/message-view';
import { createMeshAction } from '../operator/mesh-action';
import { createOwnerFilterOption, createYesOption } from '../operator/options';
import { fetchItems, createLimitOption } from '../operator/paging';
import { createListReport, createTable } from '../operator/view';
import { requireConfirmation } from '../terminal/prompts';
import type { CommandReport } from '../terminal/report';

interface ListOptions {
  readonly status?: string;
  readonly hold?: string;
  readonly agent?: string;
  readonly owner?: string;
  readonly search?: string;
  readonly limit: number;
}

interface DeliveryActionOptions {
  readonly to?: string;
  readonly yes?: boolean;
}

async function listDeliveries(
  mesh: Connection,
  { status, hold, agent, owner, search, limit }: ListOptions,
): Promise<CommandReport> {
  const filter = {
    status: parseEnumName(DeliveryStatus, status ?? ''),
    hold: parseEnumName(Hold, hold ?? ''),
    partyHandle: await resolveHandle(mesh, agent),
    owner,
    search,
  };
  return createListReport(
    deliveryView,
    await fetchItems((page) => mesh.delivery.listDeliveries({ ...page, ...filter }), 'deliveries', limit),
  );
}

async function showDelivery(mesh: Connection, idPrefix: string): Promise<CommandReport> {
  const id = await resolveMessageId(mesh, idPrefix);
  const { deliveries } = await mesh.delivery.getDelivery({ messageId: id });
  // A token whose scope excludes bodies can still read the message's metadata.
  const { message } = await mesh.messaging.getMessage({ id, withBody: true }).catch((error: unknown) => {
    if (hasReason(error, 'WRONG_SCOPE')) return mesh.messaging.getMessage({ id });
    throw error;
  });
  const events = deliveries.flatMap(({ to, timeline }) =>
    timeline.map(({ at, event, reason }) => [at?.toISOString() ?? '', to?.address ?? '', event, reason]),
  );
  return {
    json: {
      message: message && convertMessageToJson(message),
      deliveries: deliveries.map((row) => deliveryView.toJson(row)),
    },
    text: [
      message && `${formatMessage(message)}\n`,
      createTable(deliveryView, deliveries),
      '',
      { headings: ['Time', 'Receiver', 'Event', 'Reason'], truncatableColumns: ['Reason'], rows: events },
    ],
  };
}

async function resolveDeliveryTarget(
  mesh: Connection,
  idPrefix: string,
  { to }: DeliveryActionOptions,
): Promise<{ messageId: string; handle: string }> {
  return { messageId: await resolveMessageId(mesh, idPrefix), handle: await resolveHandle(mesh, to) };
}

async function releaseDelivery(
  mesh: Connection,
  idPrefix: string,
  options: DeliveryActionOptions,
): Promise<CommandReport> {
  return createDeliveryChangeReport(
    'Released.',
    await applyDeliveryAction(mesh, 'release', await resolveDeliveryTarget(mesh, idPrefix, options)),
  );
}

async function purgeDelivery(
  mesh: Connection,
  idPrefix: string,
  options: DeliveryActionOptions,
): Promise<CommandReport> {
  return createDeliveryChangeReport(
    'Purged. The sender is told.',
    await applyDeliveryAction(mesh, 'purge', await resolveDeliveryTarget(mesh, idPrefix, options)),
  );
}

async function requeueDelivery(
  mesh: Connection,
  idPrefix: string,
  options: DeliveryActionOptions,
): Promise<CommandReport> {
  const target = await resolveDeliveryTarget(mesh, idPrefix, options);
  const { deliveries } = await mesh.delivery.getDelivery(target);
  const selectedDeliveries = deliveries.filter(
    ({ to }) => target.handle === '' || to?.handle === target.handle,
  );
  if (selectedDeliveries.some(({ state }) => state?.status === DeliveryStatus.UNCERTAIN)) {
    await requireConfirmation(
      'This message may have been handed over already, so its receiver could get it twice. Requeue it?',
      options,
    );
  }
  const requeued = await applyDeliveryAction(mesh, 'requeue', target);
  const isTask = requeued.some(({ type }) => type === MessageType.TASK_REQUEST);
  const { task } = isTask ? await mesh.messaging.getMessage({ id: target.messageId }) : {};
  const taskWarning =
    task?.state === messaging.TaskState.FAILED
      ? '\nIts task stays failed. An answer is still passed on, marked as late.'
      : '';
  const isHeld = requeued.some(
    ({ state }) => state?.hold === Hold.AWAITING_APPROVAL || state?.hold === Hold.LOOP_GUARD,
  );
  const outcome = isHeld
    ? `Requeued, and held again. \`ardactl deliveries release ${target.messageId}\` releases it.`
    : 'Requeued, behind what already waits.';
  return createDeliveryChangeReport(`${outcome}${taskWarning}`, requeued);
}

async function eraseMessage(
  mesh: Connection,
  idPrefix: string,
  options: DeliveryActionOptions,
): Promise<CommandReport> {
  const id = await resolveMessageId(mesh, idPrefix);
  await requireConfirmation(`Erase the body of ${id} for good?`, options);
  await mesh.messaging.eraseMessage({ id });
  return {
    json: { id, erased: true },
    text: `The mesh has erased the body of ${id}. A receiver that was handed it still has its copy.`,
  };
}

const createReceiverOption = (): Option =>
  new Option('--to <address>', 'for a room post, only this receiver');

export function registerCommand(program: Command): void {
  const deliveries = defineCommand(program, 'deliveries', {
    summary: 'See where every message stands, and act on it.',
    examples: ['ardactl deliveries --status uncertain', 'ardactl deliveries show 708d3e41'],
  });
  const defineMessageCommand = (verb: string, summary: string): Command =>
    defineCommand(deliveries, `${verb} <id>`, { summary, examples: [`ardactl deliveries ${verb} 708d3e41`] });

  defineCommand(deliveries, 'list', {
    summary: 'List the ledger, newest first.',
    examples: [
      'ardactl deliveries list --hold loop_guard',
      'ardactl deliveries list --agent reviewer@desktop',
    ],
    isDefault: true,
  })
    .addOption(
      new Option('--status <status>', 'only with this status').choices(listEnumNames(DeliveryStatus)),
    )
    .addOption(
      new Option('--hold <hold>', 'only those that wait for this reason').choices(listEnumNames(Hold)),
    )
    .option('--agent <address>', 'only from or to this agent')
    .option('--search <text>', 'the start of an id, or part of an address')
    .addOption(createOwnerFilterOption('only from or to this owner'))
    .addOption(createLimitOption())
    .action(createMeshAction(listDeliveries));
  defineMessageCommand('show', 'Show a message with its timeline.').action(createMeshAction(showDelivery));
  defineMessageCommand('release', 'Let through what waits for approval or behind the loop guard.')
    .addOption(createReceiverOption())
    .action(createMeshAction(releaseDelivery));
  defineMessageCommand('requeue', 'Put an undelivered or uncertain message at the end of its queue.')
    .addOption(createReceiverOption())
    .addOption(createYesOption())
    .action(createMeshAction(requeueDelivery));
  defineMessageCommand('purge', 'End a waiting message as not delivered. It can be requeued.')
    .addOption(createReceiverOption())
    .action(createMeshAction(purgeDelivery));
  defineMessageCommand('erase', "Remove a message's body for good, and withdraw it where it still waits.")
    .addOption(createYesOption())
    .action(createMeshAction(eraseMessage));
}
