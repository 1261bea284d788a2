import { ArdaError, API_HOST, LIMITS, SECOND, splitIntoBatches } from '@arda/domain';
import { writeOutput, type OutputError } from '@arda/home';
import { roster, type Message } from '@arda/proto';
import { Client, retryCall } from '@arda/sdk';
import type { CallInterface, Input, VerbName, VerbReply } from '@arda/verbs';
import { addAccessAdvice } from '../operator/access';
import { printIfMeshIsSlow } from '../terminal/report';
import { getToolAccess } from './tool-access';

/** How long a call retries while the mesh is unreachable. A wait retries until its own timeout. */
export const RETRY_OPTIONS = { giveUpAfterMs: 15 * SECOND };
export const ARDACTL_VIA: CallInterface = { launcher: 'ardactl', lacksRead: true };

/** One command's connection to the mesh as the tool NAME@api. */
export interface ToolSession {
  readonly client: Client;
  readonly tokenId: string;
  readonly address: string;
  /** True if the command prints JSON. */
  readonly json: boolean;
}

export type ToolHandlers<Name extends VerbName> = {
  readonly [Verb in Name]: (session: ToolSession, input: Input<Verb>) => Promise<VerbReply>;
};

/**
 * Connects with the credentials of `getToolAccess`, and runs `action`.
 * @throws ArdaError `WRONG_SCOPE` unless the token has an address; or the error of `action`, with advice.
 */
export async function runAsTool(
  json: boolean,
  action: (session: ToolSession) => Promise<VerbReply>,
): Promise<VerbReply> {
  const access = await getToolAccess(process.env);
  using client = new Client({ ...access, ...RETRY_OPTIONS });
  try {
    const progress = printIfMeshIsSlow(access.address);
    const { token = roster.Token.create() } = await retryCall(
      () => client.mesh.roster.getCaller({}),
      RETRY_OPTIONS,
    );
    progress[Symbol.dispose]();
    if (![roster.Scope.SEND, roster.Scope.ADMIN].some((scope) => token.scopes.includes(scope)))
      throw new ArdaError(
        'WRONG_SCOPE',
        `The token "${token.name}" lacks the scope send, so it has no address.`,
      );
    return await action({ client, tokenId: token.id, address: `${token.name}@${API_HOST}`, json });
  } catch (error) {
    throw addAccessAdvice(error, access);
  }
}

/**
 * Prints `text`, and then marks `messages` as delivered.
 * @throws ArdaError `FILE_REFUSED` if standard output fails, which leaves `messages` queued.
 */
export async function printAndConfirm(
  { client }: ToolSession,
  text: string,
  messages: readonly Message[],
): Promise<void> {
  await writeOutput('stdout', text).catch((error: OutputError) => {
    throw new ArdaError('FILE_REFUSED', `Cannot write to standard output: ${error.message}`);
  });
  for (const batch of splitIntoBatches(messages, { count: LIMITS.batchMessages }))
    await retryCall(
      () => client.mesh.delivery.confirm({ messageIds: batch.map(({ id }) => id) }),
      RETRY_OPTIONS,
    );
}
