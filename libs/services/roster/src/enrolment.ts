import { REVOCATION_CHANNEL, canManage, isHost, tokenRecords, type Caller } from '@arda/auth';
import { ArdaError, checkExpectedId, TOKEN_SECRET, generateId, quote, sha256Hex } from '@arda/domain';
import { roster } from '@arda/proto';
import type { Transaction } from '@arda/redis';
import type { AuditActor } from '@arda/service-runtime';
import { checkNotOffboarded } from './provenance';
import * as keys from './store/keys';
import type { HostRecord } from './store/records';
import type { RosterStore } from './store/roster-store';

const SUFFIX_LENGTH = 6;

export const createHostNameTakenError = (name: string): ArdaError =>
  new ArdaError(
    'NAME_TAKEN',
    `A host is already named "${name}". Choose another name, or run \`ardactl hosts revoke ${name}\` first.`,
  );

/** Enrols and revokes hosts. */
export class HostEnrolment {
  constructor(
    private readonly store: RosterStore,
    private readonly shortLivedGraceMs: number,
  ) {}

  enroll({ code, token }: roster.EnrollRequest): Promise<HostRecord> {
    const [codeHash, tokenHash] = [sha256Hex(code), sha256Hex(token)];
    return this.store.redis.transact(async (tx) => {
      const existingToken = await tx.get(tokenRecords, tokenHash);
      const existingHost = existingToken && (await tx.get(keys.hosts, existingToken.id));
      if (existingHost) return existingHost;

      const invite = await tx.get(keys.invites, codeHash);
      if (!invite || invite.expiresAt <= tx.now) {
        throw new ArdaError(
          'INVITE_INVALID',
          'This invite is unknown, used or expired. Ask for a new one from `ardactl hosts invite NAME`.',
        );
      }
      if (existingToken || !TOKEN_SECRET.test(token)) {
        throw new ArdaError(
          'INVALID_ARGUMENT',
          'The token must be new, and be "arda_" followed by 43 random URL-safe characters.',
        );
      }
      await checkNotOffboarded(tx, invite);
      const { host: name, owner, reusable: shortLived, createdBy } = invite;
      if (!shortLived) {
        tx.remove(keys.invites, codeHash);
        this.store.scheduleJob(tx, 'expire-invite', codeHash, undefined);
      }
      return this.add(tx, { name, owner, tokenHash, shortLived, createdBy }, shortLived);
    });
  }

  /**
   * Adds a host with `fields`, and its row in `tokenRecords`, to `tx`.
   * @param needsSuffix - Whether to append the start of the host's id to `fields.name`.
   * @throws ArdaError `NAME_TAKEN` if another host has the name.
   */
  async add(
    tx: Transaction,
    fields: Omit<HostRecord, 'id' | 'enrolledAt' | 'daemonVersion' | 'epoch'>,
    needsSuffix: boolean,
  ): Promise<HostRecord> {
    const { owner, identity } = fields;
    const id = generateId();
    const name = needsSuffix
      ? `${fields.name.slice(0, 31 - SUFFIX_LENGTH)}-${id.slice(0, SUFFIX_LENGTH)}`
      : fields.name;
    if (await tx.get(keys.hostIdsByName, name)) throw createHostNameTakenError(name);

    const host = {
      ...fields,
      id,
      name,
      enrolledAt: tx.now,
      daemonVersion: '',
      epoch: 0,
      offlineSince: tx.now,
    };
    this.put(tx, host, {
      id,
      name,
      owner,
      identity,
      scopes: [roster.Scope.HOST],
      createdAt: tx.now,
    });
    this.store.audit.record(tx, host, {
      action: 'host.enroll',
      subject: name,
      owner,
      details: { ...identity, host_id: id, invited_by: fields.createdBy?.name },
    });
    return host;
  }

  /** Stores `host` and its `token`. No other host may have its name. */
  put(tx: Transaction, host: HostRecord, token: Caller): void {
    const { id } = host;
    tx.put(keys.hosts, id, host);
    tx.put(keys.hostIdsByName, host.name, id);
    tx.put(tokenRecords, host.tokenHash, token);
    if (host.shortLived) this.store.scheduleJob(tx, 'drop-host', id, tx.now + this.shortLivedGraceMs);
    this.store.changes.append(tx, { hostId: id, handles: [], whole: false });
  }

  /** Revokes the host `name`, and returns its id. The scheduled job "retire" deregisters the host from naming. */
  revoke(caller: Caller, name: string, expectedId: string): Promise<string> {
    if (isHost(caller) && name !== '' && name !== caller.name) {
      throw new ArdaError('WRONG_SCOPE', 'A host may revoke only itself. Ask an admin to revoke another.');
    }
    return this.store.redis.transact(async (tx) => {
      const id = isHost(caller) ? caller.id : await tx.get(keys.hostIdsByName, name.toLowerCase());
      const host = id === undefined ? undefined : await tx.get(keys.hosts, id);
      if (!host || !(isHost(caller) || canManage(caller, host.owner)))
        throw new ArdaError(
          'UNKNOWN_HOST',
          `No host is named ${quote(name)}. Run \`ardactl hosts list\` to see them.`,
        );
      checkExpectedId('host', host, expectedId);
      await this.remove(tx, host, caller);
      return host.id;
    });
  }

  revokeIfOfflineTooLong(hostId: string): Promise<void> {
    return this.store.redis.transact(async (tx) => {
      const host = await tx.get(keys.hosts, hostId);
      const dueAt = host?.offlineSince && host.offlineSince + this.shortLivedGraceMs;
      if (host && dueAt && dueAt <= tx.now) await this.remove(tx, host, { name: 'arda' });
      else this.store.scheduleJob(tx, 'drop-host', hostId, dueAt);
    });
  }

  async remove(tx: Transaction, host: HostRecord, actor: AuditActor): Promise<void> {
    const agents = keys.getAgentsTable(host.id);
    const handles = await this.store.redis.read((redis) => redis.hkeys(agents.key));
    tx.remove(keys.hosts, host.id);
    tx.remove(keys.hostIdsByName, host.name);
    tx.remove(keys.reportTimes, host.id);
    tx.remove(tokenRecords, host.tokenHash);
    tx.write('UNLINK', agents.key);
    tx.publish(REVOCATION_CHANNEL);
    this.store.scheduleJob(tx, 'drop-host', host.id, undefined);
    this.store.scheduleJob(tx, 'retire', host.id, tx.now);
    this.store.changes.append(tx, { hostId: host.id, handles, whole: false });
    this.store.audit.record(tx, actor, {
      action: 'host.revoke',
      subject: host.name,
      owner: host.owner,
      details: { host_id: host.id },
    });
  }
}
