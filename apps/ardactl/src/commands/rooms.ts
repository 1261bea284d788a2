import { LIMITS, describeMisplacedOption, formatHandle, generateId, parseRoomName } from '@arda/domain';
import { messaging, parseEnumName, getEnumName, listEnumNames } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { Option, type Command } from 'commander';
import { defineCommand } from '../define-command';
import { convertMessageToJson, formatMessage } from '../operator/message-view';
import { createMeshAction } from '../operator/mesh-action';
import { createOwnerFilterOption, createYesOption } from '../operator/options';
import { fetchItems, createLimitOption, parseCount } from '../operator/paging';
import { defineView, createListReport, formatRelativeTime, createTable } from '../operator/view';
import { requireConfirmation } from '../terminal/prompts';
import type { CommandReport } from '../terminal/report';

const roomView = defineView({
  listKey: 'rooms',
  toJson: (room: messaging.Room) => ({
    name: room.name,
    policy: getEnumName(messaging.RoomPolicy, room.policy),
    owner: room.owner,
    member_count: room.memberCount,
    last_sequence: room.lastSequence,
    created_at: room.createdAt,
  }),
  columns: {
    Room: ({ name }) => `#${name}`,
    Policy: ({ policy }) => policy,
    Owner: ({ owner }) => owner,
    Members: (room) => room.member_count,
    Posts: (room) => room.last_sequence,
    Created: (room) => formatRelativeTime(room.created_at),
  },
  emptyText: 'There are no rooms. Run `ardactl rooms create NAME` to make one.',
});

const memberView = defineView({
  listKey: 'members',
  toJson: ({ party, mentionsOnly, joinedAt }: messaging.RoomMember) => ({
    address: party?.address,
    handle: party && formatHandle(party),
    mentions_only: mentionsOnly,
    joined_at: joinedAt,
  }),
  columns: {
    Member: ({ address }) => address,
    Handle: ({ handle }) => handle,
    Receives: (member) => (member.mentions_only ? 'mentions' : 'every post'),
    Joined: (member) => formatRelativeTime(member.joined_at),
  },
  emptyText: 'It has no members.',
});

async function showRoom(mesh: Connection, name: string): Promise<CommandReport> {
  const { room = messaging.Room.create(), members } = await mesh.messaging.getRoom({ room: name });
  return {
    json: { ...roomView.toJson(room), members: members.map((member) => memberView.toJson(member)) },
    text: [createTable(roomView, [room]), '', createTable(memberView, members)],
  };
}

async function createRoom(
  mesh: Connection,
  room: string,
  { policy, owner }: { policy: string; owner?: string },
): Promise<CommandReport> {
  await mesh.messaging.createRoom({
    room,
    policy: parseEnumName(messaging.RoomPolicy, policy),
    asOperator: true,
    owner,
  });
  return {
    json: { name: room, policy },
    text: `Created #${room}. \`ardactl rooms add ${room} ADDRESS\` adds a member.`,
  };
}

async function deleteRoom(
  mesh: Connection,
  room: string,
  options: { yes?: boolean },
): Promise<CommandReport> {
  // Another room can take the name while the prompt is open.
  const expectedId = (await mesh.messaging.getRoom({ room })).room?.id;
  await requireConfirmation(`Delete #${room} with its transcript?`, options);
  await mesh.messaging.deleteRoom({ room, expectedId });
  return { json: { name: room, deleted: true }, text: `Deleted #${room}.` };
}

async function addMember(
  mesh: Connection,
  room: string,
  address: string,
  { mentionsOnly, everyPost }: { mentionsOnly?: boolean; everyPost?: boolean },
): Promise<CommandReport> {
  const { member = messaging.RoomMember.create() } = await mesh.messaging.addRoomMember({
    room,
    address,
    mentionsOnly,
    everyPost,
  });
  return { json: { room, ...memberView.toJson(member) }, text: `${member.party?.address} is in #${room}.` };
}

async function removeMember(mesh: Connection, room: string, address: string): Promise<CommandReport> {
  await mesh.messaging.removeRoomMember({ room, address });
  return { json: { room, address, removed: true }, text: `${address} is not in #${room} any more.` };
}

