import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateTokenSecret } from '@arda/domain';
import { TestProcess, createEmptyEnvironment, findFreePort } from '@arda/testing';
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { flipByte, type StorageProbe } from '../../src/attachments/fixture';

const BUCKET = 'attachments';
const REGION = 'us-east-1';

export interface S3Server extends AsyncDisposable {
  /** The blob service's settings for this server. */
  readonly env: NodeJS.ProcessEnv;
  readonly probe: StorageProbe;
}

function createBucketProbe(client: S3Client): StorageProbe {
  async function listObjects(sha256: string): Promise<{ Bucket: string; Key?: string; Size?: number }[]> {
    const { Contents = [] } = await client.send(
      new ListObjectsV2Command({ Bucket: BUCKET, Prefix: `arda/${sha256}` }),
    );
    return Contents.map(({ Key, Size }) => ({ Bucket: BUCKET, Key, Size }));
  }
  return {
    getStoredBytes: async (sha256) =>
      (await listObjects(sha256)).reduce((sum, { Size = 0 }) => sum + Size, 0),
    async corrupt(sha256) {
      for (const { Bucket, Key } of await listObjects(sha256)) {
        const data = await (
          await client.send(new GetObjectCommand({ Bucket, Key }))
        ).Body?.transformToByteArray();
        await client.send(new PutObjectCommand({ Bucket, Key, Body: data && flipByte(data) }));
      }
    },
    async remove(sha256) {
      for (const { Bucket, Key } of await listObjects(sha256))
        await client.send(new DeleteObjectCommand({ Bucket, Key }));
    },
  };
}

/** Starts SeaweedFS on loopback, with one bucket that needs credentials. */
export async function startS3Server(): Promise<S3Server> {
  const environment = createEmptyEnvironment();
  const { directory } = environment;
  const credentials = { accessKeyId: 'arda', secretAccessKey: generateTokenSecret() };
  const identity = {
    name: 'arda',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(directory, 's3.json'), JSON.stringify({ identities: [identity] }));
  const flags: Record<string, string | number | boolean> = {
    dir: directory,
    ip: '127.0.0.1',
    s3: true,
    's3.config': join(directory, 's3.json'),
    's3.port.iceberg': 0,
    's3.localSocket': join(directory, 's3.sock'),
    'filer.localSocket': join(directory, 'filer.sock'),
    'master.peers': 'none',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 256,
    'volume.max': 32,
    'volume.minFreeSpace': '100MiB',
  };
  for (const server of ['master', 'volume', 'filer', 's3'])
    for (const port of ['port', 'port.grpc']) flags[`${server}.${port}`] = await findFreePort();
  const server = new TestProcess(
    [
      process.env.ARDA_SEAWEEDFS ?? 'weed',
      'server',
      ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`),
    ],
    { env: environment.env, cwd: directory },
  );
  const endpoint = `http://127.0.0.1:${flags['s3.port']}`;
  const client = new S3Client({
    endpoint,
    credentials,
    region: REGION,
    forcePathStyle: true,
    defaultsMode: 'standard',
  });
  await server.waitUntil(() => client.send(new CreateBucketCommand({ Bucket: BUCKET })));
  // The first object waits until the server has allocated its volumes.
  await server.waitUntil(() =>
    client.send(new PutObjectCommand({ Bucket: BUCKET, Key: 'other', Body: Buffer.alloc(100_000) })),
  );
  return {
    env: {
      ARDA_BLOB_S3_BUCKET: BUCKET,
      ARDA_BLOB_S3_ENDPOINT: endpoint,
      ARDA_BLOB_S3_REGION: REGION,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    probe: createBucketProbe(client),
    async [Symbol.asyncDispose]() {
      client.destroy();
      await server.kill();
      await environment[Symbol.asyncDispose]();
    },
  };
}
