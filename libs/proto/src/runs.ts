import type { Message, Party, Run } from './generated/arda/common/v1/common';

/** A `Message` whose `from`, `to` and `sentAt` are set, as in every message from the mesh. */
export interface ValidatedMessage extends Message {
  from: Party;
  to: Party;
  sentAt: Date;
}

/** Returns whether `message` has none of the fields that few messages have. */
export function isPlainMessage({
  re,
  roomSequence,
  late,
  stop,
  about,
  owed,
  deadline,
  attachments,
}: Message): boolean {
  return !(
    re ||
    roomSequence ||
    late ||
    stop ||
    about.length + owed.length + attachments.length > 0 ||
    deadline
  );
}

const isSameParty = (a: Party, b: Party): boolean =>
  a === b || (a.handle === b.handle && a.address === b.address && a.name === b.name);

/** Returns whether `a` and `b` are plain, and differ in nothing but id and body. */
export function haveSameHeader(a: ValidatedMessage, b: ValidatedMessage): boolean {
  return (
    isSameParty(a.from, b.from) &&
    isSameParty(a.to, b.to) &&
    a.type === b.type &&
    a.chainDepth === b.chainDepth &&
    a.chainWakeCount === b.chainWakeCount &&
    a.sentAt.getTime() === b.sentAt.getTime() &&
    isPlainMessage(a) &&
    isPlainMessage(b)
  );
}

/** Packs consecutive `messages` that have the same header into one run each. */
export function packRuns(messages: readonly ValidatedMessage[]): Run[] {
  const groups: [ValidatedMessage, ...ValidatedMessage[]][] = [];
  for (const message of messages) {
    const group = groups.at(-1);
    if (group && haveSameHeader(group[0], message)) group.push(message);
    else groups.push([message]);
  }
  return groups.map((group) => ({
    header: { ...group[0], id: '', body: '' },
    ids: group.map(({ id }) => id),
    sizes: group.map(({ body }) => Buffer.byteLength(body)),
    bodies: Buffer.from(group.map(({ body }) => body).join('')),
  }));
}

export function unpackRun({ header, ids, sizes, bodies }: Run): ValidatedMessage[] {
  let end = 0;
  return ids.map((id, index) => ({
    ...(header as ValidatedMessage),
    id,
    body: bodies.toString('utf8', end, (end += sizes[index] ?? 0)),
  }));
}
