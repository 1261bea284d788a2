import { ArdaError, groupBy, quote } from '@arda/domain';
import { roster, parseEnumName, getEnumName, type Duration } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { InvalidArgumentError, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { formatCreator } from '../operator/creator-view';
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

const tokenView = defineView({
  listKey: 'tokens',
  toJson: (token: roster.Token) => ({
    name: token.name,
    id: token.id,
    owner: token.owner,
    scopes: token.scopes.map((scope) => getEnumName(roster.Scope, scope)),
    group: token.group,
    created_by: token.createdBy,
    identity: token.identity,
    created_at: token.createdAt,
    expires_at: token.expiresAt,
  }),
  columns: {
    Token: ({ name }) => name,
    Scopes: ({ scopes, group }) =>
      scopes.map((scope) => (scope === 'manage' && group ? `manage(group/${group})` : scope)).join(','),
    Owner: ({ owner }) => owner,
    Creator: formatCreator,
    Created: (token) => formatRelativeTime(token.created_at),
    Expires: (token) => formatRelativeTime(token.expires_at) ?? 'never',
  },
  truncatableColumns: ['Creator'],
  emptyText: 'There are no tokens. Run `ardactl tokens create NAME --scope SCOPE` to make one.',
});

function parseScopes(text: string, previousScopes: roster.Scope[] = []): roster.Scope[] {
  const scopes = text.split(',').map((word) => {
    const scope = parseEnumName(roster.Scope, word.trim());
    if (scope === undefined)
      throw new InvalidArgumentError(`Each scope must be read, send, manage or admin; got ${quote(word)}.`);
    return scope;
  });
  return [...previousScopes, ...scopes];
}

interface CreateOptions {
  readonly scope: roster.Scope[];
  readonly owner?: string;
  readonly group?: string;
  readonly expires?: Duration;
}

async function createToken(
  mesh: Connection,
  name: string,
  { scope, owner, group, expires }: CreateOptions,
): Promise<CommandReport> {
  const { token = roster.Token.create(), secret } = await mesh.roster.createToken({
    name,
    scopes: scope,
    owner,
    group,
    lifetime: expires,
  });
  if (owner !== undefined && scope.includes(roster.Scope.ADMIN)) {
    printProgress(
      `The scope admin is mesh-wide: ${name} can read every owner's messages, and --owner does not limit it. For an admin of ${token.owner} only, use --scope manage.`,
    );
  }
  const expiry = token.expiresAt ? ` It expires ${formatRelativeTime(token.expiresAt)}.` : '';
  printProgress(`This is the only time that the token ${token.name} is shown.${expiry}`);
  return { json: { ...tokenView.toJson(token), token: secret }, text: secret };
}

/** Returns those of `tokens` that the token `id` created, transitively. */
function listDescendants(tokens: readonly roster.Token[], id: string): roster.Token[] {
  const tokensByCreatorId = groupBy(tokens, ({ createdBy }) => createdBy?.id);
  const descendants = [...(tokensByCreatorId.get(id) ?? [])];
  for (const token of descendants) descendants.push(...(tokensByCreatorId.get(token.id) ?? []));
  return descendants;
}

/**
 * Asks whether to revoke the token `name`, and returns its id.
 * @throws ArdaError `UNKNOWN_TOKEN` if no token has that name, and `CANCELLED` if the user declines.
 */
async function confirmRevocation(mesh: Connection, name: string): Promise<string> {
  const tokens = await fetchAllItems((page) => mesh.roster.listTokens(page), 'tokens');
  const token = tokens.find((candidate) => candidate.name === name);
  if (!token) {
    throw new ArdaError(
      'UNKNOWN_TOKEN',
      `No token is named ${quote(name)}. Run \`ardactl tokens list\` to see them.`,
    );
  }
  const names = listDescendants(tokens, token.id).map((descendant) => descendant.name);
  const consequence = names.length > 0 ? ` So are the tokens that it made: ${names.join(', ')}.` : '';
  await requireConfirmation(
    `Revoke the token ${quote(name)}? Whatever uses it is cut off within seconds.${consequence}`,
    {},
  );
  return token.id;
}

async function revokeToken(
  mesh: Connection,
  name: string,
  { yes }: { yes?: boolean },
): Promise<CommandReport> {
  // Another token can take the name while the prompt is open.
  const expectedId = yes ? undefined : await confirmRevocation(mesh, name);
  const { descendantTokens, withdrawnInvites } = await mesh.roster.revokeToken({ name, expectedId });
  return {
    json: { name, revoked: true, descendant_tokens: descendantTokens, withdrawn_invites: withdrawnInvites },
    text: [
      `The token ${name} is revoked.`,
      descendantTokens.length > 0 ? `Tokens revoked with it: ${descendantTokens.join(', ')}.` : undefined,
      withdrawnInvites > 0 ? `Invites withdrawn with it: ${withdrawnInvites}.` : undefined,
    ],
  };
}

export function registerCommand(program: Command): void {
  const tokens = defineCommand(program, 'tokens', {
    summary: 'Manage the tokens of tools and operators.',
    examples: ['ardactl tokens', 'ardactl tokens create ci --scope send'],
  });
  defineCommand(tokens, 'list', {
    summary: 'List the tokens, without their secrets.',
    examples: ['ardactl tokens list'],
    isDefault: true,
  })
    .addOption(createOwnerFilterOption())
    .addOption(createLimitOption())
    .action(
      createMeshAction(async (mesh, { owner, limit }: { owner?: string; limit: number }) =>
        createListReport(
          tokenView,
          await fetchItems((page) => mesh.roster.listTokens({ ...page, owner }), 'tokens', limit),
        ),
      ),
    );
  defineCommand(tokens, 'create <name>', {
    summary: 'Make a token, and print its secret once.',
    details:
      'With the send or admin scope it has the address NAME@api. The scope admin is mesh-wide, and manage covers one owner or group. It has no more rights, and works no longer, than the token that makes it.',
    examples: [
      'ardactl tokens create ci --scope send,read --expires 90d',
      'ardactl tokens create lead --scope manage --owner team-a',
      'ardactl tokens create head --scope manage --group payments',
    ],
  })
    .requiredOption(
      '--scope <scopes>',
      'any of read, send, manage and admin, with commas between',
      parseScopes,
    )
    .addOption(createOwnerOption())
    .option('--group <group>', 'with the scope manage: manage the owners in this group, and not --owner')
    .addOption(createExpiresOption('as long as your own token'))
    .action(createMeshAction(createToken));
  defineCommand(tokens, 'revoke <name>', {
    summary: 'Revoke a token with the tokens and invites that it made, and cut their open streams.',
    examples: ['ardactl tokens revoke ci --yes'],
  })
    .addOption(createYesOption())
    .action(createMeshAction(revokeToken));
}
