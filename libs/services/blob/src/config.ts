import { DEFAULT_ATTACHMENT_LIMITS } from '@arda/domain';
import {
  defineSetting,
  parseOptionalText,
  parseOptionalUrl,
  parsePositiveDuration,
  parseSize,
  type SettingValues,
  type SharedConfig,
} from '@arda/service-runtime';

export const BLOB_SETTINGS = {
  directory: defineSetting(
    'ARDA_BLOB_DIRECTORY',
    '',
    parseOptionalText,
    'The directory for content, unless a bucket is set. Only one replica may use it.',
  ),
  s3Bucket: defineSetting(
    'ARDA_BLOB_S3_BUCKET',
    '',
    parseOptionalText,
    "An S3 bucket for content. The AWS SDK's variables give the credentials, such as `AWS_ACCESS_KEY_ID`.",
  ),
  s3Prefix: defineSetting(
    'ARDA_BLOB_S3_PREFIX',
    'arda/',
    String,
    'The start of every object key. Give each mesh its own.',
  ),
  s3Endpoint: defineSetting(
    'ARDA_BLOB_S3_ENDPOINT',
    '',
    parseOptionalUrl,
    'The URL of an S3-compatible store other than AWS.',
  ),
  s3Region: defineSetting('ARDA_BLOB_S3_REGION', 'us-east-1', String, "The bucket's region."),
  maxFileBytes: defineSetting(
    'ARDA_BLOB_MAX_SIZE',
    `${DEFAULT_ATTACHMENT_LIMITS.fileBytes / 2 ** 20}MiB`,
    parseSize,
    'The maximum size of one attachment.',
  ),
  quotaBytes: defineSetting(
    'ARDA_BLOB_QUOTA',
    '2GiB',
    parseSize,
    'What the files of one host or token may take, each at least 256 KiB. Files of its ended messages are evicted to stay below it.',
  ),
  minFreeBytes: defineSetting(
    'ARDA_BLOB_MIN_FREE',
    '256MiB',
    parseSize,
    "The space that stays free on the directory's disk. Files of ended messages are evicted for it, and then uploads are refused.",
  ),
  uploadTimeoutMs: defineSetting(
    'ARDA_BLOB_UPLOAD_TIMEOUT',
    '1h',
    parsePositiveDuration,
    'How long an unfinished upload, or a file that no message has, is kept after its last use.',
  ),
};

export type BlobConfig = SettingValues<typeof BLOB_SETTINGS> &
  Pick<SharedConfig, 'retentionMs' | 'refuseAbove'>;

/** Returns how long a blob that no message has is kept after its last use. */
export const getIdleTimeoutMs = ({ uploadTimeoutMs, retentionMs }: BlobConfig): number =>
  Math.min(uploadTimeoutMs, retentionMs);
