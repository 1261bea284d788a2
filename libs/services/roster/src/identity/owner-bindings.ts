import { tokenRecords } from '@arda/auth';
import { sha256Hex } from '@arda/domain';
import { setOwnerGroups } from '@arda/policy';
import type { Transaction } from '@arda/redis';
import { checkNotOffboarded } from '../provenance';
import * as keys from '../store/keys';
import type { RosterStore } from '../store/roster-store';
import { applyClaimRules, createIdentityRefusedError, type Claims, type RuleMatch } from './claim-rules';
import type { IssuerConfig } from './identity-config';

/** An identity for which an issuer has vouched, with what the issuer's rules give it. */
export interface MappedIdentity extends RuleMatch {
  readonly issuer: IssuerConfig;
  readonly subject: string;
}

/**
 * Applies the rules of `issuer` to the verified `claims`.
 * @throws ArdaError `IDENTITY_REFUSED` if they give nothing.
 */
export function mapIdentity(issuer: IssuerConfig, claims: Claims): MappedIdentity {
  return { ...applyClaimRules(issuer.rules, claims), issuer, subject: claims.sub };
}

/** Keeps each owner that comes from claims with the identity that used it first. */
export class OwnerBindings {
  constructor(
    private readonly store: RosterStore,
    private readonly issuers: readonly IssuerConfig[],
  ) {}

  /**
   * Checks that `identity` may act as its owner, and adds the binding and the owner's groups to `tx`.
   * @throws ArdaError `OWNER_OFFBOARDED`, or `IDENTITY_REFUSED` if the owner belongs to another identity.
   */
  async admitIdentity(tx: Transaction, identity: MappedIdentity): Promise<void> {
    const { issuer, subject, owner, ownerValues, groups } = identity;
    await checkNotOffboarded(tx, { owner });
    const isPerson = issuer.clientId !== undefined;
    const holder = sha256Hex(JSON.stringify([issuer.url, isPerson ? subject : ownerValues]));
    // A person must not evade offboarding by changing the claim from which their owner came.
    const previousOwner = isPerson ? await tx.get(keys.ownersByPerson, holder) : undefined;
    if (previousOwner !== undefined) await checkNotOffboarded(tx, { owner: previousOwner });

    if (ownerValues.length > 0) {
      await this.bindOwner(tx, identity, holder);
      if (isPerson && previousOwner !== owner) tx.put(keys.ownersByPerson, holder, owner);
    }
    if (groups && (await setOwnerGroups(tx, owner, groups))) {
      const event = { action: 'owner.set_groups', subject: owner, owner, details: { groups: groups.join() } };
      this.store.audit.record(tx, { name: issuer.name }, event);
    }
  }

  private async bindOwner(tx: Transaction, identity: MappedIdentity, holder: string): Promise<void> {
    const { owner, issuer, isEmailOwner } = identity;
    const binding = await tx.get(keys.ownerBindings, owner);
    if (binding?.holder === holder) return;
    // A verified e-mail address inherits the owner of that name from invites, or from an issuer that was removed.
    const isTaken =
      this.issuers.some(
        ({ url, rules }) => url === binding?.issuer || rules.some((rule) => rule.owner === owner),
      ) ||
      (!isEmailOwner && (await this.hasCredentials(owner)));
    if (isTaken) {
      throw createIdentityRefusedError(
        `The claims yield the owner "${owner}", which belongs to another identity. Ask the mesh's admin for a rule that names your owner.`,
      );
    }
    tx.put(keys.ownerBindings, owner, { issuer: issuer.url, holder });
  }

  private async hasCredentials(owner: string): Promise<boolean> {
    const { redis } = this.store;
    const tables = await Promise.all([redis.getAll(tokenRecords), redis.getAll(keys.invites)]);
    return tables.some((table) => [...table.values()].some((credential) => credential.owner === owner));
  }
}
