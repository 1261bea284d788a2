import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { ArdaError, generateTokenSecret } from '@arda/domain';
import { toDuration } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import type { Sessions } from './sessions';
import type { SignInResponse } from './sign-in';

export interface SsoIssuers {
  readonly issuers: readonly string[];
}

export interface SsoStart {
  /** The issuer's page, to which the browser goes next. */
  readonly url: string;
  /** The app stores this in its tab, so that only the tab that started a sign-in can finish it. */
  readonly flow: string;
}

const StartRequest = z.object({ issuer: z.string() });
const FinishRequest = z.object({ flow: z.string(), callbackQuery: z.string() });

function parseBody<Shape extends z.ZodRawShape>(
  schema: z.ZodObject<Shape>,
  body: unknown,
): z.output<typeof schema> {
  const { data } = schema.safeParse(body);
  if (data) return data;
  const fields = Object.keys(schema.shape).map((name) => `"${name}"`);
  throw new ArdaError('INVALID_ARGUMENT', `The request body must have a string in ${fields.join(' and ')}.`);
}

/**
 * Registers the routes of single sign-on. Roster talks to the issuer, so the console holds none of its secrets.
 * @param app - A scope that checks the Origin header, from which the redirect URI derives.
 */
export function registerSsoRoutes(
  app: FastifyInstance,
  mesh: Connection,
  sessions: Sessions,
  sessionMs: number,
): void {
  app.post('/api/sso/issuers', async (): Promise<SsoIssuers> => ({
    issuers: (await mesh.roster.listIssuers({})).names,
  }));

  app.post('/api/sso/start', async ({ body, headers }): Promise<SsoStart> => {
    const { issuer } = parseBody(StartRequest, body);
    const { url, flow } = await mesh.roster.startSignIn({ issuer, redirectUri: `${headers.origin}/sign-in` });
    return { url, flow };
  });

  app.post('/api/sso/finish', async ({ body }, reply): Promise<SignInResponse> => {
    const token = generateTokenSecret();
    const request = { ...parseBody(FinishRequest, body), token, lifetime: toDuration(sessionMs) };
    if (!(await mesh.roster.finishSignIn(request)).token)
      throw new ArdaError('INVALID_ARGUMENT', '"flow" must come from /api/sso/start.');
    return { pageKey: await sessions.createSession(reply, { token, isSso: true }) };
  });
}
