import { ArdaError } from './arda-error';

/**
 * Checks that `resource`, which was looked up by name, is the one that the caller saw earlier.
 * @param expectedId The id that the caller saw. An empty string skips the check.
 * @throws ArdaError `TOO_LATE` if `resource` has another id, because the name was reused.
 */
export function checkExpectedId(
  kind: 'host' | 'token' | 'room',
  resource: { readonly id: string; readonly name: string },
  expectedId: string,
): void {
  if (expectedId === '' || expectedId === resource.id) return;
  throw new ArdaError(
    'TOO_LATE',
    `The name "${resource.name}" now belongs to a different ${kind}, with id ${resource.id}. Nothing was changed.`,
  );
}
