import { Readable } from 'node:stream';
import type { messaging } from '@arda/proto';
import type { ScriptedAgent } from '@arda/testing';

/** Sends one batch on a stream of its own. */
export async function sendTogether(
  from: ScriptedAgent,
  drafts: Partial<messaging.Draft>[],
): Promise<messaging.Verdict[]> {
  const request = { drafts: drafts.map((draft) => ({ agent: from.handle, ...draft })) };
  const verdicts: messaging.Verdict[] = [];
  // Read to its end: leaving early would reset the stream, and HTTP/2 closes a connection that resets many.
  for await (const response of from.host.api.messaging.send(Readable.from([request])))
    verdicts.push(...response.verdicts);
  return verdicts;
}
