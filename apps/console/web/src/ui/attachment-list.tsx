import { useMutation } from '@tanstack/react-query';
import { Download, Paperclip } from 'lucide-react';
import type { ReactNode } from 'react';
import { LIMITS, quote, toSafeLine } from '@arda/domain';
import type { Attachment, Message } from '@arda/proto';
import { downloadAttachment } from '../api/download-attachment';
import { SafeLine } from './agent-text';
import { formatFileSize } from './format';
import { showToast } from './toasts';

function AttachmentItem({ messageId, attachment }: { messageId: string; attachment: Attachment }): ReactNode {
  const { name, size, sha256 } = attachment;
  const { mutate: startDownload, isPending } = useMutation({
    mutationFn: () => downloadAttachment(messageId, attachment),
    onError: (error) => showToast(`${quote(name)} was not downloaded. ${error.message}`, 'bad'),
  });
  return (
    <li>
      <Paperclip aria-hidden />
      <SafeLine text={name} />
      <span className="muted" title={`SHA-256 ${sha256}`}>
        {isPending ? 'Downloading…' : formatFileSize(size)}
      </span>
      <button
        className="icon-button"
        aria-label={`Download ${toSafeLine(name, LIMITS.attachmentNameBytes)}`}
        disabled={isPending}
        onClick={() => startDownload()}
      >
        <Download aria-hidden />
      </button>
    </li>
  );
}

/** Lists the attachments of `message`, each with a download button. Their content is never rendered. */
export function AttachmentList({ message: { id, attachments } }: { message: Message }): ReactNode {
  if (attachments.length === 0) return null;
  return (
    <ul className="attachments" aria-label="Attachments">
      {attachments.map((attachment) => (
        <AttachmentItem key={attachment.name} messageId={id} attachment={attachment} />
      ))}
    </ul>
  );
}
