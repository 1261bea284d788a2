import { getEnumName, roster } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { formatCreator } from '../operator/creator-view';
import { createMeshAction } from '../operator/mesh-action';
import { createYesOption } from '../operator/options';
import { createLimitOption, fetchItems } from '../operator/paging';
import { createListReport, createTable, defineView, formatRelativeTime } from '../operator/view';
import { requireConfirmation } from '../terminal/prompts';
import { printProgressBlocks, type CommandReport, type OutputBlocks } from '../terminal/report';

const ownerView = defineView({
  listKey: 'owners',
  toJson: (owner: roster.Owner) => ({
    name: owner.name,
    hosts: owner.hostCount,
    tokens: owner.tokenCount,
    invites: owner.inviteCount,
    offboarded_at: owner.offboardedAt,
  }),
  columns: {
    Owner: ({ name }) => name,
    Hosts: ({ hosts }) => hosts,
    Tokens: ({ tokens }) => tokens,
    Invites: ({ invites }) => invites,
    Offboarded: (owner) => formatRelativeTime(owner.offboarded_at),
  },
  emptyText: 'No owner has a host, a token or an invite.',
});

const credentialView = defineView({
  listKey: 'credentials',
  toJson: ({ kind, name, owner, createdBy }: roster.Credential) => ({
    kind: getEnumName(roster.CredentialKind, kind),
    name,
    owner,
    created_by: createdBy,
  }),
  columns: {
    Kind: ({ kind }) => kind,
    Name: ({ name }) => name,
    Owner: ({ owner }) => owner,
    Creator: formatCreator,
  },
  emptyText: '',
});

const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

function formatCounts({ hostCount, tokenCount, inviteCount }: roster.OffboardOwnerResponse): string {
  return `${formatCount(hostCount, 'host')}, ${formatCount(tokenCount, 'token')} and ${formatCount(inviteCount, 'invite')}`;
}

function formatCredentials(response: roster.OffboardOwnerResponse): OutputBlocks {
  const { credentials, hostCount, tokenCount, inviteCount } = response;
  const omittedCount = hostCount + tokenCount + inviteCount - credentials.length;
  return [
    credentials.length > 0 ? createTable(credentialView, credentials) : undefined,
    omittedCount > 0 ? `${omittedCount} more are not shown.` : undefined,
  ];
}

async function offboardOwner(
  mesh: Connection,
  owner: string,
  options: { yes?: boolean; dryRun?: boolean },
): Promise<CommandReport> {
  const { yes, dryRun = false } = options;
  if (!yes && !dryRun) {
    const plan = await mesh.roster.offboardOwner({ owner, dryRun: true });
    printProgressBlocks(formatCredentials(plan));
    await requireConfirmation(
      `Offboard ${owner}? This revokes ${formatCounts(plan)}, and refuses ${owner}'s sign-ins. Waiting mail and open tasks fail.`,
      options,
    );
  }
  const response = await mesh.roster.offboardOwner({ owner, dryRun });
  return {
    json: {
      owner,
      offboarded: !dryRun,
      hosts: response.hostCount,
      tokens: response.tokenCount,
      invites: response.inviteCount,
      credentials: response.credentials.map((credential) => credentialView.toJson(credential)),
    },
    text: [
      ...(yes || dryRun ? formatCredentials(response) : []),
      dryRun
        ? `Offboarding ${owner} would revoke ${formatCounts(response)}. Nothing was changed.`
        : `Revoked ${formatCounts(response)}. ${owner} gets no new one until \`ardactl owners reinstate ${owner}\`.`,
    ],
  };
}

async function reinstateOwner(mesh: Connection, owner: string): Promise<CommandReport> {
  const { wasOffboarded } = await mesh.roster.reinstateOwner({ owner });
  return {
    json: { owner, was_offboarded: wasOffboarded },
    text: wasOffboarded
      ? `${owner} can sign in, and get hosts, tokens and invites again. What was revoked stays revoked.`
      : `${owner} is not offboarded. Nothing was changed.`,
  };
}

export function registerCommand(program: Command): void {
  const owners = defineCommand(program, 'owners', {
    summary: 'List, offboard and reinstate people and teams.',
    examples: ['ardactl owners', 'ardactl owners offboard ana'],
  });
  defineCommand(owners, 'list', {
    summary: 'List the owners, with their numbers of hosts, tokens and invites.',
    examples: ['ardactl owners list'],
    isDefault: true,
  })
    .addOption(createLimitOption())
    .action(
      createMeshAction(async (mesh, { limit }: { limit: number }) =>
        createListReport(
          ownerView,
          await fetchItems((page) => mesh.roster.listOwners(page), 'owners', limit),
        ),
      ),
    );
  defineCommand(owners, 'offboard <name>', {
    summary: 'Revoke every host, token and invite that an owner has or created, and refuse its sign-ins.',
    details: 'It lists them and asks first. It is safe to repeat.',
    examples: ['ardactl owners offboard ana', 'ardactl owners offboard ana --dry-run'],
  })
    .addOption(createYesOption())
    .addOption(new Option('--dry-run', 'only list what would be revoked').conflicts('yes'))
    .action(createMeshAction(offboardOwner));
  defineCommand(owners, 'reinstate <name>', {
    summary: 'Let an offboarded owner sign in, and get new hosts, tokens and invites.',
    examples: ['ardactl owners reinstate ana'],
  }).action(createMeshAction(reinstateOwner));
}
