import { getErrorMessage } from '@arda/domain';
import { readIdentityTokenFile, type Enrolment } from '@arda/home';
import { TokenExchanger, type Connection } from '@arda/sdk';
import type { Log } from '../log';

/**
 * Keeps renewing the access of a workload's host, if `enrolment` has an identity token file. The streams do not
 * wait for a renewal, so an outage of the issuer does not affect a host whose access is still valid.
 */
export function startAccessRenewal(
  mesh: Connection,
  { token, identityTokenFile }: Enrolment,
  log: Log,
): void {
  if (identityTokenFile === undefined) return;
  const exchanger = new TokenExchanger(
    mesh.roster,
    { token, renewOnly: true },
    () => readIdentityTokenFile(identityTokenFile),
    (error) => log.warn({ cause: getErrorMessage(error) }, "renewing this host's access failed"),
  );
  void exchanger.renewUntilClosed();
}
