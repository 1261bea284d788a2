import { ArdaError, checkHostName, hasReason, parseInvite, quote, toSafeLine } from '@arda/domain';
import type { Duration, roster } from '@arda/proto';
import { isLoopback, parseEndpoint, type Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { quote as quoteForShell } from 'shell-quote';
import { defineCommand } from '../define-command';
import { getOperatorAccess } from '../operator/access';
import { formatCreator } from '../operator/creator-view';
import { listHerdrMachines } from '../operator/herdr-machines';
import { createMeshAction } from '../operator/mesh-action';
import {
  createExpiresOption,
  createOwnerFilterOption,
  createOwnerOption,
  createYesOption,
} from '../operator/options';
import { fetchAllItems, fetchItems, createLimitOption } from '../operator/paging';
import { defineView, createListReport, formatRelativeTime } from '../operator/view';
import { requireConfirmation } from '../terminal/prompts';
import { printProgress, type CommandReport } from '../terminal/report';

interface InviteOptions {
  readonly owner?: string;
  readonly reusable?: boolean;
  readonly expires?: Duration;
  readonly fromHerdr?: boolean;
}

const hostView = defineView({
  listKey: 'hosts',
  toJson: (host: roster.Host) => ({
    name: host.name,
    id: host.id,
    owner: host.owner,
    connected: host.connected,
    short_lived: host.shortLived,
    version: host.daemonVersion,
    agents: host.agentCount,
    created_by: host.createdBy,
    identity: host.identity,
    enrolled_at: host.enrolledAt,
    reported_at: host.reportedAt,
  }),
  columns: {
    Host: ({ name }) => name,
    State: (host) => `${host.connected ? 'online' : 'offline'}${host.short_lived ? ', short-lived' : ''}`,
    Owner: ({ owner }) => owner,
    Creator: formatCreator,
    Agents: ({ agents }) => agents,
    Version: ({ version }) => version,
    Reported: (host) => formatRelativeTime(host.reported_at) ?? 'never',
  },
  truncatableColumns: ['Creator'],
  emptyText: 'No host is enrolled. Run `ardactl hosts invite NAME` to add one.',
});

function warnIfLoopback(invite: string | undefined): void {
  const endpoint = invite === undefined ? undefined : parseEndpoint(parseInvite(invite).address);
  if (!endpoint || !isLoopback(endpoint.host)) return;
  printProgress(
    `This mesh listens on loopback only, so no other machine can use the invite. To open it, with TLS, run
  ardactl down && ardactl up --detach --listen 0.0.0.0:${endpoint.port}
on its machine, and invite again.\n`,
  );
}

async function inviteHerdrMachines(
  mesh: Connection,
  { owner, expires }: InviteOptions,
): Promise<CommandReport> {
  const invites = [];
  for (const machine of await listHerdrMachines(process.env)) {
    const created = await mesh.roster
      .createInvite({ host: machine.host, owner, lifetime: expires })
      .catch((error: unknown) => {
        if (hasReason(error, 'NAME_TAKEN')) return undefined;
        throw error;
      });
    const command =
      created && quoteForShell(['ssh', '--', machine.target, 'ardactl', 'enroll', created.invite]);
    invites.push({ ...machine, invite: created?.invite, command, expires_at: created?.expiresAt });
  }
  warnIfLoopback(invites.find(({ invite }) => invite)?.invite);
  const lines = invites.map(
    ({ label, host, command }) =>
      `# ${toSafeLine(label, 80)}${command ? ` joins as ${host}\n${command}` : `: the mesh has a host called ${host} already`}`,
  );
  return { json: { invites }, text: lines.length > 0 ? lines : '# Herdr has no saved machines.' };
}

async function inviteHost(
  mesh: Connection,
  host: string | undefined,
  options: InviteOptions,
): Promise<CommandReport> {
  if ((host === undefined) !== (options.fromHerdr === true)) {
    throw new ArdaError('USAGE', "Give either the new host's name or --from-herdr.");
  }
  if (host === undefined) return inviteHerdrMachines(mesh, options);
  const { owner, reusable, expires } = options;
  const { invite, expiresAt } = await mesh.roster.createInvite({ host, owner, reusable, lifetime: expires });
  warnIfLoopback(invite);
  return {
    json: { invite, host, expires_at: expiresAt },
    text: reusable
      ? [
          `Run this in each short-lived host. It expires ${formatRelativeTime(expiresAt)}.`,
          `  ARDA_INVITE=${invite} ardactl daemon run --leave-on-exit`,
        ]
      : [
          `Run this on ${host}. It works once, and expires ${formatRelativeTime(expiresAt)}.`,
          `  ardactl enroll ${invite}`,
        ],
  };
}

async function withdrawInvites(
  mesh: Connection,
  host: string,
  { id }: { id?: string },
): Promise<CommandReport> {
  const { withdrawn } = await mesh.roster.withdrawInvites({ host, id });
  if (withdrawn === 0)
    throw new ArdaError(
      'INVITE_INVALID',
      `No invite for ${host}${id ? ` with the id ${quote(id)}` : ''} is open. \`ardactl invites list\` shows those that are.`,
    );
  return {
    json: { host, withdrawn },
    text: `${id ? `The invite ${id} no longer works` : `No invite for ${host} works any more`}. Hosts that have enrolled stay.`,
  };
}

/**
 * Returns the id of the host called `name`, or undefined for a host's token, which can revoke only itself.
 * @throws ArdaError `UNKNOWN_HOST` if no host has that name.
 */
async function findHostId(mesh: Connection, name: string): Promise<string | undefined> {
  const hosts = await fetchAllItems((page) => mesh.roster.listHosts(page), 'hosts').catch(
    (error: unknown) => {
      if (hasReason(error, 'WRONG_SCOPE')) return undefined;
      throw error;
    },
  );
  const host = hosts?.find((candidate) => candidate.name === name.toLowerCase());
  if (hosts && !host)
    throw new ArdaError(
      'UNKNOWN_HOST',
      `No host is named ${quote(name)}. Run \`ardactl hosts list\` to see them.`,
    );
  return host?.id;
}

async function revokeHost(
  mesh: Connection,
  host: string,
  options: { yes?: boolean },
): Promise<CommandReport> {
  // RevokeHost with an empty `host` would revoke the caller's own host.
  checkHostName(host);
  // Another host can take the name while the prompt is open.
  const expectedId = options.yes ? undefined : await findHostId(mesh, host);
  await requireConfirmation(
    `Revoke ${host} from the mesh at ${getOperatorAccess(process.env).address}? Its waiting mail and its agents' tasks fail.`,
    options,
  );
  await mesh.roster.revokeHost({ host, expectedId });
  return { json: { host, revoked: true }, text: `${host} is revoked. It needs a new invite to return.` };
}

export function registerCommand(program: Command): void {
  const hosts = defineCommand(program, 'hosts', {
    summary: 'List, invite and revoke machines.',
    examples: ['ardactl hosts', 'ardactl hosts invite laptop'],
  });
  defineCommand(hosts, 'list', {
    summary: 'List the enrolled machines.',
    examples: ['ardactl hosts list'],
    isDefault: true,
  })
    .addOption(createOwnerFilterOption())
    .addOption(createLimitOption())
    .action(
      createMeshAction(async (mesh, { owner, limit }: { owner?: string; limit: number }) =>
        createListReport(
          hostView,
          await fetchItems((page) => mesh.roster.listHosts({ ...page, owner }), 'hosts', limit),
        ),
      ),
    );
  defineCommand(hosts, 'invite [name]', {
    summary: 'Make the invite with which a machine enrols.',
    details: 'It works no longer than the token that makes it.',
    examples: [
      'ardactl hosts invite laptop --owner ana',
      'ardactl hosts invite runner --reusable --expires 30d',
      'ardactl hosts invite --from-herdr',
    ],
  })
    .addOption(createOwnerOption())
    .addOption(createExpiresOption('15m'))
    .option('--reusable', 'enrol any number of short-lived hosts, whose names start with NAME')
    .addOption(
      new Option('--from-herdr', 'print the line that enrols each machine saved in Herdr').conflicts(
        'reusable',
      ),
    )
    .action(createMeshAction(inviteHost));
  defineCommand(hosts, 'withdraw <name>', {
    summary: 'End the invites that were made for a name, as when one has leaked.',
    examples: ['ardactl hosts withdraw runner'],
  })
    .option('--id <id>', 'only this one, from `ardactl invites list`')
    .action(createMeshAction(withdrawInvites));
  defineCommand(hosts, 'revoke <name>', {
    summary: 'Cut a machine off for good, and free its name.',
    examples: ['ardactl hosts revoke laptop --yes'],
  })
    .addOption(createYesOption())
    .action(createMeshAction(revokeHost));
}
