import type { CookieSerializeOptions } from '@fastify/cookie';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ArdaError, SECOND, generateTokenSecret, sha256Hex } from '@arda/domain';
import type { ConsoleConfig } from './config';
import { Sealer } from './sealer';

const PAGE_KEY_HEADER = 'x-arda-page-key';

export interface SessionCredential {
  readonly token: string;
  /** Whether single sign-on created `token` for this session alone. */
  readonly isSso?: boolean;
}

/**
 * A session consists of a sealed cookie that contains the token, and a page key that the app stores and sends
 * in a header. Browsers send a cookie to every port of its host, including an agent's development server on
 * 127.0.0.1, so the cookie alone must not authenticate a request.
 */
export class Sessions {
  private readonly sealer: Sealer<SessionCredential & { pageKeyDigest: string }>;
  private readonly cookieName: string;

  constructor(private readonly config: ConsoleConfig) {
    this.sealer = new Sealer(config.secret, 'session', config.sessionMs);
    // Consoles of several meshes on one machine share a cookie jar.
    this.cookieName = `arda-${sha256Hex(config.mesh.address).slice(0, 8)}`;
  }

  /** Sets a session cookie for `credential` on `reply`, and returns the session's page key. */
  async createSession(reply: FastifyReply, credential: SessionCredential): Promise<string> {
    const pageKey = generateTokenSecret();
    const sealed = await this.sealer.seal({ ...credential, pageKeyDigest: sha256Hex(pageKey) });
    reply.setCookie(this.cookieName, sealed, {
      ...this.getCookieOptions(reply.request),
      maxAge: Math.ceil(this.config.sessionMs / SECOND),
    });
    return pageKey;
  }

  clearSession(reply: FastifyReply): void {
    reply.clearCookie(this.cookieName, this.getCookieOptions(reply.request));
  }

  /** Returns the credential of the session of `request`, or undefined if it has no valid session. */
  async findCredential(request: FastifyRequest): Promise<SessionCredential | undefined> {
    const session = await this.sealer.unseal(request.cookies[this.cookieName] ?? '');
    return session?.pageKeyDigest === sha256Hex(String(request.headers[PAGE_KEY_HEADER]))
      ? session
      : undefined;
  }

  async getToken(request: FastifyRequest): Promise<string> {
    const session = await this.findCredential(request);
    if (!session) {
      throw new ArdaError(
        'UNAUTHENTICATED',
        'You are not signed in. Run `ardactl dashboard`, or use a token.',
      );
    }
    return session.token;
  }

  private getCookieOptions(request: FastifyRequest): CookieSerializeOptions {
    // The Origin header, unlike the socket, also reflects TLS that a proxy terminates.
    const secure = request.headers.origin?.startsWith('https:');
    return { httpOnly: true, sameSite: 'strict', path: '/api', secure };
  }
}
