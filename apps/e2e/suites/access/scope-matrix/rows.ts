// The format of the table of expected outcomes, and helpers for its rows.
import { Readable } from 'node:stream';
import type { Reason } from '@arda/domain';
import type { Connection } from '@arda/sdk';
import type { MatrixCaller, MatrixFixture, Scope, Target } from './fixture';

/** `HIDDEN`: a list or count omits the object. `REDACTED`: the response has the object without its private text. */
export type Outcome = 'OK' | 'HIDDEN' | 'REDACTED' | Reason;

/** One outcome for both targets, or one for the caller's own object and one for another owner's. */
export type ExpectedOutcomes = Outcome | readonly [own: Outcome, other: Outcome];

export interface MatrixRow {
  /**
   * Creates an object of `target`, and calls the RPC on it as `caller`. The outcome is the reason with which this
   * rejects, or else the string to which it resolves, or else `OK`.
   */
  readonly call: (caller: MatrixCaller, target: Target, fixture: MatrixFixture) => Promise<unknown>;
  /** A scope that is left out must get `WRONG_SCOPE`, and `anonymous` must get `UNAUTHENTICATED`. */
  readonly expected: Readonly<Partial<Record<Scope, ExpectedOutcomes>>>;
  /** Set if the call revokes its caller or fences its streams, so that each call needs a new host or token. */
  readonly needsNewCaller?: boolean;
}

/** Requires a row, or several named rows, for every method of `Service` at compile time. */
export type MatrixRows<Service extends keyof Connection> = Readonly<
  Record<keyof Connection[Service], MatrixRow | Readonly<Record<string, MatrixRow>>>
>;

/** Returns the outcomes of a call that is open to a party, its manager and an admin. The others get `refusal`. */
export function expectPartyOrAdmin(refusal: Outcome): MatrixRow['expected'] {
  return { host: ['OK', refusal], send: ['OK', refusal], manage: ['OK', refusal], admin: 'OK' };
}

export const toListOutcome = (isListed: boolean): Outcome => (isListed ? 'OK' : 'HIDDEN');

/** @param text - The private text of the listed object, or undefined if it is not listed. */
export const toTextOutcome = (text: string | undefined): Outcome =>
  text === undefined ? 'HIDDEN' : text === '' ? 'REDACTED' : 'OK';

/** Returns a request stream with only `request`. */
export const toRequestStream = <Request>(request: Request): AsyncIterable<Request> =>
  Readable.from([request]);

/**
 * Returns the first response of `stream`, and cancels it.
 * @throws Error if `stream` ends with no response.
 */
export async function readFirstResponse<Response>(stream: AsyncIterable<Response>): Promise<Response> {
  for await (const response of stream) return response;
  throw new Error('The stream ended with no response.');
}

/** Returns the row of an RPC that only the services may call. */
export const createServiceRow = (call: MatrixRow['call']): MatrixRow => ({
  call,
  expected: { service: 'OK' },
});

/** Returns the row of an RPC that needs no token, and has the same `outcome` with any. */
export function createPublicRow(outcome: Outcome, call: MatrixRow['call']): MatrixRow {
  const scopes: Scope[] = ['anonymous', 'host', 'read', 'send', 'manage', 'admin', 'service'];
  return { call, expected: Object.fromEntries(scopes.map((scope) => [scope, outcome])) };
}

/** Returns the row of `service`'s ListAuditEvents. `act` causes an event of the target's owner, and returns its subject. */
export function createAuditRow(
  service: 'roster' | 'messaging' | 'delivery',
  act: (target: Target, fixture: MatrixFixture) => Promise<string>,
): MatrixRow {
  return {
    async call({ api }, target, fixture) {
      const subject = await act(target, fixture);
      const { events } = await api[service].listAuditEvents({});
      return toListOutcome(events.some((event) => event.subject === subject));
    },
    expected: { manage: ['OK', 'HIDDEN'], admin: 'OK' },
  };
}