/** Rejects words after "--" that would be posted as text but were meant as an option or as standard input. */
function checkPostArguments(command: Command): void {
  const words = command.args.slice(1);
  const flags = [...command.options.map((option) => `--${option.name()}`), '--json', '--help'];
  const errorMessage =
    words.join(' ') === '-'
      ? 'The text "-" does not read standard input. Give the text itself, such as "$(cat FILE)".'
      : describeMisplacedOption(words, flags);
  if (errorMessage !== undefined) command.error(errorMessage);
}

async function postToRoom(
  mesh: Connection,
  room: string,
  words: string[],
  { key = generateId() }: { key?: string },
): Promise<CommandReport> {
  const { acceptance = messaging.Acceptance.create() } = await mesh.messaging.postAsOperator({
    room,
    body: words.join(' '),
    idempotencyKey: key,
  });
  const { id, roomSequence, roomReceivers } = acceptance;
  return {
    json: { id, room, sequence: roomSequence, receivers: roomReceivers },
    text: `Stored as post ${roomSequence} of #${room}, and queued for ${roomReceivers} of its members.`,
  };
}

async function readRoom(
  mesh: Connection,
  room: string,
  { after, limit }: { after?: number; limit: number },
): Promise<CommandReport> {
  const pageSize = Math.min(limit, LIMITS.pageSize);
  const { posts, lastSequence } = await mesh.messaging.readRoom({ room, afterSequence: after, pageSize });
  const lastReadSequence = posts.at(-1)?.roomSequence ?? lastSequence;
  return {
    json: { posts: posts.map(convertMessageToJson), last_sequence: lastSequence },
    text: [
      posts.map(formatMessage).join('\n\n') || 'There are no such posts.',
      lastReadSequence < lastSequence ? `\nAdd --after ${lastReadSequence} to read on.` : undefined,
    ],
  };
}

export function registerCommand(program: Command): void {
  const rooms = defineCommand(program, 'rooms', {
    summary: 'Manage rooms, and read and post in them.',
    examples: ['ardactl rooms', "ardactl rooms post ops -- 'Deploys are frozen until Monday'"],
  });
  const defineRoomCommand = (verb: string, summary: string, example = ''): Command =>
    defineCommand(rooms, verb, {
      summary,
      examples: [`ardactl rooms ${verb} ops ${example}`.trim()],
    }).argument('<room>', 'its name; a leading # needs quotes in a shell', parseRoomName);

  defineCommand(rooms, 'list', {
    summary: 'List the rooms.',
    examples: ['ardactl rooms list'],
    isDefault: true,
  })
    .addOption(createOwnerFilterOption())
    .addOption(createLimitOption())
    .action(
      createMeshAction(async (mesh, { owner, limit }: { owner?: string; limit: number }) =>
        createListReport(
          roomView,
          await fetchItems((page) => mesh.messaging.listRooms({ ...page, owner }), 'rooms', limit),
        ),
      ),
    );
  defineRoomCommand('show', "Show a room's members.").action(createMeshAction(showRoom));
  defineRoomCommand('create', 'Make a room with no members.', '--policy invite')
    .addOption(
      new Option('--policy <policy>', 'who may join')
        .choices(listEnumNames(messaging.RoomPolicy))
        .default('open'),
    )
    .option('--owner <owner>', "the owner to which it is open (default: every owner, or a manager's own)")
    .action(createMeshAction(createRoom));
  defineRoomCommand('delete', 'Delete a room with its transcript.', '--yes')
    .addOption(createYesOption())
    .action(createMeshAction(deleteRoom));
  defineRoomCommand('add', 'Make an agent a member.', 'reviewer@desktop')
    .argument('<address>')
    .option('--mentions-only', 'wake it only for posts that mention it')
    .addOption(new Option('--every-post', 'undo --mentions-only').conflicts('mentionsOnly'))
    .action(createMeshAction(addMember));
  defineRoomCommand('remove', 'Take a member out.', 'reviewer@desktop')
    .argument('<address>')
    .action(createMeshAction(removeMember));
  defineRoomCommand('post', 'Post as operator@transit.', "-- 'Deploys are frozen until Monday'")
    .argument('<text...>')
    .option('--key <key>', 'posting again with the same key makes no second post')
    .hook('preAction', checkPostArguments)
    .action(createMeshAction(postToRoom));
  defineRoomCommand('read', 'Show the latest posts.', '--after 40')
    .option('--after <number>', 'start after this post', parseCount)
    .addOption(createLimitOption())
    .action(createMeshAction(readRoom));
}
