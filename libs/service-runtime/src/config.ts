import { parseDuration, quote } from '@arda/domain';
import { parseEndpoint } from '@arda/sdk';
import {
  parseOptionalText,
  parsePercentage,
  parsePositiveDuration,
  defineSetting,
  type Setting,
  type SettingValues,
} from './settings';

export type ServiceName = 'roster' | 'naming' | 'messaging' | 'delivery' | 'blob';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

export function parseSecret(text: string): string {
  if (!/^[\x21-\x7e]{24,}$/.test(text)) {
    throw new Error(
      'The value must be at least 24 random characters, such as `openssl rand -hex 32` prints.',
    );
  }
  return text;
}

export function parseOptionalAddress(text: string): string | undefined {
  if (text !== '') parseEndpoint(text);
  return text || undefined;
}

export function parseOptionalUrl(text: string): string | undefined {
  // The message omits `text`, which may contain a password.
  if (text !== '' && !(/^https?:\/\//.test(text) && URL.canParse(text)))
    throw new Error('The value must be an http:// or https:// URL.');
  return text || undefined;
}

function logLevel(text: string): string {
  if (!LOG_LEVELS.includes(text)) throw new Error(`${quote(text)} is not one of ${LOG_LEVELS.join(', ')}.`);
  return text;
}

const defineRedisUrlSetting = (service: ServiceName, note = ''): Setting<string | undefined> =>
  defineSetting(
    `ARDA_${service.toUpperCase()}_REDIS_URL`,
    '',
    parseOptionalText,
    `A Redis of ${service}'s own.${note}`,
  );

/** The settings that all five services read. */
export const SHARED_SETTINGS = {
  listen: defineSetting(
    'ARDA_LISTEN',
    '127.0.0.1:7420',
    parseEndpoint,
    'Where gRPC is served. Beyond loopback it needs TLS.',
  ),
  peerListen: defineSetting(
    'ARDA_PEER_LISTEN',
    '',
    parseOptionalAddress,
    'A second gRPC address, for the other services. The service token then works there alone.',
  ),
  healthListen: defineSetting(
    'ARDA_HEALTH_LISTEN',
    '',
    parseOptionalAddress,
    'Where gRPC health, and nothing else, is also served without TLS, for probes that have none.',
  ),
  metricsListen: defineSetting(
    'ARDA_METRICS_LISTEN',
    '',
    parseOptionalAddress,
    'Where `/metrics` is served. Beyond loopback it needs TLS.',
  ),
  redisUrl: defineSetting(
    'ARDA_REDIS_URL',
    '',
    parseOptionalText,
    'The Redis of every service that has none of its own.',
  ),
  rosterRedisUrl: defineRedisUrlSetting('roster', ' Every service checks tokens there.'),
  namingRedisUrl: defineRedisUrlSetting('naming'),
  messagingRedisUrl: defineRedisUrlSetting('messaging'),
  deliveryRedisUrl: defineRedisUrlSetting('delivery'),
  blobRedisUrl: defineRedisUrlSetting('blob'),
  redisCaFile: defineSetting(
    'ARDA_REDIS_CA_FILE',
    '',
    parseOptionalText,
    "The CAs trusted for `rediss://`, in place of the system's.",
  ),
  serviceTokens: defineSetting(
    'ARDA_SERVICE_TOKEN',
    '',
    (text) => text.split(',').map(parseSecret),
    'The secret of the services among themselves. To rotate it, list several: the first is sent and all are accepted.',
  ),
  namingAddress: defineSetting(
    'ARDA_NAMING_ADDRESS',
    '',
    parseOptionalAddress,
    'Where naming is, unless it runs in this process.',
  ),
  deliveryAddress: defineSetting(
    'ARDA_DELIVERY_ADDRESS',
    '',
    parseOptionalAddress,
    'Where delivery is, unless it runs in this process.',
  ),
  blobAddress: defineSetting(
    'ARDA_BLOB_ADDRESS',
    '',
    parseOptionalAddress,
    'Where blob is, unless it runs in this process. Without it, messaging refuses attachments.',
  ),
  messagingAddress: defineSetting(
    'ARDA_MESSAGING_ADDRESS',
    '',
    parseOptionalAddress,
    'Where messaging is, unless it runs in this process.',
  ),
  certificateFile: defineSetting(
    'ARDA_TLS_CERT_FILE',
    '',
    parseOptionalText,
    'The certificate, followed by its CA. It is reloaded when it changes.',
  ),
  keyFile: defineSetting('ARDA_TLS_KEY_FILE', '', parseOptionalText, "The certificate's key."),
  caFile: defineSetting(
    'ARDA_TLS_CA_FILE',
    '',
    parseOptionalText,
    'The CAs trusted between services. Invites pin the first.',
  ),
  tracesUrl: defineSetting(
    'ARDA_TRACES_URL',
    '',
    parseOptionalUrl,
    'The OTLP/HTTP address for traces, such as `http://collector:4318/v1/traces`. Without it there are none.',
  ),
  traceSampleRatio: defineSetting(
    'ARDA_TRACES_SAMPLE',
    '10%',
    parsePercentage,
    'The share of messages that are traced. Give every service the same.',
  ),
  logLevel: defineSetting('ARDA_LOG_LEVEL', 'info', logLevel, `One of ${LOG_LEVELS.join(', ')}.`),
  retentionMs: defineSetting(
    'ARDA_RETENTION',
    '7d',
    parsePositiveDuration,
    'How long records are kept. Give every service the same.',
  ),
  outageGraceMs: defineSetting(
    'ARDA_OUTAGE_GRACE',
    '1m',
    parseDuration,
    'After a start or an outage, how long absence and expiry are not judged.',
  ),
  refuseAbove: defineSetting(
    'ARDA_REFUSE_ABOVE',
    '90%',
    parsePercentage,
    "The share of Redis's `maxmemory` above which new sends are refused.",
  ),
};

export type SharedConfig = SettingValues<typeof SHARED_SETTINGS>;
