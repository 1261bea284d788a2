import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { ArdaError, MINUTE, TOKEN_SECRET, generateId } from '@arda/domain';
import { roster, getEnumName } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { listPermittedCalls, type AllowedCall } from './allowed-calls';
import { createCallOptions } from './call-options';
import { Sealer } from './sealer';
import type { Sessions } from './sessions';

export interface Caller {
  /** The token's id, which is the `hostId` of its agents. */
  readonly id: string;
  readonly name: string;
  readonly scopes: readonly string[];
  readonly calls: readonly AllowedCall[];
  readonly meshVersion: string;
}

export interface SignInResponse {
  readonly pageKey: string;
}

interface Dependencies {
  readonly mesh: Connection;
  readonly sessions: Sessions;
  readonly secret: string;
}

/** Must be shorter than the ten minutes for which the mesh stores a consumed ticket. */
const LINK_LIFETIME_MS = 5 * MINUTE;

const Credential = z.union([z.object({ token: z.string().trim() }), z.object({ link: z.string() })]);

function createLinkSealer(secret: string): Sealer<{ token: string; ticket: string }> {
  return new Sealer(secret, 'link', LINK_LIFETIME_MS);
}

async function getCaller(mesh: Connection, secret: string): Promise<Caller> {
  if (!TOKEN_SECRET.test(secret)) {
    throw new ArdaError(
      'UNAUTHENTICATED',
      'The token is malformed or truncated. A token starts with "arda_".',
    );
  }
  const { token, meshVersion } = await mesh.roster.getCaller({}, createCallOptions(secret));
  if (token === undefined || token.scopes.includes(roster.Scope.SERVICE)) {
    throw new ArdaError(
      'WRONG_SCOPE',
      'A token with the service scope cannot sign in. Use an admin or read token.',
    );
  }
  const scopes = token.scopes.map((scope) => getEnumName(roster.Scope, scope));
  return { id: token.id, name: token.name, scopes, calls: listPermittedCalls(token.scopes), meshVersion };
}

/**
 * Registers the route that issues sign-in links. Its client, `ardactl dashboard`, sends a bearer token and no
 * cookie.
 */
export function registerSignInLinkRoute(app: FastifyInstance, { mesh, secret }: Dependencies): void {
  app.post('/api/sign-in-links', async (request) => {
    const token = request.headers.authorization?.replace(/^Bearer /i, '') ?? '';
    await getCaller(mesh, token);
    // Browsers do not send the fragment, so proxies cannot log the secret and link previews cannot consume it.
    return { path: `/sign-in#${await createLinkSealer(secret).seal({ token, ticket: generateId() })}` };
  });
}

export function registerSessionRoutes(app: FastifyInstance, { mesh, sessions, secret }: Dependencies): void {
  async function consumeLink(sealed: string): Promise<string> {
    const link = await createLinkSealer(secret).unseal(sealed);
    const ticketResult =
      link && (await mesh.roster.spendTicket({ ticket: link.ticket }, createCallOptions(link.token)));
    if (link && !ticketResult?.spentBefore) return link.token;
    throw new ArdaError(
      'UNAUTHENTICATED',
      'That sign-in link has been used or has expired. Run `ardactl dashboard` for a new one.',
    );
  }

  app.post('/api/sign-in', async (request, reply): Promise<SignInResponse> => {
    const { data } = Credential.safeParse(request.body);
    if (data === undefined)
      throw new ArdaError('INVALID_ARGUMENT', 'The request body must have a "token" or "link" string.');
    const token = 'token' in data ? data.token : await consumeLink(data.link);
    await getCaller(mesh, token);
    return { pageKey: await sessions.createSession(reply, { token }) };
  });

  app.post('/api/caller', async (request) => getCaller(mesh, await sessions.getToken(request)));

  app.post('/api/sign-out', async (request, reply) => {
    sessions.clearSession(reply);
    const credential = await sessions.findCredential(request);
    if (credential?.isSso) await mesh.roster.signOut({ token: credential.token });
    return {};
  });
}
