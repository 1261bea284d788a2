import type { ReactNode } from 'react';
import { MessageType, type Message } from '@arda/proto';
import { PartyLink } from './address';
import { MessageBody } from './agent-text';
import { AttachmentList } from './attachment-list';
import { RelativeTime } from './relative-time';
import { getEnumLabel } from './format';

/**
 * Renders the `messages` of a thread or transcript. Each body has its own box, so it cannot imitate a
 * heading.
 */
export function MessageList({ messages }: { messages: readonly Message[] }): ReactNode {
  return (
    <ol className="messages">
      {messages.map((message) => (
        <li key={message.id}>
          <div className="message-heading">
            <PartyLink party={message.from} />
            {message.type !== MessageType.NOTE && (
              <span className="tag">{getEnumLabel(MessageType, message.type)}</span>
            )}
            {message.stop && <span className="tag">Stop</span>}
            {message.late && <span className="tag">Late</span>}
            <span className="muted">
              {message.roomSequence > 0 && `Post ${message.roomSequence} · `}
              <RelativeTime at={message.sentAt} />
            </span>
          </div>
          <MessageBody message={message} />
          <AttachmentList message={message} />
        </li>
      ))}
    </ol>
  );
}
