import { ArdaError } from '@arda/domain';
import type { RosterContext } from '../context';
import type { IdentityService } from './identity-service';

/**
 * Imports and creates the identity service if ARDA_IDENTITY_FILE is set. Otherwise none of its libraries is loaded.
 * @throws ArdaError `BAD_CONFIG` if the file is invalid.
 */
export async function loadIdentityService(context: RosterContext): Promise<IdentityService | undefined> {
  const { identityFile } = context.config;
  if (identityFile === undefined) return undefined;
  return new (await import('./identity-service')).IdentityService(context, identityFile);
}

/** @throws ArdaError `BAD_CONFIG` if `service` is undefined. */
export function requireIdentityService(service: IdentityService | undefined): IdentityService {
  if (service) return service;
  throw new ArdaError(
    'BAD_CONFIG',
    "This mesh has no identity issuer. Ask the mesh's admin for an invite or a token.",
  );
}
