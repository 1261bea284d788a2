import { hash, randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { LIMITS } from '@arda/domain';
import type { Attachment, blob } from '@arda/proto';
import { downloadAttachment, uploadContent, type AttachmentSource, type Connection } from '@arda/sdk';
import { createEmptyEnvironment, type ScriptedAgent } from '@arda/testing';
import { expect } from '@jest/globals';
import { startScriptedMesh, type ScriptedMesh } from '../api/scripted-mesh';

export const MIB = 1024 * 1024;

/** Direct access to the blob service's directory or bucket. */
export interface StorageProbe {
  /** Returns the total size of what is stored under `sha256`. */
  getStoredBytes(sha256: string): number | Promise<number>;
  /** Changes one stored byte of each content with `sha256`. */
  corrupt(sha256: string): void | Promise<void>;
  remove(sha256: string): void | Promise<void>;
}

export function createDirectoryProbe(directory: string): StorageProbe {
  const listPaths = (sha256: string): string[] => {
    const subdirectory = join(directory, sha256.slice(0, 2));
    const names = existsSync(subdirectory) ? readdirSync(subdirectory) : [];
    return names.filter((name) => name.startsWith(sha256)).map((name) => join(subdirectory, name));
  };
  return {
    getStoredBytes: (sha256) =>
      listPaths(sha256).reduce(
        (sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0),
        0,
      ),
    corrupt: (sha256) =>
      listPaths(sha256).forEach((path) => writeFileSync(path, flipByte(readFileSync(path)))),
    remove: (sha256) => listPaths(sha256).forEach((path) => rmSync(path)),
  };
}

export function flipByte(data: Uint8Array): Uint8Array {
  return data.map((byte, index) => (index === 0 ? byte ^ 1 : byte));
}

export interface TestFile {
  readonly name: string;
  readonly data: Buffer;
  readonly sha256: string;
  /** The file as the SDK's `attachments` option takes it. */
  readonly source: AttachmentSource;
  readonly attachment: Attachment;
}

/** Returns a file with random content, and the attachment that describes it. */
export function createFile(size: number, name = 'file.bin'): TestFile {
  const data = randomBytes(size);
  const sha256 = hash('sha256', data);
  return { name, data, sha256, source: { name, data }, attachment: { name, size, sha256 } };
}

export const expectReason = (call: Promise<unknown>, reason: string): Promise<void> =>
  expect(call).rejects.toMatchObject({ reason });

/** Uploads `file` as the host of `agent`, sends it to `to`, and returns the message's attachment. */
export async function sendFile(
  agent: ScriptedAgent,
  to: string,
  file: TestFile,
  draft = {},
): Promise<Attachment & { readonly messageId: string }> {
  await uploadContent(agent.host.api, file.data, file.attachment);
  const { id } = await agent.send(to, 'see the file', { attachments: [file.attachment], ...draft });
  return { ...file.attachment, messageId: id };
}

/** Uploads the first `size` bytes of `file` and then ends the call. Returns the offset at which the mesh started. */
export async function uploadStart(
  connection: Connection,
  { data, sha256 }: TestFile,
  size: number,
): Promise<number> {
  function* createRequests(): Generator<Partial<blob.UploadRequest>> {
    yield { sha256, size: data.length };
    for (let offset = 0; offset < size; offset += LIMITS.transferChunkBytes)
      yield { offset, data: data.subarray(offset, Math.min(size, offset + LIMITS.transferChunkBytes)) };
  }
  const offsets: number[] = [];
  try {
    for await (const { offset } of connection.blob.upload(Readable.from(createRequests())))
      offsets.push(offset);
  } catch (error) {
    if (!/The upload ended after/.test((error as Error).message)) throw error;
  }
  return offsets[0] ?? NaN;
}

export interface AttachmentFixture extends AsyncDisposable {
  readonly mesh: ScriptedMesh;
  readonly storage: StorageProbe;
  /** Returns a new, empty directory. */
  readonly createDirectory: () => string;
  /** Downloads `attachment` through `connection`, and returns the SHA-256 of the saved file. */
  readonly downloadHash: (connection: Connection, attachment: Attachment, agent?: string) => Promise<string>;
}

/** @param storage - The probe of the bucket that `options.env` names. By default the mesh uses a directory. */
export async function startAttachmentFixture(
  options: Parameters<typeof startScriptedMesh>[0],
  storage?: StorageProbe,
): Promise<AttachmentFixture> {
  const mesh = await startScriptedMesh(options);
  await Promise.all(mesh.getBlobReplicas().map(({ address }) => address));
  const environment = createEmptyEnvironment();
  const createDirectory = (): string => mkdtempSync(join(environment.directory, 'files-'));
  return {
    mesh,
    storage: storage ?? createDirectoryProbe(mesh.blobDirectory),
    createDirectory,
    async downloadHash(connection, attachment, agent) {
      const path = join(createDirectory(), attachment.name);
      await downloadAttachment(connection, attachment, path, { agent });
      return hash('sha256', readFileSync(path));
    },
    async [Symbol.asyncDispose]() {
      await mesh[Symbol.asyncDispose]();
      await environment[Symbol.asyncDispose]();
    },
  };
}
