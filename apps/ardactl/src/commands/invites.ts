import type { roster } from '@arda/proto';
import type { Command } from 'commander';
import { defineCommand } from '../define-command';
import { formatCreator } from '../operator/creator-view';
import { createMeshAction } from '../operator/mesh-action';
import { createOwnerFilterOption } from '../operator/options';
import { createLimitOption, fetchItems } from '../operator/paging';
import { createListReport, defineView, formatRelativeTime } from '../operator/view';

const inviteView = defineView({
  listKey: 'invites',
  toJson: (invite: roster.Invite) => ({
    host: invite.host,
    id: invite.id,
    owner: invite.owner,
    reusable: invite.reusable,
    created_by: invite.createdBy,
    created_at: invite.createdAt,
    expires_at: invite.expiresAt,
  }),
  columns: {
    Host: ({ host }) => host,
    Id: ({ id }) => id,
    Use: ({ reusable }) => (reusable ? 'reusable' : 'once'),
    Owner: ({ owner }) => owner,
    Creator: formatCreator,
    Created: (invite) => formatRelativeTime(invite.created_at),
    Expires: (invite) => formatRelativeTime(invite.expires_at),
  },
  emptyText: 'No invite is open. Run `ardactl hosts invite NAME` to make one.',
});

export function registerCommand(program: Command): void {
  const invites = defineCommand(program, 'invites', {
    summary: 'List the open invites.',
    examples: ['ardactl invites'],
  });
  defineCommand(invites, 'list', {
    summary: 'List the open invites, without their codes.',
    details: '`ardactl hosts invite` makes one, and `ardactl hosts withdraw` ends it.',
    examples: ['ardactl invites list --owner ana'],
    isDefault: true,
  })
    .addOption(createOwnerFilterOption())
    .addOption(createLimitOption())
    .action(
      createMeshAction(async (mesh, { owner, limit }: { owner?: string; limit: number }) =>
        createListReport(
          inviteView,
          await fetchItems((page) => mesh.roster.listInvites({ ...page, owner }), 'invites', limit),
        ),
      ),
    );
}
