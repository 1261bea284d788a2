import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { createHttpAgent } from '@arda/sdk';
import { isSecureUrl, type IssuerConfig } from './identity-config';

interface FetchOptions {
  readonly method: string;
  readonly headers: Headers | Record<string, string>;
  /** A form. Neither library sends another kind of body to the endpoints in use. */
  readonly body?: unknown;
  readonly signal?: AbortSignal;
}

/** The part of `fetch` that openid-client and jose use. */
export type IssuerFetch = (url: string, options: FetchOptions) => Promise<Response>;

const MAX_RESPONSE_BYTES = 1024 * 1024;

async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    byteCount += chunk.length;
    if (byteCount > MAX_RESPONSE_BYTES) throw new Error(`the response exceeds ${MAX_RESPONSE_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * Returns a `fetch` that applies the proxy and trust rules of every outgoing connection, and follows no redirect.
 * It reads `caFile` and `bearerTokenFile` for each request, because Kubernetes rotates both.
 */
export function createIssuerFetch({ caFile, bearerTokenFile }: IssuerConfig): IssuerFetch {
  return async (url, { method, headers, body, signal }) => {
    const target = new URL(url);
    if (!isSecureUrl(target)) throw new Error(`${target.origin} does not use TLS`);
    const agent = createHttpAgent(url, { ca: caFile && readFileSync(caFile, 'utf8') });
    const requestHeaders = Object.fromEntries(new Headers(headers));
    if (bearerTokenFile)
      requestHeaders.authorization = `Bearer ${readFileSync(bearerTokenFile, 'utf8').trim()}`;
    try {
      const transport = target.protocol === 'https:' ? https : http;
      const request = transport.request(url, { method, headers: requestHeaders, agent, signal });
      // An error after the response has started also ends `readBody`.
      request.on('error', () => undefined).end(body instanceof URLSearchParams ? body.toString() : undefined);
      const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
      const content = await readBody(response);
      return new Response(content.length > 0 ? new Uint8Array(content) : null, {
        status: response.statusCode,
        headers: Object.entries(response.headers).map(([name, value]): [string, string] => [
          name,
          String(value),
        ]),
      });
    } finally {
      agent.destroy();
    }
  };
}
