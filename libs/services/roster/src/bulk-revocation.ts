import { isHost, tokenRecords, type Caller } from '@arda/auth';
import { splitIntoBatches } from '@arda/domain';
import type { Table, Transaction } from '@arda/redis';
import type { AuditActor } from '@arda/service-runtime';
import type { HostEnrolment } from './enrolment';
import type { Invites } from './invites';
import { mayHaveDescendants, type OwnedCredential } from './provenance';
import * as keys from './store/keys';
import type { HostRecord, InviteRecord } from './store/records';
import type { RosterStore } from './store/roster-store';
import type { Tokens } from './tokens';

const MAX_CONCURRENT_REVOCATIONS = 100;

/** Rows of `keys.hosts`, `tokenRecords` and `keys.invites`, each with its id in that table. */
export interface CredentialSet {
  readonly hosts: readonly [id: string, HostRecord][];
  readonly tokens: readonly [hash: string, Caller][];
  readonly invites: readonly [codeHash: string, InviteRecord][];
}

/** Finds and revokes sets of hosts, tokens and invites. */
export class BulkRevocation {
  constructor(
    private readonly store: RosterStore,
    private readonly enrolment: HostEnrolment,
    private readonly tokens: Tokens,
    private readonly invites: Invites,
  ) {}

  /** Returns the hosts, API tokens and invites that satisfy `predicate`. Reads all three tables. */
  async findCredentials(predicate: (credential: OwnedCredential) => boolean): Promise<CredentialSet> {
    const findRows = async <Row extends OwnedCredential>(table: Table<Row>): Promise<[string, Row][]> =>
      [...(await this.store.redis.getAll(table))].filter(([, row]) => predicate(row));
    const [hosts, tokens, invites] = await Promise.all([
      findRows(keys.hosts),
      findRows(tokenRecords),
      findRows(keys.invites),
    ]);
    return { hosts, tokens: tokens.filter(([, token]) => !isHost(token)), invites };
  }

  /** Revokes those of `credentials` that still exist. Tokens go first, because they have the most rights. */
  async revokeCredentials({ hosts, tokens, invites }: CredentialSet, actor: AuditActor): Promise<void> {
    await this.revokeRows(tokenRecords, tokens, (tx, hash, token) =>
      this.tokens.revokeInTransaction(tx, hash, token, actor),
    );
    await this.revokeRows(keys.invites, invites, (tx, codeHash, invite) =>
      this.invites.remove(tx, codeHash, invite, actor),
    );
    await this.revokeRows(keys.hosts, hosts, (tx, _, host) => this.enrolment.remove(tx, host, actor));
  }

  /**
   * Revokes the tokens and invites that the revoked token `tokenId` created, transitively, and returns them. Hosts
   * stay. Each generation is revoked before its own creations are searched for, so none is created unnoticed.
   */
  async revokeDescendants(tokenId: string, actor: AuditActor): Promise<CredentialSet> {
    let revoked: CredentialSet = { hosts: [], tokens: [], invites: [] };
    for (let creatorIds = new Set([tokenId]); creatorIds.size > 0;) {
      const found = await this.findCredentials(({ createdBy }) => creatorIds.has(createdBy?.id ?? ''));
      await this.revokeCredentials({ ...found, hosts: [] }, actor);
      await this.store.redis.transact((tx) =>
        creatorIds.forEach((id) => this.store.scheduleJob(tx, 'revoke-descendants', id, undefined)),
      );
      revoked = {
        hosts: [],
        tokens: revoked.tokens.concat(found.tokens),
        invites: revoked.invites.concat(found.invites),
      };
      creatorIds = new Set(found.tokens.flatMap(([, token]) => (mayHaveDescendants(token) ? token.id : [])));
    }
    return revoked;
  }

  /** Each row has a transaction of its own, so that a host that keeps reporting delays no other row. */
  private async revokeRows<Row>(
    table: Table<Row>,
    rows: readonly [id: string, Row][],
    revoke: (tx: Transaction, id: string, row: Row) => void | Promise<void>,
  ): Promise<void> {
    for (const batch of splitIntoBatches(rows, { count: MAX_CONCURRENT_REVOCATIONS })) {
      const commits = batch.map(([id]) =>
        this.store.redis.transact(async (tx) => {
          const row = await tx.get(table, id);
          if (row) await revoke(tx, id, row);
        }),
      );
      await Promise.all(commits);
    }
  }
}
