import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { ArdaError, HOUR, getErrorMessage, generateTokenSecret, parseDuration } from '@arda/domain';
import { isLoopback, parseEndpoint } from '@arda/sdk';
import { parseConsoleUrl } from './console-url';

export interface ConsoleConfig {
  readonly listen: { readonly host: string; readonly port: number };
  /** The origin that browsers use, if it differs from the listen address. */
  readonly publicUrl: URL | undefined;
  readonly mesh: {
    readonly address: string;
    readonly messagingAddress: string | undefined;
    readonly deliveryAddress: string | undefined;
    readonly blobAddress: string | undefined;
    readonly caFile: string | undefined;
  };
  readonly tls: { readonly certFile: string; readonly keyFile: string } | undefined;
  readonly secret: string;
  readonly sessionMs: number;
  readonly webDirectory: string;
  readonly logLevel: string;
}

const MIN_SECRET_LENGTH = 32;

function createConfigError(message: string): ArdaError {
  return new ArdaError('BAD_CONFIG', message);
}

function parseSecret(text: string): string {
  // A secret read from a file may have a trailing newline on only some replicas.
  const secret = text.trim();
  if (secret.length < MIN_SECRET_LENGTH)
    throw new Error(`Use at least ${MIN_SECRET_LENGTH} random characters; got ${secret.length}.`);
  return secret;
}

function parseLifetime(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === 0) throw new Error(`The duration must be longer than zero; got "${text}".`);
  return milliseconds;
}

export function readConfig(env: NodeJS.ProcessEnv): ConsoleConfig {
  function readSetting<Value>(name: string, parse: (text: string) => Value): Value | undefined {
    const text = env[name];
    try {
      return text ? parse(text) : undefined;
    } catch (error) {
      throw createConfigError(`${name} is invalid. ${getErrorMessage(error)}`);
    }
  }

  const readAddress = (name: string): string | undefined =>
    readSetting(name, (text) => parseEndpoint(text) && text);
  const address = readAddress('ARDA_MESH_ADDRESS');
  if (address === undefined) throw createConfigError("Set ARDA_MESH_ADDRESS to the mesh's HOST:PORT.");

  const { ARDA_TLS_CERT_FILE: certFile, ARDA_TLS_KEY_FILE: keyFile } = env;
  if (!certFile !== !keyFile)
    throw createConfigError('Set both ARDA_TLS_CERT_FILE and ARDA_TLS_KEY_FILE, or neither.');
  const tls = certFile && keyFile ? { certFile, keyFile } : undefined;

  const listen = readSetting('ARDA_LISTEN', parseEndpoint) ?? { host: '127.0.0.1', port: 7480 };
  const publicUrl = readSetting('ARDA_CONSOLE_URL', parseConsoleUrl);
  const secret = readSetting('ARDA_CONSOLE_SECRET', parseSecret);
  if (!isLoopback(listen.host)) {
    if (tls === undefined) {
      throw new ArdaError(
        'INSECURE_ADDRESS',
        `The console does not listen on ${listen.host} without TLS. Set ARDA_TLS_CERT_FILE and ARDA_TLS_KEY_FILE, or listen on 127.0.0.1.`,
      );
    }
    if (publicUrl === undefined || secret === undefined) {
      throw createConfigError(
        'For a non-loopback ARDA_LISTEN, set ARDA_CONSOLE_URL to the address that browsers use, and ARDA_CONSOLE_SECRET to a random string that all replicas share.',
      );
    }
  }

  return {
    listen,
    publicUrl,
    mesh: {
      address,
      messagingAddress: readAddress('ARDA_CONSOLE_MESSAGING_ADDRESS'),
      deliveryAddress: readAddress('ARDA_CONSOLE_DELIVERY_ADDRESS'),
      blobAddress: readAddress('ARDA_CONSOLE_BLOB_ADDRESS'),
      caFile: readSetting('ARDA_TLS_CA_FILE', (file) => realpathSync(file) && file),
    },
    tls,
    secret: secret ?? generateTokenSecret(),
    sessionMs: readSetting('ARDA_CONSOLE_SESSION', parseLifetime) ?? 12 * HOUR,
    webDirectory: join(__dirname, 'console-web'), // A sibling of the bundle that contains this module.
    logLevel: env.ARDA_LOG_LEVEL || 'info',
  };
}
