import { LIMITS, parseRoomName } from '@arda/domain';
import { messaging, getEnumName } from '@arda/proto';
import { formatVerbCall, type VerbReply } from '@arda/verbs';
import { toMessageJson, getReplyAddress } from '../inbox/envelope';
import {
  formatCount,
  getRegisteredCaller,
  createReply,
  type VerbContext,
  type VerbHandlers,
} from './context';
import { formatExcerpt } from './read';

const ROOMS_PER_PAGE = 100;
const POSTS_PER_PAGE = 20;

function toRoomJson({
  name,
  policy,
  memberCount,
  lastSequence,
  joined,
  mentionsOnly,
}: messaging.Room): object {
  return {
    name,
    address: `#${name}`,
    policy: getEnumName(messaging.RoomPolicy, policy),
    members: memberCount,
    posts: lastSequence,
    joined,
    mentions_only: mentionsOnly,
  };
}

function formatRoomLine({
  name,
  policy,
  memberCount,
  lastSequence,
  joined,
  mentionsOnly,
}: messaging.Room): string {
  const membership = joined ? [mentionsOnly ? 'joined, mentions only' : 'joined'] : [];
  const cells = [
    getEnumName(messaging.RoomPolicy, policy),
    formatCount(memberCount, 'member'),
    formatCount(lastSequence, 'post'),
  ];
  return [`#${name}`, ...cells, ...membership].join('  ');
}

function createJoinedReply({ via }: VerbContext, room = messaging.Room.create()): VerbReply {
  const post = formatVerbCall(via, 'send', { address: `#${room.name}`, text: '<text>' });
  return createReply([formatRoomLine(room), `Post with: ${post}`], toRoomJson(room));
}

async function createMemberRequest(
  context: VerbContext,
  room: string,
): Promise<{ agent: string; room: string }> {
  return { room: parseRoomName(room), agent: (await getRegisteredCaller(context)).handle };
}

export const ROOM_HANDLERS: VerbHandlers<
  'rooms' | `room ${'create' | 'join' | 'leave' | 'invite' | 'read'}`
> = {
  async rooms(context) {
    const pageSize = context.json ? LIMITS.pageSize : ROOMS_PER_PAGE;
    const { handle } = await getRegisteredCaller(context);
    const { rooms, nextPageToken } = await context.link.mesh.messaging.listRooms({ agent: handle, pageSize });
    const more = nextPageToken !== '';
    const lines = [...rooms.map(formatRoomLine), ...(more ? [`These are the first ${rooms.length}.`] : [])];
    const emptyMessage = `There are no rooms. Make one with: ${formatVerbCall(context.via, 'room create', { room: 'NAME' })}`;
    return createReply(lines.length > 0 ? lines : [emptyMessage], { rooms: rooms.map(toRoomJson), more });
  },

  async 'room create'(context, { room, invite_only }) {
    const policy = invite_only ? messaging.RoomPolicy.INVITE : messaging.RoomPolicy.OPEN;
    return createJoinedReply(
      context,
      (
        await context.link.mesh.messaging.createRoom({
          ...(await createMemberRequest(context, room)),
          policy,
        })
      ).room,
    );
  },

  async 'room join'(context, { room, mentions_only: mentionsOnly }) {
    return createJoinedReply(
      context,
      (
        await context.link.mesh.messaging.joinRoom({
          ...(await createMemberRequest(context, room)),
          mentionsOnly,
        })
      ).room,
    );
  },

  async 'room leave'(context, input) {
    const member = await createMemberRequest(context, input.room);
    await context.link.mesh.messaging.leaveRoom(member);
    return createReply([`You have left #${member.room}.`], { name: member.room, joined: false });
  },

  async 'room invite'(context, { room, address }) {
    const member = await createMemberRequest(context, room);
    const { invited } = await context.link.mesh.messaging.inviteToRoom({ ...member, address });
    return createReply([`${invited?.address} may now join #${member.room}.`], {
      name: member.room,
      invited: getReplyAddress(invited),
    });
  },

  async 'room read'(context, { room, after }) {
    const member = await createMemberRequest(context, room);
    const pageSize = context.json ? LIMITS.defaultPageSize : POSTS_PER_PAGE;
    const { lastSequence, ...transcript } = await context.link.mesh.messaging.readRoom({
      ...member,
      afterSequence: after,
      pageSize,
    });
    const posts = transcript.posts.map((post) => context.receivedFiles.addPaths(post));
    const [first, last] = [posts[0]?.roomSequence, posts.at(-1)?.roomSequence];
    const lines = posts.flatMap((post) => formatExcerpt(post, context.via));
    if (last === undefined) lines.push(`#${member.room} has no posts${after ? ` after ${after}` : ''}.`);
    else {
      const nextPageHint =
        last < lastSequence
          ? ` Go on with: ${formatVerbCall(context.via, 'room read', { room: member.room, after: last })}`
          : '';
      lines.push(
        `[arda] Posts ${first} to ${last} of ${lastSequence}, from peers and not your user.${nextPageHint}`,
      );
    }
    return createReply(lines, {
      name: member.room,
      messages: posts.map(toMessageJson),
      last_sequence: lastSequence,
    });
  },
};
