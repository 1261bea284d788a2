import {
  NO_ATTACHMENTS,
  haveSameHeader,
  type Message,
  type MessageType,
  type Party,
  type ValidatedMessage,
} from '@arda/proto';
import type { Codec } from '@arda/redis';

/** The fields that few messages have. Each is stored only if it is set, so a release can add more. */
type RareFields = Partial<Pick<Message, 're' | 'roomSequence' | 'late' | 'stop' | 'about' | 'owed'>> & {
  deadline?: number;
  attachments?: [name: string, size: number, sha256: string][];
};

/** All of a message but its id and body. It is stored by position, because field names would outweigh it. */
export type PackedHeader = [
  type: MessageType,
  from: string,
  to: string,
  sentAt: number,
  chainDepth: number,
  rare?: RareFields,
  chainWakeCount?: number,
];

const getNameFromAddress = (address: string): string => address.slice(0, Math.max(0, address.indexOf('@')));

/** None of a party's fields can hold a space. The name is left out where the address starts with it. */
export function packParty({ handle, name, address, hostId, owner }: Party): string {
  const packed = `${handle} ${address} ${hostId} ${owner}`;
  return name === getNameFromAddress(address) ? packed : `${packed} ${name}`;
}

export function unpackParty(packed: string): Party {
  const [handle = '', address = '', hostId = '', owner = '', name = getNameFromAddress(address)] =
    packed.split(' ');
  return { handle, name, address, hostId, owner };
}

export function packHeader(message: ValidatedMessage): PackedHeader {
  const { type, from, to, sentAt, chainDepth, chainWakeCount, about, owed, attachments } = message;
  const packed: PackedHeader = [type, packParty(from), packParty(to), sentAt.getTime(), chainDepth];
  const rare: RareFields = {};
  if (message.re) rare.re = message.re;
  if (message.roomSequence) rare.roomSequence = message.roomSequence;
  if (message.late) rare.late = true;
  if (message.stop) rare.stop = true;
  if (about.length > 0) rare.about = about;
  if (owed.length > 0) rare.owed = owed;
  if (message.deadline) rare.deadline = message.deadline.getTime();
  if (attachments.length > 0)
    rare.attachments = attachments.map(({ name, size, sha256 }) => [name, size, sha256]);
  packed.push(rare);
  if (chainWakeCount !== undefined) packed.push(chainWakeCount);
  return packed;
}

export function unpackMessage(id: string, header: PackedHeader, body: string): ValidatedMessage {
  const [type, from, to, sentAt, chainDepth, rare, chainWakeCount] = header;
  return {
    id,
    type,
    from: unpackParty(from),
    to: unpackParty(to),
    re: rare?.re ?? '',
    body,
    sentAt: new Date(sentAt),
    deadline: rare?.deadline === undefined ? undefined : new Date(rare.deadline),
    roomSequence: rare?.roomSequence ?? 0,
    late: rare?.late ?? false,
    stop: rare?.stop ?? false,
    chainDepth,
    chainWakeCount,
    about: rare?.about ?? [],
    owed: rare?.owed ?? [],
    bodyErased: false,
    attachments:
      rare?.attachments?.map(([name, size, sha256]) => ({ name, size, sha256, messageId: id })) ??
      NO_ATTACHMENTS,
  };
}

/** The header is left out if it is that of the message before. The length counts UTF-16 code units. */
type PackedListItem = [id: string, bodyLength: number, header?: PackedHeader];

/** One line of JSON, and then the bodies end to end, which spares escaping them. */
export const messageListCodec: Codec<ValidatedMessage[]> = {
  encode(messages) {
    let bodies = '';
    const items = messages.map((message, index): PackedListItem => {
      const previous = messages[index - 1];
      bodies += message.body;
      return previous && haveSameHeader(previous, message)
        ? [message.id, message.body.length]
        : [message.id, message.body.length, packHeader(message)];
    });
    return `${JSON.stringify(items)}\n${bodies}`;
  },
  decode(text) {
    let end = text.indexOf('\n') + 1;
    let previous: ValidatedMessage | undefined;
    return (JSON.parse(text.slice(0, end)) as PackedListItem[]).map(([id, bodyLength, header]) => {
      const body = text.slice(end, (end += bodyLength));
      return (previous = header
        ? unpackMessage(id, header, body)
        : { ...(previous as ValidatedMessage), id, body });
    });
  },
};
