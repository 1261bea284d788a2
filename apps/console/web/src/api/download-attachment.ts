import { ArdaError, MINUTE } from '@arda/domain';
import type { Attachment } from '@arda/proto';
import { postRequest } from './post-json';

/**
 * Saves `attachment` of message `messageId` with the browser's download manager. No URL serves its content as a
 * page: the request is a POST, and the object URL has a type that browsers do not render.
 * @throws ArdaError with the mesh's reason, or `UNAVAILABLE` if the transfer breaks off.
 */
export async function downloadAttachment(messageId: string, { name, sha256 }: Attachment): Promise<void> {
  const response = await postRequest('attachment', { messageId, sha256 });
  const content = await response.blob().catch(() => {
    throw new ArdaError('UNAVAILABLE', 'The transfer broke off, or the stored file is damaged. Try again.');
  });
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), MINUTE);
}
