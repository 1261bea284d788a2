import { LIMITS, coalesceCalls, getErrorMessage, splitIntoBatches } from '@arda/domain';
import type { Settings } from '@arda/home';
import type { Log } from '../log';
import type { MeshLink } from '../mesh/mesh-link';
import type { Spool } from '../outbox/spool';
import type { OutgoingFiles } from './outgoing-files';
import type { ReceivedFiles } from './received-files';

interface CopyCleanerDependencies {
  readonly receivedFiles: ReceivedFiles;
  readonly outgoingFiles: OutgoingFiles;
  readonly spool: Spool;
  readonly link: MeshLink;
  readonly settings: Settings;
  readonly log: Log;
}

/** Deletes this host's copies of files that are past their retention, or that an admin has erased. */
export class CopyCleaner {
  /** Set at each connection, until a sweep has succeeded. While connected, a receipt reports each erasure. */
  private mayHaveMissedReceipts = true;
  private readonly sweep = coalesceCalls(async () => {
    const { link, log } = this.dependencies;
    this.deleteExpiredCopies();
    if (!link.isConnected) return;
    await this.deleteErasedCopies().catch((error: unknown) =>
      log.debug(`The check for erased attachments failed: ${getErrorMessage(error)}`),
    );
  });

  constructor(private readonly dependencies: CopyCleanerDependencies) {}

  /** Deletes what a crash has left. Then sweeps at each connection to the mesh, and every `spool_sweep`. */
  async start(): Promise<void> {
    const { outgoingFiles, spool, link, settings } = this.dependencies;
    await outgoingFiles.deleteOrphans(
      new Set(spool.listPending().map(({ message }) => message.attachments?.directory)),
    );
    link.changes.addListener(() => {
      this.mayHaveMissedReceipts = true;
      void this.sweep();
    });
    setInterval(() => void this.sweep(), settings.spool_sweep).unref();
  }

  private deleteExpiredCopies(): void {
    const { receivedFiles, settings } = this.dependencies;
    for (const { messageId, storedAt } of receivedFiles.listCopies())
      if (Date.now() - storedAt >= settings.attachment_retention) receivedFiles.delete(messageId);
  }

  private async deleteErasedCopies(): Promise<void> {
    const { receivedFiles, outgoingFiles, spool, link } = this.dependencies;
    // An empty hash stands for a copy of only the body, which the mesh checks more slowly.
    const bodyHashes = this.mayHaveMissedReceipts ? [''] : [];
    const received = receivedFiles
      .listCopies()
      .flatMap(({ messageId, sha256s }) =>
        (sha256s.length > 0 ? sha256s : bodyHashes).map((sha256) => ({ messageId, sha256 })),
      );
    const sent = spool
      .listPending()
      .filter(({ isSpooled }) => !isSpooled)
      .flatMap(
        ({ message }) =>
          message.attachments?.files.map(({ sha256 }) => ({ messageId: message.id, sha256 })) ?? [],
      );
    for (const attachments of splitIntoBatches([...received, ...sent], { count: LIMITS.batchMessages })) {
      const { erased } = await link.mesh.blob.checkErasures({ attachments });
      for (const { messageId = '' } of erased) {
        receivedFiles.delete(messageId);
        await outgoingFiles.delete(spool.getPending(messageId)?.message.attachments);
      }
    }
    if (bodyHashes.length > 0) this.mayHaveMissedReceipts = false;
  }
}
